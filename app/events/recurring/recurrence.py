"""Recurrence rules (RFC 5545, section 3.3.10) and wall-clock times. A rule here chooses dates, one start on each."""

import calendar
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from zoneinfo import ZoneInfo

from dateutil.rrule import rrulestr

LOOKAHEAD_YEARS = 10
"""A rule is searched for this many calendar years at a time. Two leap days can be eight years apart."""

_WEEKDAY = "(MO|TU|WE|TH|FR|SA|SU)"
_DAY_OF_MONTH = r"[+-]?(0?[1-9]|[12]\d|3[01])"
_WEEK_OF_YEAR = r"[+-]?(0?[1-9]|[1-4]\d|5[0-3])"
_DAY_OF_YEAR = r"[+-]?([1-9]\d?|[12]\d\d|3[0-5]\d|36[0-6])"


def _list_of(item: str) -> str:
    return f"{item}(,{item})*"


_PARTS = {
    "FREQ": ("DAILY|WEEKLY|MONTHLY|YEARLY", "DAILY, WEEKLY, MONTHLY or YEARLY: a series repeats once a day at most"),
    "INTERVAL": (r"[1-9]\d{0,2}", "from 1 to 999"),
    "COUNT": (r"[1-9]\d{0,3}", "from 1 to 9999; leave it out for a series with no end"),
    "UNTIL": (r"\d{4}-?\d\d-?\d\d(T\d\d:?\d\d:?\d\dZ?)?", "a date such as 20361231, or a time like 20361231T180000Z"),
    "BYDAY": (_list_of(f"({_WEEK_OF_YEAR})?{_WEEKDAY}"), "weekdays such as TU,TH or 1SA"),
    "BYMONTHDAY": (_list_of(_DAY_OF_MONTH), "days from 1 to 31, or from -31 to -1"),
    "BYYEARDAY": (_list_of(_DAY_OF_YEAR), "days from 1 to 366, or from -366 to -1"),
    "BYWEEKNO": (_list_of(_WEEK_OF_YEAR), "weeks from 1 to 53, or from -53 to -1"),
    "BYMONTH": (_list_of("(0?[1-9]|1[0-2])"), "months from 1 to 12"),
    "BYSETPOS": (f"{_DAY_OF_YEAR}(,{_DAY_OF_YEAR}){{0,9}}", "up to ten positions such as 1 or -1"),
    "WKST": (_WEEKDAY, "a weekday such as MO"),
    "BYHOUR": (r"\d\d?", "one hour: a series repeats once a day at most"),
    "BYMINUTE": (r"\d\d?", "one minute: a series repeats once a day at most"),
    "BYSECOND": (r"\d\d?", "one second: a series repeats once a day at most"),
}
"""For each part of a rule, the pattern of its value and the same in words."""
_TIME_PARTS = {"BYHOUR": "hour", "BYMINUTE": "minute", "BYSECOND": "second"}
_END_PARTS = ("COUNT", "UNTIL")


class RuleError(ValueError):
    pass


@dataclass(frozen=True)
class Rule:
    text: str
    """In capitals, with no prefix."""
    pattern: str
    """The parts that choose dates, without the end."""
    count: int | None
    last_date: date | None
    """The last date on which UNTIL allows a start."""


def parse(written: str, first: datetime) -> Rule:
    """Check the rule of a series that starts at `first`, a time in the venue's zone."""
    parts = _parts(written)
    for name, attribute in _TIME_PARTS.items():
        if name in parts and int(parts[name]) != getattr(first, attribute):
            raise RuleError(f"{name} should agree with starts_at, which is {first:%H:%M:%S} at the venue")
    date_parts = {name: value for name, value in parts.items() if name not in (*_TIME_PARTS, *_END_PARTS)}
    rule = Rule(
        text=_spelled(parts),
        pattern=_spelled(date_parts),
        count=int(parts["COUNT"]) if "COUNT" in parts else None,
        last_date=_last_date(parts["UNTIL"], first) if "UNTIL" in parts else None,
    )
    dates = dates_from(rule.pattern, first.date())
    first_match = next(dates, None)
    if first_match is None:
        raise RuleError(f"it matches no date within {LOOKAHEAD_YEARS} years")
    if first_match != first.date():
        raise RuleError(
            f"starts_at should be its first occurrence, but is {first:%A %Y-%m-%d} at the venue, "
            f"and the rule first matches {first_match:%A %Y-%m-%d}"
        )
    if rule.count != 1 and next(dates, None) is None:
        raise RuleError(f"it matches no second date within {LOOKAHEAD_YEARS} years")
    return rule


