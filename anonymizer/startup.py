"""What each of the anonymizer's processes does before its first request or job."""

from anonymizer import state, unsealed_rows
from anonymizer.context import Anonymizer
from hereabouts_infra.db.locks import lock
from hereabouts_infra.setup_error import SetupError

_FINGERPRINT_BYTES = 7  # fits a database's signed 64-bit integer


def prepare(server: Anonymizer) -> None:
    _require_the_same_secret(server)
    unsealed_rows.seal_all(server)


def _require_the_same_secret(server: Anonymizer) -> None:
    """Under a mistyped secret nothing could be opened: waiting stays would be dropped, and every home forgotten."""
    fingerprint = int.from_bytes(server.sealer.derive(b"fingerprint")[:_FINGERPRINT_BYTES])
    with server.database.write() as connection:
        lock(connection, "startup")
        stored = state.get(connection, "secret_fingerprint")
        if stored is None:
            state.put(connection, "secret_fingerprint", fingerprint)
        elif stored != fingerprint:
            raise SetupError(
                "HEREABOUTS_ANONYMIZER_SECRET: not the secret that this database is sealed under; "
                "if that one is lost for good, run `hereabouts keys forget-secret`"
            )
