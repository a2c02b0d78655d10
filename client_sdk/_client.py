import os
import time
from collections.abc import Iterable
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Self
from urllib.parse import quote

import httpx

from client_sdk import _ledger
from client_sdk._errors import UsageError
from client_sdk._http import Server, checked_url
from client_sdk._ledger import Budget
from client_sdk._profile import Profile
from client_sdk._state import State
from hereabouts_core import matching
from hereabouts_core.devices import DeviceStatus, Enrolment, Fix, Stay
from hereabouts_core.limits import BATCH_ITEMS
from hereabouts_core.profiles import ProfileSchema, Report
from hereabouts_core.social import Invitation, Tie, Visit
from hereabouts_core.wire import Page, Receipt, Rejection


class Client:
    """One person's device. `state` is a private file that keeps its token, profile, report and ledger."""

    def __init__(
        self,
        state: str | os.PathLike[str],
        *,
        app_url: str,
        anonymizer_url: str,
        user_id: str,
        user_token: str,
        budget: Budget | None = None,
        timeout: float = 30,
        transport: httpx.BaseTransport | None = None,
    ) -> None:
        app, anonymizer = checked_url(app_url), checked_url(anonymizer_url)
        if app == anonymizer:
            raise UsageError("app_url and anonymizer_url are the same, so the app server would get positions")
        self._state, self._budget = State(Path(state).expanduser()), budget or Budget()
        self._app, self._anonymizer = Server(app, timeout, transport), Server(anonymizer, timeout, transport)
        self._me, self._token = f"users/{quote(user_id, safe='')}", user_token

    def enrol(self, ticket: str, *, k: int | None = None) -> str:
        """Enrol with the anonymizer and link the account. Returns the recovery code, for the person to keep."""
        if not (saved := self._state.get("enrolment")):
            saved = self._anonymizer.ask(Enrolment, "POST", "devices", ticket, {"k": k}).model_dump(mode="json")
            self._state.put("enrolment", saved)
        self._app.send("PUT", f"{self._me}/link", self._token, {"link_code": saved["link_code"]})
        return str(saved["recovery_code"])

    def status(self) -> DeviceStatus:
        """What has become of this person's stays."""
        return self._anonymizer.ask(DeviceStatus, "GET", "devices/me", self._device_token())

    def upload_stays(self, stays: Iterable[Stay]) -> Receipt:
        return self._upload("stays", stays)

    def _upload(self, kind: str, items: Iterable[Stay | Fix]) -> Receipt:
        remaining, accepted, rejected = iter(items), 0, list[Rejection]()
        while batch := list(islice(remaining, BATCH_ITEMS)):
            receipt = self._anonymizer.ask(Receipt, "POST", kind, self._device_token(), {kind: batch})
            first = accepted + len(rejected)
            rejected += [Rejection(index=first + each.index, reason=each.reason) for each in receipt.rejected]
            accepted += receipt.accepted
        return Receipt(accepted=accepted, rejected=rejected)

    def upload_fixes(self, fixes: Iterable[Fix]) -> Receipt:
        return self._upload("fixes", fixes)

    def set_profile(self, profile: Profile) -> None:
        """Keep the true profile on the device. Nothing is sent."""
        self._state.put("profile", profile)

    def send_report(self, *, preset: str = "balanced", fresh: bool = False) -> Report:
        """Send the noised profile. It is drawn once and then re-sent unchanged, unless the person asks for `fresh`."""
        schema = self._schema()
        with self._state.changing():
            if fresh or not (report := _ledger.saved_report(self._state)):
                if not (truth := self._truth(schema)):
                    raise UsageError("there is nothing to report; call set_profile first")
                report = _ledger.draw(self._state, self._budget, schema, truth, preset, int(time.time()))
        self._app.send("PUT", f"{self._me}/profile", self._token, report)
        return report

    def epsilon_spent(self) -> float:
        return _ledger.spent(self._state)

    def visits(self) -> list[Visit]:
        """Everything that the app server knows of where this person has been."""
        return list(self._app.pages(Page[Visit], f"{self._me}/visits", self._token))

    def ties(self) -> list[Tie]:
        return list(self._app.pages(Page[Tie], f"{self._me}/ties", self._token))

    def invitations(self) -> list[Invitation]:
        """The invitations whose requirements the person truly meets. The server cannot tell which those are."""
        received = list(self._app.pages(Page[Invitation], f"{self._me}/invitations", self._token))
        truth = self._truth(self._schema())
        return [each for each in received if matching.fits(each.event.requirements, truth)]

    def accept(self, invitation: Invitation) -> Invitation:
        return self._app.ask(Invitation, "POST", f"invitations/{quote(invitation.id, safe='')}/accept", self._token)

    def close(self) -> None:
        for part in (self._app, self._anonymizer, self._state):
            part.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _device_token(self) -> str:
        if not (saved := self._state.get("enrolment")):
            raise UsageError("this device is not enrolled; call enrol first")
        return str(saved["device_token"])

    def _schema(self) -> ProfileSchema:
        """The schema that this device first saw. A server cannot swap it afterwards."""
        if pinned := self._state.get("schema"):
            return ProfileSchema.model_validate(pinned)
        schema = self._app.ask(ProfileSchema, "GET", "profile-schema", None)
        self._state.put("schema", schema)
        return schema

    def _truth(self, schema: ProfileSchema) -> dict[str, list[str]]:
        return Profile.model_validate(self._state.get("profile", {})).values(schema, datetime.now(UTC).year)
