"""Estimates from noised reports, with 95% intervals.

Every interval comes from the unbiased estimate and its variance. The figure quoted within it may be a better one: made
non-negative, made to add up and, for an ordered field, smoothed as far as the reports themselves support.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from app.profiles.inversion import unbiased
from app.profiles.reports import Reports, translation
from app.stats.smoothing import adding_up, onto_simplex, smoothed
from hereabouts_core.arrays import Floats
from hereabouts_core.profiles import ProfileSchema

Z_95 = 1.959964
FEWEST_REPORTS = 20

_NORMAL = NormalDist()
_NEWTON_STEPS = 4
"""Enough for `margin_of_error` to be right to six digits, whatever the bias."""


class TooFew(Exception):
    """Too few members have reported for any figure to mean something."""


class Estimate(NamedTuple):
    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Uncertainty:
    """How the rows may differ from the reports of a group's present members. By default they do not."""

    head_count_variance: float = 0
    doubled: float = 0
    """About how many members are counted twice."""
    pending: int = 0
    """At most how many members have joined, left or changed since the rows were made."""
    fewest_members: int = 1
    """How many members there were at least, whatever the head count."""


def margin_of_error(variance: float, bias: float) -> float:
    """The least m such that a normal error, whose mean is anywhere within ±bias, is within ±m 95% of the time.

    In standard deviations, it solves Φ(bias - m) + Φ(-bias - m) = 5%. That is less than 1.96 plus the bias, and much
    less where the bias is small, since a bias takes from one tail nearly what it adds to the other.
    """
    if variance <= 0:
        return bias
    deviation = math.sqrt(variance)
    shift = bias / deviation
    allowed = 2 * _NORMAL.cdf(-Z_95)
    # Both are too small, and from below Newton's method cannot overshoot here.
    margin = max(Z_95, shift - _NORMAL.inv_cdf(allowed))
    for _ in range(_NEWTON_STEPS):
        missed = _NORMAL.cdf(shift - margin) + _NORMAL.cdf(-shift - margin)
        slope = _NORMAL.pdf(shift - margin) + _NORMAL.pdf(-shift - margin)
        margin += (missed - allowed) / slope
    return margin * deviation


@dataclass
class StandIns:
    """For each field, patterns by values: an unbiased stand-in for "holds it", or NaN if the pattern cannot tell."""

    schema: ProfileSchema
    reports: Reports
    _made: dict[str, Floats] = field(default_factory=dict)

    def __getitem__(self, name: str) -> Floats:
        if name not in self._made:
            present = self.schema.fields[name]
            table = np.full((self.reports.pattern_count(name), len(present.values)), np.nan)
            for group in self.reports.groups(name):
                table[group.patterns] = unbiased(group.channel, group.reported) @ translation(group.field, present)
            self._made[name] = table
        return self._made[name]


