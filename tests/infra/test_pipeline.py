"""Reads that share round trips to PostgreSQL."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import psycopg
import pytest
import sqlalchemy as sa

from hereabouts_infra.db.database import Database
from tests.world import World, wait_for

QUOTIENT = sa.select(sa.literal_column("60").op("/")(sa.bindparam("by", type_=sa.BigInteger)))
ECHO = sa.select(sa.bindparam("text", type_=sa.Text))
OTHERS = "FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"


@pytest.fixture
def database(postgres_databases):
    with closing(Database(postgres_databases.empty())) as opened:
        yield opened


def at_once(database, works):
    async def gathered():
        asked = map(database.look_up.sharing_round_trips, works)
        return await asyncio.wait_for(asyncio.gather(*asked, return_exceptions=True), 60)

    return asyncio.run(gathered())


def test_each_of_many_gets_its_own_rows_however_much_is_in_flight(database):
    def work(number):
        text = f"é'{number % 700}" * 2000
        return database.look_up(ECHO, text=text) == [(text,)], database.look_up(QUOTIENT, by=number % 6 + 1)

    answers = at_once(database, [lambda number=number: work(number) for number in range(1000)])
    assert answers == [(True, [(60 // (number % 6 + 1),)]) for number in range(1000)]


def test_a_query_that_fails_fails_alone(database):
    answers = at_once(database, [lambda by=by: database.look_up(QUOTIENT, by=by) for by in (1, 0, 2)])
    assert answers[::2] == [[(60,)], [(30,)]]
    assert isinstance(answers[1], psycopg.errors.DivisionByZero)


def test_a_read_that_waits_holds_up_no_other_route_and_outlives_its_connection(postgres_databases):
    with closing(World(postgres_databases.migrated())) as world, ThreadPoolExecutor(1) as pool:
        ada = world.user("ada")
        with psycopg.connect(world.urls["app"]) as locker, psycopg.connect(world.urls["app"], autocommit=True) as admin:
            locker.execute("LOCK TABLE visits")
            reading = pool.submit(ada.raw, "GET", "users/ada/visits")
            (waiter,) = wait_for(lambda: admin.execute(f"SELECT pid {OTHERS} AND wait_event_type = 'Lock'").fetchone())
            assert world.http.get(f"{world.app_url}/healthz", timeout=5).status_code == 200
            admin.execute("SELECT pg_terminate_backend(%s)", [waiter])
        assert reading.result().json() == ada("GET", "users/ada/visits") == {"items": [], "next": None}
