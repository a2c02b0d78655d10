"""The HTTP shell that both servers share."""

import base64
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import anyio.to_thread
from fastapi import APIRouter, Body, Depends, FastAPI, Request
from fastapi.middleware import Middleware
from fastapi.openapi.models import HTTPBase
from fastapi.responses import PlainTextResponse
from fastapi.security.base import SecurityBase
from fastapi_offline import FastAPIOffline

from hereabouts_infra import errors, openapi
from hereabouts_infra.database import THREADS
from hereabouts_infra.gate import Gate, Policy
from hereabouts_infra.metrics import Gauges, Metrics
from hereabouts_infra.rate_limits import RateLimiter
from hereabouts_infra.server import Server


class Bearer(SecurityBase):
    """A credential as the explorer's Authorize button lists it."""

    def __init__(self, name: str, description: str, scheme: str = "bearer") -> None:
        self.scheme_name, self.model = name, HTTPBase(scheme=scheme, description=description)

    def token(self, request: Request) -> str:
        if not (token := bearer_token(request.headers.get("authorization", ""))):
            raise errors.Unauthorized(f"send the header `Authorization: Bearer ...` with {self.model.description}")
        return token

    def refusal(self) -> errors.Unauthorized:
        return errors.Unauthorized(f"the token is not valid here; this route takes {self.model.description}")


def bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def basic_password(authorization: str) -> str:
    scheme, _, encoded = authorization.partition(" ")
    try:
        return base64.b64decode(encoded).decode().rpartition(":")[2] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""


def example(value: Any) -> Any:
    """A request body that the explorer fills in."""
    return examples({"example": value})


def examples(by_name: Mapping[str, Any]) -> Any:
    return Body(openapi_examples={name: {"value": value} for name, value in by_name.items()})


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe the errors that a route can answer with."""
    content = {errors.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": errors.MEANINGS[status], "content": content} for status in statuses}


class Key(Bearer):
    """One of the server's own keys, with any of these roles."""

    def __init__(self, name: str, description: str, *roles: str) -> None:
        super().__init__(name, description)
        self._roles = roles

    async def __call__(self, request: Request) -> None:
        if request.app.state.server.keys.role_of(self.token(request)) not in self._roles:
            raise self.refusal()


def create_api(
    server: Server,
    title: str,
    description: str,
    routers: Sequence[APIRouter],
    policy: Policy,
    gauges: Gauges,
    shown: Mapping[str, object],
    behind_the_gate: Sequence[Middleware] = (),
) -> FastAPI:
    api = FastAPIOffline(
        title=title,
        description=description,
        version=version("hereabouts"),
        redoc_url=None,
        middleware=behind_the_gate,
        lifespan=_limit_threads,
        responses=problems(400, 413, 422, 429, 503),
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        redirect_slashes=False,
        # FastAPI's own telemetry would export URLs and rejected input, and with them positions.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    api.state.server, metrics = server, Metrics(server, gauges)
    errors.install(api)
    api.add_middleware(Gate, policy=policy, limiter=RateLimiter(server.database, server.clock), metrics=metrics)
    for router in (*routers, _health(server, metrics)):
        api.include_router(router)
    openapi.finish(api, shown)
    return api


def _health(server: Server, metrics: Metrics) -> APIRouter:
    router, scraper = APIRouter(tags=["health"]), Key("metrics_key", "a metrics key", "metrics", "backend", "operator")

    @router.get("/healthz")
    async def check_health() -> dict[str, str]:
        """The process is running."""
        return {"status": "ok"}

    @router.get("/readyz")
    def check_readiness() -> dict[str, str]:
        """The database answers, so this replica can be sent requests."""
        with server.database.read() as connection:
            connection.exec_driver_sql("SELECT * FROM alembic_version").all()
        return {"status": "ready"}

    @router.get("/metrics", dependencies=[Depends(scraper)], responses=problems(401), response_class=PlainTextResponse)
    def get_metrics() -> PlainTextResponse:
        """For Prometheus. It takes a metrics key, the backend key or the operator key."""
        return PlainTextResponse(metrics.exposition(), media_type="text/plain; version=0.0.4")

    return router


@asynccontextmanager
async def _limit_threads(_: FastAPI) -> AsyncIterator[None]:
    # Fewer threads than connections, so a short read on the event loop never waits for the pool.
    anyio.to_thread.current_default_thread_limiter().total_tokens = THREADS
    yield
