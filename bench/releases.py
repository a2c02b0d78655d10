"""The anonymizer's scheduled work, in this process so that its clock can be moved. A tenth of the users take part."""

import asyncio
import json
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from anonymizer import delivery, enrolment, fixes, intake, release, retention
from anonymizer.cloaking import Stays, climb
from anonymizer.context import Anonymizer
from anonymizer.own_places import ExactStays, recognise
from anonymizer.settings import AnonymizerSettings
from bench.inputs import Inputs
from bench.timing import Report, seconds
from client_sdk.tables import Hints
from hereabouts_core.arrays import Ints
from hereabouts_core.devices import Fix, Terms
from hereabouts_core.ladder import LADDER
from hereabouts_core.limits import DAY, DEFAULT_K, HOUR, WEEK
from hereabouts_core.stays import Fixes, as_fixes, find_stays
from hereabouts_core.wire import to_time
from hereabouts_tools.deployment import parties
from hereabouts_tools.files.formats import Checkins, read_checkins

_FIXES_A_DAY, _PLACES_A_DAY, _AT_ONCE = 96, 6, 200
_COLUMNS = ("arrived", "left", "lat", "lon")


class _Service:
    def __init__(self, url: str, app_url: str, data: Path, now: int) -> None:
        parties.migrate("anonymizer", url)
        self.now, keys = now, json.loads((data / "anonymizer" / "keys.json").read_bytes())
        self.server = Anonymizer(AnonymizerSettings(database_url=url, app_url=app_url, **keys), lambda: self.now)

    def enrol(self, count: int) -> list[int]:
        with self.server.database.write() as connection:
            return [enrolment.new_person(self.server, connection, Terms(), f"code {n}") for n in range(count)]

    async def upload(self, tracks: dict[int, Fixes]) -> None:
        inbox, people = fixes.FixUploads(self.server), list(tracks)
        for first in range(0, len(people), _AT_ONCE):
            await asyncio.gather(*(inbox.take(each, _as_sent(tracks[each])) for each in people[first:][:_AT_ONCE]))

    def release_after(self, wait: int) -> tuple[float, str]:
        self.now += wait
        self.server.database.analyse()
        done = []
        took = seconds(lambda: done.append(release.release(self.server)))
        return took, f"{done[0]['stays_found']:,} stays found, {done[0]['released']:,} released"


def run(report: Report, inputs: Inputs, url: str, app_url: str, data: Path) -> None:
    checkins = read_checkins(inputs.checkins, Hints(), DEFAULT_K)
    rows = np.split(np.argsort(checkins.person, kind="stable"), np.cumsum(np.bincount(checkins.person))[:-1])
    service = _Service(url, app_url, data, int(checkins.arrived.max()) // DAY * DAY + 2 * DAY)
    with closing(service.server):
        history = dict(zip(service.enrol(inputs.people // 10), rows, strict=False))
        _a_day(report, service, checkins, history, "with no history")

        uploads = {person: _upload(checkins, person, own) for person, own in history.items()}
        for person, upload in uploads.items():
            intake.take_stays(service.server, person, upload)
        took, note = service.release_after(2 * DAY)
        report.time(
            "release of backdated check-ins", took, "cloaking them in memory", _cloaking([*uploads.values()]), note
        )
        delivering = seconds(partial(delivery.deliver, service.server))
        report.time("delivery to the app", delivering, "their release", took)

        service.release_after(2 * WEEK)
        took = _a_day(report, service, checkins, history, "after all that history")
        report.time("release with nothing due", service.release_after(1)[0], "a day's release", took)
        report.time(
            "hourly release of the stays with no crowd", service.release_after(HOUR)[0], "a day's release", took
        )
        service.now += 5 * WEEK
        report.time("retention", seconds(partial(retention.expire, service.server)), "a day's release", took)


def _upload(checkins: Checkins, person: int, rows: Ints) -> ExactStays:
    columns = (getattr(checkins, name)[rows] for name in _COLUMNS)
    return ExactStays(np.full(len(rows), person), *columns, sensitive=np.zeros(len(rows), dtype=bool))


def _a_day(report: Report, service: _Service, checkins: Checkins, history: dict[int, Ints], when: str) -> float:
    """Everyone spends the day at a few of their own places, and sends a fix every quarter of an hour."""
    rng, tracks = np.random.default_rng(0), {}
    for person, own in history.items():
        at = np.repeat(rng.choice(own, _PLACES_A_DAY), _FIXES_A_DAY // _PLACES_A_DAY)
        times = service.now - DAY + np.arange(_FIXES_A_DAY) * DAY // _FIXES_A_DAY + rng.integers(HOUR // 4)
        tracks[person] = as_fixes(times, checkins.lat[at], checkins.lon[at])
    asyncio.run(service.upload(tracks))
    took, note = service.release_after(3 * DAY)
    found = []
    finding = seconds(lambda: found.extend(ExactStays.found(each, find_stays(tracks[each])) for each in tracks))
    work = f"release of a day's fixes, {when}"
    report.time(work, took, "finding and cloaking their stays in memory", finding + _cloaking(found), note)
    return took


def _cloaking(uploads: list[ExactStays]) -> float:
    stays = ExactStays.joined(uploads)
    k = np.full(len(stays.person), DEFAULT_K)

    def cloak() -> None:
        recognised = recognise(stays)
        zooms = recognised.finest_zoom, recognised.home_zoom
        climb(Stays(stays.person, stays.arrived, stays.left, recognised.tile, k, *zooms), LADDER)

    return seconds(cloak)


def _as_sent(track: Fixes) -> list[Fix]:
    return [Fix(time=to_time(time), lat=lat, lon=lon) for time, lat, lon in track[["time", "lat", "lon"]].tolist()]
