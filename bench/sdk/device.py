"""The other calls, in the order of a device's life."""

import asyncio
import json
import os
import statistics
import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic_core import to_json

from bench.sdk.harness import FEW_REPEATS, REPEATS, Bench, Ceiling
from bench.sdk.tracks import LAT, LON
from bench.timing import seconds
from client_sdk import AsyncClient, Client, PrivateZone, Profile, Shield

_PROFILE = Profile(birth_year=1995, sex="female", activities={"hiking": "intermediate"}, home=(LAT, LON))


def time_all(bench: Bench) -> None:
    users, clients, route = [bench.user() for _ in range(REPEATS)], list[Client](), bench.route()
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
    each("set_shield", lambda client: client.set_shield(Shield(zones=[PrivateZone(lat=LAT, lon=LON)])), small)
    each("set_profile", lambda client: client.set_profile(_PROFILE), small)
    each("update_schema", Client.update_schema, route)
    each("send_report", Client.send_report, route, "looked for, drawn, saved and sent")
    each("send_report", Client.send_report, route, "looked for and sent again")
    each("visits", Client.visits, route, "100 visits")
    now = datetime.now(UTC)
    each("delete_visits", lambda client: client.delete_visits(now - timedelta(days=1), now), route, "two requests")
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
    bench.time("Client.erase", Client.erase, clients[:FEW_REPEATS], route, "two requests")
    each("close", Client.close, Ceiling("opening and closing a file", lambda: Path(os.devnull).open().close()))


def _give_visits_and_an_invitation(bench: Bench, ids: list[str]) -> None:
    hour = datetime.now(UTC).replace(minute=0, second=0, microsecond=0)
    hours = [(hour - timedelta(hours=n)).isoformat() for n in range(101)]
    cloaks = [{"zoom": 14, "x": 14789, "y": 10053, "start": hours[n + 1], "end": hours[n]} for n in range(100)]
    bench.backend("imports/visits", {"visits": [cloak | {"user_id": each} for each in ids for cloak in cloaks]})
    event = {"title": "Hike", "starts_at": (hour + timedelta(weeks=1)).isoformat(), "lat": LAT, "lon": LON}
    seats = {"organizer_id": bench.user()["user_id"], "capacity": len(ids), "min_friends": 0, "invite": ids}
    bench.backend("events", event | seats)


async def _time_async(client: AsyncClient) -> float:
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        await client.status()
        times.append(time.perf_counter() - began)
    return statistics.median(times)
