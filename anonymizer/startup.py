"""What each of the anonymizer's processes does before its first request or job.

Under a wrong secret nothing could be opened: waiting stays would be dropped, and every home forgotten. So the database
holds its secret's fingerprint, and a process with another secret neither starts nor goes on writing.
"""

from contextlib import AbstractContextManager, nullcontext
from functools import partial

import sqlalchemy as sa

from anonymizer import state, unsealed_rows
from anonymizer.context import Anonymizer
from anonymizer.sealing import Sealer
from hereabouts_infra.db.locks import lock
from hereabouts_infra.db.stalls import WritesRefused
from hereabouts_infra.http.errors import Unavailable
from hereabouts_infra.runtime.logs import Reportable, log_event
from hereabouts_infra.setup_error import SetupError

_IF_LOST = "if that one is lost for good, run `hereabouts keys forget-secret`"


class SecretReplaced(WritesRefused, Unavailable, Reportable):
    """Another process has started under a new secret since this one did."""


def prepare(server: Anonymizer) -> None:
    with server.database.write() as connection:
        lock(connection, "startup")
        if state.get(connection, "secret_fingerprint") is None:
            state.put(connection, "secret_fingerprint", _first_sealer(connection, server.sealer).fingerprint)
            state.clear(connection, "secret_forgotten")
        in_use = _sealer_in_use(connection, server.sealer)
    unsealed_rows.seal_all(server, in_use)
    if in_use is not server.sealer:
        _begin_rotation(server)
    server.database.around_writes = partial(_require_the_same_secret, server.sealer)


def _first_sealer(connection: sa.Connection, sealer: Sealer) -> Sealer:
    """The one for a database that has no fingerprint: it is new, of the first format, or its secret was given up."""
    is_forgotten = state.get(connection, "secret_forgotten") is not None
    for candidate in sealer.with_previous():
        if is_forgotten or unsealed_rows.fit_the_secret(connection, candidate):
            return candidate
    raise _wrong_secret(sealer)


def _sealer_in_use(connection: sa.Connection, sealer: Sealer) -> Sealer:
    """The one under which the database is being sealed. Every secret that it needs must have been given."""
    given = {candidate.fingerprint: candidate for candidate in sealer.with_previous()}
    current, previous = state.secret_fingerprints(connection)
    if current is None or current not in given:
        raise _wrong_secret(sealer)
    if previous is not None and previous not in given:
        raise SetupError(
            "HEREABOUTS_ANONYMIZER_PREVIOUS_SECRET: a rotation has not finished, and needs the secret that it began "
            f"from; {_IF_LOST}"
        )
    return given[current]


def _wrong_secret(sealer: Sealer) -> SetupError:
    fault = "HEREABOUTS_ANONYMIZER_SECRET: not the secret that this database is sealed under"
    if sealer.previous is not None:
        fault += ", and nor is HEREABOUTS_ANONYMIZER_PREVIOUS_SECRET"
    return SetupError(f"{fault}; {_IF_LOST}")


def _begin_rotation(server: Anonymizer) -> None:
    """It writes alone, so no transaction that seals under the previous secret can commit after it."""
    with server.database.write(alone=True) as connection:
        in_use = _sealer_in_use(connection, server.sealer)
        if in_use is server.sealer:
            return  # another process has just begun it
        state.put(connection, "previous_secret_fingerprint", in_use.fingerprint)
        state.put(connection, "secret_fingerprint", server.sealer.fingerprint)
    log_event("began to rotate the secret")


def _require_the_same_secret(sealer: Sealer, connection: sa.Connection) -> AbstractContextManager[None]:
    """At the start of each write. After `keys forget-secret` there is no fingerprint until the next process starts."""
    current, previous = state.secret_fingerprints(connection)
    given = [candidate.fingerprint for candidate in sealer.with_previous()]
    if current not in (None, sealer.fingerprint) or previous not in (None, *given):
        raise SecretReplaced("the anonymizer's secret has been replaced, and this process must be restarted with it")
    return nullcontext()
