"""Every person's phone: the real SDK, each with its own state file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

import httpx

from client_sdk import Client, Fix, Stay
from hereabouts_core.wire import to_time
from hereabouts_tools.demo.cast import Person
from hereabouts_tools.deployment.keys import Credentials
from hereabouts_tools.deployment.remote import Remote


class SharedTransport(httpx.HTTPTransport):
    """Outlives each phone, so that a thousand of them need not open a thousand connections."""

    def close(self) -> None:
        pass


class _Account(NamedTuple):
    state_file: Path
    token: str


@dataclass
class Phones:
    folder: Path
    credentials: Credentials
    backend: Remote
    transport: httpx.BaseTransport
    _accounts: dict[str, _Account] = field(default_factory=dict)

    def sign_up(self, number: int, person: Person) -> int:
        """Create the account, enrol, upload and report. Returns how many items the anonymizer accepted."""
        user = self.backend.call("POST", "users", {"id": person.id, "discoverable": True, "community": "demo"})
        self._accounts[person.id] = _Account(self.folder / f"{number}.hereabouts", user["token"])
        with self.of(person.id) as phone:
            phone.enrol(self.credentials.enrolment_key, k=person.k)
            phone.set_profile(person.profile)
            phone.send_report()
            if person.track:
                times, lats, lons = person.track
                rows = zip(times.tolist(), lats.tolist(), lons.tolist(), strict=True)
                return phone.upload_fixes(Fix(time=to_time(time), lat=lat, lon=lon) for time, lat, lon in rows).accepted
            stays = (
                Stay(arrived=to_time(moment.arrived), left=to_time(moment.left), lat=moment.lat, lon=moment.lon)
                for moment in person.moments
            )
            return phone.upload_stays(stays).accepted

    @contextmanager
    def of(self, user_id: str) -> Iterator[Client]:
        account = self._accounts[user_id]
        with Client(
            account.state_file,
            user_id=user_id,
            user_token=account.token,
            app_url=self.credentials.app_url,
            anonymizer_url=self.credentials.anonymizer_url,
            transport=self.transport,
        ) as phone:
            yield phone
