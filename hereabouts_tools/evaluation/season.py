"""Playing a club's season against the app server itself, on a throwaway database and with a clock that is moved."""

import asyncio
import heapq
import secrets
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import compress
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import httpx
import numpy as np
import sqlalchemy as sa
from pydantic import SecretStr

from app import graphs
from app.context import App
from app.events import following_up
from app.events.inviting import WaveRandomness
from app.events.tables import events, invitations
from app.graphs import Matrix
from app.service import build_api
from app.settings import AppSettings
from app.ties.rebuild import rebuild
from app.users.tables import users
from hereabouts_core.default_schema import FIELDS
from hereabouts_core.limits import BATCH_ITEMS, DAY, WEEK
from hereabouts_core.wire import to_time
from hereabouts_infra.db import migrations
from hereabouts_tools.evaluation.club import MIN_FRIENDS, WEEKLY_EVENTS, Club, Occasion
from hereabouts_tools.terminal import Failure

_FIRST_MONDAY = int(datetime(2026, 6, 1, 18, tzinfo=UTC).timestamp())
_OPEN_FOR = WEEK
_COMMUNITY = "club"
_VENUE = {"lat": 30.27, "lon": -97.74, "timezone": "America/Chicago"}


class Setting(NamedTuple):
    strategy: str = "waves"
    has_board: bool = False
    conditional_share: float = 0
    """Of the members: those who accept only on the condition of having their friends there."""
    has_undeclared_friends: bool = False
    has_likely_ties: bool = False


@dataclass
class Outcome:
    invited: list[int] = field(default_factory=list)
    attendees: list[int] = field(default_factory=list)
    turned_away: int = 0
    """Left on the waitlist."""


class _Reply(NamedTuple):
    at: int
    occasion: int
    member: int
    invitation_id: str
    """Empty for someone who comes from the board."""


def play(club: Club, setting: Setting, newcomer_share: float, seed: int) -> list[Outcome]:
    """What came of each of the club's occasions."""
    with _running_service(seed) as service:
        _enrol(service, club, club.partly_declared if setting.has_undeclared_friends else club.friends)
        if setting.has_likely_ties:
            rebuild(service.server, "default", full=True)
        return _Season(service, club, setting, newcomer_share).play()


class _Service:
    """The app's routes, called in this process with the backend key."""

    def __init__(self, folder: str, runner: asyncio.Runner) -> None:
        self.now = _FIRST_MONDAY
        key = secrets.token_urlsafe(32)
        # Constructed like this, the settings take nothing from the environment, which may be a deployment's.
        settings = AppSettings.model_construct(
            database_url=SecretStr(f"sqlite:///{folder}/app.sqlite"),
            backend_key=SecretStr(key),
            delivery_key_sha256=secrets.token_hex(32),
        )
        self.server = App(settings, lambda: self.now)
        migrations.migrate(self.server.database, "app")
        self._runner = runner
        transport = httpx.ASGITransport(build_api(self.server))
        self._http = httpx.AsyncClient(transport=transport, headers={"Authorization": f"Bearer {key}"})

    def post(self, path: str, body: dict[str, Any] | None = None) -> Any:
        response = self._runner.run(self._http.post(f"http://app/v1/{path}", json=body))
        if not response.is_success:
            raise Failure(f"the app server refused POST {path}: {response.text}")
        return response.json()

    def import_all(self, kind: str, items: list[dict[str, Any]]) -> None:
        for first in range(0, len(items), BATCH_ITEMS):
            rejected = self.post(f"imports/{kind}", {kind: items[first : first + BATCH_ITEMS]})["rejected"]
            if rejected:
                raise Failure(f"the app server rejected some {kind}: {rejected[0]}")


@contextmanager
def _running_service(seed: int) -> Iterator[_Service]:
    with TemporaryDirectory() as folder, asyncio.Runner() as runner:
        service = _Service(folder, runner)
        service.server.instance_of(WaveRandomness).rng = np.random.default_rng(seed)
        with closing(service.server):
            yield service


def _enrol(service: _Service, club: Club, declared: Matrix) -> None:
    """A member's id is their number in the club."""
    members = range(len(club.people))
    accounts = [{"id": str(member), "community": _COMMUNITY, "discoverable": True} for member in members]
    service.import_all("users", accounts)
    pairs = zip(*graphs.edges(declared), strict=True)
    service.import_all("friendships", [{"user_a": str(one), "user_b": str(other)} for one, other in pairs])
    reports = []
    for member in members:
        fields = {name: list(compress(FIELDS[name].values, named[member])) for name, named in club.reported.items()}
        reports.append({"user_id": str(member), "report": {"fields": fields}})
    service.import_all("reports", reports)


