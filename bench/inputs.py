"""Check-ins, friendships and profiles of any size, skewed as a real check-in service's are.

A few cities hold most of the people, a few venues most of a city's check-ins, and a few users have thousands of
friends. At 200,000 users it has the size of all of Gowalla.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from hereabouts_core.arrays import Floats, Ints

CHECKINS_A_USER, FRIENDSHIPS_A_USER = 32, 4.75
_USERS_A_CITY, _VENUES_A_USER = 200, 6
_FIRST_DAY, _DAYS = 19_700, 600
_AWAY, _WITH_A_FRIEND, _FRIENDS_NEARBY = 0.1, 0.12, 0.6


@dataclass(frozen=True)
class Inputs:
    checkins: Path
    friends: Path
    users: Path
    profiles: Path
    people: int
    centre: tuple[float, float]
    """Of the largest city."""


def generate(folder: Path, people: int, seed: int) -> Inputs:
    rng, cities = np.random.default_rng(seed), max(people // _USERS_A_CITY, 3)
    home = np.sort(_draw(rng, 1 / np.arange(2, cities + 2), people))
    size = np.bincount(home, minlength=cities)
    a, b = _friendships(rng, home, size)
    person, venue, time = _checkins(rng, home, size, a, b)

    centres = rng.uniform((25, -125), (60, 25), (cities, 2))
    city = np.repeat(home, _VENUES_A_USER)
    popularity_rank = np.arange(len(city)) - _VENUES_A_USER * (np.cumsum(size) - size)[city]
    where = centres[city] + rng.normal(size=(len(city), 2)) * (0.008 * (2 + popularity_rank) ** 0.25)[:, None]
    ids = pl.Series(rng.permutation(people)).cast(pl.String)
    tables = {
        "checkins": {
            "user_id": ids.gather(person),
            "time": pl.from_epoch(pl.Series(time), "s"),
            "lat": where[venue, 0].round(7),
            "lon": where[venue, 1].round(7),
        },
        "friends": {"user_a": ids.gather(a), "user_b": ids.gather(b)},
        "users": {"user_id": ids, "discoverable": np.ones(people, dtype=bool)},
        "profiles": {
            "user_id": ids,
            "age": np.minimum(18 + rng.gamma(3, 6, people), 85).astype(int),
            "sex": pl.Series(["female", "male"]).gather(rng.integers(2, size=people)),
            "activity": pl.Series(["hiking", "running", "cycling"]).gather(rng.integers(3, size=people)),
        },
    }
    folder.mkdir(parents=True, exist_ok=True)
    paths = {name: folder / f"{name}.csv" for name in tables}
    for name, columns in tables.items():
        pl.DataFrame(columns).write_csv(paths[name], datetime_format="%Y-%m-%dT%H:%M:%SZ")
    return Inputs(**paths, people=people, centre=tuple(centres[0].tolist()))


def _draw(rng: np.random.Generator, weights: Floats, count: int) -> Ints:
    return rng.choice(len(weights), count, p=weights / weights.sum())


def _friendships(rng: np.random.Generator, home: Ints, size: Ints) -> tuple[Ints, Ints]:
    people, wanted = len(home), int(FRIENDSHIPS_A_USER * len(home))
    sociable = rng.permutation(np.arange(3, people + 3) ** -0.65)
    a, anyone = _draw(rng, sociable, 2 * wanted), _draw(rng, sociable, 2 * wanted)
    first = (np.cumsum(size) - size)[home[a]]
    # Neighbours in the numbering form circles, so that friends have friends in common.
    nearby = first + (a - first + rng.normal(0, 25, len(a)).astype(int)) % size[home[a]]
    b = np.where(rng.random(len(a)) < _FRIENDS_NEARBY, nearby, anyone)
    pairs = np.unique((np.minimum(a, b) * people + np.maximum(a, b))[a != b])
    return np.divmod(rng.permutation(pairs)[:wanted], people)


def _checkins(rng: np.random.Generator, home: Ints, size: Ints, a: Ints, b: Ints) -> tuple[Ints, Ints, Ints]:
    people, count = len(home), CHECKINS_A_USER * len(home)
    person = _draw(rng, np.minimum(rng.lognormal(0, 1.4, people), 180), count)
    together = rng.permutation(count)[: int(_WITH_A_FRIEND * count) // 2 * 2].reshape(2, -1)
    meeting = rng.choice(np.flatnonzero(home[a] == home[b]), together.shape[1])
    person[together] = a[meeting], b[meeting]
    city = np.where(rng.random(count) < _AWAY, home[rng.integers(people, size=count)], home[person])
    venues = _VENUES_A_USER * size
    venue = (np.cumsum(venues) - venues)[city] + (venues[city] * rng.random(count) ** 3.5).astype(int)
    day = _FIRST_DAY + (_DAYS * rng.random(count) ** 0.4).astype(int)
    time = day * 86_400 + rng.normal(61_000, 15_000, count).astype(int)
    venue[together[1]], time[together[1]] = venue[together[0]], time[together[0]] + rng.integers(600, size=len(meeting))
    order = np.lexsort((time, person))
    return person[order], venue[order], time[order]
