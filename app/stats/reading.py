"""Answering one caller's questions from the published snapshot."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from starlette.datastructures import QueryParams

from app.stats import queries, snapshots
from app.stats.estimation import Population, TooFew
from app.stats.groups import EVERYONE
from app.stats.schemas import Count, FromSnapshot, Histogram
from hereabouts_core.profiles import ProfileSchema
from hereabouts_core.wire import to_time

Result = TypeVar("Result", bound=FromSnapshot)
_COUNTS_REMEMBERED = 20_000


@dataclass(frozen=True)
class SnapshotReader:
    schema: ProfileSchema
    snapshot: snapshots.Snapshot | None
    community: str | None
    region: str | None

    def answer(self, kind: type[Result], fields: list[str], work: Callable[[Population], Mapping[str, Any]]) -> Result:
        for name in fields:
            self.schema.field(name)
        queries.require_region(fields, self.region)
        if self.snapshot is None:
            return kind(snapshot_at=None, reason="no snapshot has been published yet")
        scope = (
            ("community", self.community) if self.community else ("region", self.region) if self.region else EVERYONE
        )
        try:
            return kind(snapshot_at=to_time(self.snapshot.taken_at), **work(self.snapshot.population(scope)))
        except TooFew:
            return kind(snapshot_at=to_time(self.snapshot.taken_at), reason="too few members have reported this")

    def count(self, parameters: QueryParams) -> Count:
        """A snapshot never changes, so a question that it has answered is not worked out again."""
        known = self.snapshot.counts if self.snapshot else {}
        question = f"{parameters} {self.community!r} {self.region}"
        if (count := known.get(question)) is None:
            wanted = queries.conditions(self.schema, parameters)
            count = self.answer(Count, list(wanted), lambda population: queries.figure(population.count(wanted)))
            if len(known) < _COUNTS_REMEMBERED and len(question) < 500:
                known[question] = count
        return count

    def histogram(self, field: str) -> Histogram:
        def work(population: Population) -> dict[str, Any]:
            found = population.histogram(field)
            each = zip(self.schema.fields[field].values, found, queries.rounded_together(found), strict=True)
            return {
                "total": population.size,
                "bins": [{"value": value, **queries.figure(count, whole)} for value, count, whole in each],
            }

        return self.answer(Histogram, [field], work)
