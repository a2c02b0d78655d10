import math
from typing import Annotated

import numpy as np
from fastapi import APIRouter, Request

from app.auth import Anyone, Backend, Caller, UserInPath
from app.profiles import snapshots, store
from app.profiles.schemas import Count, SnapshotView
from app.profiles.store import Schemas
from app.users import store as users
from hereabouts_core import matching
from hereabouts_core.profiles import ProfileSchema, Report, SchemaError
from hereabouts_core.wire import to_time
from hereabouts_infra.api import example, problems
from hereabouts_infra.errors import NotFound

router = APIRouter(prefix="/v1", tags=["profiles"])

_A_REPORT = {"fields": {"age": ["25-29"], "activity": ["hiking"]}}
_CONDITIONS = [
    {"name": name, "in": "query", "schema": {"type": "string"}, "example": value}
    for name, value in (("age", "20-29"), ("activity", "hiking"))
]


@router.get("/profile-schema")
async def get_profile_schema(server: Anyone) -> ProfileSchema:
    """The profile's fields, and the noise that a device adds to each."""
    return server.kept(Schemas).current


@router.put("/users/{user_id}/profile", responses=problems(401, 403, 404))
def put_profile(call: Caller, user_id: UserInPath, body: Annotated[Report, example(_A_REPORT)]) -> Report:
    """Store a report that was noised on the device, in place of any earlier one. Never send true values."""
    member, (source, codes) = call.acting_for(user_id).member, call.server.kept(Schemas).checked(body)
    with call.server.database.write() as connection:
        users.hold(connection, member)
        store.save(connection, {member: (source, codes)})
    return body.model_copy(update={"schema_id": source.schema_id})


@router.get("/users/{user_id}/profile", responses=problems(401, 403, 404))
async def get_profile(call: Caller, user_id: UserInPath) -> Report:
    member = call.acting_for(user_id).member
    with call.server.database.read() as connection:
        if not (report := store.find(connection, call.server.kept(Schemas), member)):
            raise NotFound("user_id: this user has sent no report")
    return report


@router.get("/stats/count", openapi_extra={"parameters": _CONDITIONS})
async def count_members(server: Anyone, request: Request) -> Count:
    """How many members meet all the conditions. Any field of the profile schema can be a parameter."""
    schema, conditions = server.kept(Schemas).current, {}
    for name in request.query_params:
        selection = matching.select(schema, name, request.query_params.getlist(name))
        if selection.cuts_a_band or (schema.fields[name].most > 1 and sum(selection.shares) > 1):
            raise SchemaError(f"{name}: should be whole bands, or one value of a field that holds several")
        conditions[name] = np.array(selection.shares)
    snapshot = server.kept(snapshots.Published).latest()
    taken_at = to_time(snapshot.taken_at) if snapshot else None
    enough = snapshot and snapshot.population.head_count >= snapshots.SMALLEST_POPULATION
    if not (snapshot and enough and (found := snapshot.population.count(conditions))):
        return Count(estimate=None, low=None, high=None, snapshot_at=taken_at, reason="too few members have reported")
    return Count(
        estimate=round(found.value), low=math.floor(found.low), high=math.ceil(found.high), snapshot_at=taken_at
    )


@router.post("/stats/snapshots", status_code=201, responses=problems(401, 403))
def publish_snapshot(server: Backend) -> SnapshotView:
    """Publish fresh profile figures now, whatever the period."""
    snapshots.take(server, only_if_due=False)
    return SnapshotView(snapshot_at=to_time(server.clock()))
