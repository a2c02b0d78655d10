"""Runs a FastAPI application of the benchmarks in a process of its own, on the server library that we use."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

import httpx

from hereabouts_tools.deployment.stack import free_ports


@contextmanager
def running(application: str, env: Mapping[str, str] | None = None) -> Iterator[str]:
    """Serve `module:attribute`, and give its address. `env` adds to this process's environment."""
    port = free_ports({"peer": 0})["peer"]
    url = f"http://127.0.0.1:{port}"
    line = [sys.executable, "-m", "uvicorn", application, "--port", str(port), "--no-access-log", "--log-level=warning"]
    with subprocess.Popen(line, env={**os.environ, **(env or {})}) as server:
        try:
            _wait_until_listening(server, url)
            yield url
        finally:
            server.terminate()


def _wait_until_listening(server: subprocess.Popen[bytes], url: str) -> None:
    while server.poll() is None:
        try:
            httpx.get(url, trust_env=False)
            return
        except httpx.ConnectError:
            time.sleep(0.1)
    raise RuntimeError(f"the server for {url} stopped before it listened")
