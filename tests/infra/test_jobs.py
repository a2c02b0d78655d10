import threading
from contextlib import closing

import pytest
import sqlalchemy as sa

from hereabouts_infra.db.database import Database
from hereabouts_infra.runtime.jobs import LEASE_SECONDS, MOST_ATTEMPTS, Task, Worker, enqueue
from hereabouts_infra.runtime.tables import jobs


@pytest.fixture
def database(databases):
    with closing(Database(databases.empty(databases.templates["app"]))) as opened:
        yield opened


def statuses(database):
    with database.read() as connection:
        return connection.execute(sa.select(jobs.c.status, jobs.c.error)).all()


def test_each_job_goes_to_one_of_many_workers(database):
    done = []
    with database.write() as connection:
        for number in range(30):
            enqueue(connection, "count", 0, number=number)
    workers = [Worker(database, lambda: 0, {"count": Task(lambda number: done.append(number))}) for _ in range(3)]
    threads = [threading.Thread(target=worker.run_due) for worker in workers]
    for each in threads:
        each.start()
    for each in threads:
        each.join()
    assert sorted(done) == list(range(30))


def test_a_dead_workers_job_is_taken_over_when_its_lease_ends(database):
    def die():
        raise SystemExit

    with database.write() as connection:
        enqueue(connection, "job", 0)
    with pytest.raises(SystemExit):
        Worker(database, lambda: 0, {"job": Task(die)}).run_due()
    assert not Worker(database, lambda: LEASE_SECONDS - 1, {"job": Task(dict)}).run_one("job")
    assert Worker(database, lambda: LEASE_SECONDS, {"job": Task(dict)}).run_one("job")
    assert statuses(database) == [("done", None)]


def test_a_failing_job_is_retried_then_given_up_without_its_message(database):
    attempts = []

    def fail():
        attempts.append(1)
        raise ValueError("51.51234")

    with database.write() as connection:
        enqueue(connection, "job", 0)
    for now in range(0, 600, 60):
        Worker(database, lambda now=now: now, {"job": Task(fail)}).run_due()
    assert (len(attempts), statuses(database)) == (MOST_ATTEMPTS, [("failed", "ValueError")])
