"""Replacing the secret loses nothing."""

import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace

import pytest
import sqlalchemy as sa

from anonymizer import outbox, release, rotation, set_aside, tables
from hereabouts_core.limits import DAY, HOUR, WEEK
from hereabouts_tools.deployment import backups
from hereabouts_tools.deployment.stack import Stack
from tests.anonymizer.test_fixes import outing
from tests.anonymizer.test_sealing import on_disk
from tests.anonymizer.test_startup import MISTYPED, NEW, OLD, assert_refused, given_up, migrated_release, restarted
from tests.released.stores import Stores
from tests.world import CAFE, NOON, PARK, World, stay, wait_for

THIRD = "a third secret, for the tests and for no deployment"
UNFINISHED = "a rotation has not finished"


def at(world, person):
    return replace(person, app=world.at_app(person.app.token), device=world.at_anonymizer(person.device.token))


def is_previous_secret_needed(world):
    headers = {"Authorization": f"Bearer {world.operator.token}"}
    lines = world.http.get(f"{world.anonymizer_url}/metrics", headers=headers).text.splitlines()
    (value,) = [line.split()[1] for line in lines if line.startswith("hereabouts_previous_secret_needed ")]
    return float(value) == 1


def assert_is_a_repeat(person, sent):
    before = person.status()
    assert person.upload(sent) == {"accepted": 1, "rejected": []}
    assert person.status() == before


@pytest.fixture
def small_pages(monkeypatch):
    columns = [sealed._replace(rows_a_transaction=2) for sealed in rotation.SEALED_COLUMNS]
    monkeypatch.setattr(rotation, "SEALED_COLUMNS", columns)


def fill(world):
    """Three people, each with a home, two undelivered visits, a waiting stay, and fixes that hold two more."""
    people = world.people(3)
    for person in people:
        person.upload(*(stay(night, CAFE, night + 8 * HOUR) for night in (NOON - 110 * HOUR, NOON - 86 * HOUR)))
    assert release.release(world.anonymizer, everything=True)["crowds"] == 2
    for person in people:
        person.upload(stay(NOON - 5 * HOUR, PARK))
        person.send(outing(NOON - 2 * HOUR))
    return people


def own_places(person):
    return person.device("GET", "devices/me/export")["own_places"]


def test_every_binary_column_is_sealed_anew_or_holds_no_secret():
    columns = [column for table in tables.metadata.sorted_tables for column in table.c]
    binary = {str(column) for column in columns if isinstance(column.type, sa.LargeBinary)}
    assert binary - {str(sealed.column) for sealed in rotation.SEALED_COLUMNS} == {"protected_places.outline"}


def test_everything_outlives_the_old_secret(world, small_pages, caplog):
    people = fill(world)
    assert own_places(people[0]) == 1
    with restarted(world, NEW, OLD) as rotating:
        assert is_previous_secret_needed(rotating)
        assert own_places(at(rotating, people[0])) == 1
        at(rotating, people[0]).send(outing(NOON - 2 * HOUR))  # a retry, which must make no further stay
        assert rotation.finish(rotating.anonymizer).keys() == {"fixes", "stays", "records", "outbox"}
        assert not is_previous_secret_needed(rotating)
        assert not rotation.finish(rotating.anonymizer)
    assert_refused(world.urls["anonymizer"], OLD)
    with restarted(world, NEW) as new:
        assert own_places(at(new, people[0])) == 1
        new.wait(days=9)
        assert [len(at(new, person).visits()) for person in people] == [5, 5, 5]
        assert at(new, people[0]).status()["released"] == 5
    assert given_up(caplog) == set()


def test_a_delivery_that_is_set_aside_can_be_retried_under_the_new_secret(sqlite_world):
    people = fill(sqlite_world)
    with sqlite_world.anonymizer.database.write() as connection:
        set_aside.add(connection, outbox.next_crowds(connection, NOON).id, 422, NOON, retry_at=None)
    with restarted(sqlite_world, NEW, OLD) as rotating:
        rotating.wait()
        assert people[0].visits() == []
    with restarted(sqlite_world, NEW) as new:
        with new.anonymizer.database.write() as connection:
            set_aside.retry(connection, set_aside.listed(connection))
        new.wait(hours=1)
    assert len(people[0].visits()) == 2


def test_a_retried_stay_is_a_repeat_during_and_after_two_rotations(world):
    person = world.person("ada")
    sent = [stay(NOON - WEEK)]
    person.upload(*sent)
    for secret, previous in ((NEW, OLD), (THIRD, NEW)):
        with restarted(world, secret, previous) as rotating:
            sent.append(stay(NOON - WEEK + len(sent) * HOUR))
            at(rotating, person).upload(sent[-1])  # it rewrites the row that holds the older fingerprints
            for each in sent:
                assert_is_a_repeat(at(rotating, person), each)
            rotation.finish(rotating.anonymizer)
    with restarted(world, THIRD) as new:
        for each in sent:
            assert_is_a_repeat(at(new, person), each)
        assert at(new, person).upload(stay(NOON - WEEK, PARK))["accepted"] == 0
        new.wait(days=37)
        assert "former_hashing_keys" not in {row.kind for row in new.rows("anonymizer")["sealed_records"]}


