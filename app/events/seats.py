"""Who has a seat. Every change happens under the event's lock and ends in `_fill_seats`, which gives seats out."""

from collections.abc import Collection, Sequence
from typing import Literal

import sqlalchemy as sa

from app import facts
from app.communities import membership_rule
from app.events import conditional_replies, seating, store
from app.events.recurring import held_seats, regulars
from app.events.store import CONDITIONAL, EventRow
from app.events.tables import events, invitations
from app.friends import block_rule
from app.friends.store import friendships_among
from app.users import quotas
from hereabouts_infra.db.queries import Row, among
from hereabouts_infra.http.errors import Conflict

Answer = Literal["accept", "decline", "withdraw"]

COMING = ("accepted", "waitlisted")
"""The replies that hosts see."""
WILLING = (*COMING, *CONDITIONAL)
LIVE = ("pending", *WILLING)

_OWN_REPLY: dict[str, facts.InvitationChange] = {
    "accepted": "invitation.accepted",
    "waitlisted": "invitation.waitlisted",
    "conditional": "invitation.conditional",
}
"""The feed's entry for the status in which a member's own reply leaves them."""


def lock_to_reply(connection: sa.Connection, event_number: int, member: int, *, if_friends: bool) -> EventRow:
    block_rule.lock_to_rely_on_blocks(connection)
    if if_friends:
        conditional_replies.lock_to_make_one(connection, member)
    return store.lock(connection, event_number)


def answer(
    connection: sa.Connection,
    event: EventRow,
    number: int,
    reply: Answer,
    now: int,
    *,
    if_friends: bool = False,
    field: str = "invitation_id",
) -> None:
    """Saying the same thing twice changes nothing. A change of mind goes to the back of the waitlist.

    The caller has taken `lock_to_reply`. A refusal names `field`.
    """
    invitation = connection.execute(sa.select(invitations).where(invitations.c.number == number)).one()
    if event.is_cancelled:
        raise Conflict(f"{field}: the event has been cancelled")
    if invitation.status in ("cancelled", store.REMOVED):
        raise Conflict(f"{field}: this user's invitation has been cancelled")
    if _is_a_repeat(event, invitation, reply, now, if_friends=if_friends):
        return
    if now >= _deadline(event, invitation, reply, if_friends=if_friends):
        raise Conflict(f"{field}: the time to respond is over")
    if invitation.status == "pending":
        _update(connection, [invitation], answered_at=now)
    if reply != "accept":
        _decline_or_withdraw(connection, event, invitation, now)
        return
    if event.community:
        is_member = membership_rule.is_member(invitation.member, event.community)
        if not connection.scalar(sa.select(is_member)):
            raise Conflict(f"{field}: the event is for the members of its community")
    _accept(connection, event, invitation, now, if_friends=if_friends)


def _is_a_repeat(event: EventRow, invitation: Row, reply: Answer, now: int, *, if_friends: bool) -> bool:
    if reply != "accept":
        return invitation.status in ("declined", "withdrawn")
    return still_stands(event, invitation.status, now) and invitation.if_friends == if_friends


def still_stands(event: EventRow, status: str, now: int) -> bool:
    """Whether a reply has a seat or waits for one. A conditional reply without a seat lapses at `respond_by`."""
    return status in COMING or (status in CONDITIONAL and now < event.respond_by)


def _deadline(event: EventRow, invitation: Row, reply: Answer, *, if_friends: bool) -> int:
    """Someone who had a seat when replies closed has until the start to make their reply firm."""
    if reply != "accept":
        return event.ends_at
    if not if_friends and invitation.status in ("accepted", store.UNSEATED_LATE):
        return event.starts_at
    return event.respond_by


def _accept(connection: sa.Connection, event: EventRow, invitation: Row, now: int, *, if_friends: bool) -> None:
    """Everyone who accepts joins the line, and leaves it at once if they can be seated.

    Someone who only changes their condition keeps their place in it.
    """
    quotas.spend(connection, invitation.member, quotas.ACCEPTS_OF_AN_INVITATION, now, subject=invitation.id)
    if if_friends:
        conditional_replies.require_room_for_another(connection, invitation.member, now)
    turn = invitation.turn if invitation.status in WILLING else _next_turn(connection, event)
    status = "conditional" if if_friends else "waitlisted"
    if invitation.status == "accepted":
        status = "accepted"
    _update(connection, [invitation], status=status, turn=turn, if_friends=if_friends)
    _fill_seats(connection, event, now, replying=invitation.member)
    status = connection.execute(sa.select(invitations.c.status).filter_by(number=invitation.number)).scalar_one()
    if status != invitation.status:
        _state_changed(connection, _OWN_REPLY[status], event, [invitation])


