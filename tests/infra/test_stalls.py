"""No lock, long read or silent connection holds a request for long. The waits are shortened here."""

import contextvars
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from hereabouts_infra.db import silence, stalls
from hereabouts_infra.db.database import THREADS, Database, sqlite_file
from hereabouts_tools.deployment import parties
from tests.processes import Cluster
from tests.world import World, wait_for

WAIT = 0.5
SOON = 3


@pytest.fixture(autouse=True)
def short_silence(monkeypatch):
    monkeypatch.setattr(silence, "SILENCE_SECONDS", WAIT)


@pytest.fixture(scope="module")
def cluster():
    with closing(Cluster()) as started:
        yield started


def timed(work):
    began = time.monotonic()
    return work(), time.monotonic() - began


@contextmanager
def frozen(pids):
    """The connection stays open, and the system acknowledges what is sent, but nothing answers."""
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        for pid in pids:
            os.kill(pid, signal.SIGCONT)


def failures(world, cause):
    metrics = world.http.get(f"{world.app_url}/metrics", headers={"Authorization": f"Bearer {world.backend.token}"})
    return float(metrics.text.partition(f'hereabouts_database_failures_total{{cause="{cause}"}} ')[2].split()[0])


def test_an_erasure_behind_an_idle_transaction_gives_up_and_lets_writes_go_on(world):
    world.user("ada")
    world.app.limit_waiting(WAIT)
    with closing(Database(world.urls["app"])) as other, other.write():
        refused, seconds = timed(lambda: world.backend.raw("DELETE", "users/ada"))
        assert (refused.status_code, refused.headers["retry-after"]) == (503, "5")
        assert seconds < SOON
        assert world.http.get(f"{world.app_url}/readyz").status_code == 200
        world.backend("GET", "users/ada")
        if not other.is_sqlite:
            wait_for(lambda: world.backend.raw("POST", "users", {"id": "ben"}).status_code == 201, SOON, 0.1)
    wait_for(lambda: world.backend.raw("DELETE", "users/ada").status_code == 204, SOON, 0.1)
    assert failures(world, "lock") >= 1


def test_requests_that_queue_behind_a_stuck_lock_do_not_each_wait_their_turn(world):
    world.app.limit_waiting(2 * WAIT)
    count = 6 * THREADS
    with closing(Database(world.urls["app"])) as other, other.write(alone=True), ThreadPoolExecutor(count) as pool:
        requests = pool.map(lambda n: timed(lambda: world.backend.raw("POST", "users", {"id": str(n)})), range(count))
        answers = list(requests)
    assert {answer.status_code for answer, _ in answers} == {503}
    assert max(seconds for _, seconds in answers) < 4.5  # six turns would take six seconds


@pytest.mark.parametrize(("seconds_gone", "wait"), [(0, 4), (6, 2.5), (9, 0.5), (60, 4)])
def test_a_request_that_has_waited_already_waits_less_for_its_next_lock(seconds_gone, wait):
    context = contextvars.copy_context()
    context.run(stalls.request_began.set, time.monotonic() - seconds_gone)
    assert context.run(stalls.within_the_request, 4) == pytest.approx(wait, abs=0.25)


def test_deleting_visits_beside_a_long_read_holds_nobody_up_and_is_scrubbed_later(sqlite_world):
    world = sqlite_world
    ada = world.user("ada")
    log = sqlite_file(world.urls["app"]).with_name(f"{sqlite_file(world.urls['app']).name}-wal")
    with closing(Database(world.urls["app"])) as other, other.snapshot() as reading:
        reading.exec_driver_sql("SELECT * FROM users").all()
        ada("PATCH", "users/ada", {"community": "a passing secret"})
        a_day = {"from": "2026-01-01T00:00:00Z", "to": "2026-01-02T00:00:00Z"}
        _, seconds = timed(lambda: ada("DELETE", "users/ada/visits", **a_day))
        assert seconds < SOON
        ada("DELETE", "users/ada", status=204)
        assert b"a passing secret" in log.read_bytes()
    world.wait(hours=0.1)
    assert b"a passing secret" not in log.read_bytes()


def test_a_silent_connection_gives_a_503_and_is_replaced(cluster, sqlite_databases):
    url = cluster.database("silent")
    parties.migrate("app", url)
    with closing(World(sqlite_databases.migrated() | {"app": url})) as world:
        world.user("ada")
        with closing(Database(url)) as other, other.read() as connection:
            others = "SELECT pid FROM pg_stat_activity WHERE datname = 'silent' AND pid <> pg_backend_pid()"
            pids = connection.scalars(sa.text(others)).all()
        with frozen(pids), ThreadPoolExecutor() as pool:
            stuck = pool.submit(timed, lambda: world.backend.raw("GET", "users/ada"))
            alive = world.http.get(f"{world.app_url}/healthz", headers={"Authorization": "Bearer any"})
            assert alive.status_code == 200
            refused, seconds = stuck.result()
            assert refused.status_code == 503
            assert seconds < SOON
            wait_for(lambda: world.backend.raw("GET", "users/ada").status_code == 200, SOON, 0.1)
        assert failures(world, "silence") >= 1


def test_a_request_that_has_waited_for_another_server_bears_less_silence(cluster, monkeypatch):
    monkeypatch.setattr(silence, "SILENCE_SECONDS", 3)
    context = contextvars.copy_context()
    context.run(silence.waited_elsewhere.set, 2)
    with closing(Database(cluster.database("waited"))) as database, database.read() as connection:
        pid = connection.scalar(sa.select(sa.func.pg_backend_pid()))
        with frozen([pid]):
            began = time.monotonic()
            with pytest.raises(sa.exc.OperationalError, match="did not answer"):
                context.run(connection.execute, sa.select(1))
            assert time.monotonic() - began < 3


def test_a_slow_statement_is_not_taken_for_a_silent_one(cluster):
    with closing(Database(cluster.database("slow"))) as database:
        assert database.rows(sa.select(sa.literal(1), sa.func.pg_sleep(3 * WAIT)))[0][0] == 1


def test_a_read_of_a_locked_table_gives_up_and_leaves_no_session_waiting(cluster):
    url = cluster.database("locked")
    with closing(Database(url)) as database, closing(Database(url)) as other:
        database.patience = stalls.Patience(WAIT)
        with other.write() as connection:
            connection.exec_driver_sql("CREATE TABLE things (id int)")
        with other.write() as holding:
            holding.exec_driver_sql("LOCK TABLE things")
            with pytest.raises(sa.exc.OperationalError, match="did not answer"):
                database.rows(sa.select(sa.table("things", sa.column("id"))))
            wait_for(lambda: holding.scalar(sa.text("SELECT count(*) FROM pg_locks WHERE NOT granted")) == 0, SOON)


def test_the_write_transaction_of_a_frozen_server_loses_its_locks(cluster):
    url = cluster.database("idle")
    with closing(Database(url)) as stuck, closing(Database(url)) as other:
        stuck.patience = stalls.Patience(WAIT, idle_seconds=WAIT)
        with pytest.raises(sa.exc.DBAPIError) as ended, stuck.write(alone=True), other.write(lock_seconds=SOON):
            pass
        assert stalls.cause_of(ended.value) == "other"
