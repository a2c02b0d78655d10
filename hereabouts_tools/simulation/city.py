"""A simulated city, from a seed: homes, workplaces, venues, groups of friends who meet, and noisy GPS."""

from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.limits import DAY, HOUR, MINUTE, WEEK

CENTRE = np.array([30.2672, -97.7431])  # Austin, Texas
UTC_OFFSET = -6 * HOUR
_DEGREES_A_METRE = np.array([1, 1 / np.cos(np.radians(CENTRE[0]))]) / 111_195
_TRAVEL_SPEED = 8.0
_GPS_ERROR_M = 12.0
_KINDS_OF_VENUE = ("cafe", "gym", "park", "bar", "pool", "climbing wall", "restaurant", "market")


class Place(NamedTuple):
    kind: str
    metres: Floats
    """North and east of the centre."""


class TrueStay(NamedTuple):
    arrived: int
    left: int
    place: Place

    @property
    def position(self) -> Floats:
        return to_degrees(self.place.metres)


@dataclass(frozen=True)
class City:
    days: list[list[TrueStay]]
    """Each person's stays, in order."""
    friendships: set[tuple[int, int]]
    venues: list[Place]


def to_degrees(metres: Floats) -> Floats:
    return np.asarray(CENTRE + metres * _DEGREES_A_METRE)


def simulate(people: int, weeks: int, now: int, rng: Generator) -> City:
    """Live through the whole weeks, Monday to Sunday, that last ended before `now`."""
    start = (now - 5 * DAY) // WEEK * WEEK + 4 * DAY - UTC_OFFSET - weeks * WEEK
    spread = 170 * people**0.5
    districts = rng.normal(0, spread, (max(people // 30, 2), 2))
    homes = [Place("home", rng.choice(districts) + rng.normal(0, 450, 2)) for _ in range(people)]
    offices = [Place("work", rng.normal(0, spread / 2, 2)) for _ in range(max(people // 14, 2))]
    venues = [
        Place(_KINDS_OF_VENUE[number % 8], rng.choice([*districts, np.zeros(2)]) * 0.6 + rng.normal(0, 600, 2))
        for number in range(max(people // 5, 8))
    ]
    groups = [rng.choice(people, rng.integers(5, 11), replace=False) for _ in range(people // 5)]
    meetings = _meetings(groups, venues, people, start, weeks, rng)
    days = []
    for person in range(people):
        haunts = [venues[each] for each in np.minimum(rng.zipf(1.3, 4), rng.integers(1, len(venues), 4))]
        office = offices[rng.integers(len(offices))] if rng.random() < 0.8 else None
        plans = [plan for day in range(7 * weeks) for plan in _routine(start + day * DAY, day % 7, office, haunts, rng)]
        days.append(_live(homes[person], meetings[person], plans, start, start + weeks * WEEK))
    pairs = (pair for group in groups for pair in combinations(sorted(group.tolist()), 2))
    return City(days, {pair for pair in pairs if rng.random() < 0.85}, venues)


def _meetings(
    groups: list[Ints], venues: list[Place], people: int, start: int, weeks: int, rng: Generator
) -> list[list[TrueStay]]:
    """Each group meets once or twice a week, on an evening or a weekend's day, at one of its three venues."""
    meetings: list[list[TrueStay]] = [[] for _ in range(people)]
    for group in groups:
        theirs = rng.choice(len(venues), 3, replace=False)
        for day in np.flatnonzero(rng.random(7 * weeks) < 1.6 / 7).tolist():
            begins = start + day * DAY + int(rng.uniform(*((18.3, 20) if day % 7 < 5 else (10, 19))) * HOUR)
            ends, venue = begins + int(rng.uniform(1, 2.5) * HOUR), venues[rng.choice(theirs)]
            for person in group[rng.random(len(group)) < 0.8]:
                late, lingering = rng.integers(0, 12 * MINUTE, 2).tolist()
                meetings[person].append(TrueStay(begins + late, ends + lingering, venue))
    return meetings


def _routine(midnight: int, weekday: int, office: Place | None, haunts: list[Place], rng: Generator) -> list[TrueStay]:
    def stay(place: Place, hour: float, hours: float) -> TrueStay:
        return TrueStay(midnight + int(hour * HOUR), midnight + int((hour + hours) * HOUR), place)

    plans = []
    if office and weekday < 5 and rng.random() < 0.9:
        plans.append(stay(office, rng.normal(8.7, 0.4), rng.normal(8.2, 0.4)))
    for _ in range(rng.poisson(1.2)):
        plans.append(stay(haunts[rng.integers(len(haunts))], rng.uniform(7, 21), rng.uniform(0.3, 1.5)))
    return plans


def _live(home: Place, meetings: list[TrueStay], plans: list[TrueStay], start: int, end: int) -> list[TrueStay]:
    """Keep the outings that do not clash, meetings first, and go home between them when there is time."""
    outings: list[TrueStay] = []
    for plan in [*meetings, *plans]:
        if all(plan.arrived > other.left + 20 * MINUTE or plan.left < other.arrived - 20 * MINUTE for other in outings):
            outings.append(plan)
    stays, last = [], TrueStay(start, start, home)
    for outing in [*sorted(outings, key=lambda each: each.arrived), TrueStay(end, end, home)]:
        at_home = TrueStay(last.left + _journey(last.place, home), outing.arrived - _journey(home, outing.place), home)
        stays += [at_home, outing] if at_home.left - at_home.arrived > HOUR / 2 else [outing]
        last = outing
    return stays[:-1]


def _journey(a: Place, b: Place) -> int:
    return 2 * MINUTE + int(np.hypot(*(a.metres - b.metres)) / _TRAVEL_SPEED)


def track(stays: list[TrueStay], rng: Generator) -> tuple[Ints, Floats, Floats]:
    """What a phone records: a fix every few minutes on the move, fewer at rest, with scatter and the odd spike."""
    corners = np.array([(stay.arrived, stay.left) for stay in stays]).ravel()
    pause = np.where(np.arange(len(corners) - 1) % 2, 4 * MINUTE, np.clip(np.diff(corners) / 8, 4 * MINUTE, HOUR))
    times = np.concatenate(
        [np.arange(*leg) for leg in zip(corners, corners[1:], pause.astype(int), strict=False)] + [corners[-1:]]
    )
    path = np.repeat([stay.place.metres for stay in stays], 2, axis=0)
    metres = np.stack([np.interp(times, corners, path[:, axis]) for axis in (0, 1)], axis=1)
    error = np.where(rng.random((len(times), 1)) < 0.01, 40 * _GPS_ERROR_M, _GPS_ERROR_M)
    lat, lon = to_degrees(metres + rng.normal(0, error, metres.shape)).T
    return times, lat, lon
