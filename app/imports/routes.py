"""Each of these can be repeated safely, which is what makes an import resumable."""

from collections.abc import Sequence
from typing import Annotated

import numpy as np
import sqlalchemy as sa
from fastapi import APIRouter

from app.friends import block_rule
from app.friends import store as friends
from app.imports.schemas import (
    Friendships,
    Pair,
    ReportCheck,
    ReportCheckResult,
    Reports,
    UserCloak,
    UserReport,
    Users,
    Visits,
)
from app.profiles import store as profiles
from app.users import store as users
from app.users.auth import Backend
from app.users.schemas import NewUser
from app.visits import store as visits
from hereabouts_core.arrays import Ints
from hereabouts_core.profiles import SchemaError
from hereabouts_core.wire import Body, Receipt, UserId
from hereabouts_infra.http.batches import sift, sift_or_refuse
from hereabouts_infra.http.openapi import example, problems

router = APIRouter(prefix="/v1/imports", tags=["imports"], responses=problems(401, 403))

_A_VISIT = {"user_id": "ada", **visits.EXAMPLE_CLOAK}
_A_REPORT = {"user_id": "ben", "report": {"fields": {"age": ["25-29"]}}}
_HAS_ANOTHER_REPORT = "report: this user already has a different one, which an import never replaces"


@router.post("/users")
def import_users(
    server: Backend, body: Annotated[Users, example({"users": [{"id": "ada"}, {"id": "ben"}]})]
) -> Receipt:
    """A user who exists is left as they are. New ones get a token from `POST /v1/users/{id}/tokens`."""
    batch = sift_or_refuse(NewUser, body.users, "users")
    with server.database.write() as connection:
        users.create_missing(connection, batch.items, server.clock())
    return batch.receipt()


@router.post("/friendships")
def import_friendships(
    server: Backend, body: Annotated[Friendships, example({"friendships": [{"user_a": "ada", "user_b": "ben"}]})]
) -> Receipt:
    batch = sift_or_refuse(Pair, body.friendships, "friendships")
    with server.database.write() as connection:
        block_rule.lock_to_rely_on_blocks(connection)
        (a, b), refused = _members(connection, batch.items, "user_a", "user_b")
        known, blocked = (a > 0) & (b > 0), set(block_rule.blocks_of(connection, np.unique(a).tolist()))
        for position in (at for at in range(len(a) if blocked else 0) if (a[at], b[at]) in blocked):
            known[position], refused[position] = False, "user_b: a block stands between these users"
        friends.import_friendships(connection, a[known], b[known])
    return batch.receipt(refused.items())


@router.post("/visits")
def import_visits(server: Backend, body: Annotated[Visits, example({"visits": [_A_VISIT]})]) -> Receipt:
    """Cloaks that `hereabouts cloak` made on the trusted side. Only map tiles and whole hours are taken."""
    batch = sift_or_refuse(UserCloak, body.visits, "visits")
    tile, start, end = visits.as_arrays(batch.items)
    with server.database.write() as connection:
        (member,), refused = _members(connection, batch.items, "user_id")
        known = member > 0
        visits.add(connection, member[known], tile[known], start[known], end[known], server.clock())
    return batch.receipt(refused.items())


@router.post("/report-checks")
def check_reports(
    server: Backend, body: Annotated[ReportCheck, example({"user_ids": ["ada", "ben"]})]
) -> ReportCheckResult:
    """Ask before sending reports, and leave out those that would be rejected: a draw costs its ε once it is sent."""
    user_ids = sift(UserId, body.user_ids).items
    with server.database.read() as connection:
        members = users.members_by_id(connection, user_ids)
        reported = profiles.members_with_reports(connection, members.values())
        schema_ids = profiles.schema_ids(connection)
    already_reported = sorted(user_id for user_id, member in members.items() if member in reported)
    return ReportCheckResult(already_reported=already_reported, schema_ids=schema_ids)


@router.post("/reports")
def import_reports(server: Backend, body: Annotated[Reports, example({"reports": [_A_REPORT]})]) -> Receipt:
    """The lines that `hereabouts perturb` wrote on the trusted side. A stored report is never replaced.

    A repeat of it is accepted, and any other report for that user is rejected.
    """
    batch = sift_or_refuse(UserReport, body.reports, "reports")
    encoded = {}
    faults = {}
    for position, item in enumerate(batch.items):
        try:
            encoded[position] = server.kept(profiles.Schemas).checked(item.report)
        except SchemaError as error:
            faults[position] = str(error)
    with server.database.write() as connection:
        (member,), refused = _members(connection, batch.items, "user_id")
        owners = {position: int(member[position]) for position in encoded if position not in refused}
        first_reports: dict[int, profiles.ReportRow] = {}
        for position, owner in owners.items():
            first_reports.setdefault(owner, encoded[position])
        stored = profiles.save_if_absent(connection, first_reports)
    for position, owner in owners.items():
        if encoded[position] != stored[owner]:
            faults[position] = _HAS_ANOTHER_REPORT
    return batch.receipt((faults | refused).items())


def _members(connection: sa.Connection, items: Sequence[Body], *fields: str) -> tuple[list[Ints], dict[int, str]]:
    """The member number in each of the items' id fields, or 0, and a reason for each item with an unknown user."""
    ids = [[getattr(item, field) for item in items] for field in fields]
    known = users.members_by_id(connection, (each for column in ids for each in column))
    columns = [np.array([known.get(each, 0) for each in column], dtype=np.int64) for column in ids]
    unknown = zip(fields, (np.flatnonzero(column == 0).tolist() for column in columns), strict=True)
    return columns, {position: f"{field}: no such user" for field, positions in unknown for position in positions}
