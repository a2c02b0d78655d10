"""Talking to one server."""

import ipaddress
from collections.abc import Iterator
from typing import Any, TypeVar

import httpx
from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from client_sdk._errors import ApiError, NetworkError, UsageError
from hereabouts_core.wire import Page, explain

Model = TypeVar("Model", bound=BaseModel)

_MOST_PAGES = 1000


def checked_url(address: str) -> httpx.URL:
    """Refuse an address at which tokens and positions would cross a network in the clear."""
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL as error:
        raise UsageError(f"not a URL: {error}") from None
    if not url.host or not (url.scheme == "https" or (url.scheme == "http" and _is_loopback(url.host))):
        raise UsageError(f"{address} should start with https://; plain HTTP is for this machine only")
    return url.copy_with(path=url.path.rstrip("/") + "/")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Server:
    def __init__(self, url: httpx.URL, timeout: float, transport: httpx.BaseTransport | None) -> None:
        # A proxy from the environment would carry plain HTTP off this machine. Redirects are never followed.
        self.url = url
        self._http = httpx.Client(base_url=url, timeout=timeout, transport=transport, trust_env=url.scheme == "https")

    def send(self, method: str, path: str, token: str | None, body: object = None, **params: Any) -> bytes:
        headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}
        content = None if body is None else to_json(body, exclude_none=True)
        try:
            response = self._http.request(method, f"v1/{path}", content=content, headers=headers, params=params)
        except (httpx.HTTPError, UnicodeError) as error:
            raise NetworkError(f"no answer from {self.url.host}: {type(error).__name__}") from None
        if not response.is_success:
            raise ApiError(response.status_code, _detail(response))
        return response.content

    def ask(
        self, kind: type[Model], method: str, path: str, token: str | None, body: object = None, **params: Any
    ) -> Model:
        try:
            return kind.model_validate_json(self.send(method, path, token, body, **params))
        except ValidationError as error:
            raise NetworkError(f"cannot read the answer from {self.url.host}: {explain(error)}") from None

    def pages(self, kind: type[Page[Model]], path: str, token: str) -> Iterator[Model]:
        after: dict[str, str] = {}
        for _ in range(_MOST_PAGES):
            page = self.ask(kind, "GET", path, token, limit=1000, **after)
            yield from page.items
            if page.next is None:
                return
            after = {"after": page.next}
        raise NetworkError(f"the list from {self.url.host} does not end")

    def close(self) -> None:
        self._http.close()


def _detail(response: httpx.Response) -> str:
    try:
        return str(from_json(response.content)["detail"])
    except (ValueError, KeyError, TypeError):
        return response.reason_phrase
