"""Every public call of the SDK, each beside the least that its kind of work can cost."""

import asyncio
import json
import os
import secrets
import statistics
import time
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple, TypeVar

import httpx
from lxml import etree
from pydantic_core import to_json

import client_sdk
from bench.timing import Report, python, seconds
from client_sdk import AsyncClient, Client, Fix, History, PrivateZone, Profile, Shield, Stay, Upload
from hereabouts_tools.keys import Credentials

Item = TypeVar("Item")

_REPEATS, _FEW_REPEATS = 5, 3
_LAT, _LON = -37.8136, 144.9631
_PROFILE = Profile(birth_year=1995, sex="female", activities={"hiking": "intermediate"}, home=(_LAT, _LON))


class Ceiling(NamedTuple):
    name: str
    work: Callable[[], object]


@dataclass
class Bench:
    report: Report
    credentials: Credentials
    bare_url: str
    folder: Path
    http: httpx.Client
    cleanup: ExitStack
    timed: set[str] = field(default_factory=set)

    def time(
        self, call: str, work: Callable[[Item], object], items: Iterable[Item], by: Ceiling, note: str = ""
    ) -> None:
        """Report the median of one call for each item. Making an item is not timed."""
        times = [seconds(partial(work, item)) for item in items]
        repeats = len(times) if max(times) > 0.05 else 15
        self.report.time(call, statistics.median(times), by.name, seconds(by.work, repeats), note)
        self.timed.add(call)

    def post(self, url: str, key: str, body: object = None) -> Any:
        return self.http.post(url, json=body, headers={"Authorization": f"Bearer {key}"}).raise_for_status().json()

    def backend(self, path: str, body: object) -> Any:
        return self.post(f"{self.credentials.app_url}/v1/{path}", self.credentials.backend_key, body)

    def ticket(self) -> str:
        return str(self.post(f"{self.credentials.anonymizer_url}/v1/tickets", self.credentials.enrolment_key)["ticket"])

    def user(self) -> dict[str, str]:
        made = self.backend("users", {"id": f"bench-{secrets.token_hex(6)}", "discoverable": True})
        return {"user_id": made["id"], "user_token": made["token"]}

    def client(self, user: dict[str, str], transport: httpx.BaseTransport | None = None) -> Client:
        client = Client(
            self.folder / secrets.token_hex(6),
            app_url=self.credentials.app_url,
            anonymizer_url=self.credentials.anonymizer_url,
            user_id=user["user_id"],
            user_token=user["user_token"],
            timeout=600,
            retries=0,
            transport=transport,
        )
        return self.cleanup.enter_context(client)

    def route(self) -> Ceiling:
        return Ceiling("bare route", lambda: self.http.get(self.bare_url).raise_for_status())

    def upload(self, fixes: list[Fix]) -> Ceiling:
        url, headers = f"{self.bare_url}/v1/fixes", {"Content-Type": "application/json"}
        return Ceiling(
            "bare route that validates as many fixes",
            lambda: self.http.post(url, content=to_json({"fixes": fixes}), headers=headers).raise_for_status(),
        )

    def write(self, content: object) -> Ceiling:
        def work() -> None:
            with (self.folder / "written").open("wb") as file:
                file.write(to_json(content))
                file.flush()
                os.fsync(file.fileno())

        return Ceiling("fsynced write", work)

    def read(self, content: bytes) -> Ceiling:
        (path := self.folder / secrets.token_hex(6)).write_bytes(content)
        return Ceiling("reading it from a JSON file", partial(_load, path))


class Switch(httpx.HTTPTransport):
    """A network that can be turned off."""

    is_on = True

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not self.is_on:
            raise httpx.ConnectError("offline")
        return super().handle_request(request)


def run(report: Report, credentials: Credentials, bare_url: str, data: Path) -> None:
    with ExitStack() as cleanup:
        # Beside the databases, since the system's temporary folder may be in memory, where fsync is free.
        folder = Path(cleanup.enter_context(TemporaryDirectory(dir=data)))
        http = cleanup.enter_context(httpx.Client(trust_env=False, timeout=600))
        bench = Bench(report, credentials, bare_url, folder, http, cleanup)
        nothing = Ceiling("python -c pass", lambda: python("-c", "pass"))
        bench.time("import client_sdk", partial(python, "-c"), ["import client_sdk"] * _FEW_REPEATS, nothing)
        _readers(bench)
        _uploads(bench)
        _life_of_a_device(bench)
    calls = {f"Client.{name}" for name in vars(Client) if not name.startswith("_")}
    if missed := (calls | {name for name in client_sdk.__all__ if name.islower()}) - bench.timed:
        raise RuntimeError(f"not timed in the SDK: {', '.join(sorted(missed))}")


