"""The counts by which a person learns what became of everything they sent."""

from collections.abc import Mapping

import numpy as np
import sqlalchemy as sa

from anonymizer.tables import outcome_counts
from hereabouts_core.arrays import Ints
from hereabouts_infra.db.inserts import insert_columns, updating

_ADD_UP = updating(added=("count",))


def add_for_people(connection: sa.Connection, people: Ints, outcome: str, reason: str) -> None:
    """Count one for each entry of `people`. Rows are written in order, so two writers cannot deadlock."""
    person, count = np.unique(people, return_counts=True)
    insert_columns(
        connection, outcome_counts, {"person": person, "count": count, "outcome": outcome, "reason": reason}, _ADD_UP
    )


def add(connection: sa.Connection, outcome: str, by_person: Mapping[int, Mapping[str, int]]) -> None:
    """Add each person's counts by reason."""
    rows = sorted((person, *each) for person, counts in by_person.items() for each in counts.items() if each[1])
    columns = {name: [row[at] for row in rows] for at, name in enumerate(("person", "reason", "count"))}
    insert_columns(connection, outcome_counts, {**columns, "outcome": outcome}, _ADD_UP)


def read(connection: sa.Connection, person: int) -> dict[str, dict[str, int]]:
    """Counts by outcome and reason."""
    counts = {outcome: dict[str, int]() for outcome in ("released", "dropped", "refused", "refused_fixes")}
    for row in connection.execute(sa.select(outcome_counts).where(outcome_counts.c.person == person)).mappings():
        counts.setdefault(row["outcome"], {})[row["reason"]] = row["count"]
    return counts
