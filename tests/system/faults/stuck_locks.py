"""An outsider's transaction that stays open, while someone is erased and someone's visits are deleted."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import sqlalchemy as sa

from hereabouts_infra.db.locks import lock
from tests.system.faults.deployment import Target
from tests.system.faults.run import OUTLASTING_SECONDS

POSTGRES_LOCKS = ("write lock", "named lock", "table lock", "idle writer")
SQLITE_LOCKS = ("write lock", "long read")

_TABLES = {"app": "users", "anonymizer": "people"}
_LOCK_NAMES = {"app": "links", "anonymizer": "everyone"}  # the deletions take these
_A_DAY_LONG_AGO = "from=2001-01-01T00:00:00Z&to=2001-01-02T00:00:00Z"
_POLL_SECONDS = 0.5
_POLLS_TO_SETTLE = 4  # without the lock, the deletions would be over by then
_PAGES_OF_A_FEW_WRITES = 50  # only a reader keeps a checkpoint further behind


def hold_lock(run, party, sort):
    deletions = _prepare_deletions(run, party)
    url = run.deployment.database_urls[party].replace("postgresql:", "postgresql+psycopg:")
    engine = sa.create_engine(url, poolclass=sa.NullPool, isolation_level="AUTOCOMMIT")
    with ThreadPoolExecutor() as threads:
        with engine.connect() as outsider:
            if run.deployment.cluster:
                _hold_in_postgres(outsider, party, sort)
            else:
                _hold_in_sqlite(outsider, party, sort)
            underway = [threads.submit(deletion) for deletion in deletions]
            sightings = []
            deadline = time.monotonic() + OUTLASTING_SECONDS
            while time.monotonic() < deadline:
                time.sleep(_POLL_SECONDS)
                sightings.append(_is_in_the_way(run, outsider, party, sort, underway))
            run.note(f"stuck {sort}", took_effect=any(sightings[_POLLS_TO_SETTLE:]))
        with run.recovering_from("stuck lock"):
            for deletion in underway:
                deletion.result()
            run.wait_until_working(Target(party, "serve"), Target(party, "worker"))


def _prepare_deletions(run, party):
    if party == "app":
        return [
            partial(run.accounts.erase_user, run.accounts.new_user()),
            partial(run.client.call, "app", "DELETE", f"users/{run.accounts.new_user()}/visits?{_A_DAY_LONG_AGO}"),
        ]
    return [
        partial(run.accounts.erase_device, run.accounts.new_device()),
        partial(run.client.call, "anonymizer", "DELETE", f"stays?{_A_DAY_LONG_AGO}", token=run.accounts.new_device()),
    ]


def _hold_in_postgres(outsider, party, sort):
    outsider.exec_driver_sql("BEGIN")
    if sort == "write lock":
        outsider.exec_driver_sql("SELECT pg_advisory_xact_lock(0)")
    elif sort == "idle writer":
        outsider.exec_driver_sql("SELECT pg_advisory_xact_lock_shared(0)")
    elif sort == "named lock":
        lock(outsider, _LOCK_NAMES[party])
    else:
        outsider.exec_driver_sql(f"LOCK TABLE {_TABLES[party]}")


def _hold_in_sqlite(outsider, party, sort):
    outsider.exec_driver_sql("PRAGMA busy_timeout = 30000")
    outsider.exec_driver_sql("BEGIN IMMEDIATE" if sort == "write lock" else "BEGIN")
    outsider.exec_driver_sql(f"SELECT count(*) FROM {_TABLES[party]}").all()


def _is_in_the_way(run, outsider, party, sort, deletions):
    if run.deployment.cluster:
        waiters = "SELECT count(*) FROM pg_locks WHERE NOT granted AND pg_backend_pid() = ANY(pg_blocking_pids(pid))"
        return outsider.exec_driver_sql(waiters).scalar_one() > 0
    if sort == "write lock":
        return not any(deletion.done() for deletion in deletions)
    [(_, pages_in_the_log, pages_copied)] = run.deployment.query(party, "PRAGMA wal_checkpoint(PASSIVE)")
    return pages_in_the_log - pages_copied > _PAGES_OF_A_FEW_WRITES
