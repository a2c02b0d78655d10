"""Jobs leased from a table, so that any number of workers share them and a crash loses none."""

import signal
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

import sqlalchemy as sa

from hereabouts_core.limits import DAY
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.inserts import insert
from hereabouts_infra.db.queries import Row
from hereabouts_infra.runtime.clock import Clock
from hereabouts_infra.runtime.logs import kind_of, log, log_event
from hereabouts_infra.runtime.tables import jobs

LEASE_SECONDS = 15
MOST_ATTEMPTS = 3
_RENEWALS_A_LEASE = 4
_POLL_SECONDS = 0.25
_PAUSE_WITHOUT_A_DATABASE = 2
_PAUSE_AFTER_FAILED_ATTEMPTS = 10
"""A scheduled job that has failed all its attempts starts over after this many seconds, at the latest."""
_FINISHED_JOBS_KEPT = 7 * DAY


@dataclass(frozen=True)
class Task:
    run: Callable[..., Mapping[str, object] | None]
    """Takes the job's arguments. It may run twice if a worker dies, and may return facts to keep and log."""
    every: int | None = None
    """Seconds from the end of one scheduled run to the start of the next."""


def enqueue(connection: sa.Connection, kind: str, run_at: int, job_id: str | None = None, **arguments: object) -> str:
    """Queue a job as part of the caller's transaction. If a job with that id exists, nothing is added."""
    job_id = job_id or uuid.uuid4().hex
    row = {"id": job_id, "kind": kind, "status": "queued", "arguments": arguments, "run_at": run_at, "attempts": 0}
    connection.execute(insert(connection, jobs).values(row).on_conflict_do_nothing())
    return job_id


class Worker:
    def __init__(self, database: Database, clock: Clock, tasks: Mapping[str, Task]) -> None:
        self.database = database
        self.clock = clock
        self.tasks = tasks
        with database.write() as connection:
            for kind, task in tasks.items():
                if task.every:
                    enqueue(connection, kind, clock(), job_id=kind)

    def run_until_signalled(self) -> None:
        """Run jobs until SIGINT or SIGTERM, then finish those in hand."""
        stop = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stop.set())
        log_event("working", jobs=list(self.tasks))
        self.run_until(stop)

    def run_until(self, stop: threading.Event) -> None:
        """Give each kind of job a thread, so that a long one does not hold up the others."""
        threads = [threading.Thread(target=self._poll, args=(kind, stop)) for kind in self.tasks]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join()

    def run_due(self) -> None:
        for kind in self.tasks:
            while self.run_one(kind):
                pass

    def run_one(self, kind: str) -> bool:
        """Run a job of this kind if one is due, and return whether one was."""
        job = self._claim(kind)
        if job is None:
            return False
        if job.attempts > MOST_ATTEMPTS:
            self._finish(job, None, "its worker stopped each time before finishing")
            return True
        try:
            with self._renewing(job):
                result = self.tasks[kind].run(**job.arguments)
        except Exception as error:
            log.error(f"{kind} failed", exc_info=error)
            self._finish(job, None, kind_of(error))
        else:
            self._finish(job, result, None)
            if result and any(result.values()):
                log_event(kind, **result)
        return True

    def _poll(self, kind: str, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                if not self.run_one(kind):
                    stop.wait(_POLL_SECONDS)
            except sa.exc.SQLAlchemyError as error:
                log.error("cannot reach the jobs table", exc_info=error)
                stop.wait(_PAUSE_WITHOUT_A_DATABASE)

    def _claim(self, kind: str) -> Row | None:
        now = self.clock()
        due = sa.select(jobs.c.id).where(jobs.c.kind == kind, jobs.c.run_at <= now).order_by(jobs.c.run_at).limit(1)
        with self.database.read() as connection:
            if connection.scalar(due) is None:
                return None
        claim = jobs.update().where(jobs.c.id == due.with_for_update(skip_locked=True).scalar_subquery())
        values = {"status": "running", "run_at": now + LEASE_SECONDS, "attempts": jobs.c.attempts + 1}
        with self.database.write() as connection:
            return connection.execute(claim.values(**values, lease=uuid.uuid4().hex).returning(jobs)).first()

    @contextmanager
    def _renewing(self, job: Row) -> Iterator[None]:
        done = threading.Event()

        def renew() -> None:
            while not done.wait(LEASE_SECONDS / _RENEWALS_A_LEASE):
                try:
                    self._update(job, run_at=self.clock() + LEASE_SECONDS)
                except sa.exc.SQLAlchemyError as error:
                    log.error("cannot renew a lease", exc_info=error)

        thread = threading.Thread(target=renew, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()

    def _finish(self, job: Row, result: Mapping[str, object] | None, error: str | None) -> None:
        now = self.clock()
        outcome = {"result": result, "error": error, "finished_at": now, "lease": None}
        every = self.tasks[job.kind].every
        is_scheduled = job.id == job.kind
        if error and job.attempts < MOST_ATTEMPTS:
            self._update(job, **outcome, status="queued", run_at=now + 2**job.attempts)
        elif is_scheduled and every:
            pause = min(every, _PAUSE_AFTER_FAILED_ATTEMPTS) if error else every
            self._update(job, **outcome, status="queued", run_at=now + pause, attempts=0)
        else:
            self._update(job, **outcome, status="failed" if error else "done", run_at=None)
            self._delete_old_jobs(now)

    def _delete_old_jobs(self, now: int) -> None:
        is_old = jobs.c.run_at.is_(None) & (jobs.c.finished_at < now - _FINISHED_JOBS_KEPT)
        with self.database.write() as connection:
            connection.execute(jobs.delete().where(is_old))

    def _update(self, job: Row, **values: object) -> None:
        """A worker whose lease has passed to another changes nothing."""
        with self.database.write() as connection:
            connection.execute(jobs.update().where(jobs.c.id == job.id, jobs.c.lease == job.lease).values(values))
