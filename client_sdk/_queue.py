"""Uploads wait on the disk until the anonymizer has them."""

import base64
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice

from pydantic import TypeAdapter, ValidationError
from pydantic_core import from_json, to_json

from client_sdk._errors import ApiError, NetworkError
from client_sdk._history import Track, start_of_tail
from client_sdk._http import BUSY, Server
from client_sdk._shield import Shield, shielded
from client_sdk._state import State
from hereabouts_core.devices import Fix, Stay
from hereabouts_core.limits import DAY
from hereabouts_core.wire import Receipt

_BATCH = 5000
_MOST_FAILURES = 3


@dataclass
class Upload:
    """What happened to the queue."""

    accepted: int = 0
    refused: Counter[str] = field(default_factory=Counter)
    """Counts by reason. These will not be sent again."""
    kept_private: int = 0
    """Stays in a private zone."""
    queued: int = 0
    """Items left for the next `flush`, because the anonymizer could not take them now."""


def put(state: State, kind: str, items: Iterable[Stay | Fix]) -> None:
    remaining = iter(items)
    while batch := list(islice(remaining, _BATCH)):
        _insert(state, kind, batch)


def _insert(state: State, kind: str, items: Sequence[object]) -> None:
    if items:
        packed = to_json(items, exclude_none=True).decode()
        state.run("INSERT INTO queue (kind, count, items) VALUES (?, ?, ?)", kind, len(items), packed)


def flush(state: State, anonymizer: Server, token: str) -> Upload:
    upload, shield, failures = Upload(), Shield.model_validate(state.get("shield", {})), 0
    _find_stays_here(state, shield)
    newest, done = state.run("SELECT coalesce(max(id), 0) FROM queue")[0][0], 0
    try:
        while failures < _MOST_FAILURES and (
            rows := state.run(
                "SELECT id, kind, items FROM queue WHERE id > ? AND id <= ? ORDER BY id LIMIT 1", done, newest
            )
        ):
            done, kind, items = rows[0]
            if (sendable := _behind(state, shield, kind, items, upload)) is None:
                continue
            failed = _send(anonymizer, token, kind, sendable, upload)
            failures += failed
            with state.changing():
                if state.run("DELETE FROM queue WHERE id = ? RETURNING id", done) and failed:
                    # Halved and sent to the back, so that one item at which the server fails holds up no other.
                    whole = from_json(items)
                    _insert(state, kind, whole[: len(whole) // 2])
                    _insert(state, kind, whole[len(whole) // 2 :])
    except NetworkError:
        pass
    except ApiError as error:
        if error.status not in BUSY:
            raise
    upload.queued = state.run("SELECT coalesce(sum(count), 0) FROM queue")[0][0]
    return upload


def delete(state: State, since: datetime, until: datetime) -> None:
    """Remove the queued fixes in this time, and the queued or open stays that reach into it."""
    # Stays are found first: the fixes on both sides of a gap would otherwise make one stay that spans it.
    _find_stays_here(state, Shield.model_validate(state.get("shield", {})))
    with state.changing():
        _close_tail_begun_before(state, until)
        for (row_id,) in state.run("SELECT id FROM queue ORDER BY id"):
            kind, packed = state.run("SELECT kind, items FROM queue WHERE id = ?", row_id)[0]
            model = Fix if kind == "fixes" else Stay
            items = [model.model_validate(each) for each in from_json(packed)]
            remaining = [item for item in items if not _reaches_into(item, since, until)]
            if len(remaining) < len(items):
                # Under a new id, so that a flush that has already read this row cannot put its items back.
                state.run("DELETE FROM queue WHERE id = ?", row_id)
                _insert(state, kind, remaining)


def _reaches_into(item: Stay | Fix, since: datetime, until: datetime) -> bool:
    if isinstance(item, Fix):
        return since <= item.time < until
    if item.arrived >= since:
        return item.arrived < until
    return item.left is not None and item.left > since


def _close_tail_begun_before(state: State, until: datetime) -> None:
    """Queue the open stay as it stands, so that later fixes cannot stretch it over a deleted time."""
    if not (saved := state.get("tail")):
        return
    tail = base64.b64decode(saved["fixes"])
    if start_of_tail(tail) < until.timestamp():
        stays, _ = Track().stays(tail, is_complete=True)
        put(state, "stays", stays)
        state.drop("tail")


def _find_stays_here(state: State, shield: Shield) -> None:
    """Behind a shield no fix is sent: the fixes around a private zone would outline it."""
    if not shield.is_up and not state.get("tail"):
        return
    with state.changing():
        rows = state.run("DELETE FROM queue WHERE kind = 'fixes' RETURNING items") if shield.is_up else []
        saved, now = state.get("tail") or {"fixes": "", "at": 0}, time.time()
        track = Track(fix for (items,) in rows for fix in TypeAdapter(list[Fix]).validate_json(items))
        stays, tail = track.stays(base64.b64decode(saved["fixes"]), is_complete=not rows and now > saved["at"] + DAY)
        put(state, "stays", stays)
        state.put(
            "tail", {"fixes": base64.b64encode(tail).decode(), "at": now if rows else saved["at"]} if tail else None
        )


def _behind(state: State, shield: Shield, kind: str, items: str, upload: Upload) -> bytes | None:
    """Apply the shield as a batch leaves, so that a new zone also covers what was queued before it."""
    if not shield.is_up:
        return items.encode()
    if kind == "fixes":
        return None
    with state.changing():
        stays = shielded(state, shield, TypeAdapter(list[Stay]).validate_json(items))
    upload.kept_private += stays.count(None)
    return to_json([stay for stay in stays if stay], exclude_none=True)


def _send(anonymizer: Server, token: str, kind: str, items: bytes, upload: Upload) -> bool:
    """Send one batch, in parts if it is refused as a whole. Return whether the server failed at it."""
    if items == b"[]":
        return False
    try:
        receipt = anonymizer.ask(Receipt, "POST", kind, token, b'{"%s":%s}' % (kind.encode(), items))
    except ApiError as error:
        if error.status == 500:
            return True
        if error.status not in (400, 413, 422):
            raise
        try:
            receipt = Receipt.model_validate_json(error.body)
        except ValidationError:
            if len(each := from_json(items)) == 1:
                upload.refused[error.detail] += 1
                return False
            halves = each[: len(each) // 2], each[len(each) // 2 :]
            return any(_send(anonymizer, token, kind, to_json(half), upload) for half in halves)
    upload.accepted += receipt.accepted
    upload.refused.update(each.reason for each in receipt.rejected)
    return False
