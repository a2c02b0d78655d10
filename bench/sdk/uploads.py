"""Uploading, online and offline."""

from collections.abc import Callable
from datetime import timedelta

import httpx
from lxml import etree

from bench.sdk.harness import FEW_REPEATS, REPEATS, Bench, Ceiling
from bench.sdk.tracks import fixes_of_a_walker, write_gpx
from client_sdk import Client, Fix, History, Stay, Upload


class Switch(httpx.HTTPTransport):
    """A network that can be turned off."""

    is_on = True

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        if not self.is_on:
            raise httpx.ConnectError("offline")
        return super().handle_request(request)


def _require(upload: Upload, *, queued: int = 0) -> None:
    if upload.refused or upload.queued != queued or not (upload.accepted or queued):
        raise RuntimeError(f"an upload went wrong: {upload}")


def time_all(bench: Bench) -> None:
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
            bench.time(f"Client.{name}", work, devices(FEW_REPEATS), bench.upload(fixes), note)

    time_fixes(fixes_of_a_walker(10), REPEATS)
    time_fixes(fixes_of_a_walker(10_000), FEW_REPEATS)
    (last,) = fixes_of_a_walker(1)
    for count in (10, 1000):
        time_stays([last.model_copy(update={"time": last.time - timedelta(hours=n)}) for n in range(count)])
    gpx = write_gpx(bench.folder / "hike.gpx", fixes_of_a_walker(1000))
    both = Ceiling("lxml.etree.parse and a bare route", lambda: (etree.parse(gpx), bench.route().work()))
    clients = devices(REPEATS)
    bench.time(
        "Client.upload_activity", lambda each: _require(each.upload_activity(gpx)), clients, both, "1,000 points"
    )
