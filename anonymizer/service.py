"""The anonymizer, put together: its API and its worker."""

from fastapi import FastAPI
from starlette.types import Scope

from anonymizer import delivery, release, retention, routes, trackers
from anonymizer.context import Anonymizer
from hereabouts_core.limits import HOUR
from hereabouts_infra.api import create_api
from hereabouts_infra.gate import Terms
from hereabouts_infra.jobs import Task, Worker
from hereabouts_infra.rate_limits import RateLimiter

_DESCRIPTION = """
The trusted half of Hereabouts. It takes positions under a pseudonym, and passes them on to the app server only as
cloaks that at least *k* people share.

Press **Authorize** and give the enrolment key, call `POST /v1/devices`, then give the `device_token` from its answer.
"""


def build_api(server: Anonymizer) -> FastAPI:
    def terms(scope: Scope, authorization: str, address: str) -> Terms:
        caller = authorization or address
        # OwnTracks on iOS throws a message away on any 4xx.
        is_tracker = scope["path"] in ("/v1/owntracks", "/v1/overland", "/v1/osmand")
        return Terms(settings.max_body_bytes, settings.requests_per_minute, caller, retries_on_429=not is_tracker)

    settings, limiter = server.settings, RateLimiter(server.database, server.clock)
    api = create_api("Hereabouts anonymizer", _DESCRIPTION, [routes.router, trackers.router], terms, limiter)
    api.state.server = server
    return api


def build_worker(server: Anonymizer) -> Worker:
    tasks = {
        "release": Task(lambda: release.release(server), every=60),
        "compact": Task(lambda: retention.compact(server), every=server.settings.compact_hours * HOUR),
        "deliver": Task(lambda: {"crowds": delivery.deliver(server)}, every=2),
        "retention": Task(lambda: retention.expire(server), every=60),
    }
    return Worker(server.database, server.clock, tasks)
