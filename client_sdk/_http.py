"""Talking to one server."""

from __future__ import annotations

import ipaddress
import time
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import from_json, to_json

from client_sdk._errors import ApiError, HereaboutsError, NetworkError, UsageError
from hereabouts_core.wire import Page, explain

if TYPE_CHECKING:
    import httpx  # a third of the SDK's import time, so it is loaded when a client is made

Model = TypeVar("Model", bound=BaseModel)

BUSY = (408, 429, 502, 503, 504)

_MOST_PAGES = 1000
_LARGEST_ANSWER = 16 << 20


def checked_url(address: str) -> httpx.URL:
    """Refuse an address at which tokens and positions would cross a network in the clear."""
    import httpx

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
    def __init__(self, url: httpx.URL, timeout: float, retries: int, transport: httpx.BaseTransport | None) -> None:
        self.url, self._timeout, self._retries, self._transport = url, timeout, retries, transport

    @cached_property
    def _http(self) -> httpx.Client:
        import ssl

        import httpx

        # A proxy from the environment would carry plain HTTP off this machine. Redirects are never followed.
        is_tls = self.url.scheme == "https"
        transport = self._transport or (
            None if is_tls else httpx.HTTPTransport(verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
        )
        return httpx.Client(base_url=self.url, timeout=self._timeout, transport=transport, trust_env=is_tls)

    def send(
        self, method: str, path: str, token: str | None, body: object = None, *, once: bool = False, **params: Any
    ) -> bytes:
        """A request that is not safe to repeat is sent `once`.

        Any other is retried while the server is away or busy.
        """
        import httpx

        headers = {"Content-Type": "application/json", **({"Authorization": f"Bearer {token}"} if token else {})}
        content = body if body is None or isinstance(body, bytes) else to_json(body, exclude_none=True)
        for attempt in range(1 if once else self._retries + 1):
            time.sleep(attempt and 0.1 * 3**attempt)
            try:
                with self._http.stream(
                    method, f"v1/{path}", content=content, headers=headers, params=params
                ) as response:
                    answer = self._read(response)
            except (httpx.HTTPError, UnicodeError) as error:
                failure: HereaboutsError = NetworkError(f"no answer from {self.url.host}: {type(error).__name__}")
                continue
            if response.is_success:
                return answer
            failure = ApiError(response.status_code, _detail(answer) or response.reason_phrase, answer)
            if response.status_code not in BUSY:
                break
        raise failure

    def _read(self, response: httpx.Response) -> bytes:
        answer = bytearray()
        for chunk in response.iter_bytes():
            answer += chunk
            if len(answer) > _LARGEST_ANSWER:
                raise NetworkError(f"the answer from {self.url.host} is larger than any real one")
        return bytes(answer)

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
        if "_http" in vars(self):
            self._http.close()


def _detail(answer: bytes) -> str | None:
    try:
        return str(from_json(answer)["detail"])
    except (ValueError, KeyError, TypeError):
        return None
