"""Both servers and their workers as four processes on this machine."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Self

import httpx
from filelock import FileLock, Timeout

from hereabouts_tools.deployment import keys, parties
from hereabouts_tools.terminal import Failure

_PARTIES = ("app", "anonymizer")
_START_SECONDS = 90


class Stack:
    """Everything that a party stores or logs lies in the folder that has its name."""

    credentials: keys.Credentials

    def __init__(
        self, data: Path, app_port: int = 0, anonymizer_port: int = 0, database_urls: Mapping[str, str] | None = None
    ) -> None:
        self.data = data.resolve()
        self._ports = {"app": app_port, "anonymizer": anonymizer_port}
        self._database_urls = database_urls or {}
        self._processes: dict[Path, subprocess.Popen[bytes]] = {}
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as self._cleanup:
            self._start()
            self._cleanup = self._cleanup.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def addresses(self) -> str:
        return (
            f"App server   {self.credentials.app_url}/docs\n"
            f"Console      {self.credentials.app_url}/console\n"
            f"Anonymizer   {self.credentials.anonymizer_url}/docs\n"
            f"Keys         {self.data / 'credentials.json'}\n"
            "Stop with Ctrl-C."
        )

    def wait(self) -> None:
        """Return on Ctrl-C or SIGTERM."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(0.5)
                self._require_running()

    def _start(self) -> None:
        for party in _PARTIES:
            (self.data / party).mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            self._cleanup.enter_context(FileLock(self.data / "up.lock", timeout=5))
        except Timeout:
            raise Failure(f"{self.data} is in use by another `hereabouts up`") from None
        ports, secrets, settings = free_ports(self._ports), self._keys(), {}
        urls = {party: f"http://127.0.0.1:{port}" for party, port in ports.items()}
        self._cleanup.callback(self._stop)
        for party in _PARTIES:
            database_url = self._database_urls.get(party) or parties.database_url(party, self.data)
            parties.migrate(party, database_url)
            where = {"database_url": database_url, "host": "127.0.0.1", "port": ports[party]}
            settings[party] = {**secrets[party], **where, **({"app_url": urls["app"]} if party == "anonymizer" else {})}
            self._spawn(party, "serve", settings[party])
        self._spawn("app", "worker", settings["app"])
        self._await(list(urls.values()))
        self._spawn("anonymizer", "worker", settings["anonymizer"])  # its first job calls the app
        given = [secrets["app"]["backend_key"], *(secrets["anonymizer"][f"{k}_key"] for k in ("enrolment", "operator"))]
        self.credentials = keys.Credentials(urls["app"], urls["anonymizer"], *given)
        keys.write_private(self.data / "credentials.json", asdict(self.credentials))

    def _keys(self) -> dict[str, dict[str, str]]:
        files = {party: self.data / party / "keys.json" for party in _PARTIES}
        if not all(file.exists() for file in files.values()):
            if any(self.data.glob("*/*.sqlite")):
                raise Failure(f"{self.data} has databases, but a keys.json is missing; restore it from a backup")
            for party, fresh in keys.new_keys().items():
                keys.write_private(files[party], fresh)
        try:
            return {party: json.loads(file.read_bytes()) for party, file in files.items()}
        except ValueError:
            raise Failure(f"a keys.json under {self.data} is damaged; restore it from a backup") from None

    def _spawn(self, party: str, role: str, settings: Mapping[str, object]) -> None:
        others = tuple(f"HEREABOUTS_{other.upper()}_" for other in _PARTIES if other != party)
        inherited = {name: value for name, value in os.environ.items() if not name.upper().startswith(others)}
        log = self.data / party / f"{role}.log"
        with log.open("ab") as output:
            # -P keeps a folder named `app` in the working directory from being imported.
            self._processes[log] = subprocess.Popen(
                [sys.executable, "-P", "-m", "hereabouts_tools", role, party, "--supervised"],
                env=inherited | keys.as_environment(party, settings),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )

    def _await(self, urls: list[str]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(trust_env=False) as http:
            while urls:
                self._require_running()
                if time.monotonic() > deadline:
                    raise Failure(f"{urls[0]} did not start within {_START_SECONDS} s; see the logs in {self.data}")
                try:
                    http.get(f"{urls[0]}/healthz").raise_for_status()
                    urls = urls[1:]
                except httpx.HTTPError:
                    time.sleep(0.05)

    def _require_running(self) -> None:
        for log, process in self._processes.items():
            if process.poll() is not None:
                last = "".join(log.read_text().splitlines()[-1:]).removeprefix("hereabouts: ")
                raise Failure(f"the {log.parent.name} stopped: {last} (see {log})")

    def _stop(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for process in self._processes.values():
            try:
                process.communicate(timeout=10)
            except subprocess.TimeoutExpired:
                process.kill()
                process.communicate()


def free_ports(wanted: Mapping[str, int]) -> dict[str, int]:
    """Check that the ports are free, and choose one for each that is 0."""
    ports = {}
    with ExitStack() as held:
        for name, port in wanted.items():
            try:
                ports[name] = held.enter_context(socket.create_server(("127.0.0.1", port))).getsockname()[1]
            except OSError:
                raise Failure(f"port {port} is not free; choose another with --{name}-port") from None
    return ports
