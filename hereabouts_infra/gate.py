"""What every request passes on its way in and out: the body limit, the last line of error handling, and the log."""

import time
from collections.abc import Callable
from urllib.parse import unquote

import sqlalchemy as sa
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hereabouts_infra import errors
from hereabouts_infra.logs import log, note

BodyLimit = Callable[[str, Headers], int]
"""Given a request's path and headers, the most bytes that its body may have."""


class Gate:
    def __init__(self, app: ASGIApp, body_limit: BodyLimit) -> None:
        self.app = app
        self.body_limit = body_limit

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status = time.perf_counter(), 0

        async def noting_status(message: Message) -> None:
            nonlocal status
            status = message.get("status", status)
            await send(message)

        try:
            _keep_escaped_slashes(scope)
            if scope["method"] not in ("GET", "HEAD"):
                receive = await self._whole_body(scope, receive)
            await self.app(scope, receive, noting_status)
        except Exception as error:
            response = _as_refusal(error).response()
            if not status:
                await response(scope, receive, noting_status)
        # The route's template, never the URL: a query string can hold a position or a token.
        route = getattr(scope.get("route"), "path", None)
        if route != "/healthz":
            taken = round((time.perf_counter() - began) * 1000, 1)
            note("request", method=scope["method"], route=route, status=status, ms=taken)
        return None

    async def _whole_body(self, scope: Scope, receive: Receive) -> Receive:
        headers = Headers(scope=scope)
        limit = self.body_limit(scope["path"], headers)
        chunks, size, more = [], 0, int(headers.get("content-length", 0)) <= limit
        refusal = errors.TooLarge(f"body: should be at most {limit:,} bytes; send smaller batches")
        if not more:
            raise refusal
        while more:
            message = await receive()
            if message["type"] != "http.request":
                raise errors.Invalid(("body", "the connection closed before it was complete"))
            chunks.append(message.get("body", b""))
            size, more = size + len(chunks[-1]), message.get("more_body", False)
            if size > limit:
                raise refusal
        # `curl -d` labels JSON as a form. No cookie authorises a route, so reading any body as JSON is safe.
        scope["headers"] = [
            *(h for h in scope["headers"] if h[0] != b"content-type"),
            (b"content-type", b"application/json"),
        ]
        pending = [{"type": "http.request", "body": b"".join(chunks)}]

        async def replay() -> Message:
            return pending.pop() if pending else await receive()

        return replay


def _keep_escaped_slashes(scope: Scope) -> None:
    """Route with `/` and `%` inside a segment still escaped, so that an id may hold them. `unquote` finishes it."""
    if b"%" in (raw := scope.get("raw_path", b"")):
        segments = (unquote(segment) for segment in raw.decode("latin-1").split("/"))
        scope["path"] = "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)


def _as_refusal(error: Exception) -> errors.ApiError:
    if isinstance(error, errors.ApiError):
        return error
    log.error("request failed", exc_info=error)
    if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError):
        return errors.Unavailable("the database is not available; try again")
    return errors.Internal("the server failed, and has logged where")
