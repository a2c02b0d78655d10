"""The people whom the demo sends through the servers, and the truth about them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

import numpy as np

from client_sdk import Profile, Visit
from client_sdk.tables import Hints
from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.limits import DEFAULT_K, HOUR
from hereabouts_core.wire import to_seconds, to_time
from hereabouts_tools.files import formats
from hereabouts_tools.simulation import city
from hereabouts_tools.simulation.population import draw_people
from hereabouts_tools.terminal import Failure, step

_DECLARED_SHARE = 0.6


class Moment(NamedTuple):
    arrived: int
    left: int
    lat: float
    lon: float
    what: str


@dataclass(frozen=True)
class Person:
    id: str
    k: int
    profile: Profile
    moments: list[Moment]
    track: tuple[Ints, Floats, Floats] | None = None
    """The fixes that the phone uploads. Without them it uploads the moments themselves."""


@dataclass(frozen=True)
class Cast:
    description: str
    people: list[Person]
    declared: set[tuple[str, str]]
    """The friendships that the app is told."""
    undeclared: set[tuple[str, str]]
    """True friendships that it has to find."""
    utc_offset: int = 0

    def clock(self, seconds: int, spelling: str = "%H:%M") -> str:
        return to_time(seconds + self.utc_offset).strftime(spelling)

    def describe(self, moment: Moment) -> str:
        until = f"-{self.clock(moment.left)}" if moment.left > moment.arrived else ""
        return f"{self.clock(moment.arrived)}{until} {moment.what} at {moment.lat:.4f}, {moment.lon:.4f}"

    def describe_cloak(self, visit: Visit | None) -> str:
        if visit is None:
            return "nothing: it found no crowd"
        start, hours = to_seconds(visit.start), (to_seconds(visit.end) - to_seconds(visit.start)) // HOUR
        length = f"{hours // 24} days" if hours > 24 and hours % 24 == 0 else f"{hours} h"
        return (
            f"a {(visit.north - visit.south) * 111.2:.1f} km tile, in the {length} from {self.clock(start, '%a %H:%M')}"
        )


def from_city(count: int, seed: int) -> Cast:
    rng, now = np.random.default_rng(seed), datetime.now(UTC)
    with step(f"Simulating a city of {count:,} people"):
        town, profiles = city.simulate(count, 3, int(now.timestamp()), rng), draw_people(count, rng)
        ids = [f"citizen-{number:03}" for number in range(count)]
        people = []
        for number, stays in enumerate(town.days):
            moments = [
                Moment(s.arrived, s.left, lat, lon, s.place.kind) for s in stays for lat, lon in [s.position.tolist()]
            ]
            k, profile = int(rng.integers(3, 6)), profiles.profile(number, now.year)
            people.append(Person(ids[number], k, profile, moments, city.track(stays, rng)))
    friendships = [(ids[a], ids[b]) for a, b in sorted(town.friendships)]
    declared = {pair for pair in friendships if rng.random() < _DECLARED_SHARE}
    description = f"Three weeks in a simulated city. The app is told {_DECLARED_SHARE:.0%} of the friendships."
    return Cast(description, people, declared, set(friendships) - declared, city.UTC_OFFSET)


def from_files(checkins: Path, friends: Path | None, hints: Hints, seed: int) -> Cast:
    with step(f"Reading {checkins.name}"):
        table, pairs = formats.read_checkins(checkins, hints, DEFAULT_K), formats.read_friends(friends, hints)
    if not len(table.ids):
        raise Failure(f"{checkins.name} has no check-ins")
    ids = list(dict.fromkeys([*table.ids, *pairs["user_a"], *pairs["user_b"]]))
    moments: list[list[Moment]] = [[] for _ in ids]
    order, ks = np.argsort(table.arrived, kind="stable"), np.zeros(len(ids), dtype=np.int64)
    columns = (getattr(table, name)[order].tolist() for name in ("person", "arrived", "left", "lat", "lon"))
    for person, arrived, left, lat, lon in zip(*columns, strict=True):
        moments[person].append(Moment(arrived, left, lat, lon, "check-in"))
    np.maximum.at(ks, table.person, table.k)
    profiles, year = draw_people(len(ids), np.random.default_rng(seed)), datetime.now(UTC).year
    people = [Person(id_, int(ks[n]) or DEFAULT_K, profiles.profile(n, year), moments[n]) for n, id_ in enumerate(ids)]
    description = f"Check-ins from {checkins.name}. The file has no profiles, so these are simulated."
    return Cast(description, people, {(min(pair), max(pair)) for pair in pairs.iter_rows()}, set())
