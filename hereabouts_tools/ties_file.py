"""`hereabouts ties`: the app's scorer, on files."""

from pathlib import Path

import numpy as np
import polars as pl

from app import graphs
from app.ties.evidence import Evidence
from app.ties.scoring import scored_pairs
from hereabouts_core.columns import Hints
from hereabouts_tools.formats import Visits, numbers, read_friends, read_visits
from hereabouts_tools.tables import write_table


def gather(visits: Visits, friends: pl.DataFrame) -> tuple[pl.Series, Evidence]:
    """Number everyone in either table, and return their ids with the evidence."""
    ids = pl.concat([visits.ids, friends["user_a"], friends["user_b"]]).unique().sort()
    graph = graphs.undirected(numbers(friends["user_a"], ids), numbers(friends["user_b"], ids), len(ids))
    return ids, Evidence.of(numbers(visits.ids, ids)[visits.person], visits.tile, visits.start, visits.end, graph)


def ties_file(cloaks: Path, friends: Path | None, out: Path, top: int, hints: Hints) -> dict[str, int]:
    ids, evidence = gather(read_visits(cloaks, hints), read_friends(friends, hints))
    blocks = [pairs.top(top) for pairs in scored_pairs(evidence)]
    person, other, score = (
        np.concatenate([np.zeros(0, dtype=np.int64), *(getattr(block, name) for block in blocks)])
        for name in ("person", "other", "score")
    )
    write_table(pl.DataFrame({"user_id": ids.gather(person), "other_id": ids.gather(other), "score": score}), out)
    return {"users": len(ids), "ties": len(person)}
