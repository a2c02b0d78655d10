"""The demo's event: a hike is posted, and everyone whose phone shows the invitation accepts."""

from calendar import SATURDAY
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timedelta, timezone

from app.events.selection.waves import MOST_WAVES
from hereabouts_tools.demo.cast import Cast, Person
from hereabouts_tools.demo.phones import Phones
from hereabouts_tools.terminal import heading, table

_SEATS = 10
_MIN_FRIENDS = 2
_AGES = "20-49"


@dataclass
class _Replies:
    waves: int = 1
    invited: set[str] = field(default_factory=set)
    statuses: dict[str, str] = field(default_factory=dict)
    """Of those whose phone showed the invitation."""


def organize(cast: Cast, phones: Phones) -> None:
    friends = defaultdict(set)
    for a, b in cast.declared:
        friends[a].add(b)
        friends[b].add(a)
    with_a_location = [person for person in cast.people if person.moments]
    organizer = max(with_a_location, key=lambda person: len(friends[person.id]))
    replies = _collect_replies(_post(cast, organizer, phones), phones)

    hidden = len(replies.invited) - len(replies.statuses)
    heading(
        f"User {organizer.id} posts a hike for {_SEATS} hikers aged {_AGES}, "
        f"each to have {_MIN_FRIENDS} friends there.\n"
        f"Waves: {replies.waves}. Invited: {len(replies.invited)}, of whom {hidden} do not fit; their phones hide it."
    )
    invited = replies.invited | {organizer.id}
    attending = {user_id for user_id, status in replies.statuses.items() if status == "accepted"} | {organizer.id}
    rows = []
    for user_id, status in replies.statuses.items():
        rows.append((user_id, status, len(friends[user_id] & invited), len(friends[user_id] & attending)))
    table(["invitee", "answer", "friends invited", "friends there"], rows)


def _post(cast: Cast, organizer: Person, phones: Phones) -> str:
    """Create the event, for next week's Saturday morning, and return its id."""
    local_now = datetime.now(timezone(timedelta(seconds=cast.utc_offset)))
    saturday = local_now + timedelta(weeks=1, days=SATURDAY - local_now.weekday())
    body = {
        "organizer_id": organizer.id,
        "title": "Saturday hike",
        "starts_at": saturday.replace(hour=9, minute=0, second=0),
        "lat": round(organizer.moments[0].lat, 1),
        "lon": round(organizer.moments[0].lon, 1),
        "capacity": _SEATS,
        "min_friends": _MIN_FRIENDS,
        "requirements": {"age": _AGES, "activity": "hiking"},
    }
    return str(phones.backend.call("POST", "events", body)["id"])


def _collect_replies(event_id: str, phones: Phones) -> _Replies:
    """Ask for one wave after another, until the seats are taken or the waves run out."""
    replies = _Replies()
    while True:
        invited = {invitation["user_id"] for invitation in phones.backend.items(f"events/{event_id}/invitations")}
        for user_id in sorted(invited - replies.invited):
            with phones.of(user_id) as phone:
                for invitation in phone.invitations():
                    replies.statuses[user_id] = phone.accept(invitation).status
        replies.invited |= invited
        if len(replies.statuses) >= _SEATS or replies.waves == MOST_WAVES:
            return replies
        phones.backend.call("POST", f"events/{event_id}/waves")
        replies.waves += 1
