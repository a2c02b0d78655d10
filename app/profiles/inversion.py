"""Reading a channel backwards: what a report says about the true value.

`reported` has a row for each report and a column for each of the field's values, true where the report names it.
"""

import numpy as np

from hereabouts_core.arrays import Bools, Floats
from hereabouts_core.noise import MISS, Channel, SeveralValues, SubsetSelection, WeightTable


def naming_chances(channel: SubsetSelection | SeveralValues) -> tuple[float, float]:
    """The chance that a report names a value, if the person holds it and if they do not."""
    if isinstance(channel, SeveralValues):
        total = sum(channel.weights([]))
        return channel.hit / total, MISS / total
    held = channel.weights[0] / sum(channel.weights)
    return held, (channel.picks - held) / (channel.size - 1)


def chances(table: WeightTable) -> Floats:
    return np.array([[weight / total for weight in row] for row in table.rows for total in [sum(row)]])


def unbiased(channel: Channel, reported: Bools) -> Floats:
    """For each report and value, a number whose expectation is 1 if the person holds the value and 0 if not."""
    if isinstance(channel, WeightTable):
        return np.asarray(reported @ np.linalg.inv(chances(channel)))
    held, not_held = naming_chances(channel)
    return (reported - not_held) / (held - not_held)


def chance_of_holding(channel: Channel, reported: Bools, prior: Floats, wanted: Floats) -> Floats:
    """By Bayes' rule, the chance that each report's owner holds a wanted value. `prior` is each value's share."""
    likelihood = (
        reported @ chances(channel).T
        if isinstance(channel, WeightTable)
        else np.where(reported, channel.hit / MISS, 1.0)
    )
    if isinstance(channel, SeveralValues):
        # An empty report is likelier from someone who holds fewer values.
        others = np.clip(prior.sum() - prior, 0, channel.most - 1)
        slack = channel.most * channel.hit - others * (channel.hit - MISS)
        likelihood[~reported.any(axis=1)] = (slack - (channel.hit - MISS)) / slack
        each = likelihood * prior / (likelihood * prior + 1 - prior)
        return np.asarray(1 - np.prod(1 - each * wanted, axis=1))
    return np.asarray((likelihood @ (prior * wanted)) / (likelihood @ prior))
