"""The lookups of many requests, sent to PostgreSQL together, so that the event loop never waits for a round trip."""

import asyncio
from collections import deque
from collections.abc import Callable
from typing import Any

import psycopg
from psycopg import adapt
from psycopg.abc import Transformer
from psycopg.pq import ExecStatus, Format

Question = tuple[str, tuple[bytes, ...]]
"""A query with numbered parameters, and their values as text."""

Reply = Callable[[list[Any] | None], object]
"""Takes the rows, or None if they could not be had. It must not raise."""


class Pipeline:
    """One connection in libpq's pipeline mode, for one event loop.

    What is asked within one turn of the loop goes out at its end, each distinct question once. So an answer is never
    older than the moment at which it was asked for.
    """

    def __init__(self, connection: psycopg.Connection[Any]) -> None:
        self._connection, self._wire, self._loop = connection, connection.pgconn, asyncio.get_running_loop()
        self._socket, self._names = self._wire.socket, dict[str, tuple[bytes, Transformer]]()
        self._unsent: dict[Question, list[Reply]] = {}
        self._sent = deque[tuple[Transformer | None, list[Reply]]]()
        self.is_broken = False
        # Planning costs more than any lookup, and with a parameter for a limit it would be done every time.
        connection.execute("SET plan_cache_mode = force_generic_plan")
        self._wire.nonblocking = 0
        self._wire.enter_pipeline_mode()

    def ask(self, question: Question, reply: Reply) -> None:
        if not self._unsent:
            self._loop.call_soon(self._guarded, self._send)
        self._unsent.setdefault(question, []).append(reply)

    def close(self) -> None:
        self._connection.close()

    def _send(self) -> None:
        if not self._sent:
            self._loop.add_reader(self._socket, self._guarded, self._receive)
        for text, values in list(self._unsent):
            if text not in self._names:
                self._names[text] = b"lookup%d" % len(self._names), adapt.Transformer(self._connection)
                self._wire.send_prepare(self._names[text][0], text.encode())
            name, loader = self._names[text]
            self._wire.send_query_prepared(name, values, result_format=Format.BINARY)
            self._sent.append((loader, self._unsent.pop((text, values))))
        self._wire.pipeline_sync()
        self._sent.append((None, []))

    def _receive(self) -> None:
        self._wire.consume_input()
        while self._sent and not self._wire.is_busy():
            if (result := self._wire.get_result()) is None or result.status == ExecStatus.COMMAND_OK:
                continue
            if result.status not in (ExecStatus.TUPLES_OK, ExecStatus.PIPELINE_SYNC):
                raise psycopg.OperationalError
            loader, replies = self._sent[0]
            if loader:
                loader.set_pgresult(result, set_loaders=loader.pgresult is None)
            rows = loader.load_rows(0, result.ntuples, tuple) if loader else []
            self._sent.popleft()
            for reply in replies:
                reply(rows)
        if not self._sent:
            self._loop.remove_reader(self._socket)

    def _guarded(self, step: Callable[[], None]) -> None:
        """After any failure the pipeline is given up, and whoever waits is told to ask in the ordinary way."""
        try:
            if not self.is_broken:
                step()
        except psycopg.Error:
            self.is_broken = True
            self._loop.remove_reader(self._socket)
            self.close()
            for replies in [*(each for _, each in self._sent), *self._unsent.values()]:
                for reply in replies:
                    reply(None)
