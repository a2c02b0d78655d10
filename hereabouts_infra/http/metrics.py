"""Prometheus metrics. Every label comes from the code, never from a request, so none can hold a position or a token."""

import os
from collections.abc import Callable, Iterator, Mapping
from typing import get_args

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.multiprocess import MultiProcessCollector

from hereabouts_infra.db.stalls import Cause
from hereabouts_infra.http.job_gauges import job_gauges
from hereabouts_infra.http.readiness import Readiness
from hereabouts_infra.runtime.server import Server

Gauges = Callable[[sa.Connection, int], Mapping[str, tuple[str, float]]]
"""Given a connection and the time, each gauge's meaning and value by its name."""

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
_BUCKET_SECONDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2, 10)

SHARED_FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"
"""If it is set when a process starts, Prometheus's client keeps its figures in that folder, to be added up."""


class Metrics:
    """Request figures are this replica's own. The gauges come from the database, and are the same on every replica."""

    def __init__(self, server: Server, gauges: Gauges, readiness: Readiness) -> None:
        self._server = server
        self._readiness = readiness
        self._gauges = gauges
        self._registry = CollectorRegistry()
        labels = ("method", "route", "status")
        self._requests = Histogram(
            "hereabouts_request_seconds", "Time to answer.", labels, registry=None, buckets=_BUCKET_SECONDS
        )
        self._database_failures = Counter(
            "hereabouts_database_failures", "Requests that the database failed.", ["cause"], registry=None
        )
        for cause in get_args(Cause):
            self._database_failures.labels(cause)  # at zero, so that the first failure shows as a rise
        self._series: dict[tuple[str, str, int], Histogram] = {}
        if SHARED_FOLDER_VARIABLE in os.environ:
            MultiProcessCollector(self._registry)  # type: ignore[no-untyped-call]
        else:
            self._registry.register(self._requests)
            self._registry.register(self._database_failures)
            ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def observe(self, method: str, route: str | None, status: int, seconds: float) -> None:
        labels = (method if method in _METHODS else "other", route or "none", status)
        if labels not in self._series:
            self._series[labels] = self._requests.labels(*labels)
        self._series[labels].observe(seconds)

    def count_database_failure(self, cause: Cause) -> None:
        self._database_failures.labels(cause).inc()

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = self._server.clock()
        with self._server.database.read() as connection:
            shared_gauges = list(job_gauges(connection, self._server.clock))
            gauges = self._gauges(connection, now)
        yield from shared_gauges
        is_writable = self._readiness.is_writable()
        yield GaugeMetricFamily("hereabouts_database_writable", "0 if its disk is full.", 1 if is_writable else 0)
        for name, (meaning, value) in gauges.items():
            yield GaugeMetricFamily(f"hereabouts_{name}", meaning, value)
