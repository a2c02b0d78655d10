"""Taking stays in. Each waits, as a zoom-17 tile and two times, for the clock to release it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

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
from hereabouts_core.stays import Found
from hereabouts_core.wire import to_seconds
from hereabouts_infra.statements import insert_columns

CLOCK_SKEW = 10 * MINUTE
WEEK_BITS = 16


@dataclass(frozen=True, repr=False)
class Upload:
    """Stays of one person or of several. Each person's stand together."""

    person: Ints
    arrived: Ints
    left: Ints
    lat: Floats
    lon: Floats
    sensitive: Bools | bool = False

    @classmethod
    def of(cls, person: int, sent: Sequence[Stay]) -> "Upload":
        return cls(
            np.full(len(sent), person),
            np.array([to_seconds(stay.arrived) for stay in sent], dtype=np.int64),
            np.array([to_seconds(stay.left or stay.arrived) for stay in sent], dtype=np.int64),
            np.array([stay.lat for stay in sent], dtype=np.float64),
            np.array([stay.lon for stay in sent], dtype=np.float64),
            np.array([stay.sensitive for stay in sent], dtype=bool),
        )

    @classmethod
    def found(cls, by_person: Mapping[int, Found]) -> "Upload":
        columns = ((each.arrived, each.left, each.lat, each.lon, each.resumed) for each in by_person.values())
        person = np.repeat(list(by_person), [len(each.lat) for each in by_person.values()])
        return cls(person, *map(np.concatenate, zip(*columns, strict=True)))


def take_stays(server: Anonymizer, person: int, upload: Upload, malformed: int = 0) -> Ints:
    """Store those of one person's stays that may be admitted, and return a verdict on each."""
    now = server.clock()
    with server.database.write() as connection:
        owners, marks = {person: devices.hold(connection, person)}, Marks(connection, server.settings, [person], now)
        verdicts = admit(marks, owners, upload, now, _ready_at(server, upload, now))
        tallies.add(connection, "refused", {person: {"malformed": malformed}})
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


def admit(marks: Marks, owners: Mapping[int, devices.Person], upload: Upload, now: int, ready_at: Ints) -> Ints:
    """Judge and store stays, and count the refused ones, in the transaction that holds their owners."""
    verdicts = judge_each(upload.arrived, upload.left, upload.lat, upload.lon, now + CLOCK_SKEW)
    if len(rows := np.flatnonzero(verdicts == Verdict.ADMITTED)):
        person, arrived, left = upload.person[rows], upload.arrived[rows], upload.left[rows]
        tile = tiles.locate(upload.lat[rows], upload.lon[rows])
        hashes = marks.hashes(person, arrived, tile)
        verdicts[rows] = _beside_earlier(marks, person, arrived, left, tile, hashes)
        new = verdicts[rows] == Verdict.ADMITTED
        rows, person, arrived, left, tile = rows[new], person[new], arrived[new], left[new], tile[new]
        marks.add(person, arrived, left, hashes[new])
        theirs = [owners[each] for each in person.tolist()]
        zoom = starting_zoom(upload.arrived, upload.left, upload.sensitive)
        columns = {
            "cell": tiles.area_of(tile) << WEEK_BITS | grid.week_of(tile, arrived),
            "tile": tile,
            "arrived": arrived,
            "left": left,
            "person": person,
            "k": [each.k for each in theirs],
            "finest_zoom": np.minimum(zoom[rows], [each.finest_zoom for each in theirs]),
            "ready_at": ready_at[rows],
            "due_at": ready_at[rows],
            "expires_at": now + RETENTION,
        }
        insert_columns(marks.connection, stays, columns)
    refused = set(upload.person[verdicts > Verdict.REPEATED].tolist())
    tallies.add(marks.connection, "refused", {each: refusals(verdicts[upload.person == each]) for each in refused})
    return verdicts


def _beside_earlier(marks: Marks, person: Ints, arrived: Ints, left: Ints, tile: Ints, hashes: Ints) -> Ints:
    *earlier, earlier_hashes = marks.near(person, arrived, left)
    # An earlier stay's tile is known only if this upload repeats it, which the hash shows.
    tile_by_hash = dict(zip(hashes.tolist(), tile.tolist(), strict=True))
    earlier.append(np.array([tile_by_hash.get(each, 0) for each in earlier_hashes.tolist()], dtype=np.int64))
    person, arrived, left, tile = np.concatenate([earlier, [person, arrived, left, tile]], axis=1)
    held = np.arange(len(tile)) < len(earlier_hashes)
    return judge_together(np.unique(person, return_inverse=True)[1], arrived, left, tile, held)[~held]
