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
from hereabouts_core.areas import Reach
from hereabouts_core.matching import free_time_of
from hereabouts_core.social import Event, Invitation, Shortfall
from hereabouts_core.wire import Page, to_time
from hereabouts_infra.db import locks
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.queries import Row, among
from hereabouts_infra.http.errors import NotFound
from hereabouts_infra.http.pages import Listing, PageRequest

NOBODY = 0  # member numbers start at 1

REMOVED = "removed"
"""The stored status of a guest whom a host has removed for good. It is shown as `cancelled`.

Someone who had no invitation gets a row with this as its reason too.
"""
WAS_SENT = invitations.c.reason != REMOVED
"""A condition for every read on behalf of a guest. A row that only keeps someone out shows them no event."""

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
    """An event as it is stored, with its times in seconds. The fields with defaults are the server's to set."""

    id: str
    organizer: int
    """`NOBODY` once they have been erased."""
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
    remind_hours_before: int
    community: str | None
    audience: str
    within_km: float | None
    description: str | None
    details: str | None
    series_id: str | None = None
    opens_at: int = 0
    number: int = 0
    is_cancelled: bool = False
    version: int = 0
    seats_taken: int = 0
    shortfall: int = 0
    waves: int = 0
    due_at: int | None = None

    @property
    def all_requirements(self) -> dict[str, list[str]]:
        """With the one that `only_if_free` adds."""
        if not self.only_if_free:
            return self.requirements
        local_start = datetime.fromtimestamp(self.starts_at, ZoneInfo(self.timezone))
        return self.requirements | {"free_time": [free_time_of(local_start)]}

    @property
    def reach(self) -> Reach:
        return Reach((self.lat, self.lon), self.within_reach, self.within_km)

    def status(self, now: int) -> str:
        if self.is_cancelled:
            return "cancelled"
        if now < self.opens_at:
            return "scheduled"
        return "open" if now < self.respond_by else "closed"

    def view(self, organizer_id: str, now: int, *, with_shortfall: bool = False) -> Event:
        derived = {
            "organizer_id": organizer_id,
            "starts_at": to_time(self.starts_at),
            "ends_at": to_time(self.ends_at),
            "respond_by": to_time(self.respond_by),
            "requirements": self.all_requirements,
            "status": self.status(now),
            "seats_taken": 0 if self.is_cancelled else self.seats_taken,
            "details": None,
            "shortfall": self.shortfall_view() if with_shortfall else None,
        }
        return Event.model_validate(vars(self) | derived)

    def shortfall_view(self) -> Shortfall | None:
        seats = min(self.shortfall, self.capacity - self.seats_taken)
        if not seats or self.is_cancelled:
            return None
        if self.min_friends == 0:
            return Shortfall(seats=seats, reason="too few members are likely to fit and accept")
        company = "a friend" if self.min_friends == 1 else f"{self.min_friends} friends"
        return Shortfall(seats=seats, reason=f"too few members who are likely to fit would have {company} there")


def _stored(name: str) -> sa.ColumnElement[Any]:
    if name == "organizer":
        return sa.func.coalesce(events.c.organizer, NOBODY).label(name)
    return events.c[name]


EVENTS = sa.select(*(_stored(field.name) for field in fields(EventRow)))
"""Its columns are made from the fields of `EventRow`, so a row is that class's arguments."""
_ORGANIZER_ID = sa.func.coalesce(users.c.id, "").label("organizer_id")
WITH_ORGANIZERS = EVENTS.add_columns(_ORGANIZER_ID).outerjoin_from(events, users)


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
    row = connection.execute(EVENTS.where(which)).first()
    if row is None:
        raise NotFound("event_id: no such event")
    return EventRow(*row)


def update(connection: sa.Connection, event: EventRow, **values: object) -> None:
    connection.execute(events.update().where(events.c.number == event.number).values(values))


def event_views(rows: Iterable[Sequence[Any]], now: int, *, with_shortfall: bool = False) -> dict[int, Event]:
    """From rows of `WITH_ORGANIZERS`, by the event's number."""
    views = {}
    for *columns, organizer_id in rows:
        event = EventRow(*columns)
        views[event.number] = event.view(organizer_id, now, with_shortfall=with_shortfall)
    return views


def view(connection: sa.Connection, number: int, now: int) -> Event:
    """As the backend sees it."""
    rows = connection.execute(WITH_ORGANIZERS.where(events.c.number == number))
    return event_views(rows, now, with_shortfall=True)[number]


def invitation_views(connection: sa.Connection, rows: Sequence[Row], now: int) -> list[InvitationDetail]:
    """From rows of `INVITATIONS`, without the details that are for the backend only."""
    if not rows:
        return []
    their_events = WITH_ORGANIZERS.where(among(connection, events.c.number, {row.event for row in rows}))
    event_by_number = event_views(connection.execute(their_events), now)
    views = []
    for row in rows:
        event = event_by_number[row.event]
        status = _shown_status(row.status, event)
        views.append(InvitationDetail(id=row.id, user_id=row.user_id, status=status, event=event))
    return views


def _shown_status(stored: str, event: Event) -> Any:
    """Cancelling or closing an event rewrites none of its invitations, so that is applied here."""
    if event.status == "cancelled" or stored == REMOVED:
        return "cancelled"
    return "expired" if stored == "pending" and event.status == "closed" else stored


_RECEIVED = Listing(
    sa.select(*invitations.c["number", "id", "status"], _ORGANIZER_ID, *EVENTS.selected_columns)
    .select_from(invitations.join(events).outerjoin(users, users.c.member == events.c.organizer))
    .where(invitations.c.member == sa.bindparam("member"), NOT_ACROSS_A_BLOCK, WAS_SENT),
    1,
)


def received(database: Database, user: User, paging: PageRequest, now: int) -> Page[Invitation]:
    """A page of a user's own invitations."""
    rows, cursor = paging.fetch_listing(database, _RECEIVED, member=user.member)
    items = []
    for _, invitation_id, status, organizer_id, *columns in rows:
        event = EventRow(*columns).view(organizer_id, now)
        items.append(Invitation(id=invitation_id, user_id=user.id, status=_shown_status(status, event), event=event))
    return Page(items=items, next=cursor)


def page(
    connection: sa.Connection,
    paging: PageRequest,
    now: int,
    *where: sa.ColumnElement[bool],
    details_of: EventRow | None = None,
) -> Page[InvitationDetail]:
    """A page of invitations. Given their event as `details_of`, it has the fields that are for the backend only."""
    rows, cursor = paging.fetch(connection, INVITATIONS.where(*where), invitations.c.number, newest=True)
    items = invitation_views(connection, rows, now)
    if details_of:
        friend_counts = _friends_invited(connection, details_of, [row.member for row in rows])
        for index, row in enumerate(rows):
            details = {"wave": row.wave, "reason": row.reason, "friends_invited": friend_counts.get(row.member, 0)}
            items[index] = items[index].model_copy(update=details)
    return Page(items=items, next=cursor)


def _friends_invited(connection: sa.Connection, event: EventRow, members: Sequence[int]) -> dict[int, int]:
    """How many friends each of these members has among the invitees and the organizer."""
    invitees = connection.scalars(sa.select(invitations.c.member).where(invitations.c.event == event.number, WAS_SENT))
    query = (
        sa.select(friendships.c.member, sa.func.count())
        .where(among(connection, friendships.c.member, members))
        .where(among(connection, friendships.c.friend, [event.organizer, *invitees]))
        .group_by(friendships.c.member)
    )
    return dict(connection.execute(query).all())
