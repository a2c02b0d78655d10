"""The HTTP shell that both servers share."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import anyio.to_thread
from fastapi import APIRouter, Body, FastAPI, Request
from fastapi.openapi.models import HTTPBase
from fastapi.security.base import SecurityBase
from fastapi_offline import FastAPIOffline

from hereabouts_infra import errors
from hereabouts_infra.database import THREADS
from hereabouts_infra.gate import Gate, Policy
from hereabouts_infra.rate_limits import RateLimiter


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


def example(value: Any) -> Any:
    """A request body that the explorer fills in."""
    return examples({"example": value})


def examples(by_name: Mapping[str, Any]) -> Any:
    return Body(openapi_examples={name: {"value": value} for name, value in by_name.items()})


def problems(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """Describe the errors that a route can answer with."""
    content = {errors.MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    return {status: {"description": errors.MEANINGS[status], "content": content} for status in statuses}


def create_api(
    title: str, description: str, routers: Sequence[APIRouter], policy: Policy, limiter: RateLimiter
) -> FastAPI:
    api = FastAPIOffline(
        title=title,
        description=description,
        version=version("hereabouts"),
        redoc_url=None,
        lifespan=_limit_threads,
        responses=problems(400, 413, 422, 429, 503),
        generate_unique_id_function=lambda route: route.name,
        swagger_ui_parameters={"tryItOutEnabled": True, "validatorUrl": None},
        # FastAPI's own telemetry would export URLs and rejected input, and with them positions.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    errors.install(api)
    api.add_middleware(Gate, policy=policy, limiter=limiter)
    for router in routers:
        api.include_router(router)

    @api.get("/healthz", summary="Check that the server is running", tags=["health"])
    async def check_health() -> dict[str, str]:
        return {"status": "ok"}

    _describe_problems(api)
    return api


def _describe_problems(api: FastAPI) -> None:
    generate = api.openapi

    def with_problems() -> dict[str, Any]:
        document = generate()
        schema = errors.Problem.model_json_schema(ref_template="#/components/schemas/{model}", mode="serialization")
        document["components"]["schemas"].update(schema.pop("$defs"), Problem=schema)
        return document

    api.openapi = with_problems  # type: ignore[method-assign]


@asynccontextmanager
async def _limit_threads(_: FastAPI) -> AsyncIterator[None]:
    # Fewer threads than connections, so a short read on the event loop never waits for the pool.
    anyio.to_thread.current_default_thread_limiter().total_tokens = THREADS
    yield
