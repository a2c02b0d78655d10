"""What a set of visits gives away, measured from the visits alone, as the app's operator could."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from app import graphs
from app.graphs import Matrix
from app.ties.scoring.evidence import Evidence
from hereabouts_core import tiles
from hereabouts_core.arrays import Floats, Ints, batches, rank_in_run, run_starts
from hereabouts_core.limits import HOUR, MIN_K

SAMPLE = 5_000
KNOWN_CLOAKS = (1, 2, 3, 4)
_EQUATOR_KM = 40_075


@dataclass(frozen=True)
class Audit:
    people: int
    visits: int
    cloaks: int
    cloaks_below_three: int
    crowds: dict[int, int]
    """Cloaks by the size of their crowd."""
    zooms: dict[int, int]
    """Visits by the zoom of their tile."""
    window_hours: dict[int, int]
    """Visits by the length of their window."""
    median_km2_hours: float
    people_sampled: int
    singled_out_by_random_cloaks: dict[int, float]
    """The share of people whom nobody else matches, given this many of their cloaks, picked at random."""
    singled_out_by_rarest_cloaks: dict[int, float]
    """The same, given their cloaks with the smallest crowds."""
    singled_out_by_top_two_tiles: float

    def distributions(self) -> dict[str, dict[str, int]]:
        """The three tallies in a few named bands each, by their titles."""
        widths = {
            f"zoom {zoom}, {_EQUATOR_KM / 2**zoom:.1f} km": n for zoom, n in sorted(self.zooms.items(), reverse=True)
        }
        return {
            "Cloaks by the people in their crowd": _banded(self.crowds, (1, 3, 5, 10, 20, 100)),
            "Visits by their tile's width at the equator": widths,
            "Visits by the hours in their window": _banded(self.window_hours, (1, 2, 4, 25, 169)),
        }


def _banded(counts: Mapping[int, int], lows: Sequence[int]) -> dict[str, int]:
    bands = {}
    for low, above in zip(lows, [*lows[1:], 0], strict=True):
        name = f"{low}+" if not above else str(low) if above == low + 1 else f"{low}-{above - 1}"
        bands[name] = sum(count for value, count in counts.items() if low <= value < (above or value + 1))
    return {name: count for name, count in bands.items() if count}


def audit(evidence: Evidence, seed: int = 0) -> Audit:
    rng, visits, crowd = np.random.default_rng(seed), evidence.visits, evidence.crowd
    everyone, cloak = np.flatnonzero(graphs.degrees(visits)), visits.indices
    sample = np.sort(rng.permutation(everyone)[:SAMPLE])
    theirs, hours = visits[sample], (evidence.end - evidence.start) // HOUR
    chance = rng.random(theirs.nnz)
    size = (tiles.square_km(tiles.bounds(evidence.tile)) * hours)[cloak]
    return Audit(
        people=len(everyone),
        visits=len(cloak),
        cloaks=len(crowd),
        cloaks_below_three=int((crowd < MIN_K).sum()),
        crowds=_tally(crowd),
        zooms=_tally(tiles.zoom_of(evidence.tile)[cloak]),
        window_hours=_tally(hours[cloak]),
        median_km2_hours=float(np.median(size)) if len(size) else 0,
        people_sampled=len(sample),
        singled_out_by_random_cloaks=_singled_out(evidence, theirs, chance),
        singled_out_by_rarest_cloaks=_singled_out(evidence, theirs, crowd[theirs.indices] + chance),
        singled_out_by_top_two_tiles=_unique_top_tiles(evidence) / max(len(everyone), 1),
    )


def _tally(values: Ints) -> dict[int, int]:
    return dict(zip(*(each.tolist() for each in np.unique(values, return_counts=True)), strict=True))


def _firsts(matrix: Matrix, order_by: Floats, count: int) -> Ints:
    """Each row's first columns in the given order, padded with -1."""
    row = graphs.row_numbers(matrix)
    order = np.lexsort((order_by, row))
    rank, firsts = rank_in_run(run_starts(row[order])), np.full((matrix.shape[0], count), -1)
    firsts[row[order][rank < count], rank[rank < count]] = matrix.indices[order][rank < count]
    return firsts


def _singled_out(evidence: Evidence, theirs: Matrix, order_by: Floats) -> dict[int, float]:
    """Someone with fewer cloaks than are known is judged on all that they have."""
    known, members = _firsts(theirs, order_by, max(KNOWN_CLOAKS)), evidence.visits.T.tocsr()
    known, weight = np.unique(np.where(known < 0, known[:, :1], known), axis=0, return_counts=True)
    alone = dict.fromkeys(KNOWN_CLOAKS, 0.0)
    for batch in batches(evidence.crowd[known[:, 0]], 5e6):
        matching = members[known[batch, 0]]
        for count in KNOWN_CLOAKS:
            matching = matching.multiply(members[known[batch, count - 1]]).tocsr()
            alone[count] += float(weight[batch] @ (graphs.degrees(matching) == 1)) / theirs.shape[0]
    return alone


def _unique_top_tiles(evidence: Evidence) -> int:
    distinct, tile = np.unique(evidence.tile, return_inverse=True)
    shape = (evidence.people, len(distinct))
    counts = graphs.tally(graphs.row_numbers(evidence.visits), tile[evidence.visits.indices], shape)
    top = _firsts(counts, -counts.data.astype(float), 2)
    return list(Counter(map(tuple, np.sort(top[top[:, 0] >= 0]).tolist())).values()).count(1)
