"""Events and invitations, as stored and as shown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any
from zoneinfo import ZoneInfo

import sqlalchemy as sa

from app.events.schemas import InvitationDetail
from app.events.tables import events, invitations
from app.friends import block_rule
from app.friends.tables import friendships
from app.users.store import User
from app.users.tables import users
from hereabouts_core.matching import free_time_of
from hereabouts_core.social import Event, Invitation, Shortfall
from hereabouts_core.wire import Page, to_time
from hereabouts_infra.db import locks
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.queries import among
from hereabouts_infra.http.errors import NotFound
from hereabouts_infra.http.pages import Listing, PageRequest

INVITATIONS = (
    sa.select(invitations, users.c.id.label("user_id"))
    .join_from(invitations, users)
    .join(events, events.c.number == invitations.c.event)
)

NOT_ACROSS_A_BLOCK = block_rule.no_block_between(invitations.c.member, events.c.organizer)
"""A condition on invitations joined to their events, for every read on behalf of a guest or an organizer.

While a block stands between the two, neither finds the invitation and the guest does not find the event. That holds
whatever the invitation's status, and whenever the event is or was.
"""


@dataclass(frozen=True)
class EventRow:
    id: str
    organizer: int
    title: str
    starts_at: int
    ends_at: int
    respond_by: int
    timezone: str
    lat: float
    lon: float
    capacity: int
    min_friends: int
    requirements: dict[str, list[str]]
    only_if_free: bool
    within_reach: bool
    newcomer_share: float
    strategy: str
    number: int = 0
    is_cancelled: bool = False
    version: int = 0
    seats_taken: int = 0
    shortfall: int = 0
    waves: int = 0
    due_at: int | None = None

    @property
    def all_requirements(self) -> dict[str, list[str]]:
        if not self.only_if_free:
            return self.requirements
        return self.requirements | {
            "free_time": [free_time_of(datetime.fromtimestamp(self.starts_at, ZoneInfo(self.timezone)))]
        }

    def status(self, now: int) -> str:
        return "cancelled" if self.is_cancelled else "open" if now < self.respond_by else "closed"

    def view(self, organizer_id: str, now: int, *, with_shortfall: bool = False) -> Event:
        times = {name: to_time(getattr(self, name)) for name in ("starts_at", "ends_at", "respond_by")}
        derived = {
            "requirements": self.all_requirements,
            "status": self.status(now),
            "shortfall": self.shortfall_view() if with_shortfall else None,
        }
        return Event.model_validate({**vars(self), **times, **derived, "organizer_id": organizer_id})

    def shortfall_view(self) -> Shortfall | None:
        if not (seats := min(self.shortfall, self.capacity - self.seats_taken)):
            return None
        return Shortfall(
            seats=seats, reason=f"too few members who are likely to fit would have {self.min_friends} friends there"
        )


EVENTS = sa.select(*events.c[tuple(each.name for each in fields(EventRow))])
WITH_ORGANIZERS = EVENTS.add_columns(users.c.id).join_from(events, users)


def get(connection: sa.Connection, event_id: str) -> EventRow:
    return _one(connection, events.c.id == event_id)


def lock(connection: sa.Connection, number: int) -> EventRow:
    """Load an event, and keep all other changes to it and its seats waiting until this transaction ends."""
    block_rule.lock_to_rely_on_blocks(connection)
    locks.lock(connection, "event", number)
    return by_number(connection, number)


def by_number(connection: sa.Connection, number: int) -> EventRow:
    return _one(connection, events.c.number == number)


def _one(connection: sa.Connection, which: sa.ColumnElement[bool]) -> EventRow:
    if not (row := connection.execute(EVENTS.where(which)).first()):
        raise NotFound("event_id: no such event")
    return EventRow(*row)


def update(connection: sa.Connection, event: EventRow, **values: object) -> None:
    connection.execute(events.update().where(events.c.number == event.number).values(values))


def event_views(rows: Iterable[Sequence[Any]], now: int, *, with_shortfall: bool = False) -> dict[int, Event]:
    """From rows of `WITH_ORGANIZERS`."""
    return {
        event.number: event.view(row[-1], now, with_shortfall=with_shortfall)
        for row in rows
        for event in [EventRow(*row[:-1])]
    }


def view(connection: sa.Connection, number: int, now: int) -> Event:
    """As the backend sees it."""
    rows = connection.execute(WITH_ORGANIZERS.where(events.c.number == number))
    return event_views(rows, now, with_shortfall=True)[number]


def invitation_views(connection: sa.Connection, rows: Sequence[Any], now: int) -> list[InvitationDetail]:
    theirs = WITH_ORGANIZERS.where(among(connection, events.c.number, {row.event for row in rows}))
    views = event_views(connection.execute(theirs), now) if rows else {}
    return [
        InvitationDetail(id=row.id, user_id=row.user_id, status=_status(row.status, event), event=event)
        for row in rows
        for event in [views[row.event]]
    ]


def _status(stored: str, event: Event) -> Any:
    if event.status == "cancelled":
        return "cancelled"
    return "expired" if stored == "pending" and event.status == "closed" else stored


_RECEIVED = Listing(
    sa.select(*invitations.c["number", "id", "status"], users.c.id, *EVENTS.selected_columns)
    .select_from(invitations.join(events).join(users, users.c.member == events.c.organizer))
    .where(invitations.c.member == sa.bindparam("member"), NOT_ACROSS_A_BLOCK),
    1,
)


def received(database: Database, user: User, paging: PageRequest, now: int) -> Page[Invitation]:
    (rows, cursor), items = paging.fetch_listing(database, _RECEIVED, member=user.member), []
    for _, invitation_id, status, organizer_id, *columns in rows:
        event = EventRow(*columns).view(organizer_id, now)
        items.append(Invitation(id=invitation_id, user_id=user.id, status=_status(status, event), event=event))
    return Page(items=items, next=cursor)


def page(
    connection: sa.Connection,
    paging: PageRequest,
    now: int,
    *where: sa.ColumnElement[bool],
    details_of: EventRow | None = None,
) -> Page[InvitationDetail]:
    rows, cursor = paging.fetch(connection, INVITATIONS.where(*where), invitations.c.number, newest=True)
    items = invitation_views(connection, rows, now)
    if details_of:
        counts = _friends_invited(connection, details_of, [row.member for row in rows])
        details = (
            {"wave": row.wave, "reason": row.reason, "friends_invited": counts.get(row.member, 0)} for row in rows
        )
        items = [item.model_copy(update=each) for item, each in zip(items, details, strict=True)]
    return Page(items=items, next=cursor)


def _friends_invited(connection: sa.Connection, event: EventRow, members: Sequence[int]) -> dict[int, int]:
    invited = [
        event.organizer,
        *connection.scalars(sa.select(invitations.c.member).where(invitations.c.event == event.number)),
    ]
    both = among(connection, friendships.c.member, members), among(connection, friendships.c.friend, invited)
    query = sa.select(friendships.c.member, sa.func.count()).where(*both).group_by(friendships.c.member)
    return dict(connection.execute(query).all())