def _fixes(count: int) -> list[Fix]:
    """One every ten seconds, of someone who stays half an hour and then walks as long."""
    first = datetime.now(UTC).replace(microsecond=0) - timedelta(seconds=10 * count)
    steps = ((n, n // 360 % 20 * 180 + max(n % 360 - 180, 0)) for n in range(count))
    return [
        Fix(time=first + timedelta(seconds=10 * n), lat=round(_LAT + step / 1e4, 7), lon=_LON, accuracy=10)
        for n, step in steps
    ]


def _gpx(path: Path, fixes: list[Fix]) -> Path:
    points = "".join(f'<trkpt lat="{f.lat}" lon="{f.lon}"><time>{f.time:%FT%TZ}</time></trkpt>\n' for f in fixes)
    track = f"<trk><type>hiking</type><trkseg>\n{points}</trkseg></trk>"
    path.write_text(f'<?xml version="1.0"?><gpx version="1.1" xmlns="http://www.topografix.com/GPX/1/1">{track}</gpx>')
    return path


def _records(path: Path, fixes: list[Fix]) -> Path:
    locations = [
        {"latitudeE7": round(f.lat * 1e7), "longitudeE7": round(f.lon * 1e7), "accuracy": 10, "timestamp": f.time}
        for f in fixes
    ]
    path.write_bytes(to_json({"locations": locations}, indent=2))
    return path


def _readers(bench: Bench) -> None:
    def read_points(count: int, path: Path) -> None:
        if sum(1 for _ in client_sdk.read_points(path)) != count:
            raise RuntimeError(f"{path.name} was not read whole")

    for count in (1000, 50_000):
        fixes = _fixes(count)
        gpx, records = _gpx(bench.folder / "hike.gpx", fixes), _records(bench.folder / "Records.json", fixes)
        as_json = Ceiling("json.loads", partial(_load, records))
        for path, parse in ((gpx, Ceiling("lxml.etree.parse", partial(etree.parse, gpx))), (records, as_json)):
            paths, note = [path] * _FEW_REPEATS, f"{path.name}, {count:,} points"
            bench.time("read_points", partial(read_points, count), paths, parse, note)
            bench.time("read_history", client_sdk.read_history, paths, parse, note)
        history = client_sdk.read_history(gpx, records)
        saved = Ceiling("json.loads of its stays", partial(json.loads, to_json(history.stays)))
        bench.time(
            "derive_profile", client_sdk.derive_profile, [history] * _REPEATS, saved, f"{len(history.stays)} stays"
        )


def _load(path: Path) -> object:
    return json.loads(path.read_bytes())


def _require(upload: Upload, *, queued: int = 0) -> None:
    if upload.refused or upload.queued != queued or not (upload.accepted or queued):
        raise RuntimeError(f"an upload went wrong: {upload}")


def _uploads(bench: Bench) -> None:
    """Each repeat is another person's, so that none is a retry."""

    def devices(count: int, network: Switch | None = None) -> list[Client]:
        clients = [bench.client(bench.user(), network) for _ in range(count)]
        for client in clients:
            client.enrol(bench.ticket())
        return clients

    def time_fixes(fixes: list[Fix], repeats: int) -> None:
        note, network = f"{len(fixes):,} fixes", Switch()
        online, offline, sent = devices(repeats), devices(repeats, network), bench.upload(fixes)
        bench.time("Client.upload_fixes", lambda each: _require(each.upload_fixes(fixes)), online, sent, note)
        network.is_on = False
        bench.time(
            "Client.upload_fixes",
            lambda each: _require(each.upload_fixes(fixes), queued=len(fixes)),
            offline,
            bench.write(fixes),
            f"{note}, queued offline",
        )
        network.is_on = True
        bench.time("Client.flush", lambda each: _require(each.flush()), offline, sent, note)

    def time_stays(fixes: list[Fix]) -> None:
        stays, note = [Stay(arrived=f.time, lat=f.lat, lon=f.lon) for f in fixes], f"{len(fixes):,} stays"
        calls: dict[str, Callable[[Client], None]] = {
            "upload_stays": lambda each: _require(each.upload_stays(stays)),
            "upload_history": lambda each: _require(each.upload_history(History(stays))),
        }
        for name, work in calls.items():
            bench.time(f"Client.{name}", work, devices(_FEW_REPEATS), bench.upload(fixes), note)

    time_fixes(_fixes(10), _REPEATS)
    time_fixes(_fixes(10_000), _FEW_REPEATS)
    (last,) = _fixes(1)
    for count in (10, 1000):
        time_stays([last.model_copy(update={"time": last.time - timedelta(hours=n)}) for n in range(count)])
    gpx = _gpx(bench.folder / "hike.gpx", _fixes(1000))
    both = Ceiling("lxml.etree.parse and a bare route", lambda: (etree.parse(gpx), bench.route().work()))
    clients = devices(_REPEATS)
    bench.time(
        "Client.upload_activity", lambda each: _require(each.upload_activity(gpx)), clients, both, "1,000 points"
    )


def _life_of_a_device(bench: Bench) -> None:
    users, clients, route = [bench.user() for _ in range(_REPEATS)], list[Client](), bench.route()
    small = bench.write(_PROFILE)
    bench.time("Client(…)", lambda user: clients.append(bench.client(user)), users, small, "a new state file")
    tickets = {client: bench.ticket() for client in clients}
    _give_visits_and_an_invitation(bench, [user["user_id"] for user in users])

    def each(name: str, work: Callable[[Client], object], by: Ceiling, note: str = "") -> None:
        bench.time(f"Client.{name}", work, clients, by, note)

    each("enrol", lambda client: client.enrol(tickets[client]), route, "two requests, on new connections")
    each("status", Client.status, route)
    each("devices", Client.devices, route)
    each("export_data", Client.export_data, route, "two requests")
    codes = dict[Client, str]()
    each("replace_recovery_code", lambda client: codes.update({client: client.replace_recovery_code()}), route)
    second = {client: bench.client(user) for client, user in zip(clients, users, strict=True)}
    each("join", lambda client: second[client].join(codes[client]), route, "on new connections")
    lost = {client: next(one.id for one in client.devices() if not one.is_this_one) for client in clients}
    each("revoke_device", lambda client: client.revoke_device(lost[client]), route, "two requests")
    each("change_terms", lambda client: client.change_terms(k=6), route)
    each("set_shield", lambda client: client.set_shield(Shield(zones=[PrivateZone(lat=_LAT, lon=_LON)])), small)
    each("set_profile", lambda client: client.set_profile(_PROFILE), small)
    each("update_schema", Client.update_schema, route)
    each("send_report", Client.send_report, route, "drawn, saved and sent")
    each("send_report", Client.send_report, route, "sent again")
    each("visits", Client.visits, route, "100 visits")
    each("ties", Client.ties, route, "none yet")
    each("invitations", Client.invitations, route, "one invitation")
    invited, exported = {client: client.invitations()[0] for client in clients}, clients[0].export_state()
    saved = bench.read(exported)
    each("profile", Client.profile, bench.read(to_json(_PROFILE)))
    each("disclosure", lambda client: client.disclosure(invited[client]), saved)
    each("decline", lambda client: client.decline(invited[client]), route)
    each("accept", lambda client: client.accept(invited[client]), route)
    each("withdraw", lambda client: client.withdraw(invited[client]), route)
    each("privacy_statement", Client.privacy_statement, saved)
    each("export_state", Client.export_state, saved)
    phones = [bench.client(users[0]) for _ in clients]
    bench.time("Client.import_state", lambda new: new.import_state(exported), phones, bench.write(json.loads(exported)))
    asynchronous = asyncio.run(_time_async(AsyncClient(clients[0])))
    bench.report.time("AsyncClient.status", asynchronous, route.name, seconds(route.work, 15), "all wrap alike")
    bench.time("Client.erase", Client.erase, clients[:_FEW_REPEATS], route, "two requests")
    each("close", Client.close, Ceiling("opening and closing a file", lambda: Path(os.devnull).open().close()))


def _give_visits_and_an_invitation(bench: Bench, ids: list[str]) -> None:
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    hours = [(hour - timedelta(hours=n)).isoformat() for n in range(101)]
    cloaks = [{"zoom": 14, "x": 14789, "y": 10053, "start": hours[n + 1], "end": hours[n]} for n in range(100)]
    bench.backend("imports/visits", {"visits": [cloak | {"user_id": each} for each in ids for cloak in cloaks]})
    event = {"title": "Hike", "starts_at": (hour + timedelta(weeks=1)).isoformat(), "lat": _LAT, "lon": _LON}
    seats = {"organizer_id": bench.user()["user_id"], "capacity": len(ids), "min_friends": 0, "invite": ids}
    bench.backend("events", event | seats)


async def _time_async(client: AsyncClient) -> float:
    times = []
    for _ in range(_REPEATS):
        began = time.perf_counter()
        await client.status()
        times.append(time.perf_counter() - began)
    return statistics.median(times)
