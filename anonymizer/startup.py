"""What each of the anonymizer's processes does before its first request or job."""

import hmac

import numpy as np
import sqlalchemy as sa

from anonymizer import repeats, state, waiting
from anonymizer.context import Anonymizer
from anonymizer.sealed_records import RecordStore
from anonymizer.sealing import Sealer
from anonymizer.tables import UNSEALED_TABLES, unsealed_fingerprints, unsealed_read_ranges, unsealed_stays
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints, Records
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.queries import among, fetch_columns
from hereabouts_infra.setup_error import SetupError

_FINGERPRINT_BYTES = 7  # fits a database's signed 64-bit integer
_PEOPLE_A_TRANSACTION = 500


def prepare(server: Anonymizer) -> None:
    _require_the_same_secret(server)
    has_sealed_some = False
    while _seal_some_old_rows(server):
        has_sealed_some = True
    if has_sealed_some:
        server.database.vacuum(UNSEALED_TABLES)


def _require_the_same_secret(server: Anonymizer) -> None:
    """Under a mistyped secret nothing could be opened: waiting stays would be dropped, and every home forgotten."""
    ours = int.from_bytes(server.sealer.derive(b"fingerprint")[:_FINGERPRINT_BYTES])
    with server.database.write() as connection:
        lock(connection, "startup")
        stored = state.get(connection, "secret_fingerprint")
        if stored is None:
            state.put(connection, "secret_fingerprint", ours)
        elif stored != ours:
            raise SetupError(
                "HEREABOUTS_ANONYMIZER_SECRET: not the secret that this database is sealed under; "
                "if that one is lost for good, run `hereabouts keys forget-secret`"
            )


def _seal_some_old_rows(server: Anonymizer) -> bool:
    """Format `anonymizer_0001` kept stays unsealed. A migration has no secret, so the first start seals them."""
    with server.database.write() as connection:
        lock(connection, "startup")
        for table in UNSEALED_TABLES:
            owners = sa.select(table.c.person).distinct().order_by(table.c.person).limit(_PEOPLE_A_TRANSACTION)
            if people := connection.scalars(owners).all():
                break
        else:
            return False
        theirs = among(connection, table.c.person, people)
        records = RecordStore(connection, server.sealer, server.clock())
        if table is unsealed_stays:
            waiting.store(connection, server.sealer, _old_stays(connection, theirs), is_new=True)
        elif table is unsealed_fingerprints:
            records.save(repeats.FINGERPRINTS, _old_fingerprints(records, theirs))
        else:
            records.save(repeats.READ_RANGES, _old_ranges(records, theirs))
        connection.execute(table.delete().where(theirs))
    return True


def _old_stays(connection: sa.Connection, which: sa.ColumnElement[bool]) -> Records:
    """That format kept no position, so the middle of the tile stands for it."""
    names = ("person", "arrived", "left", "tile", "k", "finest_zoom", "ready_at", "expires_at")
    columns = fetch_columns(connection, sa.select(*unsealed_stays.c[names]).where(which))
    stays = np.zeros(columns.shape[1], dtype=waiting.STAY)
    for name, column in zip(names, columns, strict=True):
        stays[name] = column
    stays["lat"], stays["lon"] = tiles.centre(stays["tile"])
    return stays


def _old_fingerprints(records: RecordStore, which: sa.ColumnElement[bool]) -> Records:
    query = sa.select(*unsealed_fingerprints.c["person", "begins", "ends", "hash", "expires_at"]).where(which)
    person, begins, ends, hashes, expires_at = fetch_columns(records.connection, query)
    shift = _old_time_shift(records.sealer, person)
    return repeats.as_fingerprints(person, begins - shift, ends - shift, hashes, expires_at)


def _old_ranges(records: RecordStore, which: sa.ColumnElement[bool]) -> Records:
    query = sa.select(*unsealed_read_ranges.c["person", "begins", "ends", "expires_at"]).where(which)
    person, begins, ends, expires_at = fetch_columns(records.connection, query)
    shift = _old_time_shift(records.sealer, person)
    return np.rec.fromarrays([person, begins - shift, ends - shift, expires_at], dtype=repeats.READ_RANGES.layout)


def _old_time_shift(sealer: Sealer, person: Ints) -> Ints:
    """That format hid each person's times by adding a number derived from the secret."""
    shifts = {
        each: int.from_bytes(hmac.digest(repeats.hashing_key(sealer, each), b"shift", "sha256")[:5]) + (1 << 40)
        for each in set(person.tolist())
    }
    return np.array([shifts[each] for each in person.tolist()], dtype=np.int64)
