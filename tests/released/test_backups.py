"""The release's backups restore into either kind of database, whichever kind they came from."""

from contextlib import closing

import pytest

from tests.conftest import PARTIES
from tests.released.stores import KINDS, Stores, UpgradedWorld, environment
from tests.world import command

# A backup leaves out ties, jobs, and the stays and fixes that wait.
TOPICS_IN_A_BACKUP = ("accounts", "visits", "reports", "statistics", "events", "feed", "devices")


@pytest.fixture(params=KINDS, ids=lambda kind: f"from_{kind}")
def restored(request, databases, tmp_path):
    stores = Stores(request.param)
    urls = {party: databases.empty() for party in PARTIES}
    for party in PARTIES:
        command("restore", party, stores.unpack(f"{party}-backup.sqlite", tmp_path), env=environment(urls))
    with closing(UpgradedWorld(urls, stores)) as running:
        yield running


def test_a_restored_deployment_answers_as_the_release_did_and_carries_on(restored):
    assert [each for topic in TOPICS_IN_A_BACKUP for each in restored.changed_answers(topic)] == []
    restored.at_app(restored.secrets["revoked_keys"]["app"])("GET", "users/rita", status=401)
    restored.at_anonymizer(restored.secrets["ticket"])("POST", "devices", status=201)
    assert restored.person("newcomer").visits() == []

    cara = restored.stored_person("cara")
    assert cara.upload(restored.sent["cafe_stay"])["accepted"] == 1
    assert cara.status()["waiting"] == 0
    assert cara.status()["why"]["dropped"] == {"not_in_the_backup": 1}

    restored.wait(hours=1)
    assert len(restored.stored_person("olga").visits()) == 1
    assert not restored.backend("GET", "users/eve")["linked"]
    restored.stored_person("fay").device("GET", "devices/me", status=401)
    assert restored.stored_person("rita").ties().keys() == {"rosa", "wade"}
