"""What every request passes on its way in and out: limits, shared headers, the last error handler, and the log."""

import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol
from urllib.parse import unquote

import sqlalchemy as sa
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hereabouts_infra.http import errors
from hereabouts_infra.http.bodies import Bodies, replaying
from hereabouts_infra.http.credentials import bearer_token
from hereabouts_infra.http.metrics import Metrics
from hereabouts_infra.http.rate_limits import RateLimiter
from hereabouts_infra.runtime.keys import KeyRing
from hereabouts_infra.runtime.logs import log, note


@dataclass(slots=True)
class Terms:
    """What one request is allowed."""

    body_bytes: int
    per_minute: int | None
    caller: str
    """Whose requests are counted together."""
    is_public: bool = False
    """Any web page may read the answer, and caches may keep it."""
    retries_on_429: bool = True


class Policy(Protocol):
    def __call__(self, scope: Scope, authorization: str, address: str, role: str | None) -> Terms:
        """`role` is that of the bearer token, if it is one of the server's keys."""


_BEFORE_ANY_POLICY = Terms(0, None, "")
_EVERY_ANSWER = [(b"x-content-type-options", b"nosniff")]
_CORS = [(b"access-control-allow-origin", b"*"), (b"access-control-expose-headers", b"Retry-After")]
_PREFLIGHT = {
    "Access-Control-Allow-Methods": "GET",
    "Access-Control-Allow-Headers": "*",
    "Access-Control-Max-Age": "86400",
}
_KEEP, _DO_NOT_KEEP = (b"cache-control", b"public, max-age=300"), (b"cache-control", b"no-store")
_QUIET_ROUTES = ("/healthz", "/readyz", "/metrics")


class Gate:
    def __init__(self, app: ASGIApp, policy: Policy, keys: KeyRing, limiter: RateLimiter, metrics: Metrics) -> None:
        self.keys = keys
        self.app, self.policy, self.limiter, self.metrics, self.bodies = app, policy, limiter, metrics, Bodies()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        began, status, headers, request_id = time.perf_counter(), 0, dict(scope["headers"]), secrets.token_hex(8)
        terms = _BEFORE_ANY_POLICY

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if "status" in message:
                status = message["status"]
                shared = [*_CORS, _KEEP if status == 200 else _DO_NOT_KEEP] if terms.is_public else [_DO_NOT_KEEP]
                message["headers"] = [
                    *(_without_content_type(message["headers"]) if status == 204 else message["headers"]),
                    *_EVERY_ANSWER,
                    *shared,
                    (b"x-request-id", request_id.encode()),
                ]
            await send(message)

        try:
            authorization = headers.get(b"authorization", b"").decode("latin-1")
            role = await self.keys.role_of_from_async(bearer_token(authorization))
            terms = self.policy(scope, authorization, (scope.get("client") or "?")[0], role)
            await self._pass_on(scope, headers, terms, receive, send_with_headers)
        except Exception as error:
            response = _as_refusal(error, terms, request_id).response()
            if not status:
                await response(scope, receive, send_with_headers)
        # The route's template, never the URL: a query string can hold a position or a token.
        route = getattr(scope.get("route"), "path", None)
        if route not in _QUIET_ROUTES:
            self.metrics.observe(scope["method"], route, status, taken := time.perf_counter() - began)
            note(
                "request",
                request_id=request_id,
                method=scope["method"],
                route=route,
                status=status,
                ms=round(1000 * taken, 1),
            )
        return None

    async def _pass_on(
        self, scope: Scope, headers: dict[bytes, bytes], terms: Terms, receive: Receive, send: Send
    ) -> None:
        if terms.per_minute:
            await self.limiter.admit(terms.caller, terms.per_minute)
        if terms.is_public and scope["method"] == "OPTIONS":
            return await Response(status_code=204, headers=_PREFLIGHT)(scope, receive, send)
        _keep_escaped_slashes(scope)
        if not (length := int(headers.get(b"content-length", 0))) and b"transfer-encoding" not in headers:
            return await self.app(scope, receive, send)
        # `curl -d` labels JSON as a form. No cookie authorises a JSON route, so reading any body as JSON is safe.
        scope["headers"] = [*_without_content_type(scope["headers"]), (b"content-type", b"application/json")]
        with self.bodies.holding() as held:
            return await self.app(scope, replaying(await held.read(receive, length, terms.body_bytes), receive), send)


def _without_content_type(headers: Iterable[tuple[bytes, bytes]]) -> list[tuple[bytes, bytes]]:
    return [header for header in headers if header[0] != b"content-type"]


def _keep_escaped_slashes(scope: Scope) -> None:
    """Route with `/` and `%` inside a segment still escaped, so that an id may hold them. `unquote` finishes it."""
    if b"%" in (raw := scope.get("raw_path", b"")):
        segments = (unquote(segment) for segment in raw.decode("latin-1").split("/"))
        scope["path"] = "/".join(segment.replace("%", "%25").replace("/", "%2F") for segment in segments)


def _as_refusal(error: Exception, terms: Terms, request_id: str) -> errors.ApiError:
    if isinstance(error, errors.TooManyRequests) and not terms.retries_on_429:
        return errors.Unavailable(str(error))
    if isinstance(error, errors.ApiError):
        return error
    log.error("request failed", exc_info=error, extra={"facts": {"request_id": request_id}})
    if isinstance(error, sa.exc.OperationalError | sa.exc.InterfaceError | sa.exc.TimeoutError):
        return errors.Unavailable("the database is not available; try again")
    return errors.Internal(f"the server failed, and has logged where under the request id {request_id}")
