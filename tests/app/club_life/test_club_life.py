"""Whatever a club does, in any order or all at once, the invariants hold.

HEREABOUTS_CLUB_RUNS sets the number of runs, and makes them differ from one time to the next.
"""

import logging
import os
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial

import numpy as np
import pytest
import sqlalchemy as sa
from hypothesis import Phase, note, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule, run_state_machine_as_test

from app.events import seating
from tests.app.club_life.actions import ACTIONS, PEOPLE, WEIGHTS, Club
from tests.app.club_life.invariants import Moment
from tests.world import World

LONG_RUNS = int(os.environ.get("HEREABOUTS_CLUB_RUNS", "0"))
USUAL_RUNS = 5
STEPS = 60
CHANCE_OF_A_LOOK = 0.25
THREADS = 8
ACTIONS_OF_A_THREAD = 3
DEADLOCK = "40P01"

COMMON_STATES = {"full", "a waitlist", "seated on a condition", "waiting beside a free seat", "unseated"}
RARE_STATES = {"seated as a set", "unseated together", "lapsed", "passed on", "a stub", "kept waiting by a block"}


def states_reached(before, after):
    """The names of the states that make this test worth running."""
    for event_id, event in after.events.items():
        earlier = before.events.get(event_id, event)
        seated = event.having("accepted")
        has_room = len(seated) < event.shown["capacity"]
        promoted = seated & earlier.having("conditional")
        unseated = earlier.having("accepted") & event.having("conditional", "expired")
        holds = {
            "full": not has_room,
            "a waitlist": event.having("waitlisted"),
            "seated on a condition": any(event.invitations[person]["if_friends"] for person in seated),
            "waiting beside a free seat": has_room and event.having("conditional"),
            "kept waiting by a block": has_room and event.is_coming and event.having("waitlisted"),
            "seated as a set": promoted and len(seated - earlier.having("accepted")) > 1,
            "unseated": unseated,
            "unseated together": len(unseated) > 1,
            "lapsed": earlier.having("conditional") & event.having("expired"),
            "passed on": event.organizer not in ("", earlier.organizer) and earlier.organizer not in event.cohosts,
            "a stub": not event.organizer,
        }
        yield from (state for state, is_reached in holds.items() if is_reached)


class ClubLife(RuleBasedStateMachine):
    """Hypothesis chooses what happens, and a seed to whom, so that no draw depends on the server's state."""

    def __init__(self, databases, reached):
        super().__init__()
        self.world = World(databases.migrated())
        self.reached = reached

    @initialize(rng=st.randoms(use_true_random=True))
    def found_the_club(self, rng):
        self.club = Club(self.world, rng, longest_wait_hours=60, log=note)
        self.moment = Moment(self.club)

    @rule(action=st.sampled_from(ACTIONS))
    def act(self, action):
        self.club.succeeded.clear()
        self.club.do(action)
        before = self.moment
        self.moment = Moment(self.club)
        self.moment.check_seats()
        if self.club.rng.random() < CHANCE_OF_A_LOOK:
            self.moment.check_what_is_shown_to(self.club.rng.choice(PEOPLE))
        self.reached.update(set(states_reached(before, self.moment)))
        self.reached.update(self.club.succeeded)

    def teardown(self):
        self.world.close()


@pytest.fixture(autouse=True)
def no_job_fails(caplog):
    yield
    assert [record.getMessage() for record in caplog.get_records("call") if record.levelno >= logging.ERROR] == []


@pytest.fixture
def seeded_waves(monkeypatch):
    default_rng = np.random.default_rng
    monkeypatch.setattr(np.random, "default_rng", lambda seed=0: default_rng(seed))


def live(databases, runs):
    """Return how many steps reached each state, and how often each action succeeded. It does not shrink a failure."""
    reached = Counter()
    chosen = settings(
        max_examples=runs,
        stateful_step_count=STEPS,
        derandomize=not LONG_RUNS,
        phases=[Phase.generate],
        report_multiple_bugs=False,
    )
    run_state_machine_as_test(lambda: ClubLife(databases, reached), settings=chosen)
    return reached


def test_no_order_of_requests_breaks_an_invariant(sqlite_databases, seeded_waves):
    reached = live(sqlite_databases, LONG_RUNS or USUAL_RUNS)
    print(dict(reached))
    expected = COMMON_STATES | RARE_STATES | set(WEIGHTS) if LONG_RUNS else COMMON_STATES
    assert {name for name in expected if not reached[name]} == set()


def test_the_invariants_notice_seats_that_ignore_conditions(sqlite_databases, seeded_waves, monkeypatch):
    seated = seating.seated
    monkeypatch.setattr(seating, "seated", lambda replies, **terms: seated(replies, **terms | {"min_friends": 0}))
    with pytest.raises(AssertionError, match="seated without friends"):
        live(sqlite_databases, runs=50)  # it stops at the first failure


def test_no_race_breaks_an_invariant_or_deadlocks(postgres_databases):
    """In each round, everyone rushes for a new event's seats, and then anything happens.

    Little time passes, since a request that is under way as hours go by would act on a time long gone.
    """
    with closing(World(postgres_databases.migrated())) as world, ThreadPoolExecutor(THREADS) as pool:
        errors = []
        sa.event.listen(
            world.app.database.engine, "handle_error", lambda error: errors.append(error.original_exception)
        )
        rng = random.Random(None if LONG_RUNS else 0)
        club = Club(world, rng, longest_wait_hours=0.05)
        for _ in range(LONG_RUNS or USUAL_RUNS):
            club.hold_an_event()
            newest = world.backend.items("events")[0]
            club.succeeded["join"] += sum(pool.map(partial(club.join, newest), PEOPLE))
            Moment(club).check_seats()
            list(pool.map(club.do, rng.choices(ACTIONS, k=THREADS * ACTIONS_OF_A_THREAD)))
            moment = Moment(club)
            moment.check_seats()
        for person in PEOPLE:
            moment.check_what_is_shown_to(person)
        print(dict(club.succeeded))
        assert [error for error in errors if getattr(error, "sqlstate", None) == DEADLOCK] == []
        assert club.succeeded.total() > USUAL_RUNS * THREADS, "nearly every request was refused"
