"""Seeded reports for many simulated people at once. Only evaluations use these; a device never does."""

from collections.abc import Mapping

import numpy as np
from numpy.random import Generator

from app.profiles.inversion import chances
from app.profiles.reports import PRESENT, Reports, Source
from app.stats.estimation import Population, Tables
from hereabouts_core.arrays import Bools
from hereabouts_core.noise import MISS, Channel, SubsetSelection, WeightTable
from hereabouts_core.profiles import ProfileSchema


def sample_many(channel: Channel, held: Bools, rng: Generator) -> Bools:
    """People by values, true to reported, with the chances of `channel.sample`."""
    count, size = held.shape
    if isinstance(channel, SubsetSelection):
        is_included = rng.random((count, 1)) < channel.weights[0] / sum(channel.weights)
        order = np.where(held, np.where(is_included, -1.0, 2.0), rng.random(held.shape))
        return np.asarray(order <= np.partition(order, channel.picks - 1, axis=1)[:, [channel.picks - 1]])
    if isinstance(channel, WeightTable):
        shares = chances(channel)[held.argmax(axis=1)]
    else:
        shares = np.where(held, channel.hit, MISS) / sum(channel.weights([]))
    return np.asarray((rng.random((count, 1)) >= shares.cumsum(axis=1)).sum(axis=1, keepdims=True) == np.arange(size))


def noised(schema: ProfileSchema, truths: Mapping[str, Bools], rng: Generator, preset: str = "balanced") -> Reports:
    """Everyone's report on the given fields, as the server holds them."""
    count = len(next(iter(truths.values())))
    codes = np.zeros((count, len(schema.fields)), dtype="<i8")
    for name, held in truths.items():
        reported = sample_many(schema.channel(preset, name), held, rng)
        codes[:, sorted(schema.fields).index(name)] = PRESENT | reported @ (1 << np.arange(held.shape[1]))
    reports = Reports(lambda _: schema)
    reports.grow(count)
    reports.assign(np.arange(count), Source(schema.id, preset), codes.tobytes())
    return reports


def population(schema: ProfileSchema, reports: Reports) -> Population:
    return Population(Tables(schema, reports), reports.rows, np.ones(reports.size))
