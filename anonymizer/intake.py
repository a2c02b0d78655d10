"""Taking stays in. Each waits, as a zoom-17 tile and two times, for the clock to release it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import sqlalchemy as sa

from anonymizer import devices, tallies
from anonymizer.admission import Verdict, judge_each, judge_together, refusals
from anonymizer.cloaking import next_window_end, starting_zoom
from anonymizer.context import Anonymizer
from anonymizer.marks import Marks
from anonymizer.settings import RETENTION
from anonymizer.tables import stays
from hereabouts_core import grid, tiles
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.devices import Stay
from hereabouts_core.limits import HOUR, MINUTE
from hereabouts_core.wire import to_seconds
from hereabouts_infra.database import insert_columns

CLOCK_SKEW = 10 * MINUTE
WEEK_BITS = 16


@dataclass(frozen=True, repr=False)
class Upload:
    arrived: Ints
    left: Ints
    lat: Floats
    lon: Floats
    sensitive: Bools | bool = False

    @classmethod
    def of(cls, sent: Sequence[Stay]) -> "Upload":
        return cls(
            np.array([to_seconds(stay.arrived) for stay in sent], dtype=np.int64),
            np.array([to_seconds(stay.left or stay.arrived) for stay in sent], dtype=np.int64),
            np.array([stay.lat for stay in sent], dtype=np.float64),
            np.array([stay.lon for stay in sent], dtype=np.float64),
            np.array([stay.sensitive for stay in sent], dtype=bool),
        )


def take_stays(server: Anonymizer, person_id: int, upload: Upload, malformed: int = 0) -> Ints:
    """Store the stays that may be admitted, and return a verdict on each."""
    now = server.clock()
    with server.database.write() as connection:
        person = devices.hold(connection, person_id)
        verdicts = admit(server, connection, person, upload, now, _ready_at(server, upload, now))
        tallies.add_for_person(connection, person.id, "refused", {**refusals(verdicts), "malformed": malformed})
    return verdicts


def _ready_at(server: Anonymizer, upload: Upload, now: int) -> Ints:
    """A stay that comes after its first rung fell due waits the whole delay, so no upload causes a release."""
    due = first_due(server, upload)
    return np.where(due > now, due, after_the_delay(server, now))


def first_due(server: Anonymizer, upload: Upload) -> Ints:
    tile = tiles.locate(upload.lat, upload.lon)
    return next_window_end(tile, upload.arrived, upload.left, server.settings.ladder, 0) + server.settings.delay


def after_the_delay(server: Anonymizer, now: int) -> int:
    """On the hour, so that histories uploaded at about the same time meet in one release."""
    return -(-(now + server.settings.delay) // HOUR) * HOUR


def admit(
    server: Anonymizer, connection: sa.Connection, person: devices.Person, upload: Upload, now: int, ready_at: Ints
) -> Ints:
    """Judge and store stays, inside a transaction that holds their owner."""
    verdicts = judge_each(upload.arrived, upload.left, upload.lat, upload.lon, now + CLOCK_SKEW)
    rows = np.flatnonzero(verdicts == Verdict.ADMITTED)
    if not len(rows):
        return verdicts
    arrived, left, tile = upload.arrived[rows], upload.left[rows], tiles.locate(upload.lat[rows], upload.lon[rows])
    marks = Marks(server.settings, person.id)
    hashes = marks.hashes(arrived, tile)
    verdicts[rows] = _beside_earlier(
        marks.near(connection, int(arrived.min()), int(left.max())), arrived, left, tile, hashes
    )

    new = verdicts[rows] == Verdict.ADMITTED
    rows, arrived, left, tile = rows[new], arrived[new], left[new], tile[new]
    marks.add(connection, arrived, left, hashes[new], now)
    columns = {
        "cell": tiles.area_of(tile) << WEEK_BITS | grid.week_of(tile, arrived),
        "tile": tile,
        "arrived": arrived,
        "left": left,
        "person": person.id,
        "k": person.k,
        "finest_zoom": np.minimum(
            starting_zoom(upload.arrived, upload.left, upload.sensitive)[rows], person.finest_zoom
        ),
        "ready_at": ready_at[rows],
        "due_at": ready_at[rows],
        "expires_at": now + RETENTION,
    }
    insert_columns(connection, stays, columns)
    return verdicts


def _beside_earlier(earlier: tuple[Ints, Ints, Ints], arrived: Ints, left: Ints, tile: Ints, hashes: Ints) -> Ints:
    # An earlier stay's tile is known only if this upload repeats it, which the hash shows.
    tile_by_hash = dict(zip(hashes.tolist(), tile.tolist(), strict=True))
    earlier_tile = np.array([tile_by_hash.get(each, 0) for each in earlier[2].tolist()], dtype=np.int64)
    held = np.arange(len(earlier_tile) + len(tile)) < len(earlier_tile)
    columns = (np.concatenate(pair) for pair in zip((*earlier[:2], earlier_tile), (arrived, left, tile), strict=True))
    all_arrived, all_left, all_tiles = columns
    return judge_together(np.zeros(len(held), dtype=np.int64), all_arrived, all_left, all_tiles, held)[~held]
