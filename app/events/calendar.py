"""An event as an iCalendar file."""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from app.events.store import EventRow
from hereabouts_core.wire import to_time

_ZONE_RULES_MARGIN = timedelta(days=366)
"""The file has the time zone's rules for a year on either side, which takes in a change to and from summer time."""


def icalendar_file(event: EventRow, now: int) -> bytes:
    """In the venue's time zone. An edit keeps the UID and raises the sequence, so a calendar updates its copy."""
    import icalendar

    zone = ZoneInfo(event.timezone)
    start = to_time(event.starts_at).astimezone(zone)
    end = to_time(event.ends_at).astimezone(zone)
    entry = icalendar.Event()
    entry.add("uid", f"{event.id}@hereabouts")
    entry.add("dtstamp", to_time(now))
    entry.add("sequence", event.version)
    entry.add("summary", event.title)
    entry.add("dtstart", _unambiguous(start))
    entry.add("dtend", _unambiguous(end))
    entry.add("geo", (event.lat, event.lon))
    entry.add("status", "CANCELLED" if event.is_cancelled else "CONFIRMED")

    calendar = icalendar.Calendar()
    calendar.add("prodid", "-//Hereabouts//EN")
    calendar.add("version", "2.0")
    calendar.add_component(entry)
    calendar.add_missing_timezones(start.date() - _ZONE_RULES_MARGIN, end.date() + _ZONE_RULES_MARGIN)
    return bytes(calendar.to_ical())


def _unambiguous(time: datetime) -> datetime:
    """In the hour that is repeated when summer time ends, only UTC is unambiguous."""
    return to_time(time.timestamp()) if time.fold else time
