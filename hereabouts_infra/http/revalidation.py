"""ETags for public answers. A cache asks each time, so new figures show at once and old ones are not sent again."""

import hashlib
from http import HTTPStatus

from starlette.types import Message, Send

_TAG_BYTES = 16


class TaggedAnswer:
    """Sends one answer with an ETag of its body, or 304 if the caller has that body already."""

    def __init__(self, send: Send, if_none_match: bytes) -> None:
        self._send = send
        self._if_none_match = if_none_match
        self._start: Message | None = None
        self._body = b""

    async def __call__(self, message: Message) -> None:
        if message["type"] == "http.response.start" and message["status"] == HTTPStatus.OK:
            self._start = message
        elif self._start is None:
            await self._send(message)
        else:
            self._body += message.get("body", b"")
            if not message.get("more_body"):
                await self._finish(self._start)

    async def _finish(self, start: Message) -> None:
        digest = hashlib.blake2b(self._body, digest_size=_TAG_BYTES).hexdigest().encode()
        tag = (b"etag", b'"' + digest + b'"')
        # The header may list several tags, and a proxy that compresses may have marked ours as weak or added to it.
        if digest in self._if_none_match:
            await self._send({**start, "status": HTTPStatus.NOT_MODIFIED.value, "headers": [tag]})
            await self._send({"type": "http.response.body"})
        else:
            await self._send({**start, "headers": [*start["headers"], tag]})
            await self._send({"type": "http.response.body", "body": self._body})
