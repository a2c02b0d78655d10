"""What someone who is shut out of an event, or has left its community, still reads of it."""

import pytest

from hereabouts_core.limits import HOUR, WEEK
from tests.app.test_communities import enlist
from tests.app.test_events import Held, club, token_of

DETAILS = "At the north gate"
NEW_VENUE = {"lat": 48.858371, "lon": 2.294481, "description": "Now in Paris"}


def run_with_a_guest(world):
    club(world, 3, 0)
    enlist(world, "runners", ["m0", "m1", "m2"])
    run = Held(world, community="runners", details=DETAILS, invite=["m1"])
    run.answer("m1")
    return run


def all_read_by(world, user_id, run):
    token = token_of(world, user_id)
    of_the_user = [f"users/{user_id}/{name}" for name in ("invitations", "board", "calendar.ics", "export")]
    answers = [token.raw("GET", path) for path in ("events", run.path, f"{run.path}/calendar.ics", *of_the_user)]
    assert [answer.status_code for answer in answers] == [200] * len(answers)
    return "".join(answer.text for answer in answers)


@pytest.mark.parametrize("removed_from", ["the event", "the community"])
def test_someone_who_is_removed_cannot_follow_the_event_to_a_new_venue(world, removed_from):
    run = run_with_a_guest(world)
    world.backend("PATCH", run.path, NEW_VENUE)
    withheld = [DETAILS, *map(str, NEW_VENUE.values())]
    read = all_read_by(world, "m1", run)
    assert [text for text in withheld if text in read] == withheld

    paths = {"the event": f"{run.path}/guests/m1", "the community": "communities/runners/members/m1"}
    world.backend("DELETE", paths[removed_from])
    read = all_read_by(world, "m1", run)
    assert [text for text in [*withheld, "GEO", "CONFIRMED"] if text in read] == []
    refusal = world.backend("POST", f"invitations/{run.invitations()['m1']['id']}/accept", status=409)
    assert refusal["detail"] == "invitation_id: this user's invitation has been cancelled"


def test_whoever_leaves_a_community_loses_the_details_of_its_past_events(sqlite_world):
    world = sqlite_world
    run = run_with_a_guest(world)
    world.now += WEEK
    for user_id in ("m0", "m1"):
        assert DETAILS in all_read_by(world, user_id, run)
        world.backend("DELETE", f"communities/runners/members/{user_id}")
    assert DETAILS not in all_read_by(world, "m1", run)
    assert DETAILS in all_read_by(world, "m0", run), "its organizer needs them while it is under way"
    world.now += 2 * HOUR
    assert DETAILS not in all_read_by(world, "m0", run)
    assert token_of(world, "m1")("GET", run.path)["lat"] == run.event["lat"]
