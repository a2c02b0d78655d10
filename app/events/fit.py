"""The probability that each member meets an event's requirements, as far as the server can tell."""

from collections.abc import Callable

import numpy as np

from app.profiles.inversion import chance_of_holding
from app.profiles.reports import Reports, translation
from hereabouts_core.arrays import Floats
from hereabouts_core.profiles import ProfileSchema, Values


def chance_of_fitting(
    schema: ProfileSchema, reports: Reports, requirements: Values, shares: Callable[[str], Floats]
) -> Floats:
    """`shares` gives the population's share of each value of a field: all that is known of someone with no report."""
    chance = np.ones(reports.size)
    for name, allowed in requirements.items():
        field = schema.fields[name]
        wanted, prior = np.isin(field.values, allowed).astype(float), shares(name)
        unknown = 1 - np.prod(1 - prior * wanted) if field.most > 1 else prior @ wanted / prior.sum()
        by_pattern = np.full(reports.pattern_count(name), unknown)
        for group in reports.groups(name):
            matrix = translation(group.field, field)
            if not np.isnan(matrix[:, wanted > 0]).any():
                matrix = np.nan_to_num(matrix)
                old_prior = np.maximum(matrix @ (prior / np.maximum(matrix.sum(axis=0), 1)), 0.001)
                by_pattern[group.patterns] = chance_of_holding(
                    group.channel, group.reported, old_prior, matrix @ wanted
                )
        chance *= by_pattern[reports.column(name)]
    return chance
