"""A short way to the four reads that phones make most.

FastAPI's routing and parameter handling cost more than these reads do. So a request in its plainest form goes straight
to the route's own function. Anything else, and any refusal, takes the usual way, which alone words the errors.
"""

import re
from collections.abc import Callable
from contextlib import suppress

from fastapi import Request, Response
from pydantic import BaseModel
from starlette.routing import BaseRoute
from starlette.types import ASGIApp, Receive, Scope, Send

from app.auth import Call, authenticate
from app.context import App
from app.events import invitation_routes
from app.stats import routes as stats
from app.ties import routes as ties
from app.visits import routes as visits
from hereabouts_core.profiles import SchemaError
from hereabouts_infra.http.errors import ApiError
from hereabouts_infra.http.pages import DEFAULT_LIMIT, PageRequest, as_json

_LISTS: dict[str, Callable[[Call, str, PageRequest], Response | BaseModel]] = {
    "ties": ties.list_ties,
    "visits": visits.list_visits,
    "invitations": invitation_routes.list_user_invitations,
}
_A_LIST = re.compile(rf"/v1/users/([^/%\x00-\x1f\x7f]+)/({'|'.join(_LISTS)})")
_A_LIMIT = re.compile(rb"(?:limit=([1-9][0-9]{0,2}|1000))?")
_ROUTES: dict[object, BaseRoute] = {
    getattr(route, "endpoint", None): route
    for feature in (ties, visits, invitation_routes, stats)
    for route in feature.router.routes
}


class Express:
    def __init__(self, app: ASGIApp, server: App) -> None:
        self._app, self._server = app, server

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = None
        if scope.get("method") == "GET":
            with suppress(ApiError, SchemaError):
                answer = await self._answer(scope)
        response = as_json(answer) if isinstance(answer, BaseModel) else answer
        await (response or self._app)(scope, receive, send)

    async def _answer(self, scope: Scope) -> Response | BaseModel | None:
        request, server = Request(scope), self._server
        sharing = server.database.look_up.sharing_round_trips
        if (path := _A_LIST.fullmatch(scope["path"])) and (limit := _A_LIMIT.fullmatch(scope["query_string"])):
            scope["route"], paging = _ROUTES[read := _LISTS[path[2]]], PageRequest(int(limit[1] or DEFAULT_LIMIT), None)
            return await sharing(lambda: read(authenticate.identify(server, request), path[1], paging))
        if scope["path"] == "/v1/stats/count" and not {"community", "region"} & request.query_params.keys():
            scope["route"] = _ROUTES[stats.count_members]
            return await sharing(lambda: stats.count_members(stats.asking(server), request))
        return None
