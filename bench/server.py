"""Calls one server's operations and times them, beside a route that does nothing."""

import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import httpx

from bench.timing import CEILING_REPEATS, Report

Case = dict[str, Any]
"""One request: the parameters of its path, and any of `token`, `scheme`, `params` and `json`."""


class _Exchange(NamedTuple):
    seconds: float
    answer: Any


@dataclass
class Server:
    """An operation is named as in OpenAPI, such as `GET /v1/users/{user_id}`. `key` serves cases with no token."""

    name: str
    url: str
    key: str = field(repr=False)
    http: httpx.Client
    report: Report
    bare_url: str
    timed: set[str] = field(default_factory=set)

    def send(self, operation: str, **case: Any) -> Any:
        """Give the answer, untimed."""
        return self._exchange(self.url, operation, case).answer

    def time(self, operation: str, cases: Iterable[Case], note: str = "") -> list[Any]:
        """Report the median over the cases, and give their answers. Making a case is not timed."""
        exchanges = [self._exchange(self.url, operation, case) for case in cases]
        median = statistics.median(exchange.seconds for exchange in exchanges)
        ceiling = statistics.median(self._exchange(self.bare_url, "GET /", {}).seconds for _ in range(CEILING_REPEATS))
        note = f"{self.name}; {note}" if note else self.name
        self.report.time(operation, median, "bare route", ceiling, note)
        self.timed.add(operation)
        return [exchange.answer for exchange in exchanges]

    def require_all_timed(self) -> None:
        paths = self.send("GET /openapi.json")["paths"]
        operations = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
        if missed := operations - self.timed:
            raise RuntimeError(f"not timed at the {self.name}: {', '.join(sorted(missed))}")

    def _exchange(self, base_url: str, operation: str, case: Case) -> _Exchange:
        method, path = operation.split()
        scheme = case.get("scheme", "Bearer")
        token = case.get("token", self.key)
        request = self.http.build_request(
            method,
            base_url + path.format_map(case),
            params=case.get("params"),
            json=case.get("json"),
            headers={"Authorization": f"{scheme} {token}"},
        )
        began = time.perf_counter()
        response = self.http.send(request)
        took = time.perf_counter() - began

        answer = None
        if response.content and "json" in response.headers.get("content-type", ""):
            answer = response.json()
        failed_in_part = isinstance(answer, dict) and (answer.get("rejected") or answer.get("delivery_error"))
        if not response.is_success or failed_in_part:
            raise RuntimeError(f"{operation} at the {self.name}: {response.status_code} {response.text[:500]}")
        return _Exchange(took, answer)


def extended(cases: list[Case], **more: Any) -> list[Case]:
    return [case | more for case in cases]
