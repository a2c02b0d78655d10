"""Who may call the anonymizer. Nothing that the app issues or sees is accepted here."""

from typing import Annotated

from fastapi import Depends, Request

from anonymizer import devices, enrolment
from anonymizer.context import Anonymizer
from hereabouts_infra.http.credentials import Bearer, Key


async def _server(request: Request) -> Anonymizer:
    server: Anonymizer = request.app.state.server
    return server


class _DeviceToken(Bearer):
    def __call__(self, request: Request) -> devices.Device:
        device = devices.find(request.app.state.server, self.token(request))
        if device is None:
            raise self.refusal()
        return device


class _EnrolmentCredential(Bearer):
    def __call__(self, request: Request) -> str:
        token = self.token(request)
        if not enrolment.may_enrol(request.app.state.server, token):
            raise self.refusal()
        return token


Server = Annotated[Anonymizer, Depends(_server)]
Device = Annotated[devices.Device, Depends(_DeviceToken("device_token", "a device's token"))]
Enrolling = Annotated[
    str, Depends(_EnrolmentCredential("enrolment_key", "the enrolment key, an unused ticket or a recovery code"))
]
enrolment_key = Depends(Key("enrolment_key", "the enrolment key", "enrolment"))
operator_key = Depends(Key("operator_key", "the operator key", "operator"))
