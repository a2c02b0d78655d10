"""Facts are acted on with their transaction, or not at all."""

from contextlib import closing

import pytest

from app import facts
from hereabouts_infra.db.database import Database
from hereabouts_tools.deployment import backups


def test_a_fact_that_nothing_would_act_on_is_refused(world):
    fact = facts.VisitsExpired()
    with world.app.database.write():
        pass  # its connection goes back to the pool, and is used again below
    for opened in (world.app.database.read, world.app.database.snapshot):
        with opened() as connection, pytest.raises(RuntimeError, match="nothing would act on VisitsExpired"):
            facts.declare(connection, fact)
    with (
        closing(Database(world.urls["app"])) as unattached,
        unattached.write() as connection,
        pytest.raises(RuntimeError, match=r"consequences\.attach"),
    ):
        facts.declare(connection, fact)


def journal_text(world):
    with world.app.database.write() as connection:
        return world.app.journal.open(connection).read_text()


def test_the_facts_of_a_failed_write_lead_to_nothing_then_or_later(world):
    world.user("ada")
    (user,) = world.rows("app")["users"]

    def fail():
        with world.app.database.write() as connection:
            facts.declare(connection, facts.DiscoverableSet(user.member, has_opted_out=True))
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        fail()
    world.user("ben")
    assert world.rows("app")["tie_backlog"] == []
    assert journal_text(world) == ""


def test_a_restore_replays_the_journal_without_adding_to_it(world, tmp_path):
    world.people(3)
    backups.back_up("app", world.app.database, tmp_path / "backup")
    world.backend("PUT", "users/p0/blocks/p1")
    world.backend("DELETE", "users/p2")
    before = journal_text(world)
    replayed = world.restore("app", tmp_path / "backup").journal.entries
    assert [entry.kind for entry in replayed] == ["blocked", "user_erased", "pseudonym_retired"]
    assert journal_text(world) == before
