"""Random operations and faults against the guarantee's invariants."""

import json
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from unittest import mock

import numpy as np
import polars as pl
import pytest
import sqlalchemy as sa
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from anonymizer import cloaking, delivery, release, retention
from anonymizer.tables import metadata, outbox, people, stays
from hereabouts_core import tiles
from hereabouts_core.limits import DAY, HOUR
from tests.world import CAFE, NOON, PARK, command, seconds, stay

PLACES = [CAFE, (CAFE[0] + 0.004, CAFE[1]), PARK, (51.45, -0.5)]
anyone = st.integers(0, 5)


class Crash(Exception):
    pass


class Guarantee(RuleBasedStateMachine):
    """The model knows only what each device was told, and checks it against the outbox and the table of stays."""

    def __init__(self, world, totals):
        super().__init__()
        self.world, self.totals, self.server, world.now = world, totals, world.anonymizer, NOON
        with self.server.database.write() as connection:
            for table in reversed(metadata.sorted_tables):
                if table.name != "keys":
                    connection.execute(table.delete())
        self.slots, self.sent, self.waiting, self.parcels = {}, [], set(), set()

    @initialize(ks=st.lists(st.integers(3, 5), min_size=6, max_size=6))
    def enrol_everyone(self, ks):
        for slot, k in enumerate(ks):
            self.enrol(slot, k)

    def enrol(self, slot, k):
        device = self.world.at_anonymizer(self.world.enroller("POST", "devices", {"k": k})["device_token"])
        number, pseudonym = self.query(sa.select(people.c.id, people.c.pseudonym).order_by(people.c.id))[-1]
        self.slots[slot] = {"device": device, "k": k, "id": number, "pseudonym": pseudonym, "acknowledged": {}}

    def query(self, statement):
        with self.server.database.read() as connection:
            return connection.execute(statement).all()

    @rule(
        who=st.sets(anyone, min_size=1),
        moments=st.lists(
            st.tuples(st.sampled_from([0, 1, 5, 30, 900]), st.sampled_from(PLACES), st.sampled_from([0, 0, 1, 7])),
            min_size=1,
            max_size=3,
        ),
        random=st.randoms(use_true_random=False),
    )
    def upload(self, who, moments, random):
        for slot in sorted(who):
            batch = []
            for hours_ago, place, hours in moments:
                left = self.world.now - hours_ago * HOUR - random.randrange(900)
                batch.append((left - hours * HOUR, left, random.choice([place, place, random.choice(PLACES)])))
            self.sent.append((self.world.now, self.slots[slot], batch))
            self.send(self.slots[slot], batch)

    def send(self, person, batch):
        receipt = person["device"]("POST", "stays", {"stays": [stay(a, place, b) for a, b, place in batch]})
        refused = {each["index"] for each in receipt["rejected"]}
        for index, (arrived, left, place) in enumerate(batch):
            if index not in refused and arrived not in person["acknowledged"]:
                person["acknowledged"][arrived] = (left, place, person["k"], self.world.now)
                self.waiting.add((person["id"], arrived))

    @precondition(lambda self: self.sent)
    @rule(which=st.integers(0, 100))
    def retry_in_another_order(self, which):
        when, person, batch = self.sent[which % len(self.sent)]
        if person in self.slots.values() and self.world.now < when + 28 * DAY:
            self.send(person, batch[::-1])

    @rule(slot=anyone, k=st.integers(3, 6))
    def change_k(self, slot, k):
        self.slots[slot]["k"] = self.slots[slot]["device"]("PATCH", "devices/me", {"k": k})["k"]

    @rule(slot=anyone)
    def erase(self, slot):
        self.slots[slot]["device"]("DELETE", "devices/me")
        self.waiting = {each for each in self.waiting if each[0] != self.slots[slot]["id"]}
        self.enrol(slot, 3)

    @rule(hours=st.sampled_from([0, 5, 26, 26, 100, 200]), everything=st.booleans())
    def two_releasers(self, hours, everything):
        self.world.now += hours * HOUR
        with ThreadPoolExecutor(2) as pool:
            list(pool.map(lambda each: release.release(self.server, everything=each), [everything, False]))

    @rule(where=st.sampled_from(["anonymizer.delivery.post", "anonymizer.release.next_window_end"]))
    def crash_in_a_release(self, where):
        with mock.patch(where, side_effect=Crash), suppress(Crash):
            release.release(self.server, everything=True)

    @rule()
    def expire(self):
        retention.expire(self.server)
        by_id = {person["id"]: person for person in self.slots.values()}
        self.waiting = {
            (who, t) for who, t in self.waiting if by_id[who]["acknowledged"][t][3] + 14 * DAY > self.world.now
        }

    @invariant()
    def stays_leave_only_once_and_under_a_cloak_that_holds_them_and_their_k(self):
        now_waiting = [tuple(row) for row in self.query(sa.select(stays.c.person, stays.c.arrived))]
        assert len(now_waiting) == len(set(now_waiting))
        assert set(now_waiting) <= self.waiting, "a stay came back"
        gone, self.waiting = self.waiting - set(now_waiting), set(now_waiting)
        parcels = [row for row in self.query(sa.select(outbox)) if row.id not in self.parcels]
        self.parcels |= {row.id for row in parcels}
        crowds = [crowd for row in parcels for crowd in json.loads(bytes(row.body)).get("crowds", [])]
        for person in self.slots.values():
            theirs = [crowd for crowd in crowds if person["pseudonym"] in crowd["members"]]
            released = [arrived for who, arrived in gone if who == person["id"]]
            assert len(theirs) <= len(released), "a stay was released twice"
            assert all(any(self.hides(crowd, person, each) for each in released) for crowd in theirs)
            assert all(any(self.hides(crowd, person, each) for crowd in theirs) for each in released)
        self.totals["released"] += len(gone)

    def hides(self, crowd, person, arrived):
        left, place, k_then, _ = person["acknowledged"][arrived]
        inside = tiles.locate(*place, crowd["zoom"]) == tiles.pack(crowd["zoom"], crowd["x"], crowd["y"])
        during = seconds(crowd["start"]) <= arrived and left <= seconds(crowd["end"])
        return inside and during and len(set(crowd["members"])) >= max(k_then, person["k"])

    @invariant()
    def every_acknowledged_stay_is_waiting_released_or_dropped(self):
        for person in self.slots.values():
            status = person["device"]("GET", "devices/me")
            assert status["waiting"] + status["released"] + status["dropped"] == len(person["acknowledged"])
            self.totals["dropped"] += status["dropped"]


