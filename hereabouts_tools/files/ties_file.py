"""`hereabouts ties`: the app's scorer, on files."""

from collections.abc import Sequence
from pathlib import Path

import polars as pl

from app import graphs
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.scorer import Method, Scorer
from hereabouts_infra.runtime.parallel import Runner, on_cores
from hereabouts_tools.files.formats import Visits, numbers
from hereabouts_tools.files.place_files import read_tree
from hereabouts_tools.files.table_writing import repeated, write_table


def gather(visits: Visits, friends: pl.DataFrame) -> tuple[pl.Series, Evidence]:
    """Number everyone in either table, and return their ids with the evidence."""
    ids = pl.concat([visits.ids, friends["user_a"], friends["user_b"]]).unique().sort()
    graph = graphs.undirected(numbers(friends["user_a"], ids), numbers(friends["user_b"], ids), len(ids))
    return ids, Evidence.of(numbers(visits.ids, ids)[visits.person], visits.tile, visits.start, visits.end, graph)


def ties_file(
    ids: pl.Series,
    evidence: Evidence,
    places: Sequence[Path],
    method: Method,
    top: int,
    out: Path,
    run: Runner = on_cores,
) -> dict[str, int]:
    scorer = Scorer(evidence, read_tree(places), method)
    columns = {"person": pl.UInt32, "other": pl.UInt32, "score": pl.Float32}
    blocks = [
        pl.DataFrame({name: getattr(pairs, name) for name in columns}, columns) for pairs in scorer.best(top, run)
    ]
    person, other, score = pl.concat([pl.DataFrame(schema=columns), *blocks])
    write_table(pl.DataFrame({"user_id": repeated(ids, person), "other_id": repeated(ids, other), "score": score}), out)
    return {"users": len(ids), "ties": len(person), "refitted": scorer.is_refitted}
