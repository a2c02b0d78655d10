"""One person's true day beside the cloaks that the app server holds of it, as a table and a picture."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from client_sdk import Visit
from hereabouts_core.limits import DAY
from hereabouts_core.wire import to_seconds
from hereabouts_tools.demo.cast import Cast, Moment, Person
from hereabouts_tools.demo.phones import Phones
from hereabouts_tools.demo.picture import Day, draw
from hereabouts_tools.terminal import heading, say, table

_PEOPLE_CONSIDERED = 12
_MOST_STAYS_SHOWN = 8
_LARGEST_DRAWN_DEGREES = 0.025
"""Just over the side of a zoom-14 tile."""
_CLUTTER_PENALTY = 2
_SLACK_DEGREES = 2e-4
"""About 20 metres."""


class _DayOfPerson(NamedTuple):
    person: Person
    day: Day


def show_beside_cloaks(cast: Cast, phones: Phones, picture: Path) -> None:
    people = [person for person in cast.people if person.moments]
    choices = []
    for person in people[:_PEOPLE_CONSIDERED]:
        with phones.of(person.id) as phone:
            choices += [_DayOfPerson(person, day) for day in _days(cast, person, phone.visits())]
    person, day = max(choices, key=lambda choice: _fullness(choice.day))

    first_moment, _ = day[0]
    heading(f"User {person.id} (k = {person.k}) on {cast.clock(first_moment.arrived, '%A %Y-%m-%d')}")
    rows = [(cast.describe(moment), cast.describe_cloak(visit)) for moment, visit in day]
    table(["the true day", "the app server holds"], rows)
    try:
        picture.write_text(draw(cast, person, day), encoding="utf-8")
        print(f"\nThe picture is in {picture}.")
    except OSError as error:
        say(f"The picture was not written to {picture}: {error.strerror}. Name another file with --picture.")


def _days(cast: Cast, person: Person, visits: list[Visit]) -> list[Day]:
    """Each day's first stays, each with the smallest cloak that covers it."""
    days = defaultdict(list)
    for moment in person.moments:
        covering = [visit for visit in visits if _covers(visit, moment)]
        smallest = min(covering, key=_volume, default=None)
        days[(moment.arrived + cast.utc_offset) // DAY].append((moment, smallest))
    return [day[:_MOST_STAYS_SHOWN] for day in days.values()]


def _volume(visit: Visit) -> float:
    return (visit.east - visit.west) ** 2 * (visit.end - visit.start).total_seconds()


def _fullness(day: Day) -> int:
    """The stays with a cloak small enough to draw, less the others and those drawn on top of an earlier one."""
    drawn = set()
    for moment, visit in day:
        if visit and visit.north - visit.south < _LARGEST_DRAWN_DEGREES:
            drawn.add((moment.lat, moment.lon))
    clutter = len(day) - len(drawn)
    return len(drawn) - _CLUTTER_PENALTY * clutter


def _covers(visit: Visit, moment: Moment) -> bool:
    """A stay found in noisy fixes is a few metres and minutes off the true one, so its middle half is enough."""
    slack = _SLACK_DEGREES if moment.left > moment.arrived else 0
    covers_lat = visit.south - slack <= moment.lat <= visit.north + slack
    covers_lon = visit.west - slack <= moment.lon <= visit.east + slack
    quarter = (moment.left - moment.arrived) // 4
    covers_time = to_seconds(visit.start) <= moment.arrived + quarter and moment.left - quarter <= to_seconds(visit.end)
    return covers_lat and covers_lon and covers_time
