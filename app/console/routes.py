from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, date, datetime
from importlib.resources import files
from typing import Annotated, Any
from urllib.parse import parse_qs, urlencode

import jinja2
from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.concurrency import run_in_threadpool

from app.console import drawing, session, views
from app.console.drawing import Viewport
from app.context import App
from app.users.auth import Anyone
from hereabouts_core.wire import Label
from hereabouts_infra.http.errors import NotFound

router = APIRouter(prefix="/console", include_in_schema=False)

_POLICY = (
    "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; frame-ancestors 'none'; base-uri 'none'"
)

Text = Annotated[str, Query(max_length=200, pattern=r"^[^\x00]*$")]


def _when(time: datetime | int, spelling: str = "%Y-%m-%d %H:%M") -> str:
    if not isinstance(time, datetime):
        time = datetime.fromtimestamp(int(time), UTC)
    return time.strftime(spelling)


def _link(page: str, **parameters: object) -> str:
    given = {name: value for name, value in parameters.items() if value is not None}
    return f"/console/{page}?{urlencode(given)}"


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("app.console"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {
    "when": _when,
    "number": "{:,.0f}".format,
    "percent": "{:.0%}".format,
    "longest": drawing.longest,
}
_TEMPLATES.globals["link"] = _link


def _render(template: str, status: int = 200, **context: Any) -> Response:
    html = _TEMPLATES.get_template(f"{template}.html").render(context)
    return HTMLResponse(html, status, {"Content-Security-Policy": _POLICY, "Referrer-Policy": "same-origin"})


def _page(
    request: Request, template: str, view: Callable[..., views.Context], *arguments: Any, **context: Any
) -> Response:
    """For someone signed in, render the template with `context` and with what `view` finds for `arguments`."""
    server: App = request.app.state.server
    if not session.is_signed_in(server, request):
        return RedirectResponse("/console/sign-in", 303)
    try:
        with server.database.snapshot() as connection:
            return _render(template, now=server.clock(), **view(server, connection, *arguments), **context)
    except NotFound:
        return _render("missing", 404)


@router.get("/style.css")
def style() -> Response:
    return Response(files("app.console").joinpath("style.css").read_bytes(), media_type="text/css")


@router.get("/sign-in")
def sign_in_form() -> Response:
    return _render("sign_in", refused=False)


@router.post("/sign-in")
async def sign_in(server: Anyone, request: Request) -> Response:
    body = await request.body()
    form = parse_qs(body.decode(errors="replace"))
    key = form["key"][0].strip() if "key" in form else ""
    cookie = await run_in_threadpool(session.cookie_for, server, key)
    if cookie is None:
        return _render("sign_in", 401, refused=True)
    # The new cookie replaces the browser's earlier one, whose session could then never be signed out.
    await run_in_threadpool(session.end, server, request)
    response = RedirectResponse("/console", 303)
    is_tls = request.url.scheme == "https"
    response.set_cookie(
        session.COOKIE, cookie, session.LIFE, path="/console", secure=is_tls, httponly=True, samesite="strict"
    )
    return response


@router.post("/sign-out")
def sign_out(server: Anyone, request: Request) -> Response:
    session.end(server, request)
    response = RedirectResponse("/console/sign-in", 303)
    response.delete_cookie(session.COOKIE, "/console")
    return response


@router.get("")
@router.get("/")
def overview(request: Request) -> Response:
    return _page(request, "overview", views.overview)


@router.get("/map")
def cloak_map(
    request: Request,
    lat: Annotated[float, Query(ge=-85, le=85)] = 0,
    lon: Annotated[float, Query(ge=-180, le=180)] = 0,
    zoom: Annotated[float | None, Query(ge=0, le=16)] = None,
    since: Text = "",
    until: Text = "",
) -> Response:
    view = None if zoom is None else Viewport(lat, lon, zoom)
    first = _date(since)
    last = _date(until)
    return _page(request, "map", views.cloak_map, view, first, last, since=first, until=last)


def _date(text: str) -> date | None:
    with suppress(ValueError):
        return date.fromisoformat(text)
    return None


@router.get("/crowds")
def crowds(request: Request) -> Response:
    return _page(request, "crowds", views.crowds)


@router.get("/people")
def people(request: Request, search: Text = "") -> Response:
    return _page(request, "people", views.people, search.strip())


@router.get("/person")
def person(request: Request, user_id: Annotated[Label, Query(alias="id")]) -> Response:
    return _page(request, "person", views.person, user_id)


@router.get("/events")
def events(request: Request) -> Response:
    return _page(request, "events", views.event_list)


@router.get("/event")
def event(
    request: Request, event_id: Annotated[Label, Query(alias="id")], wave: Annotated[int | None, Query(ge=1)] = None
) -> Response:
    return _page(request, "event", views.event, event_id, wave)


@router.get("/statistics")
def statistics(request: Request, community: Text = "") -> Response:
    return _page(request, "statistics", views.statistics, community, request.query_params)