class _Season:
    """The clock jumps to whatever comes next: an event's opening, a wave or a reply."""

    def __init__(self, service: _Service, club: Club, setting: Setting, newcomer_share: float) -> None:
        self._service = service
        self._club = club
        self._setting = setting
        self._newcomer_share = newcomer_share
        self._event_ids: list[str] = []
        self._outcomes = [Outcome() for _ in club.occasions]
        self._replies: list[_Reply] = []
        self._have_replied: set[tuple[int, int]] = set()
        self._last_invitation = 0

    def play(self) -> list[Outcome]:
        service = self._service
        openings = [_opens_at(occasion) for occasion in self._club.occasions]
        while True:
            ((wave_due_at,),) = service.server.database.rows(sa.select(sa.func.min(events.c.due_at)))
            opening = openings[len(self._event_ids)] if len(self._event_ids) < len(openings) else None
            reply_at = self._replies[0].at if self._replies else None
            times = [time for time in (wave_due_at, opening, reply_at) if time is not None]
            if not times:
                return self._with_seats()
            service.now = min(times)
            if service.now == reply_at:
                self._reply(heapq.heappop(self._replies))
                continue
            if service.now == opening:
                self._open_next_event()
            elif following_up.follow_up(service.server)["set_aside"]:
                raise Failure("a wave failed, and the log says why")
            self._deliver_invitations()

    def _open_next_event(self) -> None:
        number = len(self._event_ids)
        occasion = self._club.occasions[number]
        event = _VENUE | {
            "organizer_id": str(occasion.organizer),
            "title": occasion.event.title,
            "starts_at": to_time(self._service.now + _OPEN_FOR).isoformat(),
            "capacity": occasion.event.capacity,
            "requirements": occasion.event.requirements,
            "min_friends": MIN_FRIENDS,
            "newcomer_share": self._newcomer_share,
            "strategy": self._setting.strategy,
            "community": _COMMUNITY,
            "audience": "open" if self._setting.has_board else "invited",
        }
        self._event_ids.append(self._service.post("events", event)["id"])
        if self._setting.has_board:
            for member in np.flatnonzero(occasion.would_accept).tolist():
                self._reply_later(number, member, occasion.reads_board_after[member], invitation_id="")

    def _deliver_invitations(self) -> None:
        query = (
            sa.select(invitations.c.number, invitations.c.id, events.c.id, users.c.id)
            .select_from(invitations.join(events).join(users, users.c.member == invitations.c.member))
            .where(invitations.c.number > self._last_invitation, invitations.c.reason != "joined")
            .order_by(invitations.c.number)
        )
        for serial, invitation_id, event_id, user_id in self._service.server.database.rows(query):
            self._last_invitation = serial
            number = self._event_ids.index(event_id)
            occasion = self._club.occasions[number]
            member = int(user_id)
            self._outcomes[number].invited.append(member)
            if occasion.would_accept[member] or occasion.would_decline[member]:
                self._reply_later(number, member, occasion.delay[member], invitation_id)

    def _reply_later(self, number: int, member: int, delay: float, invitation_id: str) -> None:
        """A reply that would come too late is never made."""
        at = self._service.now + round(delay)
        if at < _opens_at(self._club.occasions[number]) + _OPEN_FOR:
            heapq.heappush(self._replies, _Reply(at, number, member, invitation_id))

    def _reply(self, reply: _Reply) -> None:
        if (reply.occasion, reply.member) in self._have_replied:
            return
        self._have_replied.add((reply.occasion, reply.member))
        if self._club.occasions[reply.occasion].would_decline[reply.member]:
            self._service.post(f"invitations/{reply.invitation_id}/decline")
            return
        if_friends = bool(self._club.caution[reply.member] < self._setting.conditional_share)
        body = {"user_id": str(reply.member), "if_friends": if_friends}
        self._service.post(f"events/{self._event_ids[reply.occasion]}/join", body)

    def _with_seats(self) -> list[Outcome]:
        query = (
            sa.select(events.c.id, users.c.id, invitations.c.status)
            .select_from(invitations.join(events).join(users, users.c.member == invitations.c.member))
            .order_by(invitations.c.number)
        )
        for event_id, user_id, status in self._service.server.database.rows(query):
            outcome = self._outcomes[self._event_ids.index(event_id)]
            if status == "accepted":
                outcome.attendees.append(int(user_id))
            elif status == "waitlisted":
                outcome.turned_away += 1
        return self._outcomes


def _opens_at(occasion: Occasion) -> int:
    """A week's events open on its first days, one a day."""
    return _FIRST_MONDAY + occasion.week * WEEK + WEEKLY_EVENTS.index(occasion.event) * DAY
