"""The ceiling for HTTP: FastAPI routes that do nothing but validate."""

from fastapi import FastAPI
from pydantic import BaseModel

from hereabouts_core.devices import Fix

api = FastAPI()


class Fixes(BaseModel):
    fixes: list[Fix]


@api.get("/")
async def nothing() -> dict[str, str]:
    return {"status": "ok"}


@api.post("/v1/fixes", status_code=202)
async def validate(body: Fixes) -> dict[str, int]:
    return {"accepted": len(body.fixes)}
