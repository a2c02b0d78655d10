"""Talking to one server."""

from __future__ import annotations

import ipaddress
import time
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from client_sdk._errors import ApiError, HereaboutsError, NetworkError, UsageError
from hereabouts_core.wire import Page, explain

if TYPE_CHECKING:
    import httpx  # a third of the SDK's import time, so it is loaded when a client is made

Model = TypeVar("Model", bound=BaseModel)

BUSY_STATUSES = (408, 429, 502, 503, 504)
"""The statuses after which the same request may well succeed."""

_BACKOFF_SECONDS = 0.1  # with the factor below: 0.3 s before the first retry, 0.9 s before the second
_BACKOFF_FACTOR = 3
_PAGE_SIZE = 1000  # the most that the servers allow
# A server may lie, so neither a list nor an answer can go on without end.
_MOST_PAGES = 1000
_MOST_ANSWER_BYTES = 16 * 1024 * 1024


def checked_url(address: str) -> httpx.URL:
    """Refuse an address at which tokens and positions would cross a network in the clear."""
    import httpx

    try:
        url = httpx.URL(address)
    except httpx.InvalidURL as error:
        raise UsageError(f"not a URL: {error}") from None
    is_private = url.scheme == "https" or (url.scheme == "http" and _is_loopback(url.host))
    if not url.host or not is_private:
        raise UsageError(f"{address} should start with https://; plain HTTP is for this machine only")
    return url.copy_with(path=url.path.rstrip("/") + "/")


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


class Server:
    def __init__(self, url: httpx.URL, timeout: float, retries: int, transport: httpx.BaseTransport | None) -> None:
        self.url = url
        self._timeout = timeout
        self._retries = retries
        self._transport = transport

    @cached_property
    def _http(self) -> httpx.Client:
        import ssl

        import httpx

        is_tls = self.url.scheme == "https"
        transport = self._transport
        if transport is None and not is_tls:
            # An empty context spares plain HTTP the time that loading certificates takes.
            transport = httpx.HTTPTransport(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        # A proxy from the environment would carry plain HTTP off this machine. Redirects are never followed.
        return httpx.Client(base_url=self.url, timeout=self._timeout, transport=transport, trust_env=is_tls)

    def send(
        self,
        method: str,
        path: str,
        token: str | None,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        once: bool = False,
    ) -> bytes:
        """Return the answer's body. The request is retried while the server is away or busy.

        One that is not safe to repeat is sent `once`. A `body` of bytes is taken to be JSON already.
        """
        import httpx

        headers = {"Content-Type": "application/json"}
        if token:
            headers["Authorization"] = f"Bearer {token}"
        content = body if body is None or isinstance(body, bytes) else to_json(body, exclude_none=True)
        attempts = 1 if once else self._retries + 1
        failure: HereaboutsError
        for attempt in range(attempts):
            if attempt > 0:
                time.sleep(_BACKOFF_SECONDS * _BACKOFF_FACTOR**attempt)
            try:
                with self._http.stream(
                    method, f"v1/{path}", content=content, headers=headers, params=params
                ) as response:
                    answer = self._read(response)
            except (httpx.HTTPError, UnicodeError) as error:
                failure = NetworkError(f"no answer from {self.url.host}: {type(error).__name__}")
                continue
            if response.is_success:
                return answer
            failure = ApiError(response.status_code, _detail(answer) or response.reason_phrase, answer)
            if response.status_code not in BUSY_STATUSES:
                break
        raise failure

    def request(
        self,
        model: type[Model],
        method: str,
        path: str,
        token: str | None,
        body: object = None,
        *,
        params: Mapping[str, str] | None = None,
        once: bool = False,
    ) -> Model:
        """Like `send`, but read the answer as a model."""
        answer = self.send(method, path, token, body, params=params, once=once)
        try:
            return model.model_validate_json(answer)
        except ValidationError as error:
            raise NetworkError(f"cannot read the answer from {self.url.host}: {explain(error)}") from None

    def all_items(self, model: type[Page[Model]], path: str, token: str) -> list[Model]:
        """The items of every page of a list."""
        items: list[Model] = []
        params = {"limit": str(_PAGE_SIZE)}
        for _ in range(_MOST_PAGES):
            page = self.request(model, "GET", path, token, params=params)
            items.extend(page.items)
            if page.next is None:
                return items
            params["after"] = page.next
        raise NetworkError(f"the list from {self.url.host} does not end")

    def close(self) -> None:
        if "_http" in vars(self):  # it is made at the first request
            self._http.close()

    def _read(self, response: httpx.Response) -> bytes:
        answer = bytearray()
        for chunk in response.iter_bytes():
            answer += chunk
            if len(answer) > _MOST_ANSWER_BYTES:
                raise NetworkError(f"the answer from {self.url.host} is larger than any real one")
        return bytes(answer)


def _detail(answer: bytes) -> str | None:
    try:
        return str(from_json(answer)["detail"])
    except (ValueError, KeyError, TypeError):
        return None
