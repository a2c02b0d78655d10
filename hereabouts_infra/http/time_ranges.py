"""A range of time, given in a query string as `from` and `to`."""

from typing import Annotated, NamedTuple

from fastapi import Depends, Query
from pydantic import AwareDatetime

from hereabouts_core.limits import CLOCK_SKEW, DAY, EARLIEST_CLOAK_TIME
from hereabouts_core.wire import to_seconds
from hereabouts_infra.http.errors import Invalid, Unavailable
from hereabouts_infra.runtime.clock import SteadyClock

MOST_DELETED_AHEAD = DAY
"""A deleted range keeps out what comes later. A fast clock may carry one this far into the future, and no further."""


class TimeRange(NamedTuple):
    since: int
    until: int

    def so_far(self, now: int) -> "TimeRange | None":
        """The part that is not in the future. "Everything" is asked for with a range that never ends."""
        past = TimeRange(max(self.since, EARLIEST_CLOAK_TIME), min(self.until, now + CLOCK_SKEW))
        return past if past.since < past.until else None

    def time_of_deleting(self, clock: SteadyClock) -> int:
        """The time for `so_far`. A deleted range stays empty for good, so no clock that may be days fast ends it."""
        now = clock()
        if self.until > now + CLOCK_SKEW and now > clock.at_least() + MOST_DELETED_AHEAD:
            raise Unavailable("to: the server is not yet sure of the time; give the present, or retry in five minutes")
        return now


ALL_TIME = TimeRange(-(2**62), 2**62)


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


async def _time_filter(
    since: Annotated[AwareDatetime | None, Query(alias="from", description="Only what ends after this.")] = None,
    until: Annotated[AwareDatetime | None, Query(alias="to", description="Only what starts before this.")] = None,
) -> TimeRange:
    if since and until:
        return await _time_range(since, until)
    return TimeRange(to_seconds(since) if since else ALL_TIME.since, to_seconds(until) if until else ALL_TIME.until)


TimeFilter = Annotated[TimeRange, Depends(_time_filter)]
"""For a list. Either end may be left out."""
