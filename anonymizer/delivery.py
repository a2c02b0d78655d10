"""The outbox, and its delivery to the app: whole crowds, at least once."""

from typing import Any

import httpx
import numpy as np
import sqlalchemy as sa
from pydantic import ValidationError
from pydantic_core import to_json

from anonymizer import devices, state
from anonymizer.cloaking import Cloaks
from anonymizer.context import Anonymizer
from anonymizer.tables import outbox, people
from hereabouts_core import tiles
from hereabouts_core.arrays import Ints, batches, run_starts
from hereabouts_core.deliveries import DeliveryReceipt
from hereabouts_core.wire import to_time
from hereabouts_infra.db.queries import among
from hereabouts_infra.runtime.logs import Reportable, log
from hereabouts_infra.runtime.tokens import digest

_MEMBERS_A_PARCEL = 20_000
_CALL_EVERY = 15
_NOBODY = 0  # the owner of a sealed delivery


class Undeliverable(Reportable):
    """The app did not take a parcel, which stays in the outbox."""


def post(server: Anonymizer, connection: sa.Connection, person: Ints, cloaks: Cloaks) -> int:
    """Put the cloaks' crowds in the outbox, and return how many there are.

    Crowds are sorted by cloak and members by pseudonym, each once, so nothing shows who came first or how often.
    """
    query = sa.select(people.c.pseudonym, people.c.id).where(among(connection, people.c.id, np.unique(person).tolist()))
    known = sorted((pseudonym, number) for pseudonym, number in connection.execute(query))
    rank = {number: index for index, (_, number) in enumerate(known)}
    member = np.array([rank[each] for each in person.tolist()], dtype=np.int64)
    order = np.lexsort((member, cloaks.end, cloaks.start, cloaks.tile))
    order = order[run_starts(member[order], cloaks.end[order], cloaks.start[order], cloaks.tile[order])]
    names = [known[each][0] for each in member[order].tolist()]

    firsts = np.flatnonzero(run_starts(cloaks.end[order], cloaks.start[order], cloaks.tile[order]))
    sizes, leads = np.diff(firsts, append=len(order)), order[firsts]
    columns = np.stack([*tiles.unpack(cloaks.tile[leads]), cloaks.start[leads], cloaks.end[leads], firsts, sizes], 1)
    crowds = [
        {"zoom": zoom, "x": x, "y": y, "start": to_time(start), "end": to_time(end), "members": names[at : at + size]}
        for zoom, x, y, start, end, at, size in columns.tolist()
    ]
    for batch in batches(sizes, _MEMBERS_A_PARCEL):
        body = server.sealer.seal("outbox", _NOBODY, to_json({"crowds": crowds[batch]}))
        row = {"crowds": len(crowds[batch]), "body": body, "is_sealed": True, "released_at": server.clock()}
        connection.execute(outbox.insert().values(row))
    return len(crowds)


def deliver(server: Anonymizer, *, even_if_empty: bool = False) -> int:
    """Empty the outbox, and return the number of crowds delivered. An empty delivery still learns of erasures."""
    with server.database.read() as connection:
        is_restored = state.get(connection, "restored") is not None
    erased: set[str] = set()
    if is_restored:
        _exchange(server, to_json({"resend_erasures": True}), erased)
    elif even_if_empty:
        _exchange(server, b"{}", erased)
    delivered = 0
    # Each erasure puts a notice in the outbox, and the answer to that names the next ones.
    while oldest := _oldest(server):
        if body := body_of(server, oldest):
            _exchange(server, body, erased)
            delivered += oldest.crowds
        else:
            log.error("dropped crowds that were sealed under a lost secret", extra={"facts": {"crowds": oldest.crowds}})
        with server.database.write() as connection:
            connection.execute(outbox.delete().where(outbox.c.id == oldest.id))
    if is_restored:
        with server.database.write() as connection:
            state.clear(connection, "restored")
    return delivered


def body_of(server: Anonymizer, row: Any) -> bytes | None:
    """The JSON in a row of the outbox, or None if it was sealed under another secret."""
    return server.sealer.open("outbox", _NOBODY, row.body) if row.is_sealed else bytes(row.body)


def _oldest(server: Anonymizer) -> Any:
    with server.database.read() as connection:
        return connection.execute(sa.select(outbox).order_by(outbox.c.id).limit(1)).first()


def _exchange(server: Anonymizer, body: bytes, erased: set[str]) -> None:
    """Send one delivery, and erase whomever its answer names, unless they are among those already `erased`."""
    receipt = _send(server, body)
    if hashes := {*receipt.to_erase, *map(digest, receipt.erased)} - erased:
        devices.erase(server, sorted(hashes))
        erased.update(hashes)


class Rounds:
    """The worker's deliveries. With nothing to send it still calls now and then, to hear of erasures."""

    def __init__(self, server: Anonymizer) -> None:
        self._server, self._called_at = server, 0

    def __call__(self) -> dict[str, int]:
        is_time = (now := self._server.clock()) >= self._called_at + _CALL_EVERY
        crowds = deliver(self._server, even_if_empty=is_time)
        self._called_at = now if is_time else self._called_at
        return {"crowds": crowds}


def undelivered(connection: sa.Connection) -> int:
    return int(connection.scalar(sa.select(sa.func.sum(outbox.c.crowds))) or 0)


def _send(server: Anonymizer, body: bytes) -> DeliveryReceipt:
    try:
        response = server.app.post("/v1/deliveries", content=body)
        return DeliveryReceipt.model_validate_json(response.raise_for_status().content)
    except httpx.HTTPStatusError as error:
        raise Undeliverable(f"the app answered {error.response.status_code}") from None
    except (httpx.HTTPError, ValidationError) as error:
        raise Undeliverable(f"the app gave no usable answer ({type(error).__name__})") from None
