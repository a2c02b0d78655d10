"""Calling a running server with one of its keys."""

import time
from collections.abc import Iterator
from typing import Any, Self
from urllib.parse import quote

import httpx
from pydantic_core import from_json, to_json

from hereabouts_infra.runtime.tokens import digest
from hereabouts_tools.terminal import Failure

_ATTEMPTS = 5


def user_path(user_id: str) -> str:
    return f"users/{quote(user_id, safe='')}"


class Remote:
    def __init__(self, url: str, key: str) -> None:
        headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
        self._url, self.identity = url, digest(url + key)
        self._http = httpx.Client(base_url=url, headers=headers, timeout=600, trust_env=url.startswith("https"))

    def call(self, method: str, path: str, body: object = None, **params: Any) -> Any:
        """Try again, for a while, when the server is away or busy."""
        content, problem = body if body is None or isinstance(body, bytes) else to_json(body), ""
        for attempt in range(_ATTEMPTS):
            time.sleep(2**attempt / 4 if attempt else 0)
            try:
                response = self._http.request(method, f"/v1/{path}", content=content, params=params)
            except httpx.UnsupportedProtocol:
                raise Failure(f"{self._url} should start with http:// or https://") from None
            except httpx.HTTPError as error:
                problem = f"no answer from {self._url}: {error}"
                continue
            is_ours = response.headers.get("content-type") == "application/problem+json"
            # A batch with no good item is refused, but its receipt is as good as any other.
            if response.is_success or (is_ours and "rejected" in response.json()):
                return from_json(response.content) if response.content else None
            problem = f"{self._url} answered {response.status_code}: {response.json()['detail'] if is_ours else path}"
            if response.status_code not in (429, 502, 503, 504):
                break
        raise Failure(problem)

    def items(self, path: str, **params: Any) -> Iterator[Any]:
        while True:
            page = self.call("GET", path, limit=1000, **params)
            yield from page["items"]
            if not page["next"]:
                return
            params["after"] = page["next"]

    def rebuild_ties(self) -> None:
        job = self.call("POST", "ties/rebuilds")
        while job["status"] not in ("done", "failed"):
            time.sleep(0.1)
            job = self.call("GET", f"ties/rebuilds/{job['id']}")
        if job["status"] == "failed":
            raise Failure(f"the tie rebuild failed: {job['error']}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()
