"""Taking stays in. Each waits, sealed, for the clock to release it."""

from collections.abc import Mapping, Sequence

import numpy as np

from anonymizer import devices, outcomes, repeats, waiting
from anonymizer.admission import Verdict, judge_each, judge_together, refusals
from anonymizer.cloaking import next_window_end
from anonymizer.context import Anonymizer
from anonymizer.own_places import ExactStays
from anonymizer.sealed_records import RecordStore
from anonymizer.settings import RETENTION
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints, Records
from hereabouts_core.devices import Stay
from hereabouts_core.limits import CLOCK_SKEW, HOUR
from hereabouts_core.wire import to_seconds


def as_arrays(person: int, sent: Sequence[Stay]) -> ExactStays:
    return ExactStays(
        person=np.full(len(sent), person),
        arrived=np.array([to_seconds(stay.arrived) for stay in sent], dtype=np.int64),
        left=np.array([to_seconds(stay.left or stay.arrived) for stay in sent], dtype=np.int64),
        lat=np.array([stay.lat for stay in sent], dtype=np.float64),
        lon=np.array([stay.lon for stay in sent], dtype=np.float64),
        sensitive=np.array([stay.sensitive for stay in sent], dtype=bool),
    )


def take_stays(server: Anonymizer, person: int, upload: ExactStays, malformed: int = 0) -> Ints:
    """Store those of one person's stays that may be admitted, and return a verdict on each."""
    now = server.clock()
    with server.database.write() as connection:
        owners = {person: devices.hold(connection, person)}
        verdicts = admit(RecordStore(connection, server.sealer, now), owners, upload, _ready_at(server, upload, now))
        outcomes.add(connection, "refused", {person: {"malformed": malformed}})
    return verdicts


def _ready_at(server: Anonymizer, upload: ExactStays, now: int) -> Ints:
    """A stay that comes after its first rung fell due waits the whole delay, so no upload causes a release."""
    due = first_due(server, upload)
    return np.where(due > now, due, after_the_delay(server, now))


def first_due(server: Anonymizer, upload: ExactStays) -> Ints:
    tile = tiles.locate(upload.lat, upload.lon)
    return next_window_end(tile, upload.arrived, upload.left, server.settings.ladder, 0) + server.settings.delay


def after_the_delay(server: Anonymizer, now: int) -> int:
    """On the hour, so that histories uploaded at about the same time meet in one release."""
    return -(-(now + server.settings.delay) // HOUR) * HOUR


def admit(records: RecordStore, owners: Mapping[int, devices.Person], upload: ExactStays, ready_at: Ints) -> Ints:
    """Judge and store stays, and count the refused ones, in the transaction that holds their owners."""
    verdicts = judge_each(upload.arrived, upload.left, upload.lat, upload.lon, records.now + CLOCK_SKEW)
    if len(rows := np.flatnonzero(verdicts == Verdict.ADMITTED)):
        stays = _as_waiting(owners, upload, ready_at, records.now)[rows]
        hashes = repeats.stay_hashes(records.sealer, stays["person"], stays["arrived"], stays["tile"])
        expires_at = repeats.expiry(records.now)
        fingerprints = repeats.as_fingerprints(stays["person"], stays["arrived"], stays["left"], hashes, expires_at)
        earlier = repeats.fingerprints_around(records, fingerprints)
        verdicts[rows] = _beside_earlier(earlier, fingerprints, stays["tile"])
        verdicts[rows[repeats.reach_into_deleted_ranges(records, stays)]] = Verdict.DELETED
        is_admitted = verdicts[rows] == Verdict.ADMITTED
        repeats.add_fingerprints(records, earlier, fingerprints[is_admitted])
        waiting.store(records.connection, records.sealer, stays[is_admitted], is_new=True)
    refused = set(upload.person[verdicts > Verdict.REPEATED].tolist())
    outcomes.add(records.connection, "refused", {each: refusals(verdicts[upload.person == each]) for each in refused})
    return verdicts


def _as_waiting(owners: Mapping[int, devices.Person], upload: ExactStays, ready_at: Ints, now: int) -> Records:
    stays = np.zeros(len(upload.person), dtype=waiting.STAY)
    for name, column in vars(upload).items():
        stays[name] = column
    theirs = [owners[person] for person in upload.person.tolist()]
    stays["tile"] = tiles.locate(upload.lat, upload.lon)
    stays["k"] = [owner.k for owner in theirs]
    stays["finest_zoom"] = [owner.finest_zoom for owner in theirs]
    stays["ready_at"] = ready_at
    # Stays are dropped on the hour, and this keeps that within the retention period.
    stays["expires_at"] = (now + RETENTION) // HOUR * HOUR
    return stays


def _beside_earlier(earlier: Records, new: Records, new_tiles: Ints) -> Ints:
    """A verdict on each new stay, from its fingerprint and those of its owner's earlier ones."""
    # An earlier stay's tile is known only if this upload repeats it, which the hash shows.
    tile_by_hash = dict(zip(new["hash"].tolist(), new_tiles.tolist(), strict=True))
    earlier_tiles = np.array([tile_by_hash.get(each, 0) for each in earlier["hash"].tolist()], dtype=np.int64)
    both = np.concatenate([earlier, new])
    person = np.unique(both["person"], return_inverse=True)[1]
    held = np.arange(len(both)) < len(earlier)
    return judge_together(person, both["arrived"], both["left"], np.concatenate([earlier_tiles, new_tiles]), held)[
        ~held
    ]
