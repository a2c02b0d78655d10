"""Run a server or its worker as this process."""

import gc
import signal
import threading

import uvicorn
from fastapi import FastAPI
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from hereabouts_infra.runtime.jobs import Worker
from hereabouts_infra.runtime.logs import note

LONGEST_HEAD = 64 << 10


class _BoundedHead(HttpToolsProtocol):
    """uvicorn's fast parser would keep a request's headers however long they grew."""

    _head_bytes: int | None = 0

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def on_message_complete(self) -> None:
        self._head_bytes = 0
        super().on_message_complete()

    def data_received(self, data: bytes) -> None:
        if self._head_bytes is not None:
            self._head_bytes += len(data)
        super().data_received(data)
        if self._head_bytes and self._head_bytes > LONGEST_HEAD and not self.transport.is_closing():
            self.send_400_response("The request's headers are too long.")


def http_server(api: FastAPI, host: str, port: int) -> uvicorn.Server:
    # uvicorn's access log would write query strings.
    config = uvicorn.Config(
        api,
        host=host,
        port=port,
        log_config=None,
        access_log=False,
        server_header=False,
        http=_BoundedHead,
        ws="none",
        timeout_keep_alive=75,
        timeout_graceful_shutdown=20,
    )
    return uvicorn.Server(config)


def serve(api: FastAPI, host: str, port: int) -> None:
    # A batch makes thousands of objects. By default that would have the collector walk every loaded module each time.
    gc.freeze()
    gc.set_threshold(100_000)
    note("serving", host=host, port=port)
    http_server(api, host, port).run()


def work(worker: Worker) -> None:
    """Run jobs until told to stop, then finish those in hand."""
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    note("working", jobs=list(worker.tasks))
    worker.run_until(stop)
