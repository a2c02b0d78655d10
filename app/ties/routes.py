import sqlalchemy as sa
from fastapi import APIRouter

from app.auth import Backend, Call, Caller, OtherInPath, UserInPath
from app.ties import store
from app.ties.schemas import Rebuild
from hereabouts_core.social import Tie, Ties
from hereabouts_core.wire import Label, to_time
from hereabouts_infra.api import problems
from hereabouts_infra.errors import NotFound
from hereabouts_infra.jobs import enqueue, jobs
from hereabouts_infra.pages import Paging

router = APIRouter(prefix="/v1", tags=["ties"], responses=problems(401, 403, 404))


@router.get("/users/{user_id}/ties")
async def list_ties(call: Caller, user_id: UserInPath, paging: Paging) -> Ties:
    """People whom the user probably knows and is not yet friends with, best first."""
    user = call.acting_for(user_id)
    with call.server.database.read() as connection:
        found, computed_at = store.suggestions(connection, user)
    (after,) = paging.key(1) or (-1,)
    shown, cursor = paging.cut([each for each in found if each[0] > after], lambda each: each[:1])
    items = [_tie(call, other, score) for _, other, score in shown]
    return Ties(items=items, next=cursor, computed_at=to_time(computed_at) if computed_at else None)


@router.get("/users/{user_id}/ties/{other}")
async def get_tie(call: Caller, user_id: UserInPath, other: OtherInPath) -> Tie:
    user = call.acting_for(user_id)
    with call.server.database.read() as connection:
        for _, other_id, score in store.suggestions(connection, user)[0]:
            if other_id == other:
                return _tie(call, other, score)
    raise NotFound("other: not among this user's suggestions")


@router.post("/ties/rebuilds", status_code=202)
def start_rebuild(server: Backend) -> Rebuild:
    with server.database.write() as connection:
        return Rebuild(id=enqueue(connection, "ties", server.clock()), status="queued")


@router.get("/ties/rebuilds/{rebuild_id}")
async def get_rebuild(server: Backend, rebuild_id: Label) -> Rebuild:
    with server.database.read() as connection:
        job = connection.execute(sa.select(jobs).where(jobs.c.id == rebuild_id, jobs.c.kind == "ties")).first()
    if not job:
        raise NotFound("rebuild_id: no such rebuild")
    return Rebuild(id=job.id, status=job.status, error=job.error)


def _tie(call: Call, other: str, score: float) -> Tie:
    return Tie(user_id=other, score=round(score, 6) if call.is_backend else max(round(score, 1), 0.05))
