"""The ceiling for HTTP: FastAPI routes that do nothing but validate, on the same server library."""

import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

import httpx
from fastapi import FastAPI
from pydantic import BaseModel

from hereabouts_core.devices import Fix
from hereabouts_tools.deployment.stack import free_ports

api = FastAPI()


class Fixes(BaseModel):
    fixes: list[Fix]


@api.get("/")
async def nothing() -> dict[str, str]:
    return {"status": "ok"}


@api.post("/v1/fixes", status_code=202)
async def validate(body: Fixes) -> dict[str, int]:
    return {"accepted": len(body.fixes)}


@contextmanager
def running() -> Iterator[str]:
    """Serve the routes from another process, and give their address."""
    port = free_ports({"bare": 0})["bare"]
    url, quietly = f"http://127.0.0.1:{port}", ["--no-access-log", "--log-level", "warning"]
    with subprocess.Popen([sys.executable, "-m", "uvicorn", "bench.bare:api", "--port", str(port), *quietly]) as server:
        try:
            while server.poll() is None:
                try:
                    httpx.get(url, trust_env=False)
                    break
                except httpx.ConnectError:
                    time.sleep(0.1)
            yield url
        finally:
            server.terminate()
