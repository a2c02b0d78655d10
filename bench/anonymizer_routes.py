"""The requests with which the anonymizer's operations are timed."""

import base64
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from bench.server import Case, Server, extended
from bench.timing import REPEATS

_SYDNEY = {"lat": -33.8688, "lon": 151.2093}  # far from every city of the generated input
_FIXES_A_REQUEST = 100
_STAYS_A_REQUEST = 10


def time_all(server: Server, enrolment_key: str) -> None:
    enrolling = [{"token": enrolment_key}] * REPEATS
    server.time("POST /v1/tickets", enrolling)
    enrolments = server.time("POST /v1/devices", enrolling)
    devices = [{"token": enrolment["device_token"]} for enrolment in enrolments]
    now = datetime.now(UTC).replace(microsecond=0)
    _time_uploads(server, devices, now)
    _time_trackers(server, devices, now)
    _time_releases(server, devices, now)
    _time_deletion(server, devices, now)
    _time_devices(server, devices)


def _stay_uploads(devices: list[Case], latest: datetime) -> list[Case]:
    """The same stays for every device, so that they form crowds."""
    times = [latest - timedelta(hours=12 * number) for number in range(_STAYS_A_REQUEST)]
    stays = [{"arrived": time.isoformat(), **_SYDNEY} for time in times]
    return extended(devices, json={"stays": stays})


def _time_uploads(server: Server, devices: list[Case], now: datetime) -> None:
    first = now - timedelta(hours=5)
    times = [first + timedelta(minutes=number) for number in range(_FIXES_A_REQUEST)]
    fixes = [{"time": time.isoformat(), "accuracy": 12, **_SYDNEY} for time in times]
    server.time("POST /v1/fixes", extended(devices, json={"fixes": fixes}), f"{_FIXES_A_REQUEST} fixes")
    server.time("POST /v1/stays", _stay_uploads(devices, now - timedelta(weeks=1)), f"{_STAYS_A_REQUEST} stays")


def _time_trackers(server: Server, devices: list[Case], now: datetime) -> None:
    """Each tracker app's fix is a minute after the one before."""
    second = int(now.timestamp())
    tokens = [device["token"] for device in devices]

    message = {"_type": "location", "tst": second - 240, **_SYDNEY}
    passwords = [base64.b64encode(f"bench:{token}".encode()).decode() for token in tokens]
    owntracks = [{"scheme": "Basic", "token": password, "json": message} for password in passwords]
    server.time("POST /v1/owntracks", owntracks, "one fix")

    feature = {
        "geometry": {"coordinates": [_SYDNEY["lon"], _SYDNEY["lat"]]},
        "properties": {"timestamp": (now - timedelta(minutes=3)).isoformat()},
    }
    server.time("POST /v1/overland", extended(devices, json={"locations": [feature]}), "one fix")

    for method, timestamp in (("POST", second - 120), ("GET", second - 60)):
        osmand = [{"token": token, "params": {"id": token, "timestamp": timestamp, **_SYDNEY}} for token in tokens]
        server.time(f"{method} /v1/osmand", osmand, "one fix")

    # A tracker is told of success whatever becomes of its fix.
    status = server.send("GET /v1/devices/me", token=tokens[0])
    if refused := status["why"].get("refused_fixes"):
        raise RuntimeError(f"fixes were refused: {refused}")


def _time_releases(server: Server, devices: list[Case], now: datetime) -> None:
    def after_new_stays() -> Iterator[Case]:
        for weeks in (2, 3, 4):
            for upload in _stay_uploads(devices, now - timedelta(weeks=weeks)):
                server.send("POST /v1/stays", **upload)
            yield {}

    server.time("POST /v1/releases", after_new_stays(), f"{_STAYS_A_REQUEST * len(devices)} new stays, delivered")


def _time_deletion(server: Server, devices: list[Case], now: datetime) -> None:
    for upload in _stay_uploads(devices, now - timedelta(weeks=5, days=1)):
        server.send("POST /v1/stays", **upload)
    week = {"from": (now - timedelta(weeks=6)).isoformat(), "to": (now - timedelta(weeks=5)).isoformat()}
    answers = server.time("DELETE /v1/stays", extended(devices, params=week), f"{_STAYS_A_REQUEST} waiting stays")
    if any(answer["deleted"] != _STAYS_A_REQUEST for answer in answers):
        raise RuntimeError(f"the stays to delete were not all waiting: {answers}")


def _time_devices(server: Server, devices: list[Case]) -> None:
    for operation in (
        "GET /v1/devices",
        "GET /v1/devices/me",
        "GET /v1/devices/me/export",
        "POST /v1/devices/me/link-codes",
        "POST /v1/devices/me/recovery-codes",
    ):
        server.time(operation, devices)
    server.time("PATCH /v1/devices/me", extended(devices, json={"k": 4}))
    spares = server.time("POST /v1/devices/me/tokens", devices)
    revocations = [device | {"device_id": spare["device_id"]} for device, spare in zip(devices, spares, strict=True)]
    server.time("DELETE /v1/devices/{device_id}", revocations)
    server.time("DELETE /v1/devices/me", devices)
