"""Reading a request's body within limits of size, time and memory."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from starlette.types import Message, Receive

from hereabouts_infra.http import errors

PATIENCE_SECONDS = 60
BYTES_IN_HAND = 32 << 20
"""The most that one process holds of all requests' bodies. Parsed, they take up to ten times that."""

_BYTES_A_VALUE = 12
_DRAINED_UP_TO = 16


class Bodies:
    def __init__(self) -> None:
        self._in_hand = 0

    @contextmanager
    def holding(self) -> Iterator["Held"]:
        held = Held(self)
        try:
            yield held
        finally:
            self._in_hand -= held.size

    def make_room(self, held: int, more: int) -> None:
        """A request that is alone always has room, and so has a small one."""
        self._in_hand += more
        if self._in_hand > BYTES_IN_HAND and self._in_hand > held + more > 1 << 16:
            raise errors.Unavailable("the server is busy with other large requests; try again")


class Held:
    def __init__(self, bodies: Bodies) -> None:
        self._bodies, self.size = bodies, 0

    async def read(self, receive: Receive, declared: int, limit: int) -> bytes:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                body = await self._chunks(receive, limit) if declared <= limit else None
        except TimeoutError:
            raise errors.TimedOut(f"body: it did not arrive within {PATIENCE_SECONDS} seconds") from None
        if body is None:
            refusal = errors.TooLarge(f"body: should be at most {limit:,} bytes; send smaller batches")
            # Reading a body to its end lets any client see the answer, but one with no end must be cut off.
            refusal.headers = {} if limit < declared <= _DRAINED_UP_TO * limit else {"Connection": "close"}
            raise refusal
        if len(body) > (most := limit // _BYTES_A_VALUE) and sum(map(body.count, (b",", b"[", b"{"))) > most:
            raise errors.TooLarge(f"body: should hold at most {most:,} values; send smaller batches")
        return body

    async def _chunks(self, receive: Receive, limit: int) -> bytes | None:
        chunks, more = [], True
        while more:
            message = await receive()
            if message["type"] != "http.request":
                raise errors.Invalid(("body", "the connection closed before it was complete"))
            chunks.append(message.get("body", b""))
            before, self.size, more = self.size, self.size + len(chunks[-1]), message.get("more_body", False)
            self._bodies.make_room(before, self.size - before)
            if self.size > limit:
                return None
        return b"".join(chunks)


def replaying(body: bytes, receive: Receive) -> Receive:
    pending = [{"type": "http.request", "body": body}]

    async def replay() -> Message:
        return pending.pop() if pending else await receive()

    return replay
