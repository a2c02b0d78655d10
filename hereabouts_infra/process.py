"""Run a server or its worker as this process."""

import signal
import threading

import uvicorn
from fastapi import FastAPI

from hereabouts_infra.jobs import Worker
from hereabouts_infra.logs import note


def http_server(api: FastAPI, host: str, port: int) -> uvicorn.Server:
    # uvicorn's access log would write query strings.
    config = uvicorn.Config(
        api,
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        server_header=False,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=20,
    )
    return uvicorn.Server(config)


def serve(api: FastAPI, host: str, port: int) -> None:
    note("serving", host=host, port=port)
    http_server(api, host, port).run()


def work(worker: Worker) -> None:
    """Run jobs until told to stop, then finish those in hand."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    note("working", jobs=list(worker.tasks))
    worker.run_until(stop)
