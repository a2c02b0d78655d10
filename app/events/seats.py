"""Who has a seat. Every change happens under the event's lock and ends in `_fill_seats`, which gives seats out."""

from collections.abc import Sequence
from typing import Literal

import sqlalchemy as sa

from app import facts
from app.events import store
from app.events.store import EventRow
from app.events.tables import events, invitations
from app.friends import block_rule
from app.users import quotas
from hereabouts_infra.db.queries import Row, among
from hereabouts_infra.http.errors import Conflict

Answer = Literal["accept", "decline", "withdraw"]

COMING = ("accepted", "waitlisted")
LIVE = ("pending", *COMING)


def answer(connection: sa.Connection, event: EventRow, number: int, reply: Answer, now: int) -> None:
    """Saying the same thing twice changes nothing. A change of mind goes to the back of the waitlist."""
    invitation = connection.execute(sa.select(invitations).where(invitations.c.number == number)).one()
    if event.is_cancelled or invitation.status in ("cancelled", store.REMOVED):
        raise Conflict("invitation_id: it has been cancelled")
    if reply == "accept":
        _accept(connection, event, invitation, now)
    else:
        _decline_or_withdraw(connection, event, invitation, now)


def _accept(connection: sa.Connection, event: EventRow, invitation: Row, now: int) -> None:
    """Everyone who accepts joins the waitlist, and leaves it at once if a seat is free."""
    if invitation.status in COMING:
        return
    _require_in_time(now, deadline=event.respond_by)
    quotas.spend(connection, invitation.member, quotas.ACCEPTS_OF_AN_INVITATION, now, subject=invitation.id)
    last_turn = connection.scalar(sa.select(sa.func.max(invitations.c.turn)).where(invitations.c.event == event.number))
    _update(connection, [invitation], status="waitlisted", turn=(last_turn or 0) + 1)
    promoted = _fill_seats(connection, event, now)
    others = [row for row in promoted if row.id != invitation.id]
    _state_changed(connection, "invitation.promoted", event, others)
    if len(others) < len(promoted):
        _state_changed(connection, "invitation.accepted", event, [invitation])
    else:
        _state_changed(connection, "invitation.waitlisted", event, [invitation])


def _decline_or_withdraw(connection: sa.Connection, event: EventRow, invitation: Row, now: int) -> None:
    """Which of the two it is depends on whether they had accepted, not on the word that they used."""
    if invitation.status in ("declined", "withdrawn"):
        return
    _require_in_time(now, deadline=event.ends_at)
    if invitation.status in COMING:
        _update(connection, [invitation], status="withdrawn")
        _state_changed(connection, "invitation.withdrawn", event, [invitation])
    else:
        _update(connection, [invitation], status="declined")
        _state_changed(connection, "invitation.declined", event, [invitation])
    settle(connection, event, now)


def _require_in_time(now: int, deadline: int) -> None:
    if now >= deadline:
        raise Conflict("invitation_id: the time to respond is over")


def settle(connection: sa.Connection, event: EventRow, now: int) -> None:
    """Give free seats to those who have waited longest, passing over anyone with a block among those seated.

    Anyone who has a block with the organizer first loses their invitation.
    """
    _state_changed(connection, "invitation.promoted", event, _fill_seats(connection, event, now))


def _fill_seats(connection: sa.Connection, event: EventRow, now: int) -> Sequence[Row]:
    """The work of `settle`. Return the invitations that got a seat, for the caller to state."""
    _cancel_across_blocks(connection, event, now)
    query = sa.select(invitations).where(invitations.c.event == event.number, invitations.c.status.in_(COMING))
    coming = connection.execute(query.order_by(invitations.c.turn)).all()
    seated = {row.member for row in coming if row.status == "accepted"}
    waiting = [row for row in coming if row.status == "waitlisted"]
    promoted = []
    if now < event.starts_at and not event.is_cancelled:
        promoted = _next_in_line(connection, waiting, seated, event.capacity)
    _update(connection, promoted, status="accepted")

    seats_taken = len(seated) + len(promoted)
    due_at = event.due_at
    waves_have_stopped = event.strategy == "waves" and event.due_at == event.respond_by
    if waves_have_stopped and seats_taken < event.seats_taken:
        due_at = min(now, event.respond_by)  # a seat that falls free calls for another wave
    store.update(connection, event, seats_taken=seats_taken, due_at=due_at)
    return promoted


