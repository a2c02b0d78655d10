"""Clients, ceilings and the clock for the SDK's timings."""

import json
import os
import secrets
import statistics
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import httpx
from pydantic_core import to_json

from bench.timing import CEILING_REPEATS, PATIENCE_SECONDS, Report, seconds
from client_sdk import Client, Fix
from hereabouts_tools.deployment.keys import Credentials

Item = TypeVar("Item")

_SLOW_SECONDS = 0.05  # the ceiling of a slower call is repeated no more often than the call


class Ceiling(NamedTuple):
    """The least that a kind of work can cost."""

    name: str
    work: Callable[[], object]


@dataclass
class Bench:
    report: Report
    credentials: Credentials
    bare_url: str
    folder: Path
    http: httpx.Client
    cleanup: ExitStack
    timed: set[str] = field(default_factory=set)

    def time(
        self, call: str, work: Callable[[Item], object], items: Iterable[Item], ceiling: Ceiling, note: str = ""
    ) -> None:
        """Report the median of one call for each item. Making an item is not timed."""
        times = [seconds(partial(work, item)) for item in items]
        repeats = len(times) if max(times) > _SLOW_SECONDS else CEILING_REPEATS
        self.report.time(call, statistics.median(times), ceiling.name, seconds(ceiling.work, repeats), note)
        self.timed.add(call)

    def post(self, url: str, key: str, body: object = None) -> Any:
        return self.http.post(url, json=body, headers={"Authorization": f"Bearer {key}"}).raise_for_status().json()

    def backend(self, path: str, body: object) -> Any:
        return self.post(f"{self.credentials.app_url}/v1/{path}", self.credentials.backend_key, body)

    def new_ticket(self) -> str:
        return str(self.post(f"{self.credentials.anonymizer_url}/v1/tickets", self.credentials.enrolment_key)["ticket"])

    def new_user(self) -> dict[str, str]:
        made = self.backend("users", {"id": f"bench-{secrets.token_hex(6)}", "discoverable": True})
        return {"user_id": made["id"], "user_token": made["token"]}

    def new_client(self, user: dict[str, str], transport: httpx.BaseTransport | None = None) -> Client:
        client = Client(
            self.folder / secrets.token_hex(6),
            app_url=self.credentials.app_url,
            anonymizer_url=self.credentials.anonymizer_url,
            user_id=user["user_id"],
            user_token=user["user_token"],
            timeout=PATIENCE_SECONDS,
            retries=0,
            transport=transport,
        )
        return self.cleanup.enter_context(client)

    def bare_route(self) -> Ceiling:
        return Ceiling("bare route", lambda: self.http.get(self.bare_url).raise_for_status())

    def bare_upload(self, fixes: list[Fix]) -> Ceiling:
        url = f"{self.bare_url}/v1/fixes"
        headers = {"Content-Type": "application/json"}
        return Ceiling(
            "bare route that validates as many fixes",
            lambda: self.http.post(url, content=to_json({"fixes": fixes}), headers=headers).raise_for_status(),
        )

    def bare_write(self, content: object) -> Ceiling:
        def work() -> None:
            with (self.folder / "written").open("wb") as file:
                file.write(to_json(content))
                file.flush()
                os.fsync(file.fileno())

        return Ceiling("fsynced write", work)

    def bare_read(self, content: bytes) -> Ceiling:
        path = self.folder / secrets.token_hex(6)
        path.write_bytes(content)
        return Ceiling("reading it from a JSON file", partial(load_json, path))


def load_json(path: Path) -> object:
    return json.loads(path.read_bytes())
