"""The public figures. They need no key, and do not change within a period."""

from collections.abc import AsyncIterator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import JSONResponse

from app.profiles.store import Schemas
from app.stats import snapshots
from app.stats.activity_map import MapPublisher
from app.stats.reading import SnapshotReader, question_of
from app.stats.schemas import ActivityMap, Count, FromSnapshot, Histogram, Measure, Table
from app.stats.snapshots import SnapshotCache
from app.users.auth import Anyone, Backend
from app.users.turns import COSTLY, turn_of_address
from hereabouts_core.profiles import Name, Region
from hereabouts_core.wire import Label, to_time
from hereabouts_infra.http.errors import Invalid
from hereabouts_infra.http.openapi import problems
from hereabouts_infra.http.query_parameters import ANY_PARAMETERS

router = APIRouter(prefix="/v1/stats", tags=["statistics"])


def _condition(name: str, description: str, example: str | None = None) -> dict[str, Any]:
    """Describe a condition for OpenAPI. The routes read them themselves, since the schema sets their names."""
    parameter = {"name": name, "in": "query", "schema": {"type": "string"}, "description": description}
    if example:
        parameter["example"] = example
    return parameter


_CONDITIONS = [
    _condition("age", "A range such as `20-29` or `60+`. One that cuts a band gets a wider interval.", "20-29"),
    _condition("activity", "One activity.", "hiking"),
    _condition("sex", "One value, or several with commas between them."),
    _condition("level", "The member's highest in any activity, such as `intermediate+`."),
    _condition("free_time", "Such as `weekend_morning`."),
    _condition("area", "Cells of `region`, such as `a1,b1`."),
]


def _field(example: str) -> Any:
    return Query(description="A field of the profile schema.", openapi_examples={example: {"value": example}})


def _reader(
    server: Anyone,
    community: Annotated[Label | None, Query(description="Count the members of this community only.")] = None,
    region: Annotated[
        Region | None, Query(description="Or those whose home is in this zoom-9 tile, as `9/x/y`.")
    ] = None,
) -> SnapshotReader:
    if community and region:
        raise Invalid(("region", "give a community or a region, not both"))
    return SnapshotReader(
        server.instance_of(Schemas).current, server.instance_of(SnapshotCache).latest(), community, region
    )


Reader = Annotated[SnapshotReader, Depends(_reader)]


async def _public_turn(server: Anyone, request: Request) -> AsyncIterator[None]:
    """A count that this process has worked out already needs no turn."""
    parameters = request.query_params
    question = question_of(parameters, parameters.get("community"), parameters.get("region"))
    is_count = request.url.path.endswith("/count")
    if is_count and server.instance_of(SnapshotCache).has_counted(question):
        yield
        return
    async with turn_of_address(server, request):
        yield


_IN_TURN = [Depends(_public_turn, scope="function")]
_WITH_CONDITIONS = [*_IN_TURN, ANY_PARAMETERS]
"""`queries.conditions` refuses a parameter that is no field of the profile schema."""
_CONDITIONS_IN_OPENAPI = {
    "parameters": [{key: value for key, value in each.items() if key != "example"} for each in _CONDITIONS]
}
"""Without the examples, which the explorer would send."""


@router.get("/count", dependencies=_WITH_CONDITIONS, openapi_extra={"parameters": _CONDITIONS})
def count_members(reader: Reader, request: Request) -> Count:
    """How many members meet all the conditions. Any field of the profile schema can be a parameter."""
    return reader.count(request.query_params)


@router.get("/histogram", dependencies=_WITH_CONDITIONS, openapi_extra=_CONDITIONS_IN_OPENAPI)
def get_histogram(reader: Reader, request: Request, field: Annotated[Name, _field("age")]) -> Histogram:
    """How many members hold each of a field's values."""
    return reader.histogram(field, request.query_params)


@router.get("/table", dependencies=_WITH_CONDITIONS, openapi_extra=_CONDITIONS_IN_OPENAPI)
def get_table(
    reader: Reader, request: Request, field: Annotated[Name, _field("age")], by: Annotated[Name, _field("sex")]
) -> Table:
    """How many members hold each pair of two fields' values. The fields are not assumed to be independent."""
    if field == by:
        raise Invalid(("by", "should be another field"))
    return reader.table(field, by, request.query_params)


@router.get("/mean", dependencies=_WITH_CONDITIONS, openapi_extra=_CONDITIONS_IN_OPENAPI)
def get_mean(reader: Reader, request: Request, field: Annotated[Name, _field("age")]) -> Measure:
    """The mean of an ordered field. Its interval holds however members are spread within their bands."""
    return reader.mean(field, request.query_params)


@router.get("/quantile", dependencies=_WITH_CONDITIONS, openapi_extra=_CONDITIONS_IN_OPENAPI)
def get_quantile(
    reader: Reader,
    request: Request,
    field: Annotated[Name, _field("age")],
    q: Annotated[float, Query(gt=0, lt=1, description="0.5 is the median.")] = 0.5,
) -> Measure:
    """A quantile of an ordered field. Its interval is made of whole bands."""
    return reader.quantile(field, q, request.query_params)


class GeoJson(JSONResponse):
    media_type = "application/geo+json"


@router.get("/map", dependencies=_IN_TURN, response_class=GeoJson, responses={200: {"model": ActivityMap}})
def get_map(server: Anyone) -> Response:
    """Where members are active, as GeoJSON. It is drawn once a period, so asking again never gives fresh noise."""
    return Response(server.instance_of(MapPublisher).current(), media_type=GeoJson.media_type)


@router.post("/snapshots", status_code=201, responses=problems(401, 403), dependencies=[COSTLY])
def publish_snapshot(server: Backend) -> FromSnapshot:
    """Take a snapshot now, whatever the period. A group's figures move only if ten of its members have changed."""
    snapshots.take(server, only_if_due=False)
    latest = server.instance_of(SnapshotCache).latest()
    return FromSnapshot(snapshot_at=to_time(latest.taken_at) if latest else None)
