"""A generation's weights and signatures outlive the code that wrote them, so their layout must not move unnoticed.

`stored_scoring.json` holds what is made of the evidence below since migration app_0012. Write it anew only along with
a migration that clears the stored weights and signatures, as that one does.
"""

import json
from pathlib import Path

import numpy as np
import pytest

from app import graphs
from app.places.tree import PlaceTree
from app.ties.scoring import packing, signatures
from app.ties.scoring.evidence import Evidence
from app.ties.scoring.features import NAMES, Comparer
from app.ties.scoring.pair_keys import PairKey
from hereabouts_core import tiles
from hereabouts_core.limits import DAY, HOUR

STORED = json.loads(Path(__file__).with_name("stored_scoring.json").read_text())
STORED_RECORDS = [bytes.fromhex(record) for record in STORED["records"]]
FIRST = np.array([0])
SECOND = np.array([1])


def evidence():
    """Six people, of whom the first two have something of every kind in common."""
    cloaks = [
        # zoom, lat, lon, day, hours, members
        (17, 30.26, -97.74, 0, 1, [0, 1, 2]),
        (17, 30.26, -97.74, 8, 1, [0, 1, 3]),
        (15, 30.30, -97.70, 9, 4, [0, 1, 2, 4]),
        (14, 30.40, -97.90, 16, 24, [0, 1, 3, 4, 5]),
        (12, 30.26, -97.30, 17, 24, [0, 1, 2, 5]),
        (10, 32.78, -96.80, 30, 168, [1, 3, 4]),
        (16, 30.27, -97.75, 40, 2, [0, 4, 5]),
    ]
    visits = []
    for zoom, lat, lon, day, hours, members in cloaks:
        tile = int(tiles.ancestor(tiles.locate(lat, lon), zoom))
        start = (20_000 + day) * DAY
        visits += [(person, tile, start, start + hours * HOUR) for person in members]
    person, tile, start, end = np.array(visits).T
    a, b = np.array([(0, 2), (1, 2), (0, 3), (0, 5), (1, 4), (3, 4), (2, 3)]).T
    return Evidence.of(person, tile, start, end, graphs.undirected(a, b, 6))


def test_features_keep_the_order_of_stored_weights():
    assert list(NAMES) == list(STORED["features"])


def test_stored_signatures_give_each_feature_its_stored_value():
    features = Comparer(packing.unpack(STORED_RECORDS)).compare(FIRST, SECOND)
    assert dict(zip(NAMES, features.values[0].tolist(), strict=True)) == pytest.approx(STORED["features"], rel=1e-5)
    assert features.signs[0] == STORED["signs"]


def test_new_signatures_can_be_compared_with_stored_ones():
    fresh = packing.unpack(packing.pack(signatures.build(evidence(), PlaceTree.of()), np.arange(2)))
    stored = packing.unpack(STORED_RECORDS)
    np.testing.assert_allclose(fresh.traits, stored.traits, rtol=1e-5)
    for block, stored_block in zip(fresh.blocks, stored.blocks, strict=True):
        np.testing.assert_array_equal(block.key, stored_block.key)
        np.testing.assert_array_equal(block.kind, stored_block.kind)
        np.testing.assert_array_equal(block.popularity, stored_block.popularity)
        np.testing.assert_allclose(block.rows.toarray(), stored_block.rows.toarray(), rtol=1e-5)


def test_a_pair_key_holds_the_largest_parts_that_fit():
    key = PairKey(low_bits=36)
    high, low = key.split(key.join(np.array([2**27 - 1]), np.array([2**36 - 1])))
    assert (high[0], low[0]) == (2**27 - 1, 2**36 - 1)


@pytest.mark.parametrize(("high", "low"), [(2**27, 0), (0, 2**36), (0, -1), (-1, 0)])
def test_a_pair_key_refuses_a_part_that_does_not_fit(high, low):
    with pytest.raises(ValueError, match="bits"):
        PairKey(low_bits=36).join(np.array([high]), np.array([low]))