def _next_turn(connection: sa.Connection, event: EventRow) -> int:
    last_turn = connection.scalar(sa.select(sa.func.max(invitations.c.turn)).where(invitations.c.event == event.number))
    return (last_turn or 0) + 1


def _decline_or_withdraw(connection: sa.Connection, event: EventRow, invitation: Row, now: int) -> None:
    """Which of the two it is depends on whether they had accepted, not on the word that they used."""
    if invitation.status in WILLING:
        _update(connection, [invitation], status="withdrawn")
        _state_changed(connection, "invitation.withdrawn", event, [invitation])
    else:
        _update(connection, [invitation], status="declined")
        _state_changed(connection, "invitation.declined", event, [invitation])
    settle(connection, event, now)


def settle(connection: sa.Connection, event: EventRow, now: int) -> None:
    """Give and take seats as `app.events.seating` says. `event` must be as it is now stored.

    Anyone who has a block with the organizer first loses their invitation.
    """
    _fill_seats(connection, event, now, replying=store.NOBODY)


def _fill_seats(connection: sa.Connection, event: EventRow, now: int, *, replying: int) -> None:
    """The work of `settle`. What becomes of the member who is replying is for the caller to state."""
    _cancel_across_blocks(connection, event, now)
    query = sa.select(invitations).where(invitations.c.event == event.number, invitations.c.status.in_(WILLING))
    willing = connection.execute(query.order_by(invitations.c.turn)).all()
    line = [row for row in willing if row.member != event.organizer and still_stands(event, row.status, now)]
    hold = held_seats.hold(connection, event, now)
    seated = _who_is_seated(connection, event, line, hold, now)

    unseated = [row for row in line if row.status == "accepted" and row.member not in seated]
    _update(connection, unseated, status="conditional" if now < event.respond_by else store.UNSEATED_LATE)
    _state_changed(connection, "invitation.unseated", event, [row for row in unseated if row.member != replying])
    promoted = [row for row in line if row.status != "accepted" and row.member in seated]
    _update(connection, promoted, status="accepted")
    _state_changed(connection, "invitation.promoted", event, [row for row in promoted if row.member != replying])
    if promoted:
        regulars.note_someone_took_part(connection, event)

    due_at = event.due_at
    waves_have_stopped = event.strategy == "waves" and event.due_at == event.respond_by
    if waves_have_stopped and len(seated) < event.seats_taken:
        due_at = min(now, event.respond_by)  # a seat that falls free calls for another wave
    held_until = held_seats.released_at(event) if hold.seats else None
    store.update(connection, event, seats_taken=len(seated), due_at=due_at, seats_held_until=held_until)


def _who_is_seated(
    connection: sa.Connection, event: EventRow, line: Sequence[Row], hold: seating.Hold, now: int
) -> set[int]:
    if now >= event.starts_at or event.is_cancelled:
        return {row.member for row in line if row.status == "accepted"}
    friendships = []
    if any(row.if_friends for row in line):
        friendships = friendships_among(connection, [event.organizer, *(row.member for row in line)])
    may_need_a_seat = [row.member for row in line if row.status != "accepted" or row.if_friends]
    return seating.seated(
        [seating.Reply(row.member, row.if_friends, has_seat=row.status == "accepted") for row in line],
        organizer=event.organizer,
        capacity=event.capacity,
        min_friends=event.min_friends,
        friendships=friendships,
        blocks=block_rule.blocks_of(connection, may_need_a_seat),
        hold=hold,
    )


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
    is_waiting = invitations.c.status.in_(["waitlisted", *CONDITIONAL]) & _is_live(now)
    _settle_events_with(connection, is_waiting & among(connection, invitations.c.member, members), now)


def reconsider_conditions(connection: sa.Connection, members: Collection[int], now: int) -> None:
    """After these members have gained or lost friends, their conditional replies may gain or lose seats."""
    block_rule.lock_to_rely_on_blocks(connection)
    conditional_replies.lock_to_rely_on_them(connection, members)
    for number in _events_with(connection, conditional_replies.made_by(connection, members, now)):
        settle(connection, store.lock(connection, number), now)


def _events_with(connection: sa.Connection, which: sa.ColumnElement[bool]) -> Sequence[int]:
    query = sa.select(events.c.number).join_from(invitations, events).where(which).distinct().order_by(events.c.number)
    return connection.scalars(query).all()


def _settle_events_with(connection: sa.Connection, which: sa.ColumnElement[bool], now: int) -> None:
    """The caller has taken `lock_to_change_blocks`, which stands in for the locks of all events."""
    for number in _events_with(connection, which):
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
