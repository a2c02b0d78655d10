"""The requests with which the app server's operations are timed."""

import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

from hereabouts_core.default_schema import DEFAULT_SCHEMA

if TYPE_CHECKING:
    from bench.routes import Server

Cases = list[dict[str, Any]]

_USER, _EVENT = "/v1/users/{user_id}", "/v1/events/{event_id}"
_REPEATS, _FEW_REPEATS, _CLUB, _FRIENDS, _VISITS = 5, 3, 100, 10, 20


def time_all(server: "Server", new_link_code: Callable[[], str], delivery_key: str) -> None:
    """Five users act with their own tokens, among a club of imported ones."""
    prefix = f"bench-{secrets.token_hex(4)}"
    new = [{"json": {"id": f"{prefix}-user-{n}", "discoverable": True}} for n in range(_REPEATS)]
    users = [{"user_id": each["id"], "token": each["token"]} for each in server.time("POST /v1/users", new)]
    ids, club = [user["user_id"] for user in users], [f"{prefix}-{n}" for n in range(_CLUB)]
    _imports(server, ids, club)
    crowds = [[each | {"members": [secrets.token_hex(16) for _ in range(5)]} for each in _cloaks()] for _ in users]
    deliveries = [{"token": delivery_key, "json": {"crowds": each}} for each in crowds]
    server.time("POST /v1/deliveries", deliveries, f"{_VISITS} crowds of 5")
    server.time(f"PUT {_USER}/link", (user | {"json": {"link_code": new_link_code()}} for user in users))
    _accounts(server, users)
    _statistics(server)
    _events(server, users)
    server.time(f"GET {_USER}/export", users)
    server.time("GET /v1/changes", [{}] * _REPEATS)
    _ties(server, users, club)

    now = datetime.now(UTC)
    week = {"from": (now - timedelta(weeks=1)).isoformat(), "to": now.isoformat()}
    server.time(f"DELETE {_USER}/visits", _with(users, params=week)[:_FEW_REPEATS])
    server.time(f"DELETE {_USER}/link", users)
    server.time(f"DELETE {_USER}", users[:_FEW_REPEATS])


def _with(cases: Cases, **more: Any) -> Cases:
    return [case | more for case in cases]


def _cloaks() -> Cases:
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    windows = [(hour - timedelta(days=n + 1), hour - timedelta(days=n + 1, hours=-1)) for n in range(_VISITS)]
    return [
        {"zoom": 14, "x": 15073 + n % 4, "y": 9831, "start": start.isoformat(), "end": end.isoformat()}
        for n, (start, end) in enumerate(windows)
    ]


def _report() -> dict[str, Any]:
    truth = {"age": ["25-29"], "sex": ["female"], "activity": ["hiking"]}
    return DEFAULT_SCHEMA.perturb(truth, "balanced", None).model_dump(mode="json")


