"""Simulated profiles, drawn independently of where people go and whom they know."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from client_sdk import Profile
from hereabouts_core.arrays import Bools, Ints
from hereabouts_core.default_schema import ACTIVITIES, LEVELS

_POPULARITY = np.array([0.22, 0.17, 0.24, 0.09, 0.05, 0.11, 0.07, 0.05])


@dataclass(frozen=True)
class People:
    age: Ints
    female: Bools
    activities: Ints
    """Three for each person, the main one first, and -1 where they have fewer."""
    level: Ints

    def profile(self, person: int, year: int) -> Profile:
        return Profile(
            birth_year=year - int(self.age[person]),
            sex="female" if self.female[person] else "male",
            activities={ACTIVITIES[each]: LEVELS[self.level[person]] for each in self.activities[person] if each >= 0},
        )


def draw_people(count: int, rng: Generator) -> People:
    """Ages are shaped like a census of working adults: most are 20 to 50, with a tail into old age."""
    age = np.minimum(16 + rng.gamma(2.7, 8.3, count), 90).astype(np.int64)
    favourites = np.argsort(rng.exponential(size=(count, len(ACTIVITIES))) / _POPULARITY, axis=1)[:, :3]
    favourites[np.arange(3) >= rng.integers(1, 4, (count, 1))] = -1
    return People(age, rng.random(count) < 0.5, favourites, rng.choice(3, count, p=[0.4, 0.4, 0.2]))
