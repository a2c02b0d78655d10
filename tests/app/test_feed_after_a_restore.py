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