def _imports(server: "Server", ids: list[str], club: list[str]) -> None:
    """Each request brings a new fifth of the club, who are all friends with one of the users."""
    parts = [(user, club[n::_REPEATS]) for n, user in enumerate(ids)]
    batches: dict[str, list[Cases]] = {
        "users": [[{"id": each, "discoverable": True} for each in part] for _, part in parts],
        "friendships": [
            [{"user_a": each, "user_b": user} for each in part]
            + [{"user_a": a, "user_b": b} for a in part for b in club[club.index(a) + 1 :][: _FRIENDS // 2]]
            for user, part in parts
        ],
        "visits": [[at | {"user_id": each} for each in (user, *part) for at in _cloaks()] for user, part in parts],
        "reports": [[{"user_id": each, "report": _report()} for each in part] for _, part in parts],
    }
    for kind, each in batches.items():
        server.time(f"POST /v1/imports/{kind}", [{"json": {kind: batch}} for batch in each], f"{len(each[0])} {kind}")
    checks = [{"json": {"user_ids": part}} for _, part in parts]
    server.time("POST /v1/imports/report-checks", checks, f"{len(parts[0][1])} users")


def _accounts(server: "Server", users: Cases) -> None:
    pairs = [user | {"other": users[n - 1]["user_id"]} for n, user in enumerate(users)]
    for operation, cases in {
        f"GET {_USER}": users,
        f"PATCH {_USER}": _with(users, json={"community": "bench"}),
        f"PUT {_USER}/profile": _with(users, json=_report()),
        f"GET {_USER}/profile": users,
        f"GET {_USER}/visits": users,
        f"GET {_USER}/friends": users,
        f"PUT {_USER}/friends/{{other}}": pairs,
        f"GET {_USER}/friend-requests": users,
        f"DELETE {_USER}/friends/{{other}}": pairs,
        f"PUT {_USER}/blocks/{{other}}": pairs,
        f"GET {_USER}/blocks": users,
        f"DELETE {_USER}/blocks/{{other}}": pairs,
        f"PUT {_USER}/dismissals/{{other}}": pairs,
        f"DELETE {_USER}/dismissals/{{other}}": pairs,
        f"GET {_USER}/tokens": users,
        "GET /v1/places": users,
        "GET /v1/profile-schema": users,
    }.items():
        server.time(operation, cases)
    spares = zip(users, server.time(f"POST {_USER}/tokens", users), strict=True)
    server.time(f"DELETE {_USER}/tokens/{{token_id}}", [user | {"token_id": new["token_id"]} for user, new in spares])


def _statistics(server: "Server") -> None:
    server.time("POST /v1/stats/snapshots", [{}] * _FEW_REPEATS)
    for figure, params in {
        "count": {"age": "20-29", "activity": "hiking"},
        "histogram": {"field": "age"},
        "table": {"field": "age", "by": "sex"},
        "mean": {"field": "age"},
        "quantile": {"field": "age"},
    }.items():
        if reason := server.time(f"GET /v1/stats/{figure}", [{"params": params}] * _REPEATS)[0].get("reason"):
            raise RuntimeError(f"there was no {figure} to time: {reason}")
    server.time("GET /v1/stats/map", [{}] * _REPEATS, "drawn already")


def _events(server: "Server", users: Cases) -> None:
    soon, later = ((datetime.now(UTC) + timedelta(weeks=weeks)).isoformat() for weeks in (1, 2))
    terms = {"title": "Hike", "starts_at": soon, "lat": -33.87, "lon": 151.21, "capacity": 4, "min_friends": 2}
    drafts = [
        user | {"json": terms | {"organizer_id": user["user_id"], "requirements": {"age": "20-39"}}} for user in users
    ]
    server.time("POST /v1/events/previews", drafts)
    made = zip(users, server.time("POST /v1/events", drafts), strict=True)
    events = [user | {"event_id": event["id"]} for user, event in made]
    by_backend = [{"event_id": event["event_id"]} for event in events]
    server.time(f"POST {_EVENT}/waves", by_backend)
    named = [event | {"json": {"user_ids": [users[n - 1]["user_id"]]}} for n, event in enumerate(by_backend)]
    server.time(f"POST {_EVENT}/invitations", named)
    received = zip(users, server.time(f"GET {_USER}/invitations", users), strict=True)
    replies = [user | {"invitation_id": page["items"][0]["id"]} for user, page in received]
    for operation, cases in {
        "POST /v1/invitations/{invitation_id}/decline": replies,
        "POST /v1/invitations/{invitation_id}/accept": replies,
        f"GET {_EVENT}/attendees": events,
        "POST /v1/invitations/{invitation_id}/withdraw": replies,
        "GET /v1/events": users,
        f"GET {_EVENT}": events,
        f"GET {_EVENT}/invitations": by_backend,
        f"GET {_EVENT}/calendar.ics": events,
        f"PATCH {_EVENT}": _with(events, json={"title": "A longer hike"}),
        f"POST {_EVENT}/copies": _with(events, json={"starts_at": later}),
        f"POST {_EVENT}/cancel": events,
    }.items():
        server.time(operation, cases)


def _ties(server: "Server", users: Cases, club: list[str]) -> None:
    """The lists are read after the rebuild, so that they are not empty."""
    pairs = [{"json": {"pairs": [{"user_id": user["user_id"], "other_id": each} for each in club]}} for user in users]
    server.time("POST /v1/ties/scores", pairs, f"{len(club)} pairs")
    (rebuild,) = server.time("POST /v1/ties/rebuilds", [{}], "queueing only")
    progress, which = "GET /v1/ties/rebuilds/{rebuild_id}", {"rebuild_id": rebuild["id"]}
    while rebuild["status"] != "done":
        if rebuild["status"] == "failed":
            raise RuntimeError(f"the tie rebuild failed: {rebuild['error']}")
        time.sleep(0.2)
        rebuild = server.send(progress, **which)
    server.time(progress, [which] * _REPEATS)
    lists = zip(users, server.time(f"GET {_USER}/ties", users), strict=True)
    server.time(f"GET {_USER}/ties/{{other}}", [user | {"other": ties["items"][0]["user_id"]} for user, ties in lists])
