"""A process with the wrong secret neither starts nor goes on writing."""

from contextlib import closing

import pytest

from anonymizer import detection, release, service, startup, state
from anonymizer.context import Anonymizer
from anonymizer.settings import AnonymizerSettings
from hereabouts_core.limits import HOUR
from hereabouts_infra.db import migrations
from hereabouts_infra.db.database import Database
from hereabouts_infra.setup_error import SetupError
from hereabouts_tools.deployment import backups
from tests.anonymizer.test_fixes import outing
from tests.released.stores import Stores, UpgradedWorld, load
from tests.world import NOON, World, keys_with_the_usual_secret, rfc3339, stay

OLD = keys_with_the_usual_secret()["anonymizer"]["secret"]
NEW = "a new secret, for the tests and for no deployment"
MISTYPED = OLD + "x"
WRONG_SECRET = "not the secret that this database is sealed under"


def process(url, secret, previous=None, now=NOON):
    """An anonymizer that has not started yet."""
    keys = keys_with_the_usual_secret()["anonymizer"] | {"secret": secret, "previous_secret": previous}
    settings = AnonymizerSettings(**keys, database_url=url, app_url="http://127.0.0.1")
    return closing(Anonymizer(settings, lambda: now))


def restarted(world, secret, previous=None):
    """New processes on the same databases. The old ones keep running."""
    settings = {"secret": secret, "previous_secret": previous}
    return closing(World(world.urls, anonymizer=settings, keys=world.keys, now=world.now))


def assert_refused(url, secret, previous=None, reason=WRONG_SECRET):
    with process(url, secret, previous) as server:
        for build in (service.build_api, service.build_worker):
            with pytest.raises(SetupError, match=reason):
                build(server)


def forget_secret(url):
    with closing(Database(url)) as database, database.write() as connection:
        state.forget_secret(connection)


def given_up(caplog):
    lines = [record.facts for record in caplog.records if record.message == "gave up what the secret does not open"]
    return {what for facts in lines for what in facts}


def migrated_release(databases):
    urls = load(databases)
    for party, url in urls.items():
        with closing(Database(url)) as database:
            migrations.migrate(database, party)
    return urls


def test_the_first_start_on_the_releases_database_refuses_a_mistyped_secret(databases):
    urls = migrated_release(databases)
    assert_refused(urls["anonymizer"], MISTYPED)
    assert_refused(urls["anonymizer"], NEW, MISTYPED)
    with closing(UpgradedWorld(urls, Stores(databases.kind))) as world:
        assert world.changed_answers("devices") == []


def test_the_releases_backup_refuses_a_mistyped_secret_though_it_holds_no_fixes(databases, tmp_path, caplog):
    stores = Stores(databases.kind)
    url = databases.empty()
    with process(url, MISTYPED) as server:
        backup = stores.unpack("anonymizer-backup.sqlite", tmp_path)
        backups.restore("anonymizer", backup, server.database, server.journal)
    assert_refused(url, MISTYPED)

    forget_secret(url)
    with process(url, NEW) as server:
        service.build_worker(server)
    assert given_up(caplog) == {"records"}
    assert_refused(url, MISTYPED)


def test_a_restored_backup_refuses_a_mistyped_secret(world, tmp_path):
    world.person("ada").upload(stay(NOON - HOUR))
    backups.back_up("anonymizer", world.anonymizer.database, tmp_path / "backup")
    world.restore("anonymizer", tmp_path / "backup")
    assert_refused(world.urls["anonymizer"], MISTYPED)
    service.build_worker(world.anonymizer)


@pytest.mark.parametrize("is_lost", [False, True], ids=["rotated", "forgotten"])
def test_a_process_that_still_has_the_old_secret_writes_and_deletes_nothing(world, is_lost, caplog):
    person = world.person("ada")
    if is_lost:
        forget_secret(world.urls["anonymizer"])
    person.upload(stay(NOON - 9 * HOUR))
    with restarted(world, NEW, None if is_lost else OLD) as new:
        new.person("bob").send(outing(NOON - HOUR))
        before = world.rows("anonymizer")
        refusal = person.device("POST", "stays", {"stays": [stay(NOON - HOUR)]}, status=503)
        assert "secret has been replaced" in refusal["detail"]
        person.device("POST", "fixes", {"fixes": [{"time": rfc3339(NOON), "lat": 1, "lon": 1}]}, status=503)
        assert [world.http.get(f"{world.anonymizer_url}/readyz").status_code for _ in range(2)] == [503, 503]
        for job in (detection.find_all_stays, release.release):
            with pytest.raises(startup.SecretReplaced):
                job(world.anonymizer, everything=True)
        assert [record.message for record in caplog.records if record.levelname == "ERROR"] == []
        after = world.rows("anonymizer")
        for table in ("fix_batches", "waiting_stays", "sealed_records"):
            assert after[table] == before[table] != []


def test_whatever_a_lost_secret_costs_is_logged(sqlite_world, caplog):
    people = sqlite_world.people(3)
    for person in people:
        person.upload(stay(NOON - 30 * HOUR))
    release.release(sqlite_world.anonymizer, everything=True)
    person = people[0]
    person.upload(stay(NOON - 9 * HOUR))
    person.send(outing(NOON - HOUR))
    forget_secret(sqlite_world.urls["anonymizer"])
    with restarted(sqlite_world, NEW) as new:
        new.wait(days=40)
    assert given_up(caplog) == {"fixes", "stays", "records", "crowds"}
