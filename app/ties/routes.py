from typing import Annotated

import sqlalchemy as sa
from fastapi import APIRouter, Path, Response

from app.ties import on_demand, suggestions
from app.ties.schemas import NewRebuild, Pair, PairList, PairScores, Rebuild
from app.users.auth import Backend, Call, Caller, OtherInPath, UserInPath
from app.users.store import User
from app.users.turns import COSTLY
from hereabouts_core.social import Tie, Ties
from hereabouts_core.wire import Label, to_time
from hereabouts_infra.http.errors import NotFound
from hereabouts_infra.http.openapi import example, problems
from hereabouts_infra.http.pages import Paging, as_json
from hereabouts_infra.runtime.jobs import enqueue_unless_waiting
from hereabouts_infra.runtime.tables import jobs

router = APIRouter(prefix="/v1", tags=["ties"], responses=problems(401, 403, 404))


@router.get("/users/{user_id}/ties", response_model=Ties)
def list_ties(call: Caller, user_id: UserInPath, paging: Paging) -> Response:
    """People whom the user probably knows and is not yet friends with, best first."""
    user = call.acting_for(user_id)
    found, computed_at = _suggestions(call, user)
    (after_rank,) = paging.key(1) or (-1,)
    shown, cursor = paging.cut([tie for tie in found if tie.rank > after_rank], lambda tie: (tie.rank,))
    page = {
        "items": suggestions.for_the_backend(shown) if call.is_backend else suggestions.for_the_user(shown),
        "next": cursor,
        "computed_at": to_time(computed_at) if computed_at else None,
        "reason": None if found else _why_none(user, computed_at),
    }
    return as_json(page)


@router.get("/users/{user_id}/ties/{other}")
def get_tie(call: Caller, user_id: UserInPath, other: OtherInPath) -> Tie:
    """A user's token gets one of their suggestions. The backend key gets any two discoverable users."""
    user = call.acting_for(user_id)
    suggested = [tie for tie in _suggestions(call, user).items if tie.user_id == other]
    if call.is_backend:
        (found,) = score_pairs(call.server, PairList(pairs=[Pair(user_id=user_id, other_id=other)])).items
        if found.score is None:
            raise NotFound(f"other: {found.reason}")
        # Only someone who is suggested has a reason.
        listed = suggestions.for_the_backend(suggested)[0] if suggested else {"user_id": other}
        return Tie(**listed | {"score": found.score, "evidence": found.evidence})
    if not suggested:
        raise NotFound("other: not among this user's suggestions")
    return Tie(**suggestions.for_the_user(suggested)[0])


@router.post("/ties/scores", dependencies=[COSTLY])
def score_pairs(
    server: Backend, body: Annotated[PairList, example({"pairs": [{"user_id": "ada", "other_id": "ben"}]})]
) -> PairScores:
    """Score up to 1,000 pairs of discoverable users. Show users only their own suggestions, never these."""
    with server.database.snapshot() as connection:
        return on_demand.score(connection, body.pairs)


@router.post("/ties/rebuilds", status_code=202)
def start_rebuild(
    server: Backend, body: Annotated[NewRebuild | None, example({"method": "default"})] = None
) -> Rebuild:
    """Bring the ties up to date now. Readers see each old list until its new one is complete.

    If the same rebuild is queued and has not begun, the answer is that one.
    """
    body = body or NewRebuild()
    method = body.method or server.settings.tie_method
    with server.database.write() as connection:
        job_id = enqueue_unless_waiting(connection, "ties", server.clock.at_least(), method=method, full=body.full)
    return Rebuild(id=job_id, status="queued")


@router.get("/ties/rebuilds/{rebuild_id}")
def get_rebuild(
    server: Backend, rebuild_id: Annotated[Label, Path(examples=["8e2b6f4a0c7d4193a5f1e9c3b7d2046a"])]
) -> Rebuild:
    with server.database.read() as connection:
        job = connection.execute(sa.select(jobs).where(jobs.c.id == rebuild_id, jobs.c.kind == "ties")).first()
    if not job:
        raise NotFound("rebuild_id: no such rebuild")
    return Rebuild(id=job.id, status=job.status, result=job.result, error=job.error)


def _suggestions(call: Call, user: User) -> suggestions.Suggestions:
    if not user.discoverable:
        return suggestions.Suggestions([], None)
    return suggestions.read(call.server.database, user.member)


def _why_none(user: User, computed_at: int | None) -> str:
    if not user.discoverable:
        return "this user is not discoverable"
    if computed_at is None or computed_at < user.created_at:
        return "ties have not been computed since this user joined"
    unlinked = "" if user.pseudonym else "; the account is not linked, so it gets no new visits"
    needed = "a mutual friend, two events together, or shared cloaks in two weeks and two separate tiles"
    return f"nobody new has {needed}{unlinked}"