def _next_in_line(connection: sa.Connection, waiting: Sequence[Row], seated: set[int], capacity: int) -> list[Row]:
    """The invitations that get the free seats."""
    if not waiting or len(seated) >= capacity:
        return []
    blocked_with = block_rule.blocks_by_member(connection, [row.member for row in waiting])
    seated = set(seated)
    promoted = []
    for row in waiting:
        if len(seated) >= capacity:
            break
        if seated.isdisjoint(blocked_with[row.member]):
            seated.add(row.member)
            promoted.append(row)
    return promoted


def _state_changed(
    connection: sa.Connection, kind: facts.InvitationChange, event: EventRow, rows: Sequence[Row]
) -> None:
    for row in rows:
        facts.declare(connection, facts.InvitationChanged(kind, row.member, event.id, row.id))


def _cancel_across_blocks(connection: sa.Connection, event: EventRow, now: int) -> None:
    barred = block_rule.kept_apart_from(connection, [event.organizer])
    if not barred:
        return
    to_barred = store.INVITATIONS.where(
        invitations.c.event == event.number, among(connection, invitations.c.member, barred)
    )
    rows = connection.execute(to_barred.where(_is_live(now))).all()
    _update(connection, rows, status="cancelled")
    _state_changed(connection, "invitation.cancelled", event, rows)


def _is_live(now: int) -> sa.ColumnElement[bool]:
    """Once an event has started, its invitations are the record of who came."""
    return invitations.c.status.in_(LIVE) & (events.c.starts_at > now)


def live_between(one: block_rule.Member, other: block_rule.Member, now: int) -> sa.ColumnElement[bool]:
    """A condition on invitations joined to their events: either is invited to a coming event of the other."""
    one_invites = (events.c.organizer == one) & (invitations.c.member == other)
    other_invites = (events.c.organizer == other) & (invitations.c.member == one)
    # The first condition follows from the second, and lets both databases use the index on members.
    return invitations.c.member.in_([one, other]) & (one_invites | other_invites) & _is_live(now)


def keep_apart(connection: sa.Connection, one: int, other: int, now: int) -> None:
    """After a block is stored, cancel each one's invitations to the other's coming events."""
    _settle_events_with(connection, live_between(one, other, now), now)


def reconsider(connection: sa.Connection, members: Sequence[int], now: int) -> None:
    """After a block is lifted, someone who was passed over may have a seat."""
    is_waiting = (invitations.c.status == "waitlisted") & among(connection, invitations.c.member, members)
    _settle_events_with(connection, is_waiting, now)


def _settle_events_with(connection: sa.Connection, which: sa.ColumnElement[bool], now: int) -> None:
    """The caller has taken `lock_to_change_blocks`, which stands in for the locks of all events."""
    query = sa.select(events.c.number).join_from(invitations, events).where(which).distinct().order_by(events.c.number)
    for number in connection.scalars(query).all():
        settle(connection, store.by_number(connection, number), now)


def give_up_all(connection: sa.Connection, member: int, now: int, *which: sa.ColumnElement[bool]) -> None:
    """Cancel a member's invitations to all coming events that meet the conditions, and give their seats to others."""
    query = store.INVITATIONS.where(invitations.c.member == member, _is_live(now), *which)
    for row in connection.execute(query.order_by(invitations.c.event)).all():
        event = store.lock(connection, row.event)
        _update(connection, [row], status="cancelled")
        _state_changed(connection, "invitation.cancelled", event, [row])
        settle(connection, event, now)


def _update(connection: sa.Connection, rows: Sequence[Row], **values: object) -> None:
    numbers = [row.number for row in rows]
    if numbers:
        connection.execute(invitations.update().where(among(connection, invitations.c.number, numbers)).values(values))
