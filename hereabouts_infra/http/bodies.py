"""Reading a request's body within limits of size, time and memory."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.types import Message, Receive

from hereabouts_infra.http import errors

PATIENCE_SECONDS = 60
BYTES_IN_HAND = 32 << 20
"""The most that one process holds of all requests' bodies. Parsed, they take up to ten times that."""

BYTES_IN_HAND_FOR_A_CALLER = 8 << 20
"""So that one caller who sends slowly cannot take all of that."""

_ALWAYS_FITS = 64 << 10
_BYTES_A_VALUE = 12
"""A body may hold one JSON value for this many bytes of its limit. Tiny values take far more memory than their text."""
_LIMITS_DRAINED = 16
"""A body that declares up to this many times its limit is read to its end, so that any client sees the refusal."""


class BodyReader:
    """One for each process, since it bounds the memory of all requests together."""

    def __init__(self) -> None:
        self._bytes_in_hand = 0
        self._bytes_by_caller: Counter[str | None] = Counter()

    @asynccontextmanager
    async def read(
        self, receive: Receive, declared_length: int, limit: int, caller: str | None
    ) -> AsyncIterator[bytes]:
        """The whole body, which counts as in hand until the block ends. `caller` is None for one with no limit."""
        require_within_limit(declared_length, limit)
        size = 0
        try:
            chunks = []
            async for chunk in _chunks(receive):
                chunks.append(chunk)
                size += len(chunk)
                self._bytes_in_hand += len(chunk)
                self._bytes_by_caller[caller] += len(chunk)
                self._require_room(size, caller)
                if size > limit:
                    raise _too_large(limit, hang_up=True)  # it may have no end
            body = b"".join(chunks)
            del chunks
            _require_few_values(body, limit)
            yield body
        finally:
            self._bytes_in_hand -= size
            self._bytes_by_caller[caller] -= size
            if self._bytes_by_caller[caller] == 0:
                del self._bytes_by_caller[caller]

    def _require_room(self, own_size: int, caller: str | None) -> None:
        callers_bytes = self._bytes_by_caller[caller]
        if caller is not None and callers_bytes > max(BYTES_IN_HAND_FOR_A_CALLER, own_size):
            raise errors.Unavailable("too many of your large requests are under way; try again")
        is_alone = self._bytes_in_hand == own_size
        if self._bytes_in_hand > BYTES_IN_HAND and own_size > _ALWAYS_FITS and not is_alone:
            raise errors.Unavailable("the server is busy with other large requests; try again")


def require_within_limit(declared_length: int, limit: int) -> None:
    if declared_length > limit:
        raise _too_large(limit, hang_up=declared_length > _LIMITS_DRAINED * limit)


async def _chunks(receive: Receive) -> AsyncIterator[bytes]:
    deadline = asyncio.get_running_loop().time() + PATIENCE_SECONDS
    has_more = True
    while has_more:
        try:
            async with asyncio.timeout_at(deadline):
                message = await receive()
        except TimeoutError:
            raise errors.TimedOut(f"body: it did not arrive within {PATIENCE_SECONDS} seconds") from None
        if message["type"] != "http.request":
            raise errors.Invalid(("body", "the connection closed before it was complete"))
        has_more = message.get("more_body", False)
        yield message.get("body", b"")


def _too_large(limit: int, *, hang_up: bool) -> errors.TooLarge:
    refusal = errors.TooLarge(f"body: should be at most {limit:,} bytes; send smaller batches")
    if hang_up:
        refusal.headers = {"Connection": "close"}
    return refusal


def _require_few_values(body: bytes, limit: int) -> None:
    most = limit // _BYTES_A_VALUE
    if len(body) > most and sum(body.count(mark) for mark in (b",", b"[", b"{")) > most:
        raise errors.TooLarge(f"body: should hold at most {most:,} values; send smaller batches")


def replaying(body: bytes, receive: Receive) -> Receive:
    """A `receive` that gives the body once more, and then whatever comes next."""
    pending = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay
