"""The anonymizer, put together: its API and its worker."""

from fastapi import FastAPI

from anonymizer import delivery, release, retention, routes, trackers
from anonymizer.context import Anonymizer
from hereabouts_core.limits import HOUR
from hereabouts_infra.api import create_api
from hereabouts_infra.jobs import Task, Worker

_DESCRIPTION = """
The trusted half of Hereabouts. It takes positions under a pseudonym, and passes them on to the app server only as
cloaks that at least *k* people share.

Press **Authorize** and give the enrolment key, call `POST /v1/devices`, then give the `device_token` from its answer.
"""


def build_api(server: Anonymizer) -> FastAPI:
    api = create_api(
        "Hereabouts anonymizer",
        _DESCRIPTION,
        [routes.router, trackers.router],
        lambda *_: server.settings.max_body_bytes,
    )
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
