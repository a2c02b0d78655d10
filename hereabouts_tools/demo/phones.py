"""Every person's phone: the real SDK, each with its own state file."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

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


@dataclass
class Phones:
    folder: Path
    credentials: Credentials
    backend: Remote
    transport: httpx.BaseTransport
    _accounts: dict[str, tuple[Path, str]] = field(default_factory=dict)

    def sign_up(self, number: int, person: Person) -> int:
        """Create the account, enrol, upload and report. Returns how many items the anonymizer accepted."""
        token = self.backend.call("POST", "users", {"id": person.id, "discoverable": True, "community": "demo"})[
            "token"
        ]
        self._accounts[person.id] = self.folder / f"{number}.hereabouts", token
        stays = (Stay(arrived=to_time(m.arrived), left=to_time(m.left), lat=m.lat, lon=m.lon) for m in person.moments)
        with self.of(person.id) as phone:
            phone.enrol(self.credentials.enrolment_key, k=person.k)
            phone.set_profile(person.profile)
            phone.send_report()
            if person.track:
                rows = zip(*(column.tolist() for column in person.track), strict=True)
                return phone.upload_fixes(Fix(time=to_time(time), lat=lat, lon=lon) for time, lat, lon in rows).accepted
            return phone.upload_stays(stays).accepted

    @contextmanager
    def of(self, user_id: str) -> Iterator[Client]:
        state, token = self._accounts[user_id]
        app, anonymizer = self.credentials.app_url, self.credentials.anonymizer_url
        with Client(
            state, user_id=user_id, user_token=token, app_url=app, anonymizer_url=anonymizer, transport=self.transport
        ) as phone:
            yield phone
