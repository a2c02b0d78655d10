"""Counts from noised reports, with intervals."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from app.profiles.inversion import unbiased
from app.profiles.reports import Reports, translation
from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.profiles import ProfileSchema

Z_95 = 1.959964


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass
class Population:
    """Distinct reports, each with the number of people who sent it."""

    schema: ProfileSchema
    reports: Reports
    people: Ints
    head_count: int
    head_count_variance: float
    _unbiased: dict[str, Floats] = field(default_factory=dict)

    def unbiased(self, name: str) -> Floats:
        """Patterns by values: an unbiased stand-in for "holds this value", or NaN where the pattern cannot tell."""
        if name not in self._unbiased:
            present = self.schema.fields[name]
            table = np.full((self.reports.pattern_count(name), len(present.values)), np.nan)
            for group in self.reports.groups(name):
                table[group.patterns] = unbiased(group.channel, group.reported) @ translation(group.field, present)
            self._unbiased[name] = table
        return self._unbiased[name]

    def count(self, conditions: Mapping[str, Floats]) -> Estimate | None:
        """Estimate how many people meet all conditions, each given as a weight for each of a field's values.

        The fields are noised independently, so the product of a person's stand-ins is unbiased for meeting them all,
        however the true fields are related. People who withheld a field are taken to be like those who did not.
        """
        stand_in = np.ones(len(self.people))
        for name, wanted in conditions.items():
            stand_in *= (self.unbiased(name)[:, wanted > 0] @ wanted[wanted > 0])[self.reports.column(name)]
        told = ~np.isnan(stand_in)
        stand_in, people = stand_in[told], self.people[told]
        if not (answered := int(people.sum())):
            return None
        share = float(people @ stand_in) / answered
        held = min(max(share, 0), 1)
        # The truth is 0 or 1 and so equals its own square, which makes z² - z unbiased for the noise's variance.
        noise = max(float(people @ stand_in**2) / answered - share, 0) / answered
        unseen = held * (1 - held) * (1 / answered - 1 / int(self.people.sum()))
        margin = Z_95 * math.sqrt(self.head_count**2 * (noise + unseen) + held**2 * self.head_count_variance)
        centre = share * self.head_count
        return Estimate(
            held * self.head_count,
            min(max(centre - margin, 0), held * self.head_count),
            max(centre + margin, margin / 2),
        )

    def shares(self, name: str) -> Floats:
        """Each value's share of the people, drawn towards an even spread where the reports say little."""
        table, size = self.unbiased(name), len(self.schema.fields[name].values)
        people = np.bincount(self.reports.column(name), self.people, len(table))
        answered = np.maximum(people @ ~np.isnan(table), 1)
        share = people @ np.nan_to_num(table) / answered
        variance = np.maximum(people @ np.nan_to_num(table) ** 2 / answered - share**2, 1) / answered
        even = (1 + self.schema.fields[name].most) / 2 / size
        trust = even**2 / (even**2 + variance)
        return np.clip(trust * share + (1 - trust) * even, 0.001, 0.999)
