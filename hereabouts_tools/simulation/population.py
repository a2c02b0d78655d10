"""Simulated profiles, drawn independently of where people go and whom they know."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from client_sdk import Profile
from hereabouts_core.arrays import Bools, Ints
from hereabouts_core.default_schema import ACTIVITIES, FIELDS, FREE_TIMES, LEVELS

_POPULARITY = np.array([0.22, 0.17, 0.24, 0.09, 0.05, 0.11, 0.07, 0.05])
_FREE = np.array([0.08, 0.05, 0.3, 0.27, 0.2, 0.1])


@dataclass(frozen=True)
class People:
    age: Ints
    female: Bools
    activities: Ints
    """Three for each person, the main one first, and -1 where they have fewer."""
    level: Ints
    free_times: Ints

    def truths(self) -> dict[str, Bools]:
        """For the fields that events require, people by the default schema's values."""
        held = {"age": age_band(self.age), "activity": self.activities, "level": self.level}
        return {name: one_hot(values, len(FIELDS[name].values)) for name, values in held.items()}

    def profile(self, person: int, year: int) -> Profile:
        return Profile(
            birth_year=year - int(self.age[person]),
            sex="female" if self.female[person] else "male",
            activities={ACTIVITIES[each]: LEVELS[self.level[person]] for each in self.activities[person] if each >= 0},
            free_times=[FREE_TIMES[each] for each in self.free_times[person]],
        )


def draw_people(count: int, rng: Generator) -> People:
    """Ages are shaped like a census of working adults: most are 20 to 50, with a tail into old age."""
    age = np.minimum(16 + rng.gamma(2.7, 8.3, count), 90).astype(np.int64)
    favourites = np.argsort(rng.exponential(size=(count, len(ACTIVITIES))) / _POPULARITY, axis=1)[:, :3]
    favourites[np.arange(3) >= rng.integers(1, 4, (count, 1))] = -1
    female, level = rng.random(count) < 0.5, rng.choice(3, count, p=[0.4, 0.4, 0.2])
    free_times = np.argsort(rng.exponential(size=(count, len(FREE_TIMES))) / _FREE, axis=1)[:, :2]
    return People(age, female, favourites, level, free_times)


def age_band(age: Ints) -> Ints:
    """The place of each age among the default schema's bands."""
    return np.searchsorted([low for low, _ in FIELDS["age"].bands or ()], age, side="right") - 1


def one_hot(values: Ints, size: int) -> Bools:
    """People by values, from one value each or several, with -1 for none."""
    return np.asarray((values.reshape(len(values), -1, 1) == np.arange(size)).any(axis=1))
