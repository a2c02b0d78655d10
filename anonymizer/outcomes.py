"""The counts by which a person learns what became of everything they sent."""

from collections.abc import Mapping
from typing import Literal, get_args

import numpy as np
import sqlalchemy as sa

from anonymizer.tables import outcome_counts
from hereabouts_core.arrays import Ints
from hereabouts_infra.db.inserts import insert_columns, updating

Outcome = Literal["released", "dropped", "refused", "refused_fixes"]
"""The first three count stays."""

_ADD_UP = updating(added=("count",))


def add_for_people(connection: sa.Connection, people: Ints, outcome: Outcome, reason: str) -> None:
    """Count one for each entry of `people`. Rows are written in order, so two writers cannot deadlock."""
    person, count = np.unique(people, return_counts=True)
    columns = {"person": person, "outcome": outcome, "reason": reason, "count": count}
    insert_columns(connection, outcome_counts, columns, _ADD_UP)


def add(connection: sa.Connection, outcome: Outcome, by_person: Mapping[int, Mapping[str, int]]) -> None:
    """Add each person's counts by reason, in order too."""
    people = []
    reasons = []
    counts = []
    for person in sorted(by_person):
        for reason, count in sorted(by_person[person].items()):
            if count > 0:
                people.append(person)
                reasons.append(reason)
                counts.append(count)
    columns = {"person": people, "outcome": outcome, "reason": reasons, "count": counts}
    insert_columns(connection, outcome_counts, columns, _ADD_UP)


def read(connection: sa.Connection, person: int) -> dict[str, dict[str, int]]:
    """Counts by outcome and reason."""
    counts = {outcome: dict[str, int]() for outcome in get_args(Outcome)}
    for row in connection.execute(sa.select(outcome_counts).where(outcome_counts.c.person == person)).mappings():
        counts.setdefault(row["outcome"], {})[row["reason"]] = row["count"]
    return counts
