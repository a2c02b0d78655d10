"""Every operation of both servers, one request at a time, beside a route that does nothing."""

import json
import statistics
import time
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx

from bench import anonymizer_routes, app_routes
from bench.timing import Report
from hereabouts_tools.deployment.keys import Credentials

_PATIENCE_SECONDS = 600


@dataclass
class Server:
    """Takes an operation as OpenAPI names it, and its path's parameters with any `token`, `params` and `json`."""

    name: str
    url: str
    key: str = field(repr=False)
    http: httpx.Client
    report: Report
    bare_url: str
    timed: set[str] = field(default_factory=set)

    def send(self, operation: str, **case: Any) -> Any:
        """Give the answer, untimed."""
        return self._exchange(operation, case)[1]

    def time(self, operation: str, cases: Iterable[dict[str, Any]], note: str = "") -> list[Any]:
        """Report the median over the cases, and give their answers. Making a case is not timed."""
        times, answers = zip(*(self._exchange(operation, case) for case in cases), strict=True)
        bare = {"url": self.bare_url, "token": self.key}
        ceiling = statistics.median(self._exchange("GET /", bare)[0] for _ in range(15))
        note = f"{self.name}; {note}" if note else self.name
        self.report.time(operation, statistics.median(times), "bare route", ceiling, note)
        self.timed.add(operation)
        return list(answers)

    def require_all_timed(self) -> None:
        paths = self.send("GET /openapi.json")["paths"]
        if missed := {f"{method.upper()} {path}" for path in paths for method in paths[path]} - self.timed:
            raise RuntimeError(f"not timed at the {self.name}: {', '.join(sorted(missed))}")

    def _exchange(self, operation: str, case: dict[str, Any]) -> tuple[float, Any]:
        method, path = operation.split()
        url = case.get("url", self.url) + path.format_map(case)
        headers = {"Authorization": f"{case.get('scheme', 'Bearer')} {case.get('token', self.key)}"}
        request = self.http.build_request(
            method, url, params=case.get("params"), json=case.get("json"), headers=headers
        )
        began = time.perf_counter()
        response = self.http.send(request)
        took = time.perf_counter() - began
        answer = response.json() if response.content and "json" in response.headers.get("content-type", "") else None
        failed_in_part = isinstance(answer, dict) and (answer.get("rejected") or answer.get("delivery_error"))
        if not response.is_success or failed_in_part:
            raise RuntimeError(f"{operation} at the {self.name}: {response.status_code} {response.text[:500]}")
        return took, answer


def run(report: Report, credentials: Credentials, bare_url: str, data: Path) -> None:
    delivery_key = json.loads((data / "anonymizer" / "keys.json").read_bytes())["delivery_key"]
    with httpx.Client(trust_env=False, timeout=_PATIENCE_SECONDS) as http:
        app = Server("app", credentials.app_url, credentials.backend_key, http, report, bare_url)
        anonymizer = Server("anonymizer", credentials.anonymizer_url, credentials.operator_key, http, report, bare_url)
        for server in (anonymizer, app):
            for path in ("/healthz", "/readyz", "/metrics"):
                server.time(f"GET {path}", [{}] * 5)
        anonymizer_routes.time_all(anonymizer, credentials.enrolment_key)
        app_routes.time_all(
            app, lambda: anonymizer.send("POST /v1/devices", token=credentials.enrolment_key)["link_code"], delivery_key
        )
        for server in (anonymizer, app):
            server.require_all_timed()