@dataclass
class Population:
    """Rows of patterns, each with the number of people who sent it.

    People who withheld a field are taken to be like those who did not.
    """

    tables: StandIns
    rows: Mapping[str, NDArray[np.integer]]
    people: Floats
    uncertainty: Uncertainty = field(default_factory=Uncertainty)
    _by_pattern: dict[str, Floats] = field(default_factory=dict)
    _shares: dict[str, Floats] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.size = float(self.people.sum())

    def count(self, conditions: Mapping[str, Floats]) -> Estimate:
        """How many people meet all conditions, each given as the share of each of a field's values that it takes in.

        Where a condition cuts a band, the interval runs from none of that band being inside to all of it.
        """
        value, low, high = self._interval(*self._moments(conditions))
        if any(((wanted > 0) & (wanted < 1)).any() for wanted in conditions.values()):
            inner = {name: np.floor(wanted) for name, wanted in conditions.items()}
            low = self._interval(*self._moments(inner)).low if all(each.any() for each in inner.values()) else 0
            high = self._interval(*self._moments({name: np.ceil(wanted) for name, wanted in conditions.items()})).high
        alone = [float(self.shares(name) @ wanted) * self.size for name, wanted in conditions.items()]
        value = alone[0] if len(alone) == 1 else min([value, *alone])
        return Estimate(value, min(low, value), max(high, value))

    def histogram(self, name: str) -> list[Estimate]:
        return [self.count({name: wanted}) for wanted in np.eye(len(self.tables.schema.fields[name].values))]

    def table(self, first: str, second: str) -> list[list[Estimate]]:
        """A two-way table. Where people hold one value of each field, it adds up to both histograms."""
        fields, down, across = self.tables.schema.fields, self.tables[first], self.tables[second]
        cells = (self.people, (self._column(first), self._column(second)))
        joint = sparse.coo_array(cells, shape=(len(down), len(across))).tocsr()
        forms = ((1.0 * ~np.isnan(z), np.nan_to_num(z), np.nan_to_num(z) ** 2) for z in (down, across))
        answered, total, squares = (left.T @ (joint @ right) for left, right in zip(*forms, strict=True))
        found = np.array(
            [
                [self._interval(*cell) for cell in zip(*row, strict=True)]
                for row in zip(answered, total, squares, strict=True)
            ]
        )
        rows, columns = (self.shares(name) * self.size for name in (first, second))
        values = np.minimum(found[..., 0], np.minimum.outer(rows, columns))
        values = adding_up(
            values, rows if fields[second].most == 1 else None, columns if fields[first].most == 1 else None
        )
        bounded = np.stack([values, np.minimum(found[..., 1], values), np.maximum(found[..., 2], values)], axis=-1)
        return [[Estimate(*cell) for cell in row] for row in bounded.tolist()]

    def mean(self, name: str, lows: Floats, highs: Floats) -> Estimate:
        """The mean of a field whose values run from `lows` to `highs`.

        The interval allows for any spread within them.
        """
        bounds = []
        # At worst, every pending change takes a member from one end of the range to the other.
        pending_shift = self.uncertainty.pending * (highs[-1] - lows[0])
        for edges, sign in ((lows, -1), (highs, 1)):
            answered, total, squares = self._moments({name: edges - lows[0] + 1})
            self._require(answered)
            # What is left of the stand-ins' spread once the true values' own is taken away.
            truly = self.shares(name) @ (edges - lows[0] + 1) ** 2
            spread = truly - (self.shares(name) @ (edges - lows[0] + 1)) ** 2
            variance = self._variance_of_mean(answered, max(squares / answered - truly, 0), spread)
            margin = margin_of_error(variance, pending_shift / self._fewest_members())
            bounds.append(total / answered + lows[0] - 1 + sign * margin)
        value = float(self.shares(name) @ (lows + highs) / 2)
        return Estimate(value, min(max(bounds[0], lows[0]), value), max(min(bounds[1], highs[-1]), value))

    def quantile(self, name: str, share: float) -> tuple[float, int, int]:
        """Where a quantile lies, counted in values from the first, and the first and last value that it could be in."""
        shares = self.shares(name)
        up_to = [self.count({name: wanted}) for wanted in np.tri(len(shares))[:-1]]
        first, last = (
            sum(bound < share * self.size for bound in side)
            for side in ([e.high for e in up_to], [e.low for e in up_to])
        )
        position = float(np.interp(share, np.cumsum([0, *shares + 1e-12]), np.arange(len(shares) + 1)))
        inside = min(int(position), len(shares) - 1)
        return position, min(first, inside), max(last, inside)

    def shares(self, name: str) -> Floats:
        """The best estimate of each value's share of the people."""
        if name not in self._shares:
            table, people, about = self.tables[name], self._people_by_pattern(name), self.tables.schema.fields[name]
            answered = people @ ~np.isnan(table)
            self._require(answered.max())
            share, squares = (people @ np.nan_to_num(table) ** power / np.maximum(answered, 1) for power in (1, 2))
            # A value that earlier schemas lacked is known from few reports or none.
            variance = np.where(
                answered >= FEWEST_REPORTS, np.maximum(squares - share, 1e-4) / np.maximum(answered, 1), 1
            )
            share = np.where(answered >= FEWEST_REPORTS, share, 0)
            if about.most > 1:
                self._shares[name] = np.clip(share, 0, 1)
            else:
                self._shares[name] = onto_simplex(smoothed(share, variance) if about.ordered else share, variance)
        return self._shares[name]

    def _moments(self, conditions: Mapping[str, Floats]) -> tuple[float, float, float]:
        """How many people can tell, and the sum of their stand-ins and of their squares.

        The fields are noised independently, so the product of a person's stand-ins is unbiased for meeting all the
        conditions, however the true fields are related.
        """
        parts = {
            name: self.tables[name][:, wanted > 0] @ wanted[wanted > 0] + self._withheld(name)
            for name, wanted in conditions.items()
        }
        if len(parts) == 1:
            ((name, stand_in),) = parts.items()
            people = self._people_by_pattern(name)
        else:
            people, stand_in = self.people, np.ones(len(self.people))
            for name, by_pattern in parts.items():
                stand_in *= by_pattern.take(self._column(name))
        weighted = people * stand_in
        if (untold := np.isnan(weighted)).any():
            people, stand_in, weighted = people[~untold], stand_in[~untold], weighted[~untold]
        return float(people.sum()), float(weighted.sum()), float((weighted * stand_in).sum())

    def _interval(self, answered: float, total: float, squares: float) -> Estimate:
        self._require(answered)
        share = total / answered
        held = min(max(share, 0), 1)
        # The truth is 0 or 1 and so equals its own square, which makes z² - z unbiased for the noise's variance.
        noise = max(squares / answered - share, 0)
        variance = self.size**2 * self._variance_of_mean(answered, noise, held * (1 - held))
        variance += held * self.uncertainty.head_count_variance
        # The pending changes may all go one way, as when a team joins together.
        margin = margin_of_error(variance, self.uncertainty.pending)
        # A figure that noise has pushed below zero is no proof that nobody is there.
        return Estimate(
            held * self.size, max(share * self.size - margin, 0), max(share * self.size + margin, margin / 2)
        )

    def _variance_of_mean(self, answered: float, noise: float, spread: float) -> float:
        """Of the mean stand-in about the group's true mean, given the variance of one's noise and of the true values.

        A member who is counted twice adds four times their variance, where two members would add it twice.
        """
        design_effect = 1 + 2 * self.uncertainty.doubled / self._fewest_members()
        unseen = max(design_effect / answered - 1 / self.size, 0)
        return noise * design_effect / answered + spread * unseen

    def _fewest_members(self) -> float:
        """A low bound on the true size. Padding adds rows but no knowledge, which matters where the noise is large."""
        at_least = self.size - Z_95 * math.sqrt(self.uncertainty.head_count_variance)
        return max(at_least, self.uncertainty.fewest_members)

    def _withheld(self, name: str) -> Floats:
        return np.where(np.arange(len(self.tables[name])) == 0, np.nan, 0)

    def _people_by_pattern(self, name: str) -> Floats:
        if name not in self._by_pattern:
            self._by_pattern[name] = np.bincount(self._column(name), self.people, len(self.tables[name])).astype(float)
        return self._by_pattern[name]

    def _column(self, name: str) -> NDArray[np.integer]:
        return self.rows[name] if name in self.rows else np.zeros(len(self.people), dtype=np.intp)

    @staticmethod
    def _require(answered: float) -> None:
        if answered < FEWEST_REPORTS:
            raise TooFew