def _parts(written: str) -> dict[str, str]:
    text = written.upper().replace(" ", "").strip().removeprefix("RRULE:").removesuffix(";")
    parts: dict[str, str] = {}
    for part in text.split(";"):
        name, _, value = part.partition("=")
        if name not in _PARTS:
            raise RuleError(f"should be one rule such as FREQ=WEEKLY;COUNT=26, made of {', '.join(_PARTS)}")
        if name in parts:
            raise RuleError(f"{name} is given twice")
        pattern, in_words = _PARTS[name]
        if not re.fullmatch(pattern, value, re.ASCII):
            raise RuleError(f"{name} should be {in_words}")
        parts[name] = value
    _check_together(parts)
    return parts


def _check_together(parts: dict[str, str]) -> None:
    if "FREQ" not in parts:
        raise RuleError("FREQ is missing")
    if "COUNT" in parts and "UNTIL" in parts:
        raise RuleError("should have COUNT or UNTIL, not both")
    weekday_numbers = [int(number) for number in re.findall(r"\d+", parts.get("BYDAY", ""))]
    if parts["FREQ"] in ("DAILY", "WEEKLY") and (weekday_numbers or "BYSETPOS" in parts):
        raise RuleError("BYSETPOS and numbered weekdays such as 1SA need FREQ=MONTHLY or FREQ=YEARLY")
    counts_within_months = parts["FREQ"] == "MONTHLY" or "BYMONTH" in parts
    if counts_within_months and max(weekday_numbers, default=0) > 5:
        raise RuleError("BYDAY counts past the fifth weekday of a month")
    if weekday_numbers and len(weekday_numbers) != len(parts["BYDAY"].split(",")):
        raise RuleError("BYDAY should number all its weekdays or none")  # dateutil would keep only what matches both


def _spelled(parts: dict[str, str]) -> str:
    return ";".join(f"{name}={value}" for name, value in parts.items())


def _last_date(until: str, first: datetime) -> date:
    """A date counts whole. A time without Z is the venue's."""
    try:
        end = datetime.fromisoformat(until)
        if end.tzinfo:
            end = end.astimezone(first.tzinfo)
    except (ValueError, OverflowError):
        raise RuleError("UNTIL is no real date or time") from None
    last_day = end.toordinal()
    if "T" in until and end.time() < first.time():
        last_day -= 1
    if last_day < first.toordinal():
        raise RuleError("UNTIL is before starts_at")
    return date.fromordinal(last_day)


def dates_from(pattern: str, start: date) -> Iterator[date]:
    """The rule's dates from `start` on, within `LOOKAHEAD_YEARS`. Any date of a series will do as its start.

    dateutil gives up the search for a next date only at the year 9999, whatever UNTIL says, and that takes seconds.
    So the rule is run in years shortly before then that have the same calendar.
    """
    years_ahead = _late_year_like(start.year) - start.year
    late_start = datetime.combine(start.replace(year=start.year + years_ahead), time())
    try:
        for found in rrulestr(pattern, dtstart=late_start):
            if found.year > late_start.year + LOOKAHEAD_YEARS:
                return
            yield found.date().replace(year=found.year - years_ahead)
    except ValueError:
        return  # the last week of 9999 runs into a year that Python does not have


def _late_year_like(year: int) -> int:
    def calendars_around(first: int) -> list[tuple[bool, int]]:
        """Week numbers depend on the neighbouring years too."""
        years = range(first - 1, first + LOOKAHEAD_YEARS + 2)
        return [(calendar.isleap(each), calendar.weekday(each, 1, 1)) for each in years]

    wanted = calendars_around(year)
    candidates = range(date.max.year - LOOKAHEAD_YEARS - 1, year, -1)
    return next(each for each in candidates if calendars_around(each) == wanted)


def wall_clock(seconds: int, zone: str) -> int:
    """What the zone's clocks show at a Unix time, in seconds since they showed the start of 1970."""
    return int(datetime.fromtimestamp(seconds, ZoneInfo(zone)).replace(tzinfo=UTC).timestamp())


def unix_time(wall: int, zone: str) -> int:
    """The reverse of `wall_clock`. As in RFC 5545, a repeated 02:30 is the first, and a skipped one becomes 03:30."""
    return int(datetime.fromtimestamp(wall, UTC).replace(tzinfo=ZoneInfo(zone)).timestamp())
