"""Reading a request's credential, and declaring it to the explorer."""

import base64

from fastapi import Request
from fastapi.openapi.models import HTTPBase
from fastapi.security.base import SecurityBase

from hereabouts_infra.http import errors


class Bearer(SecurityBase):
    """A credential as the explorer's Authorize button lists it."""

    def __init__(self, name: str, description: str, scheme: str = "bearer") -> None:
        self.scheme_name, self.model = name, HTTPBase(scheme=scheme, description=description)

    def token(self, request: Request) -> str:
        if not (token := bearer_token(request.headers.get("authorization", ""))):
            raise errors.Unauthorized(f"send the header `Authorization: Bearer ...` with {self.model.description}")
        return token

    def refusal(self) -> errors.Unauthorized:
        return errors.Unauthorized(f"the token is not valid here; this route takes {self.model.description}")


def bearer_token(authorization: str) -> str:
    scheme, _, token = authorization.partition(" ")
    return token.strip() if scheme.lower() == "bearer" else ""


def basic_password(authorization: str) -> str:
    scheme, _, encoded = authorization.partition(" ")
    try:
        return base64.b64decode(encoded).decode().rpartition(":")[2] if scheme.lower() == "basic" else ""
    except ValueError:
        return ""


class Key(Bearer):
    """One of the server's own keys, with any of these roles."""

    def __init__(self, name: str, description: str, *roles: str) -> None:
        super().__init__(name, description)
        self._roles = roles

    def __call__(self, request: Request) -> None:
        if request.app.state.server.keys.role_of(self.token(request)) not in self._roles:
            raise self.refusal()
