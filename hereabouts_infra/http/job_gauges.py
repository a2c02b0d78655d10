"""The gauges of the jobs and of the clock, which both servers have."""

from collections.abc import Iterator

import sqlalchemy as sa
from prometheus_client.core import GaugeMetricFamily

from hereabouts_core.limits import DAY
from hereabouts_infra.db.queries import Row
from hereabouts_infra.runtime import clock_job
from hereabouts_infra.runtime.clock import FAR_AHEAD, SteadyClock
from hereabouts_infra.runtime.jobs import started_at
from hereabouts_infra.runtime.tables import jobs


def job_gauges(connection: sa.Connection, clock: SteadyClock) -> Iterator[GaugeMetricFamily]:
    now = clock.at_least()  # as the workers keep their schedule
    scheduled = connection.execute(sa.select(jobs).where(jobs.c.id == jobs.c.kind)).all()
    late = {job.kind: _seconds_late(job, clock) for job in scheduled}
    yield _by_kind("job_late_seconds", "How long a scheduled job has been due.", late)
    failing = {job.kind: 0 if job.error is None else 1 for job in scheduled}
    yield _by_kind("job_failing", "1 if a scheduled job's last run failed.", failing)

    running = {job.kind: 0 for job in scheduled}
    for job in connection.execute(sa.select(jobs).where(jobs.c.status == "running", jobs.c.run_at > now)):
        running[job.kind] = max(running.get(job.kind, 0), now - (started_at(job) or now))
    yield _by_kind("job_running_seconds", "How long the oldest job in a worker's hands has run.", running)

    has_failed = (jobs.c.status == "failed") & (jobs.c.finished_at > now - DAY)
    failed = connection.execute(sa.select(sa.func.count()).where(has_failed)).scalar_one()
    yield GaugeMetricFamily("hereabouts_jobs_failed", "One-off jobs that were given up in the last day.", failed)

    step = max(clock.step_seconds(), clock_job.workers_step_seconds(connection))
    yield GaugeMetricFamily("hereabouts_clock_step_seconds", "The size of a clock jump that is not yet believed.", step)


def _seconds_late(job: Row, clock: SteadyClock) -> int:
    """A job that a fast clock scheduled is due at once, and counts as late by as much as that clock was ahead."""
    ahead: int = (job.finished_at or 0) - clock.at_most()
    if ahead > FAR_AHEAD:
        return ahead
    overdue: int = clock.at_least() - job.run_at
    return max(overdue, 0)


def _by_kind(name: str, meaning: str, values: dict[str, int]) -> GaugeMetricFamily:
    family = GaugeMetricFamily(f"hereabouts_{name}", meaning, labels=["kind"])
    for kind, value in values.items():
        family.add_metric([kind], value)
    return family
