"""A block and another request at the same moment, on PostgreSQL. SQLite has one writer at a time, and so no races."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import pytest
import sqlalchemy as sa

from app.blocks.blocking import block
from app.events.recurring import occurrences
from hereabouts_core.limits import WEEK
from tests.app.test_blocks import named_only
from tests.app.test_events import Held, club, hike, token_of
from tests.world import NOON, World, rfc3339, wait_for

LIVE = ("pending", "accepted", "waitlisted")
WAITING_FOR_A_LOCK = (
    "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'"
)
EITHER_ORDER = pytest.mark.parametrize("block_is_first", [True, False])


@pytest.fixture
def world(postgres_databases):
    with closing(World(postgres_databases.migrated())) as running:
        yield running


def scalar(world, query):
    with world.app.database.read() as connection:
        return connection.exec_driver_sql(query).scalar()


def advisory_locks(connection):
    query = "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
    return connection.exec_driver_sql(query).scalar()


def overlap(world, first, second):
    """Stop `first` just before it commits a write, and run `second` until it has finished or waits for a lock."""
    is_stopped = threading.Event()
    may_commit = threading.Event()

    def stop_once(connection):
        has_written = connection.exec_driver_sql("SELECT pg_current_xact_id_if_assigned()").scalar()
        if has_written and not is_stopped.is_set():
            is_stopped.set()
            may_commit.wait()

    sa.event.listen(world.app.database.engine, "commit", stop_once)
    with ThreadPoolExecutor(2) as pool:
        try:
            earlier = pool.submit(first)
            wait_for(is_stopped.is_set)
            later = pool.submit(second)
            wait_for(lambda: later.done() or scalar(world, WAITING_FOR_A_LOCK))
        finally:
            may_commit.set()
    return earlier.result(), later.result()


def race(world, block_path, request, block_is_first=True):
    """Return what the request returned."""
    blocking = partial(world.backend, "PUT", block_path)
    if block_is_first:
        return overlap(world, blocking, request)[1]
    return overlap(world, request, blocking)[0]


def live_invitations(world, user_id):
    """As stored, since the lists hide an invitation across a block whatever its status."""
    rows = world.rows("app")
    (member,) = [row.member for row in rows["users"] if row.id == user_id]
    return [row for row in rows["invitations"] if row.member == member and row.status in LIVE]


@EITHER_ORDER
@pytest.mark.parametrize("way", ["first wave", "named at the start", "later wave", "named later", "copy"])
def test_no_way_of_inviting_outruns_a_block(world, way, block_is_first):
    world.user("m0")
    held = Held(world, min_friends=0)
    club(world, 3, 0)
    requests = {
        "first wave": ("events", hike()),
        "named at the start": ("events", hike(invite=["m1"])),
        "later wave": (f"{held.path}/waves", None),
        "named later": (f"{held.path}/invitations", {"user_ids": ["m1", "m2"]}),
        "copy": (f"{held.path}/copies", {"starts_at": rfc3339(NOON + 2 * WEEK)}),
    }
    race(world, "users/m1/blocks/m0", partial(world.backend, "POST", *requests[way]), block_is_first)
    assert live_invitations(world, "m1") == []
    assert len(live_invitations(world, "m2")) == 1


@EITHER_ORDER
def test_a_change_of_mind_does_not_outrun_a_block(world, block_is_first):
    held = named_only(world, ["m1"])
    held.answer("m1", "decline")
    accept = partial(world.backend.raw, "POST", f"invitations/{held.invitations()['m1']['id']}/accept")
    response = race(world, "users/m0/blocks/m1", accept, block_is_first)
    assert response.status_code == (404 if block_is_first else 200)
    assert live_invitations(world, "m1") == []
    assert world.backend("GET", held.path)["seats_taken"] == 0


def test_a_guest_is_not_seated_beside_one_who_is_blocking_them(world):
    held = named_only(world, ["m1", "m2"])
    held.answer("m1")
    assert race(world, "users/m1/blocks/m2", partial(held.answer, "m2")) == "waitlisted"


@pytest.mark.parametrize("way", ["withdrawal", "more seats"])
def test_a_guest_is_not_promoted_beside_one_who_is_blocking_them(world, way):
    held = named_only(world, ["m1", "m2", "m3", "m4"], capacity=2)
    for guest in ("m1", "m2", "m3", "m4"):
        held.answer(guest)
    requests = {
        "withdrawal": partial(held.answer, "m2", "withdraw"),
        "more seats": partial(world.backend, "PATCH", held.path, {"capacity": 3}),
    }
    race(world, "users/m1/blocks/m3", requests[way])
    assert held.having("waitlisted") == ["m3"]


def test_two_guests_are_not_both_invited_while_one_blocks_the_other(world):
    club(world, 3, 0)
    held = race(world, "users/m1/blocks/m2", partial(Held, world, invite=["m1", "m2"]))
    assert len(held.invitations()) == 1


def test_a_guest_who_accepts_while_a_block_is_lifted_gets_the_seat(world):
    held = named_only(world, ["m1", "m2"])
    held.answer("m1")
    world.backend("PUT", "users/m1/blocks/m2")
    overlap(world, partial(world.backend, "DELETE", "users/m1/blocks/m2"), partial(held.answer, "m2"))
    assert held.having("accepted") == ["m1", "m2"]


@EITHER_ORDER
@pytest.mark.parametrize("way", ["import", "backend", "request"])
def test_no_way_of_befriending_outruns_a_block(world, way, block_is_first):
    ada = world.user("ada")
    ben = world.user("ben")
    ada("PUT", "users/ada/friends/ben")
    pairs = {"friendships": [{"user_a": "ben", "user_b": "ada"}]}
    requests = {
        "import": partial(world.backend.raw, "POST", "imports/friendships", pairs),
        "backend": partial(world.backend.raw, "PUT", "users/ben/friends/ada"),
        "request": partial(ben.raw, "PUT", "users/ben/friends/ada"),
    }
    assert race(world, "users/ada/blocks/ben", requests[way], block_is_first).status_code in (200, 409)
    assert world.rows("app")["friendships"] == []


def test_inviting_a_thousand_takes_no_more_locks_than_inviting_one(world):
    guests = [f"g{number}" for number in range(1000)]
    world.backend("POST", "imports/users", {"users": [{"id": each} for each in ["m0", *guests]]})
    held_locks = []
    sa.event.listen(world.app.database.engine, "commit", lambda each: held_locks.append(advisory_locks(each)))
    Held(world, invite=guests[:1])
    for_one = max(held_locks)
    assert len(Held(world, invite=guests).invitations()) == len(guests)
    assert max(held_locks) == for_one


def test_many_blocks_in_one_transaction_take_no_more_locks_than_one(world):
    guests = ["m1", "m2", "m3"]
    held = named_only(world, guests)
    members = {row.id: row.member for row in world.rows("app")["users"]}
    with world.app.database.write() as connection:
        before = advisory_locks(connection)
        for guest in guests * 2:
            block(connection, members[guest], members["m0"], world.now)
        assert advisory_locks(connection) == before + 1
    assert held.having("cancelled") == guests


def test_a_crowd_of_writers_neither_deadlocks_nor_leaves_anything_across_a_block(world):
    people = [f"m{number}" for number in range(8)]
    club(world, len(people), 0)
    tokens = {user_id: token_of(world, user_id) for user_id in people}

    def act(seed):
        chance = random.Random(seed)
        one, other = chance.sample(people, 2)
        requests = [
            ("PUT", f"users/{one}/blocks/{other}", None),
            ("DELETE", f"users/{one}/blocks/{other}", None),
            ("PUT", f"users/{one}/friends/{other}", None),
            ("DELETE", f"users/{one}/friends/{other}", None),
            ("POST", "imports/friendships", {"friendships": [{"user_a": one, "user_b": other}]}),
            ("POST", "events", hike(organizer_id=one, invite=people, capacity=2)),
        ]
        for invitation in tokens[one].items(f"users/{one}/invitations")[:2]:
            requests.append(("POST", f"invitations/{invitation['id']}/accept", None))
            requests.append(("POST", f"invitations/{invitation['id']}/withdraw", None))
        return world.backend.raw(*chance.choice(requests)).status_code

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(act, range(300))) <= {200, 201, 204, 404, 409}

    rows = world.rows("app")
    blocked = {frozenset((row.member, row.other)) for row in rows["blocks_and_dismissals"] if row.kind == "block"}
    organizers = {row.number: row.organizer for row in rows["events"]}
    invited = {frozenset((row.member, organizers[row.event])) for row in rows["invitations"] if row.status in LIVE}
    friends = {frozenset(row) for row in rows["friendships"]}
    assert blocked
    assert invited
    assert blocked.isdisjoint(invited | friends)


@pytest.mark.parametrize("leaving_is_first", [True, False])
def test_an_organizer_who_leaves_while_their_series_grows_keeps_no_occurrence(world, monkeypatch, leaving_is_first):
    """Leaving holds the lock on blocks alone, and so needs no lock on the series."""
    club(world, 2, 0)
    for user_id in ("m0", "m1"):
        world.backend("PUT", f"communities/runners/members/{user_id}", {"host": True})
    with monkeypatch.context() as patch:
        patch.setattr(occurrences, "MOST_AHEAD", 2)
        Held(world, community="runners", repeat="FREQ=WEEKLY;COUNT=4")
    steps = [
        partial(occurrences.extend_all, world.app),
        partial(world.backend, "DELETE", "communities/runners/members/m0"),
    ]
    overlap(world, *(reversed(steps) if leaving_is_first else steps))
    assert [each["organizer_id"] for each in world.backend.items("events")] == ["m1"] * 4
