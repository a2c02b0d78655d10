"""Reading a request's credential, and declaring it to the explorer."""

import base64

from fastapi import Request
from fastapi.openapi.models import HTTPBase
from fastapi.security.base import SecurityBase

from hereabouts_infra.http import errors


class Bearer(SecurityBase):
    """A credential as the explorer's Authorize button lists it."""

    def __init__(self, name: str, description: str, scheme: str = "bearer") -> None:
        self.scheme_name = name
        self.model = HTTPBase(scheme=scheme, description=description)

    def token(self, request: Request) -> str:
        token = bearer_token(request.headers.get("authorization", ""))
        if not token:
            raise errors.Unauthorized(f"send the header `Authorization: Bearer ...` with {self.model.description}")
        return token

    def refusal(self) -> errors.Unauthorized:
        return errors.Unauthorized(f"the token is not valid here; this route takes {self.model.description}")


def bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def basic_password(authorization: str) -> str:
    scheme, _, encoded = authorization.partition(" ")
    if scheme.lower() != "basic":
        return ""
    try:
        _user, _, password = base64.b64decode(encoded).decode().rpartition(":")
    except ValueError:
        return ""
    return password


class Key(Bearer):
    """One of the server's own keys, with any of these roles."""

    def __init__(self, name: str, description: str, *roles: str) -> None:
        super().__init__(name, description)
        self._roles = roles

    def __call__(self, request: Request) -> None:
        if request.app.state.server.keys.role_of(self.token(request)) not in self._roles:
            raise self.refusal()