def test_the_guarantee_survives_random_operations(world):
    totals = Counter()
    run_state_machine_as_test(
        lambda: Guarantee(world, totals), settings=settings(max_examples=12, stateful_step_count=25)
    )
    assert totals["released"] > 20


def test_the_invariants_notice_a_weakened_crowd_rule(sqlite_world):
    real = cloaking.in_crowd
    with mock.patch.object(cloaking, "in_crowd", lambda cloak, person, k: real(cloak, person, k * 0 + 3)):
        options = settings(max_examples=30, stateful_step_count=25, phases=["generate"], report_multiple_bugs=False)
        with pytest.raises(AssertionError):
            run_state_machine_as_test(lambda: Guarantee(sqlite_world, Counter()), settings=options)


def test_with_every_upload_on_time_the_service_equals_the_file_command(sqlite_world, tmp_path):
    world, rng, count = sqlite_world, np.random.default_rng(3), 900
    ks, who = rng.integers(3, 8, 14), rng.integers(0, 14, count)
    arrived = NOON + rng.choice(10 * DAY, count, replace=False)
    lat, lon = np.array(CAFE)[:, None] + rng.normal(0, 1, (2, count)) * rng.choice([0.0003, 0.01, 0.3], count)
    table = pl.DataFrame(
        {
            "user_id": who,
            "time": arrived,
            "left": arrived + rng.choice([0, 0, 0, 900], count),
            "lat": lat,
            "lon": lon,
            "k": ks[who],
        }
    )
    table.write_csv(tmp_path / "checkins.csv")
    command("cloak", tmp_path / "checkins.csv", "--out", tmp_path / "cloaks.csv")

    people_, due = [world.person(str(number), int(k)) for number, k in enumerate(ks)], defaultdict(list)
    for row in table.sort("time").iter_rows(named=True):
        due[(row["time"] - NOON) // (11 * HOUR), row["user_id"]].append(
            stay(row["time"], (row["lat"], row["lon"]), row["left"])
        )
    for period in range(45):
        world.now = NOON + (period + 1) * 11 * HOUR + 900
        for number, person in enumerate(people_):
            if due[period, number]:
                person.upload(*due[period, number])
        release.release(world.anonymizer)
    delivery.deliver(world.anonymizer)
    served = {(person.id, v["start"], v["end"], v["south"], v["east"]) for person in people_ for v in person.visits()}
    filed = pl.read_csv(tmp_path / "cloaks.csv", schema_overrides={"user_id": pl.String})
    assert served == set(filed["user_id", "start", "end", "south", "east"].iter_rows())
    assert len(served) > 300
