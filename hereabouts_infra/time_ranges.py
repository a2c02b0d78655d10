"""A range of time, given in a query string as `from` and `to`."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Query
from pydantic import AwareDatetime

from hereabouts_core.wire import to_seconds
from hereabouts_infra.errors import Invalid


class TimeRange(NamedTuple):
    since: int
    until: int


async def _time_range(
    since: Annotated[
        AwareDatetime, Query(alias="from", openapi_examples={"example": {"value": "2026-06-01T00:00:00Z"}})
    ],
    until: Annotated[AwareDatetime, Query(alias="to", openapi_examples={"example": {"value": "2026-06-08T00:00:00Z"}})],
) -> TimeRange:
    if until <= since:
        raise Invalid(("to", "should be after from"))
    return TimeRange(to_seconds(since), to_seconds(until))


AskedRange = Annotated[TimeRange, Depends(_time_range)]
