"""A club's week: a weekly run goes on the board, and members answer "count me in if a friend comes"."""

from datetime import UTC, datetime, timedelta

from client_sdk import Invitation, NewEvent
from hereabouts_tools.demo.cast import Cast, Person
from hereabouts_tools.demo.phones import Phones
from hereabouts_tools.terminal import heading, table

_COMMUNITY = "runners"  # walkthrough.sh joins it
_WEEKS = 8
_SEATS = 12  # more than the club has members, so that one is left for the walk-through
_PAIRS_OF_FRIENDS = 2
_NON_RUNNERS = 2


def run_a_week(cast: Cast, phones: Phones) -> None:
    host = next(person for person in cast.people if person.moments)
    members = _choose_members(cast, host)
    memberships = [{"community": _COMMUNITY, "user_id": user_id, "host": False} for user_id in members]
    memberships.append({"community": _COMMUNITY, "user_id": host.id, "host": True})
    phones.backend.call("POST", "imports/memberships", {"memberships": memberships})
    with phones.of(host.id) as phone:
        phone.hosting.create(_weekly_run(host))

    replies: dict[str, Invitation] = {}
    for user_id in members:
        with phones.of(user_id) as phone:
            if board := phone.board(_COMMUNITY):
                replies[user_id] = phone.join_event(board[0], if_friends=True)

    heading(
        f"User {host.id} hosts a club, and puts a weekly run on its board. The meeting point is for those with seats.\n"
        'One by one, the members whose phones show it answer "count me in if a friend comes".'
    )
    rows: list[tuple[object, ...]] = []
    for user_id in members:
        if user_id in replies:
            reply = replies[user_id]
            with phones.of(user_id) as phone:
                (now,) = (invitation for invitation in phone.invitations() if invitation.id == reply.id)
            rows.append((user_id, reply.status, now.status, now.event.friends_going, now.event.details or "not shown"))
        else:
            rows.append((user_id, "hidden: does not run", "", "", ""))
    table(["member", "at first", "in the end", "friends going", "meeting point"], rows)


def _choose_members(cast: Cast, host: Person) -> list[str]:
    """Few enough to read: pairs of friends who run, a runner who knows nobody here, and some who do not run."""
    others = [person for person in cast.people if person is not host]
    runners = {person.id for person in others if "running" in (person.profile.activities or {})}
    pairs = [pair for pair in sorted(cast.declared) if runners.issuperset(pair)][:_PAIRS_OF_FRIENDS]
    friends = list(dict.fromkeys(user_id for pair in pairs for user_id in pair))
    in_the_club = {host.id, *friends}
    acquainted = {user_id for pair in cast.declared if in_the_club.intersection(pair) for user_id in pair}
    strangers = sorted(runners - acquainted)
    non_runners = [person.id for person in others if person.id not in runners]
    return friends + strangers[:1] + non_runners[:_NON_RUNNERS]


def _weekly_run(host: Person) -> NewEvent:
    return NewEvent(
        organizer_id=host.id,
        community=_COMMUNITY,
        title="Weekly run",
        details="By the boathouse",
        starts_at=datetime.now(UTC).replace(minute=0, second=0, microsecond=0) + timedelta(days=3),
        repeat=f"FREQ=WEEKLY;COUNT={_WEEKS}",
        lat=round(host.moments[0].lat, 1),
        lon=round(host.moments[0].lon, 1),
        within_reach=False,  # simulated profiles may live anywhere when the check-ins come from a file
        capacity=_SEATS,
        min_friends=1,
        requirements={"activity": "running"},
    )
