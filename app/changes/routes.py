from fastapi import APIRouter

from app.auth import Backend
from app.changes import store
from app.changes.schemas import Change
from hereabouts_core.wire import Page
from hereabouts_infra.api import problems
from hereabouts_infra.pages import Paging

router = APIRouter(prefix="/v1", tags=["changes"], responses=problems(401, 403, 410))


@router.get("/changes")
async def list_changes(server: Backend, paging: Paging) -> Page[Change]:
    """What happened, oldest first. Keep `next` and come back with it; it is null only when there is nothing new."""
    (after,) = paging.key(1) or (None,)
    with server.database.snapshot() as connection:
        return store.since(connection, after, paging.limit)
