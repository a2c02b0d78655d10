"""What a thief of the anonymizer's database, its write-ahead log or its disk can read."""

import os
import struct
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

from anonymizer import service
from anonymizer.context import Anonymizer
from hereabouts_core import tiles
from hereabouts_core.limits import DAY, HOUR, WEEK
from hereabouts_infra.db.database import Database
from hereabouts_infra.setup_error import SetupError
from tests.anonymizer.test_fixes import outing
from tests.released.stores import Stores, load, upgrade
from tests.world import CAFE, NOON, PARK, command, rfc3339, stay


def on_disk(database):
    if database.is_sqlite:
        path = Path(database.engine.url.database)
        # A child reads the files: closing one in this process would drop SQLite's locks on it.
        return subprocess.run(["cat", path, f"{path}-wal"], capture_output=True).stdout
    with database.read() as connection:
        connection.exec_driver_sql("CHECKPOINT")
        ours = "SELECT oid FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i')"
        query = f"SELECT pg_read_binary_file(pg_relation_filepath(oid)) FROM ({ours}) AS ours"
        return b"".join(connection.exec_driver_sql(query).scalars())


def spellings(number):
    """As SQLite, and as PostgreSQL or NumPy, would store it."""
    if isinstance(number, float):
        return [struct.pack(">d", number), struct.pack("<d", number)]
    return [number.to_bytes(4 if number < 2**31 else 6), struct.pack("<q", number)]


def readable(database, numbers):
    content = on_disk(database)
    return [number for number in numbers if any(each in content for each in spellings(number))]


def test_no_place_or_time_is_on_the_disk_at_any_stage(world):
    *crowd, loner = world.people(4)
    times = range(NOON - 40 * DAY + 17, NOON - 9 * HOUR, 9 * HOUR + 1)
    for person in crowd:
        person.upload(*(stay(time, CAFE, time + 7 * HOUR) for time in times))
    loner.send(fixes := outing(NOON - HOUR + 7))
    secrets = [*times, *CAFE, int(tiles.locate(*CAFE)), *fixes[0], *fixes[-1]]
    database = world.anonymizer.database
    assert readable(database, [NOON]) == [NOON], "the search does find what is in the clear: when devices enrolled"
    assert readable(database, secrets) == []

    world.anonymizer.app.base_url = f"{world.anonymizer_url}/away"
    assert world.release()["undelivered"] > 50
    assert readable(database, secrets) == []
    assert b'"zoom"' not in on_disk(database)


def test_rows_of_two_stays_in_one_area_and_week_differ_only_in_what_is_sealed(world):
    early, late = world.people(2)
    early.upload(stay(NOON - 2 * DAY, CAFE))
    late.upload(stay(NOON - 7 * HOUR, PARK, NOON))
    for table in ("waiting_stays", "sealed_records"):
        rows = [dict(row._mapping, id=0, person=0, sealed=len(row.sealed)) for row in world.rows("anonymizer")[table]]
        assert rows == [rows[0]] * 2


def test_deletion_reaches_sqlites_files(sqlite_world):
    *crowd, loner = sqlite_world.people(4)
    for person in crowd:
        person.upload(stay(NOON - WEEK))
    loner.send(outing(NOON - HOUR))
    rows = sqlite_world.rows("anonymizer")
    needles = [bytes(row.sealed)[:24] for row in (*rows["waiting_stays"], *rows["fix_batches"])]
    assert all(needle in on_disk(sqlite_world.anonymizer.database) for needle in needles)
    sqlite_world.wait(days=2)
    assert not any(needle in on_disk(sqlite_world.anonymizer.database) for needle in needles)


def test_the_first_start_seals_what_the_release_left_in_the_clear(databases):
    errand = Stores(databases.kind).expected["sent"]["errand_of_hana"]
    tile = int(tiles.locate(errand["lat"], errand["lon"]))
    with closing(Database(load(databases)["anonymizer"])) as before:
        assert readable(before, [tile]) == [tile]
    with closing(upgrade(databases)) as world:
        assert readable(world.anonymizer.database, [tile]) == []
        world.wait(days=8)
        widths = [visit["east"] - visit["west"] for visit in world.stored_person("hana").visits()]
        assert min(widths) == pytest.approx(360 / 2**14), "the errand at home that was waiting starts coarse too"


def test_another_secret_is_refused_until_the_old_one_is_given_up(world):
    (person,) = world.people(1)
    person.upload(stay(NOON - HOUR))
    settings = world.anonymizer.settings
    mistyped = settings.model_copy(update={"secret": type(settings.secret)("x" * 40)})
    with closing(Anonymizer(mistyped, lambda: world.now)) as server:
        for build in (service.build_api, service.build_worker):
            with pytest.raises(SetupError, match="not the secret that this database is sealed under"):
                build(server)
        command(
            "keys", "forget-secret", env=os.environ | {"HEREABOUTS_ANONYMIZER_DATABASE_URL": world.urls["anonymizer"]}
        )
        service.build_worker(server).run_due()
    assert person.status()["why"]["dropped"] == {"unreadable": 1}


def test_a_device_deletes_what_waits_before_it_counts_towards_a_crowd(world):
    people = world.people(3)
    for person in people:
        person.upload(stay(NOON - HOUR), stay(NOON - WEEK))
    people[0].send(fixes := outing(NOON - 3 * HOUR))
    asked = {"from": rfc3339(fixes[10][0]), "to": rfc3339(NOON)}
    assert people[0].device("DELETE", "stays", **asked) == {"deleted": 1 + len(fixes) - 10}
    status = people[0].status()
    assert (status["fixes_waiting"], status["waiting"], status["why"]["dropped"]) == (10, 1, {"deleted": 1})
    people[0].device("DELETE", "stays", **asked | {"from": rfc3339(NOON - DAY)})
    assert "has deleted" in people[0].upload(stay(NOON - HOUR))["rejected"][0]["reason"]
    assert world.release().items() >= {"released": 3, "waiting": 2}.items()


def test_fixes_on_both_sides_of_a_deleted_time_make_no_stay_across_it(sqlite_world):
    (person,) = sqlite_world.people(1)
    person.send((NOON - hours * HOUR, *CAFE) for hours in range(5))
    person.device("DELETE", "stays", **{"from": rfc3339(NOON - 3 * HOUR), "to": rfc3339(NOON - HOUR)})
    assert sqlite_world.release()["stays_found"] == 0
    assert person.status()["why"]["refused"] == {"deleted": 1}
