"""Answering one caller's questions from the published snapshot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any, TypeVar

from starlette.datastructures import QueryParams

from app.stats import queries, snapshots, undercounts
from app.stats.estimation import Estimate, Population, TooFew
from app.stats.groups import EVERYONE, Scope
from app.stats.schemas import Count, FromSnapshot, Histogram, Measure, Table
from hereabouts_core.profiles import ProfileSchema
from hereabouts_core.wire import to_time

Result = TypeVar("Result", bound=FromSnapshot)

# Anyone may ask, so the memory that a snapshot's cached answers take is bounded.
_MOST_CACHED_COUNTS = 20_000
_LONGEST_CACHED_QUESTION = 500


def question_of(parameters: QueryParams, community: str | None, region: str | None) -> str:
    """The key of a count in a snapshot's cache."""
    return f"{parameters} {community!r} {region}"


@dataclass(frozen=True)
class SnapshotReader:
    """The figures of one community, of one region or, with neither, of everyone."""

    schema: ProfileSchema
    snapshot: snapshots.Snapshot | None
    community: str | None
    region: str | None

    def count(self, parameters: QueryParams) -> Count:
        """A snapshot never changes, so a question that it has answered is not worked out again."""
        cache = self.snapshot.counts if self.snapshot else {}
        question = question_of(parameters, self.community, self.region)
        if question in cache:
            return cache[question]
        conditions = queries.conditions(self.schema, parameters)
        count = self._answer(Count, list(conditions), lambda population: queries.figure(population.count(conditions)))
        if len(cache) < _MOST_CACHED_COUNTS and len(question) < _LONGEST_CACHED_QUESTION:
            cache[question] = count
        return count

    def histogram(self, field: str) -> Histogram:
        def compute(population: Population) -> dict[str, Any]:
            labels = [{"value": value} for value in self.schema.fields[field].values]
            return {"total": population.size, "bins": _labelled_figures(labels, population.histogram(field))}

        return self._answer(Histogram, [field], compute)

    def table(self, field: str, by: str) -> Table:
        def compute(population: Population) -> dict[str, Any]:
            pairs = product(self.schema.fields[field].values, self.schema.fields[by].values)
            labels = [{"value": value, "by_value": by_value} for value, by_value in pairs]
            cells = [cell for row in population.table(field, by) for cell in row]
            return {"total": population.size, "cells": _labelled_figures(labels, cells)}

        return self._answer(Table, [field, by], compute)

    def mean(self, field: str) -> Measure:
        lows, highs = queries.edges(self.schema, field)

        def compute(population: Population) -> dict[str, Any]:
            return queries.measure(population.mean(field, lows, highs), lows, highs)

        return self._answer(Measure, [field], compute)

    def quantile(self, field: str, share: float) -> Measure:
        lows, highs = queries.edges(self.schema, field)

        def compute(population: Population) -> dict[str, Any]:
            return queries.measure(queries.quantile(population, field, share, lows, highs), lows, highs)

        return self._answer(Measure, [field], compute)

    def _answer(
        self, model: type[Result], fields: list[str], compute: Callable[[Population], Mapping[str, Any]]
    ) -> Result:
        """Fill `model` with what `compute` finds, or with the reason why there is no figure."""
        for name in fields:
            self.schema.field(name)  # refuses an unknown name
        queries.require_region(fields, self.region)
        if self.snapshot is None:
            return model(snapshot_at=None, reason="no snapshot has been published yet")
        snapshot_at = to_time(self.snapshot.taken_at)
        try:
            population = self.snapshot.population(self._scope())
            figures = undercounts.marked(compute(population), population, fields)
        except TooFew:
            return model(snapshot_at=snapshot_at, reason="too few members have reported this")
        return model(snapshot_at=snapshot_at, **figures)

    def _scope(self) -> Scope:
        if self.community:
            return "community", self.community
        if self.region:
            return "region", self.region
        return EVERYONE


def _labelled_figures(labels: list[dict[str, str]], estimates: list[Estimate]) -> list[dict[str, Any]]:
    wholes = queries.rounded_together(estimates)
    return [
        label | queries.figure(estimate, whole)
        for label, estimate, whole in zip(labels, estimates, wholes, strict=True)
    ]
