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
    if_held = channel.weights[0] / sum(channel.weights)
    return if_held, (channel.picks - if_held) / (channel.size - 1)


def chances(table: WeightTable) -> Floats:
    """The chance of each reported value (the column), given the true one (the row)."""
    rows = []
    for weights in table.rows:
        total = sum(weights)
        rows.append([weight / total for weight in weights])
    return np.array(rows)


def unbiased(channel: Channel, reported: Bools) -> Floats:
    """For each report and value, a number whose expectation is 1 if the person holds the value and 0 if not."""
    if isinstance(channel, WeightTable):
        return np.asarray(reported @ np.linalg.inv(chances(channel)))
    if_held, if_not_held = naming_chances(channel)
    return (reported - if_not_held) / (if_held - if_not_held)


def chance_of_holding(channel: Channel, reported: Bools, prior: Floats, wanted: Floats) -> Floats:
    """By Bayes' rule, the chance that each report's owner holds a wanted value. `prior` is each value's share."""
    likelihood = _likelihood(channel, reported)
    if isinstance(channel, SeveralValues):
        is_empty = ~reported.any(axis=1)
        likelihood[is_empty] = _likelihood_of_an_empty_report(channel, prior)
        # The values are taken to be held independently.
        holds_value = likelihood * prior / (likelihood * prior + 1 - prior)
        return np.asarray(1 - np.prod(1 - holds_value * wanted, axis=1))
    return np.asarray((likelihood @ (prior * wanted)) / (likelihood @ prior))


def _likelihood(channel: Channel, reported: Bools) -> Floats:
    """For each report and value, the chance of that report from someone who holds the value, up to a factor."""
    if isinstance(channel, WeightTable):
        return np.asarray(reported @ chances(channel).T)
    return np.where(reported, channel.hit / MISS, 1.0)


def _likelihood_of_an_empty_report(channel: SeveralValues, prior: Floats) -> Floats:
    """For each value, with it against without it. An empty report is likelier from someone who holds fewer values."""
    other_values_held = np.clip(prior.sum() - prior, 0, channel.most - 1)
    weight_of_holding = channel.hit - MISS
    weight_without = channel.most * channel.hit - other_values_held * weight_of_holding
    return np.asarray((weight_without - weight_of_holding) / weight_without)
