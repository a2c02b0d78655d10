from datetime import date, datetime
from itertools import takewhile
from zoneinfo import ZoneInfo

import pytest
from dateutil.rrule import rrulestr

from app.events.recurring import recurrence

TUESDAY = datetime(2026, 6, 9, 18, 30, tzinfo=ZoneInfo("America/Chicago"))


@pytest.mark.parametrize("start", [date(2026, 6, 9), date(2028, 2, 29), date(2079, 12, 31)])
@pytest.mark.parametrize(
    "pattern",
    [
        "FREQ=DAILY;INTERVAL=11",
        "FREQ=WEEKLY;INTERVAL=2;BYDAY=TU,SU;WKST=SU",
        "FREQ=MONTHLY",
        "FREQ=MONTHLY;BYDAY=MO,TU,WE,TH,FR;BYSETPOS=-1",
        "FREQ=YEARLY;BYWEEKNO=1,53;BYDAY=MO,SU",
    ],
)
def test_running_a_rule_in_later_years_changes_no_date(pattern, start):
    plainly = (each.date() for each in rrulestr(pattern, dtstart=start))
    expected = list(takewhile(lambda day: day.year <= start.year + recurrence.LOOKAHEAD_YEARS, plainly))
    assert list(recurrence.dates_from(pattern, start)) == expected != []


@pytest.mark.parametrize(
    ("written", "last_date"),
    [
        ("rrule:freq=weekly; until=20260623;", date(2026, 6, 23)),
        ("FREQ=WEEKLY;UNTIL=2026-06-23", date(2026, 6, 23)),
        ("FREQ=WEEKLY;UNTIL=20260623T233000Z", date(2026, 6, 23)),
        ("FREQ=WEEKLY;UNTIL=20260623T232959Z", date(2026, 6, 22)),
        ("FREQ=WEEKLY;UNTIL=20260623T183000", date(2026, 6, 23)),
        ("FREQ=WEEKLY;BYDAY=TU;BYHOUR=18;BYMINUTE=30", None),
    ],
)
def test_rules_are_read_as_people_type_them(written, last_date):
    assert recurrence.parse(written, TUESDAY).last_date == last_date


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("", "should be one rule"),
        ("every week", "should be one rule"),
        ("FREQ=WEEKLY\nEXDATE:20260616", "FREQ should be"),
        ("COUNT=3", "FREQ is missing"),
        ("FREQ=HOURLY", "once a day at most"),
        ("FREQ=DAILY;BYHOUR=6,18", "once a day at most"),
        ("FREQ=DAILY;BYHOUR=6", "agree with starts_at"),
        ("FREQ=DAILY;INTERVAL=0", "INTERVAL should be"),
        ("FREQ=DAILY;COUNT=0", "COUNT should be"),
        ("FREQ=DAILY;COUNT=2;COUNT=3", "twice"),
        ("FREQ=DAILY;COUNT=2;UNTIL=20270101", "not both"),
        ("FREQ=DAILY;UNTIL=20260608", "before starts_at"),
        ("FREQ=DAILY;UNTIL=20261340", "no real date"),
        ("FREQ=DAILY;BYMONTH=2;BYMONTHDAY=30", "matches no date"),
        ("FREQ=DAILY;INTERVAL=7;BYDAY=WE", "matches no date"),
        ("FREQ=YEARLY;INTERVAL=50", "no second date"),
        ("FREQ=WEEKLY;BYDAY=WE", "first matches Wednesday 2026-06-10"),
        ("FREQ=WEEKLY;BYDAY=2TU", "need FREQ=MONTHLY"),
        ("FREQ=MONTHLY;BYDAY=53TU", "fifth weekday"),
        ("FREQ=MONTHLY;BYDAY=2TU,FR", "all its weekdays or none"),
    ],
)
def test_a_bad_rule_is_refused_with_its_cause(written, cause):
    with pytest.raises(recurrence.RuleError, match=cause):
        recurrence.parse(written, TUESDAY)
