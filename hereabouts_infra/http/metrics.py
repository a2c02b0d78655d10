"""Prometheus metrics. Every label comes from the code, never from a request, so none can hold a position or a token."""

from collections.abc import Callable, Iterator, Mapping

import sqlalchemy as sa
from prometheus_client import CollectorRegistry, Histogram, ProcessCollector, generate_latest
from prometheus_client.core import GaugeMetricFamily

from hereabouts_infra.runtime.jobs import jobs
from hereabouts_infra.runtime.server import Server

Gauges = Callable[[sa.Connection, int], Mapping[str, tuple[str, float]]]
"""Given a connection and the time, each gauge's meaning and value by its name."""

_METHODS = {"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}


class Metrics:
    """Request figures are this replica's own. The gauges come from the database, and are the same on every replica."""

    def __init__(self, server: Server, gauges: Gauges) -> None:
        self._server, self._gauges, self._registry = server, gauges, CollectorRegistry()
        labels, buckets = ("method", "route", "status"), (0.001, 0.005, 0.025, 0.1, 0.5, 2, 10)
        self._requests = Histogram(
            "hereabouts_request_seconds", "Time to answer.", labels, registry=self._registry, buckets=buckets
        )
        self._series: dict[tuple[str, str, int], Histogram] = {}
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def observe(self, method: str, route: str | None, status: int, seconds: float) -> None:
        if (key := (method if method in _METHODS else "other", route or "none", status)) not in self._series:
            self._series[key] = self._requests.labels(*key)
        self._series[key].observe(seconds)

    def exposition(self) -> bytes:
        return generate_latest(self._registry)

    def collect(self) -> Iterator[GaugeMetricFamily]:
        now = self._server.clock()
        late = GaugeMetricFamily(
            "hereabouts_job_late_seconds", "How long a scheduled job has been due.", labels=["kind"]
        )
        failing = GaugeMetricFamily(
            "hereabouts_job_failing", "1 if a scheduled job's last run failed.", labels=["kind"]
        )
        with self._server.database.read() as connection:
            for job in connection.execute(sa.select(jobs).where(jobs.c.id == jobs.c.kind)):
                late.add_metric([job.kind], max(now - job.run_at, 0))
                failing.add_metric([job.kind], job.error is not None)
            own = self._gauges(connection, now)
        yield from (late, failing, *(GaugeMetricFamily(f"hereabouts_{name}", *each) for name, each in own.items()))
