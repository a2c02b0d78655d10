import sqlite3
from contextlib import closing

from hereabouts_tools.deployment import backups
from tests.app.test_events import Held, club


def newest_cursor(world):
    return world.backend.items("changes")[-1]["id"]


def test_a_cursor_from_a_lost_future_is_gone_however_many_changes_follow(world, tmp_path):
    club(world)
    Held(world)
    kept = newest_cursor(world)
    backups.back_up("app", world.app.database, tmp_path / "app")
    lost = []
    for _ in range(2):
        Held(world)
        lost.append(newest_cursor(world))
        world.restore("app", tmp_path / "app")
        world.backend("GET", "changes", after=lost[-1], status=410)
        start = world.backend("GET", "changes", after="now")["next"]
        later = {Held(world).event["id"] for _ in range(3)}
        for cursor in lost:
            assert "after=now" in world.backend("GET", "changes", after=cursor, status=410)["detail"]
        for cursor in (kept, start):
            assert {each["event_id"] for each in world.backend.items("changes", after=cursor)} == later


def test_a_cursor_that_the_feed_has_not_reached_is_gone(sqlite_world):
    sqlite_world.backend("GET", "changes", after="7", status=410)


def test_a_lost_cursor_is_gone_after_the_database_was_copied_back(sqlite_world):
    world = sqlite_world
    club(world)
    Held(world)
    kept = newest_cursor(world)
    with closing(sqlite3.connect(world.app.database.engine.url.database)) as live, closing(sqlite3.connect("")) as copy:
        live.backup(copy)
        Held(world)
        lost = [change["id"] for change in world.backend.items("changes", after=kept)]
        lost.append(world.backend("GET", "changes", after="now")["next"])
        copy.backup(live)
    later = set()
    while int(newest_cursor(world)) <= int(lost[-1]):
        later.add(Held(world, organizer_id=f"m{len(later) % 3}").event["id"])
    for cursor in lost:
        world.backend("GET", "changes", after=cursor, status=410)
    assert later
    assert {each["event_id"] for each in world.backend.items("changes", after=kept)} == later


def test_a_cursor_outlives_its_change_and_gaps_expire_with_the_changes(sqlite_world):
    world = sqlite_world
    club(world)
    before_any = world.backend("GET", "changes", after="now")["next"]
    Held(world)
    assert world.backend.items("changes", after=before_any) == world.backend.items("changes")
    cursor = newest_cursor(world)
    world.wait(days=20)
    world.wait(days=12)
    assert cursor not in [change["id"] for change in world.backend.items("changes")]
    assert world.backend.items("changes", after=cursor) == world.backend.items("changes")
    assert all(gap.first_id > int(cursor) for gap in world.rows("app")["feed_gaps"])