@pytest.mark.parametrize(("secret", "previous"), [(NEW, OLD), (OLD, NEW)], ids=["resumed", "undone"])
def test_an_interrupted_rotation_needs_both_secrets_and_loses_nothing(sqlite_world, secret, previous):
    people = fill(sqlite_world)
    url = sqlite_world.urls["anonymizer"]

    def crash_at_the_records(connection, cursor, statement, *_):
        if statement.startswith("UPDATE sealed_records"):
            raise ConnectionError

    with restarted(sqlite_world, NEW, OLD) as rotating:
        sa.event.listen(rotating.anonymizer.database.engine, "before_cursor_execute", crash_at_the_records)
        with pytest.raises(ConnectionError):
            rotation.finish(rotating.anonymizer)
    assert_refused(url, NEW, reason=UNFINISHED)
    assert_refused(url, NEW, MISTYPED, reason=UNFINISHED)
    assert_refused(url, THIRD, NEW, reason=UNFINISHED)
    assert_refused(url, MISTYPED, OLD)

    with restarted(sqlite_world, secret, previous) as rotating:
        rotation.finish(rotating.anonymizer)
    with restarted(sqlite_world, secret) as new:
        assert_is_a_repeat(at(new, people[0]), stay(NOON - 5 * HOUR, PARK))
        new.wait(days=9)
        assert [len(at(new, person).visits()) for person in people] == [5, 5, 5]


def test_a_backup_from_the_middle_of_a_rotation_needs_both_secrets(sqlite_world, tmp_path):
    with restarted(sqlite_world, NEW, OLD) as rotating:
        backups.back_up("anonymizer", rotating.anonymizer.database, tmp_path / "backup")
        rotating.wait()
        rotating.restore("anonymizer", tmp_path / "backup")
    assert_refused(sqlite_world.urls["anonymizer"], NEW, reason=UNFINISHED)


def test_nothing_under_the_old_secret_is_left_in_sqlites_files(sqlite_world):
    fill(sqlite_world)
    database = sqlite_world.anonymizer.database
    needles = [row[0][:24] for sealed in rotation.SEALED_COLUMNS for row in database.rows(sa.select(sealed.column))]
    before = on_disk(database)
    assert all(needle in before for needle in needles)
    with restarted(sqlite_world, NEW, OLD) as rotating:
        rotation.finish(rotating.anonymizer)
    after = on_disk(database)
    assert not any(needle in after for needle in needles)


def test_an_upload_between_reading_a_row_and_sealing_it_anew_is_kept(world, monkeypatch):
    person = world.person("ada")
    person.upload(stay(NOON - WEEK))
    seal_anew = rotation._seal_anew
    with restarted(world, NEW, OLD) as rotating:

        def upload_first(server, previous, sealed, rows):
            if sealed.purpose == "records":
                at(rotating, person).upload(stay(NOON - WEEK + HOUR))
            return seal_anew(server, previous, sealed, rows)

        monkeypatch.setattr(rotation, "_seal_anew", upload_first)
        rotation.finish(rotating.anonymizer)
        assert_is_a_repeat(at(rotating, person), stay(NOON - WEEK + HOUR))


def test_two_passes_run_beside_uploads_and_releases(world, small_pages, caplog):
    people = world.people(4)
    stays = [stay(NOON - day * DAY, PARK) for day in range(2, 22)]
    for person in people:
        person.upload(*stays[:14])

    def upload_with_retries(person):
        for count in range(15, len(stays) + 1):
            assert person.upload(*stays[:count])["accepted"] == count

    with restarted(world, NEW, OLD) as rotating, ThreadPoolExecutor(8) as pool:
        work = [pool.submit(rotation.finish, rotating.anonymizer) for _ in range(2)]
        work += [pool.submit(upload_with_retries, at(rotating, person)) for person in people]
        work += [pool.submit(rotating.release) for _ in range(2)]
        for each in work:
            each.result()
    with restarted(world, NEW) as new:
        for person in people:
            assert at(new, person).upload(*stays)["accepted"] == len(stays)
            status = at(new, person).status()
            assert status["released"] + status["waiting"] == len(stays)
        new.release()
    assert given_up(caplog) == set()


def test_the_first_start_on_the_releases_database_can_rotate(databases, caplog):
    stores = Stores(databases.kind)
    keys = stores.secrets["keys"]
    settings = {"secret": NEW, "previous_secret": keys["anonymizer"]["secret"]}
    world = World(migrated_release(databases), anonymizer=settings, keys=keys, now=stores.expected["now"])
    with closing(world):
        rotation.finish(world.anonymizer)
        with restarted(world, NEW) as new:
            rita, wade = (
                new.at_anonymizer(stores.secrets["people"][name]["device_token"]) for name in ("rita", "wade")
            )
            assert rita("POST", "stays", {"stays": [stores.expected["sent"]["released_stay"]]})["accepted"] == 1
            assert rita("GET", "devices/me")["waiting"] == 0
            new.wait(days=8)
            assert wade("GET", "devices/me")["released"] == 4
    assert given_up(caplog) == set()


def test_hereabouts_up_rotates_to_the_secret_in_keys_json(sqlite_world, tmp_path):
    fill(sqlite_world)
    data = tmp_path / "data"
    keys = sqlite_world.keys | {"anonymizer": sqlite_world.keys["anonymizer"] | {"secret": NEW, "previous_secret": OLD}}
    for party, own_keys in keys.items():
        (data / party).mkdir(parents=True)
        (data / party / "keys.json").write_text(json.dumps(own_keys))
    log = data / "anonymizer" / "worker.log"
    with Stack(data, database_urls=sqlite_world.urls):
        wait_for(lambda: log.exists() and "the previous secret can be removed" in log.read_text())
    assert_refused(sqlite_world.urls["anonymizer"], OLD)
