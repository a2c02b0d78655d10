"""An event as an iCalendar file."""

from datetime import timedelta
from zoneinfo import ZoneInfo

from app.events.store import EventRow
from hereabouts_core.wire import to_time


def icalendar_file(event: EventRow, now: int) -> bytes:
    """In the venue's time zone. An edit keeps the UID and raises the sequence, so a calendar updates its copy."""
    import icalendar

    start, end = (to_time(each).astimezone(ZoneInfo(event.timezone)) for each in (event.starts_at, event.ends_at))
    entry, calendar = icalendar.Event(), icalendar.Calendar()
    details = {
        "uid": f"{event.id}@hereabouts",
        "dtstamp": to_time(now),
        "sequence": event.version,
        "summary": event.title,
    }
    # In the hour that is repeated when summer time ends, only UTC is unambiguous.
    times = {
        name: to_time(time.timestamp()) if time.fold else time for name, time in (("dtstart", start), ("dtend", end))
    }
    status = "CANCELLED" if event.is_cancelled else "CONFIRMED"
    for name, value in {**details, **times, "geo": (event.lat, event.lon), "status": status}.items():
        entry.add(name, value)
    calendar.add("prodid", "-//Hereabouts//EN")
    calendar.add("version", "2.0")
    calendar.add_component(entry)
    calendar.add_missing_timezones(start.date() - timedelta(days=366), end.date() + timedelta(days=366))
    return bytes(calendar.to_ical())
