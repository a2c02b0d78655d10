"""The app server, put together: its API and its worker."""

from fastapi import FastAPI, Request, Response
from starlette.datastructures import Headers

from app import auth
from app.context import App
from app.events import inviting
from app.events import routes as events
from app.imports import routes as imports
from app.places import routes as places
from app.profiles import routes as profiles
from app.profiles import snapshots
from app.profiles.store import Schemas
from app.ties import routes as ties
from app.ties.rebuild import rebuild
from app.users import friend_routes as friends
from app.users import routes as users
from app.visits import routes as visits
from hereabouts_core.limits import HOUR
from hereabouts_core.profiles import SchemaError
from hereabouts_infra.api import bearer_token, create_api
from hereabouts_infra.errors import Invalid
from hereabouts_infra.jobs import Task, Worker

_DELIVERY_BYTES = 128 << 20  # a crowd is never split, and this holds one of three million
_DESCRIPTION = """
The untrusted half of Hereabouts: ties, invitations and member statistics, from cloaked visits and noised profiles.

Press **Authorize** and give the backend key as `token`. Create the users `ada` and `ben` from the two examples of
`POST /v1/users`; the other examples use them.
"""


def build_api(server: App) -> FastAPI:
    def body_limit(path: str, headers: Headers) -> int:
        if path == "/v1/deliveries" and auth.is_delivery_key(server, bearer_token(headers.get("authorization", ""))):
            return _DELIVERY_BYTES
        return server.settings.max_body_bytes

    server.kept(Schemas).register()
    routers = [feature.router for feature in (users, friends, visits, places, ties, profiles, events, imports)]
    api = create_api("Hereabouts app server", _DESCRIPTION, routers, body_limit)
    api.state.server = server

    @api.exception_handler(SchemaError)
    async def outside_the_schema(_: Request, error: SchemaError) -> Response:
        field, _colon, reason = str(error).partition(": ")
        return Invalid((field, reason)).response()

    return api


def build_worker(server: App) -> Worker:
    tasks = {
        "ties": Task(
            lambda method=server.settings.tie_method: rebuild(server, method),
            every=server.settings.tie_rebuild_hours * HOUR,
        ),
        "snapshot": Task(lambda: snapshots.take(server, only_if_due=True), every=60),
        "waves": Task(lambda: inviting.follow_up(server), every=10),
    }
    return Worker(server.database, server.clock, tasks)
