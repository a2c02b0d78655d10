from concurrent.futures import ThreadPoolExecutor

import pytest

from anonymizer.settings import AnonymizerSettings
from hereabouts_core.limits import DAY, HOUR
from hereabouts_infra.runtime.settings import from_environment
from hereabouts_infra.setup_error import SetupError
from hereabouts_tools.deployment.keys import as_environment, new_keys
from tests.world import NOON, stay


def test_a_ticket_enrols_one_person_even_in_a_race(world):
    holder = world.at_anonymizer(world.enroller("POST", "tickets", status=201)["ticket"])
    holder("POST", "tickets", status=401)
    with ThreadPoolExecutor(6) as pool:
        statuses = list(pool.map(lambda _: holder.raw("POST", "devices", {}).status_code, range(6)))
    assert sorted(statuses) == [201] + [401] * 5


def test_a_ticket_expires(sqlite_world):
    holder = sqlite_world.at_anonymizer(sqlite_world.enroller("POST", "tickets")["ticket"])
    sqlite_world.now += DAY
    holder("POST", "devices", status=401)


def test_a_persons_devices_are_one_member_of_a_crowd(world):
    ada, ben = world.people(2)
    joined = world.at_anonymizer(ada.enrolment["recovery_code"])("POST", "devices", {"name": "watch"}, status=201)
    watch = world.at_anonymizer(joined["device_token"])
    watch("POST", "stays", {"stays": [stay(NOON - HOUR + 1)]})
    for person in (ada, ben):
        person.upload(stay(NOON - HOUR))
    assert (world.release()["released"], ada.status()["waiting"]) == (0, 2)

    phone = next(each for each in watch.items("devices") if not each["is_this_one"])
    ben.device("DELETE", f"devices/{phone['id']}", status=404)
    watch("DELETE", f"devices/{phone['id']}", status=204)
    ada.device("GET", "devices/me", status=401)
    watch("POST", "devices/me/recovery-codes", status=201)
    world.at_anonymizer(ada.enrolment["recovery_code"])("POST", "devices", status=401)


def test_a_fresh_link_code_replaces_an_expired_one(sqlite_world):
    ada = sqlite_world.person("ada", link=False)
    sqlite_world.now += 2 * DAY
    code = ada.device("POST", "devices/me/link-codes", status=201)["link_code"]
    assert ada.app("PUT", "users/ada/link", {"link_code": code})["linked"]


def test_a_person_can_ask_for_larger_tiles(sqlite_world):
    people = sqlite_world.people(3)
    for person in people:
        person.upload(stay(NOON - HOUR))
    people[0].device("PATCH", "devices/me", {"finest_zoom": 12})
    people[0].device("PATCH", "devices/me", {"finest_zoom": 18}, status=422)
    sqlite_world.release()
    (visit,) = people[0].visits()
    assert visit["east"] - visit["west"] == pytest.approx(360 / 2**12)


def test_erasure_leaves_no_row(world):
    (ada,) = world.people(1)
    ada.upload(stay(NOON - HOUR), stay(NOON + DAY))
    ada.send([(NOON, 1.0, 1.0)])
    ada.device("DELETE", "devices/me", status=204)
    world.release()
    about_the_server = {"alembic_version", "keys", "server_state", "journal_files", "journal_entries"}
    assert {name for name, rows in world.rows("anonymizer").items() if rows} == about_the_server
    assert not ada.app("GET", "users/p0")["linked"]


@pytest.mark.parametrize("unsafe", [{"min_k": 2}, {"default_k": 2}, {"finest_zoom": 18}, {"ladder": "[[18, 3600]]"}])
def test_the_service_refuses_to_start_with_unsafe_settings(monkeypatch, unsafe):
    settings = {**new_keys()["anonymizer"], "database_url": "sqlite:///x", "app_url": "http://127.0.0.1", **unsafe}
    for name, value in as_environment("anonymizer", settings).items():
        monkeypatch.setenv(name, value)
    with pytest.raises(SetupError, match=f"^HEREABOUTS_ANONYMIZER_{next(iter(unsafe)).upper()}: "):
        from_environment(AnonymizerSettings)
