"""The calls of a club's members and hosts. Each member answers one event of the same host."""

import secrets
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from bench.sdk.harness import Bench
from bench.sdk.tracks import LAT, LON
from bench.timing import REPEATS
from client_sdk import Client, Event, EventChange, Hosting, NewEvent

_STARTS_IN = timedelta(minutes=50)  # attendance can be marked from an hour before the start


class _Guest(NamedTuple):
    id: str
    phone: Client
    event: Event


def time_all(bench: Bench) -> None:
    host = bench.new_user()
    users = [bench.new_user() for _ in range(REPEATS)]
    community = f"bench-{secrets.token_hex(6)}"
    memberships = [{"community": community, "user_id": user["user_id"]} for user in [host, *users]]
    bench.backend("imports/memberships", {"memberships": memberships})
    friendships = [{"user_a": host["user_id"], "user_b": user["user_id"]} for user in users]
    bench.backend("imports/friendships", {"friendships": friendships})

    hosting = bench.new_client(host).hosting
    run = NewEvent(
        organizer_id=host["user_id"],
        community=community,
        title="Run",
        starts_at=datetime.now(UTC) + _STARTS_IN,
        lat=LAT,
        lon=LON,
        capacity=REPEATS,
        min_friends=1,
    )
    bench.time("Hosting.create", hosting.create, [run] * REPEATS, bench.bare_route(), "with its first wave")
    events = hosting.events()
    guests = [_Guest(user["user_id"], bench.new_client(user), event) for user, event in zip(users, events, strict=True)]
    for guest in guests:
        guest.phone.update_schema()
    for name, call in _calls_in_order(hosting, community).items():
        bench.time(name, call, guests, bench.bare_route())


def _calls_in_order(hosting: Hosting, community: str) -> dict[str, Callable[[_Guest], object]]:
    """Each leaves the event as the next one needs it."""
    return {
        "Client.communities": lambda guest: guest.phone.communities(),
        "Client.board": lambda guest: guest.phone.board(community),
        "Client.join_event": lambda guest: guest.phone.join_event(guest.event, if_friends=True),
        "Client.new_calendar_link": lambda guest: guest.phone.new_calendar_link(),
        "Client.revoke_calendar_link": lambda guest: guest.phone.revoke_calendar_link(),
        "Hosting.events": lambda _: hosting.events(),
        "Hosting.edit": lambda guest: hosting.edit(guest.event, EventChange(details="By the gate")),
        "Hosting.invite": lambda guest: hosting.invite(guest.event, [guest.id]),
        "Hosting.guests": lambda guest: hosting.guests(guest.event),
        "Hosting.mark_attendance": lambda guest: hosting.mark_attendance(guest.event, guest.id),
        "Hosting.attendance": lambda guest: hosting.attendance(guest.event),
        "Client.attendance": lambda guest: guest.phone.attendance(),
        "Client.delete_attendance": lambda guest: guest.phone.delete_attendance(guest.event.id),
        "Hosting.unmark_attendance": lambda guest: hosting.unmark_attendance(guest.event, guest.id),
        "Hosting.remove_guest": lambda guest: hosting.remove_guest(guest.event, guest.id),
        "Hosting.removed_guests": lambda guest: hosting.removed_guests(guest.event),
        "Hosting.undo_removal": lambda guest: hosting.undo_removal(guest.event, guest.id),
        "Hosting.add_cohost": lambda guest: hosting.add_cohost(guest.event, guest.id),
        "Hosting.cohosts": lambda guest: hosting.cohosts(guest.event),
        "Hosting.hand_over": lambda guest: hosting.hand_over(guest.event, guest.id),
        "Hosting.cancel": lambda guest: hosting.cancel(guest.event),
        "Hosting.remove_cohost": lambda guest: guest.phone.hosting.remove_cohost(guest.event, guest.event.organizer_id),
    }
