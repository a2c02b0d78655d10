"""The requests with which the anonymizer's operations are timed."""

import base64
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from bench.routes import Server

_LAT, _LON = -33.8688, 151.2093
_FIXES, _STAYS, _REPEATS = 100, 10, 5


def time_all(server: "Server", enrolment_key: str) -> None:
    enrolling = [{"token": enrolment_key}] * _REPEATS
    server.time("POST /v1/tickets", enrolling)
    tokens = [each["device_token"] for each in server.time("POST /v1/devices", enrolling)]
    devices = [{"token": token} for token in tokens]
    _uploads(server, tokens)
    for operation in (
        "GET /v1/devices",
        "GET /v1/devices/me",
        "GET /v1/devices/me/export",
        "POST /v1/devices/me/link-codes",
        "POST /v1/devices/me/recovery-codes",
    ):
        server.time(operation, devices)
    server.time("PATCH /v1/devices/me", [each | {"json": {"k": 4}} for each in devices])
    spares = server.time("POST /v1/devices/me/tokens", devices)
    server.time("DELETE /v1/devices/{device_id}", [each | spare for each, spare in zip(devices, spares, strict=True)])
    server.time("DELETE /v1/devices/me", devices)


def _uploads(server: "Server", tokens: list[str]) -> None:
    now, here = datetime.now(UTC).replace(microsecond=0), {"lat": _LAT, "lon": _LON}

    def ago(**span: float) -> str:
        return (now - timedelta(**span)).isoformat()

    def stays(weeks: int) -> list[dict[str, Any]]:
        batch = [{"arrived": ago(weeks=weeks, hours=12 * n), **here} for n in range(_STAYS)]
        return [{"token": token, "json": {"stays": batch}} for token in tokens]

    def releases() -> Iterator[dict[str, Any]]:
        for weeks in (2, 3, 4):
            for case in stays(weeks):
                server.send("POST /v1/stays", **case)
            yield {}

    fixes = [{"time": ago(hours=5, minutes=-n), "accuracy": 12, **here} for n in range(_FIXES)]
    server.time("POST /v1/fixes", [{"token": each, "json": {"fixes": fixes}} for each in tokens], f"{_FIXES} fixes")
    server.time("POST /v1/stays", stays(1), f"{_STAYS} stays")

    second = int(now.timestamp())
    message = {"_type": "location", "tst": second - 240, **here}
    feature = {"geometry": {"coordinates": [_LON, _LAT]}, "properties": {"timestamp": ago(minutes=3)}}
    passwords = [base64.b64encode(f"bench:{each}".encode()).decode() for each in tokens]
    trackers: dict[str, list[dict[str, Any]]] = {
        "POST /v1/owntracks": [{"scheme": "Basic", "token": each, "json": message} for each in passwords],
        "POST /v1/overland": [{"token": each, "json": {"locations": [feature]}} for each in tokens],
        "POST /v1/osmand": [
            {"token": each, "params": {"id": each, "timestamp": second - 120, **here}} for each in tokens
        ],
        "GET /v1/osmand": [
            {"token": each, "params": {"id": each, "timestamp": second - 60, **here}} for each in tokens
        ],
    }
    for operation, cases in trackers.items():
        server.time(operation, cases, "one fix")
    # A tracker is told of success whatever becomes of its fix.
    status = server.send("GET /v1/devices/me", token=tokens[0])
    if refused := status["why"].get("refused_fixes"):
        raise RuntimeError(f"fixes were refused: {refused}")
    server.time("POST /v1/releases", releases(), f"{_STAYS * len(tokens)} new stays, delivered")
