"""Sending an event's invitations, wave by wave."""

import uuid
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import sqlalchemy as sa

from app import facts
from app.context import App
from app.events import choosing, fit, invitation_stats, store
from app.events.member_cache import MemberCache
from app.events.schemas import Reason
from app.events.store import EventRow
from app.events.tables import events, invitations
from app.events.waves import MOST_WAVES
from app.friends import block_rule
from app.users.tables import users
from hereabouts_core.limits import DAY, MINUTE
from hereabouts_infra.db.inserts import insert_columns
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.errors import NotFound
from hereabouts_infra.runtime.logs import log

_STILL_ANSWERING = 0.15
"""The share of an earlier wave's acceptances that may still come after each further wave's wait."""


class Invitee(NamedTuple):
    member: int
    reason: Reason
    fit: float


@dataclass(frozen=True)
class Wave:
    invitees: list[Invitee]
    shortfall: int


def plan_wave(server: App, event: EventRow, named: Sequence[int] = ()) -> Wave:
    """Choose the next wave. It takes no lock, and `send` checks again whatever may have changed."""
    with server.database.read() as connection:
        earlier = _invitations(connection, event)
        attending = [event.organizer, *(each.member for each in earlier if each.status == "accepted")]
        barred = block_rule.kept_apart_from(connection, attending)
        named = [member for member in named if member not in barred]
        avoided = barred | block_rule.kept_apart_from(connection, named)
    members = _members(server, event)
    members.may_be_invited[
        [each for each in [*avoided, *named, *(row.member for row in earlier)] if each < len(members.fit)]
    ] = False

    unanswered = np.zeros(len(members.fit))
    unanswered[list(named)] = 1
    for each in (each for each in earlier if each.status == "pending"):
        unanswered[each.member] = _STILL_ANSWERING ** max(event.waves + 1 - each.wave, 0)
    unanswered *= members.fit * members.response_rate
    plan = choosing.Plan(
        event.strategy, event.capacity, event.min_friends, event.newcomer_share, int(event.id[:4], 16) / 16**4
    )
    seated, is_new = np.array(attending), choosing.newcomers(members.friends, event.min_friends)
    chosen = choosing.choose(
        members, plan, seated, _waves_left(event, server.clock()), np.random.default_rng(), unanswered
    )
    invitees = [Invitee(each, "named", float(members.fit[each])) for each in named]
    invitees += [
        Invitee(each, "newcomer" if is_new[each] else "acquainted", float(members.fit[each]))
        for each in chosen.tolist()
    ]
    return Wave(invitees, choosing.shortfall(members, plan, seated, unanswered))


def named_invitees(server: App, event: EventRow, named: Sequence[int]) -> list[Invitee]:
    chances = _members(server, event).fit
    return [Invitee(member, "named", float(chances[member])) for member in named]


def _members(server: App, event: EventRow) -> choosing.Members:
    with server.kept(MemberCache).current() as cache:
        chance = fit.chance_of_fitting(cache.population, event.all_requirements)
        if event.within_reach:
            chance *= fit.chance_of_reaching(cache.population, cache.usual_tile, (event.lat, event.lon))
        accepted = cache.standing("accepted").copy()
        this_week = cache.standing("week") == invitation_stats.week_of(server.clock())
        is_capped = this_week & (cache.standing("invited_that_week") >= server.settings.weekly_invitations)
        rates = fit.response_rates(cache.standing("thousandths_shown") / 1000, accepted)
        return choosing.Members(
            cache.friends, cache.acquaintances, chance, rates, (cache.exists > 0) & ~is_capped, accepted
        )


def _invitations(connection: sa.Connection, event: EventRow) -> Sequence[Any]:
    return connection.execute(
        sa.select(*invitations.c["member", "status", "wave"]).where(invitations.c.event == event.number)
    ).all()


def send(server: App, connection: sa.Connection, event: EventRow, invitees: Sequence[Invitee], wave: int) -> int:
    """Invite those who may be: not twice, not past their weekly cap, and not across a block. Return how many.

    The caller holds the event, or has made it after `lock_to_rely_on_blocks`.
    """
    earlier, by_member = _invitations(connection, event), {each.member: each for each in invitees}
    present = set(connection.scalars(sa.select(users.c.member).where(among(connection, users.c.member, by_member))))
    present -= {event.organizer, *(each.member for each in earlier)}
    company = {
        event.organizer,
        *(each.member for each in earlier if each.status in ("pending", "accepted", "waitlisted")),
    }
    blocks, members = defaultdict(set), []
    for member, other in block_rule.blocks_of(connection, by_member):
        blocks[member].add(other)
    for member in by_member:
        if member in present and company.isdisjoint(blocks[member]):
            members.append(member)
            company.add(member)
    # In the order of their numbers, so that the order tells nothing of how promising each was.
    members = invitation_stats.take_turns(
        connection, sorted(members), server.clock(), server.settings.weekly_invitations
    )
    ids = [uuid.uuid4().hex for _ in members]
    columns = {
        "id": ids,
        "member": members,
        "reason": [by_member[m].reason for m in members],
        "fit": [by_member[m].fit for m in members],
    }
    insert_columns(connection, invitations, {**columns, "event": event.number, "wave": wave, "status": "pending"})
    for member, invitation_id in zip(members, ids, strict=True):
        facts.state(connection, facts.InvitationChanged("invitation.created", member, event.id, invitation_id))
    return len(members)


def _waves_left(event: EventRow, now: int) -> int:
    """How many waves can follow the one being planned."""
    return max(min(MOST_WAVES - event.waves, (event.respond_by - now) // (10 * MINUTE)) - 1, 0) * (
        event.strategy == "waves"
    )


def due_after_a_wave(event: EventRow, now: int) -> int:
    """Spread the waves over the time that is left, at most a day apart, and leave the last one time to be answered."""
    left = _waves_left(event, now)
    return now + min((event.respond_by - now) // (left + 1), DAY) if left else event.respond_by


def send_next_wave(server: App, event: EventRow) -> int:
    now, wave = server.clock(), plan_wave(server, event)
    with server.database.write() as connection:
        held = store.lock(connection, event.number)
        if (held.waves, held.version) != (event.waves, event.version) or held.status(now) != "open":
            return 0
        store.update(
            connection, event, waves=event.waves + 1, shortfall=wave.shortfall, due_at=due_after_a_wave(event, now)
        )
        return send(server, connection, event, wave.invitees, event.waves + 1)


def follow_up(server: App) -> dict[str, int]:
    """Send the waves that are due, and close the events whose time to respond is over."""
    with server.database.read() as connection:
        due = [EventRow(*row) for row in connection.execute(store.EVENTS.where(events.c.due_at <= server.clock()))]
    sent = 0
    for event in due:
        try:
            if event.status(server.clock()) == "open" and event.seats_taken < event.capacity:
                sent += send_next_wave(server, event)
            else:
                _rest(server, event.number)
        except NotFound:
            log.info("an event was erased before its wave")
    return {"invitations": sent}


def _rest(server: App, number: int) -> None:
    with server.database.write() as connection:
        event = store.lock(connection, number)
        if event.due_at is not None and event.status(server.clock()) == "closed":
            store.update(connection, event, due_at=None)
            invitation_stats.learn_from(connection, number)
        elif event.due_at is not None and event.seats_taken >= event.capacity:
            store.update(connection, event, due_at=event.respond_by)
