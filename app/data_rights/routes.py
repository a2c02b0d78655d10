from fastapi import APIRouter

from app.data_rights import erasure
from app.data_rights.export import Export, export
from app.users.auth import Caller, UserInPath
from app.users.turns import COSTLY
from hereabouts_infra.http.openapi import problems

router = APIRouter(prefix="/v1/users", tags=["users"], responses=problems(401, 403, 404))


@router.delete("/{user_id}", status_code=204)
def erase_user(call: Caller, user_id: UserInPath) -> None:
    """Erase the account and all that the app holds about it. The anonymizer erases its pseudonym too."""
    erasure.erase(call.server, call.acting_for(user_id).member)


@router.get("/{user_id}/export", dependencies=[COSTLY])
def export_user(call: Caller, user_id: UserInPath) -> Export:
    """All that the app server holds about the user."""
    return export(call.server, call.acting_for(user_id).member)
