import pytest

from app import express
from tests.world import CAFE, NOON, rfc3339


@pytest.mark.parametrize(
    "path", ["users/p0/ties", "users/p0/visits?limit=1", "users/p0/invitations", "stats/count?age=20-29"]
)
def test_the_short_way_answers_as_the_router_does(world, monkeypatch, path):
    people = world.people(3)
    world.meet_twice(people)
    world.release()
    world.rebuild()
    event = {"title": "Hike", "starts_at": rfc3339(NOON + 10**6), "lat": CAFE[0], "lon": CAFE[1], "capacity": 3}
    world.backend("POST", "events", event | {"organizer_id": "p1", "min_friends": 0, "invite": ["p0"]})
    callers, taken, answer = (world.backend, people[0].app, people[1].app, world.anyone), [], express.Express._answer

    async def counted(self, scope):
        taken.append(found := await answer(self, scope))
        return found

    async def never(self, scope):
        return None

    def answers(way):
        monkeypatch.setattr(express.Express, "_answer", way)
        responses = (caller.raw("GET", path) for caller in callers)
        return [
            (each.status_code, each.headers["content-type"], each.headers["cache-control"], each.json())
            for each in responses
        ]

    short = answers(counted)
    assert short == answers(never)
    assert all(taken[:2])
    assert short[1][3].get("items") != []
