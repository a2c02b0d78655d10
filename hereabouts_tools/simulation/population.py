"""Simulated profiles, drawn independently of where people go and whom they know."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from client_sdk import Profile
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.default_schema import ACTIVITIES, FIELDS, FREE_TIMES, LEVELS

# All of these are assumptions, chosen to be uneven as real tastes are.
_ACTIVITY_SHARES = {
    "running": 0.22,
    "cycling": 0.17,
    "hiking": 0.24,
    "swimming": 0.09,
    "climbing": 0.05,
    "fitness": 0.11,
    "team_sports": 0.07,
    "racket_sports": 0.05,
}
_FREE_TIME_SHARES = {
    "weekday_morning": 0.08,
    "weekday_afternoon": 0.05,
    "weekday_evening": 0.3,
    "weekend_morning": 0.27,
    "weekend_afternoon": 0.2,
    "weekend_evening": 0.1,
}
_LEVEL_SHARES = {"beginner": 0.4, "intermediate": 0.4, "advanced": 0.2}
_MOST_ACTIVITIES = 3
_FREE_TIMES_A_PERSON = 2
_NO_ACTIVITY = -1

# Age is the youngest plus a gamma variate, which gives a mean of 38.
_YOUNGEST = 16
_OLDEST = 90
_AGE_SHAPE = 2.7
_AGE_SCALE = 8.3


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
        level = LEVELS[self.level[person]]
        activities = [ACTIVITIES[activity] for activity in self.activities[person] if activity != _NO_ACTIVITY]
        return Profile(
            birth_year=year - int(self.age[person]),
            sex="female" if self.female[person] else "male",
            activities=dict.fromkeys(activities, level),
            free_times=[FREE_TIMES[free_time] for free_time in self.free_times[person]],
        )


def draw_people(count: int, rng: Generator) -> People:
    """Ages are shaped like a census of working adults: most are 20 to 50, with a tail into old age."""
    age = np.minimum(_YOUNGEST + rng.gamma(_AGE_SHAPE, _AGE_SCALE, count), _OLDEST).astype(np.int64)
    activities = _favourites(count, _in_order(_ACTIVITY_SHARES, ACTIVITIES), _MOST_ACTIVITIES, rng)
    activity_count = rng.integers(1, _MOST_ACTIVITIES + 1, (count, 1))
    activities[np.arange(_MOST_ACTIVITIES) >= activity_count] = _NO_ACTIVITY
    female = rng.random(count) < 0.5
    level = rng.choice(len(LEVELS), count, p=_in_order(_LEVEL_SHARES, LEVELS))
    free_times = _favourites(count, _in_order(_FREE_TIME_SHARES, FREE_TIMES), _FREE_TIMES_A_PERSON, rng)
    return People(age, female, activities, level, free_times)


def _in_order(shares: dict[str, float], values: Sequence[str]) -> Floats:
    return np.array([shares[value] for value in values])


def _favourites(people: int, shares: Floats, count: int, rng: Generator) -> Ints:
    """For each person, `count` different values drawn by their shares: the first to arrive, at those rates."""
    arrivals = rng.exponential(size=(people, len(shares))) / shares
    return np.argsort(arrivals, axis=1)[:, :count]


def age_band(age: Ints) -> Ints:
    """The place of each age among the default schema's bands."""
    return np.searchsorted([low for low, _ in FIELDS["age"].bands or ()], age, side="right") - 1


def one_hot(values: Ints, size: int) -> Bools:
    """People by values, from one value each or several, with -1 for none."""
    return np.asarray((values.reshape(len(values), -1, 1) == np.arange(size)).any(axis=1))
