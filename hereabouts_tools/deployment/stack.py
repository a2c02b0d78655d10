"""Both servers and their workers as four processes on this machine."""

import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import httpx
from filelock import FileLock, Timeout

from hereabouts_tools.deployment import keys, parties
from hereabouts_tools.deployment.process_log import ProcessLog
from hereabouts_tools.terminal import Failure

_PARTIES = ("app", "anonymizer")
_HOST = "127.0.0.1"
_LOCK_SECONDS = 5  # for an `up` on the same folder that is still stopping
_START_SECONDS = 90
STOP_SECONDS = 25  # between SIGTERM and SIGKILL; an API gives its requests 20
_START_POLL_SECONDS = 0.05
_RUNNING_POLL_SECONDS = 0.5


@dataclass(frozen=True)
class _Child:
    party: str
    log: ProcessLog
    process: subprocess.Popen[bytes]


class Stack:
    """Everything that a party stores or logs lies in the folder that has its name."""

    credentials: keys.Credentials

    def __init__(
        self, data: Path, app_port: int = 0, anonymizer_port: int = 0, database_urls: Mapping[str, str] | None = None
    ) -> None:
        self.data = data.resolve()
        self._ports = {"app": app_port, "anonymizer": anonymizer_port}
        self._database_urls = database_urls or {}
        self._children: list[_Child] = []
        self._cleanup = ExitStack()

    def __enter__(self) -> Self:
        with ExitStack() as cleanup:
            self._lock_folder(cleanup)
            cleanup.callback(self._stop)
            self._start()
            self._cleanup = cleanup.pop_all()  # it has started, so cleaning up is left to __exit__
        return self

    def __exit__(self, *_: object) -> None:
        self._cleanup.close()

    def addresses(self) -> str:
        return (
            f"App server   {self.credentials.app_url}/docs\n"
            f"Console      {self.credentials.app_url}/console\n"
            f"Anonymizer   {self.credentials.anonymizer_url}/docs\n"
            f"Keys         {self.data / keys.CREDENTIALS_FILE}\n"
            "Stop with Ctrl-C."
        )

    def wait(self) -> None:
        """Return on Ctrl-C or SIGTERM."""
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        with suppress(KeyboardInterrupt):
            while True:
                time.sleep(_RUNNING_POLL_SECONDS)
                self._require_running()

    def _lock_folder(self, cleanup: ExitStack) -> None:
        for party in _PARTIES:
            (self.data / party).mkdir(mode=0o700, parents=True, exist_ok=True)
        try:
            cleanup.enter_context(FileLock(self.data / "up.lock", timeout=_LOCK_SECONDS))
        except Timeout:
            raise Failure(f"{self.data} is in use by another `hereabouts up`") from None

    def _start(self) -> None:
        ports = free_ports(self._ports)
        urls = {party: f"http://{_HOST}:{port}" for party, port in ports.items()}
        secrets = self._read_or_create_keys()
        settings: dict[str, dict[str, object]] = {}
        for party in _PARTIES:
            database_url = self._database_urls.get(party) or parties.database_url(party, self.data)
            parties.migrate(party, database_url)
            settings[party] = {**secrets[party], "database_url": database_url, "host": _HOST, "port": ports[party]}
            if party == "anonymizer":
                settings[party]["app_url"] = urls["app"]
            self._spawn(party, "serve", settings[party])
        self._spawn("app", "worker", settings["app"])
        self._wait_until_healthy(urls.values())
        self._spawn("anonymizer", "worker", settings["anonymizer"])  # last, because its first job calls the app
        self.credentials = keys.Credentials(
            app_url=urls["app"],
            anonymizer_url=urls["anonymizer"],
            backend_key=secrets["app"]["backend_key"],
            enrolment_key=secrets["anonymizer"]["enrolment_key"],
            operator_key=secrets["anonymizer"]["operator_key"],
        )
        keys.write_private(self.data / keys.CREDENTIALS_FILE, asdict(self.credentials))

    def _read_or_create_keys(self) -> dict[str, dict[str, str]]:
        files = {party: self.data / party / "keys.json" for party in _PARTIES}
        if not all(file.exists() for file in files.values()):
            if any(self.data.glob("*/*.sqlite")):
                raise Failure(f"{self.data} has databases, but a keys.json is missing; restore it from a backup")
            for party, new_keys in keys.new_keys().items():
                keys.write_private(files[party], new_keys)
        try:
            return {party: json.loads(file.read_bytes()) for party, file in files.items()}
        except ValueError:
            raise Failure(f"a keys.json under {self.data} is damaged; restore it from a backup") from None

    def _spawn(self, party: str, command: str, settings: Mapping[str, object]) -> None:
        """Run `hereabouts COMMAND PARTY`. It stops when its standard input closes, and so with this process."""
        log = ProcessLog(self.data / party / f"{command}.log")
        with log.pipe as output:
            # -P keeps a folder named `app` in the working directory from being imported.
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "hereabouts_tools", command, party, "--supervised"],
                env=_inherited_environment(party) | keys.as_environment(party, settings),
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
            )
        self._children.append(_Child(party, log, process))

    def _wait_until_healthy(self, urls: Iterable[str]) -> None:
        deadline = time.monotonic() + _START_SECONDS
        with httpx.Client(trust_env=False) as http:
            for url in urls:
                while True:
                    self._require_running()
                    if time.monotonic() > deadline:
                        raise Failure(f"{url} did not start within {_START_SECONDS} s; see the logs in {self.data}")
                    if _is_healthy(http, url):
                        break
                    time.sleep(_START_POLL_SECONDS)

    def _require_running(self) -> None:
        for child in self._children:
            if child.process.poll() is not None:
                last_line = child.log.finish().removeprefix("hereabouts: ")
                raise Failure(f"the {child.party} stopped: {last_line} (see {child.log.path})")

    def _stop(self) -> None:
        for child in self._children:
            child.process.terminate()
        deadline = time.monotonic() + STOP_SECONDS
        for child in self._children:
            try:
                child.process.communicate(timeout=max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                child.process.kill()
                child.process.communicate()
            child.log.finish()


def _inherited_environment(party: str) -> dict[str, str]:
    """This process's environment without the other party's settings, which may be secret."""
    other_prefixes = tuple(f"HEREABOUTS_{other.upper()}_" for other in _PARTIES if other != party)
    return {name: value for name, value in os.environ.items() if not name.upper().startswith(other_prefixes)}


def _is_healthy(http: httpx.Client, url: str) -> bool:
    try:
        return http.get(f"{url}/healthz").is_success
    except httpx.HTTPError:
        return False


def free_ports(wanted: Mapping[str, int]) -> dict[str, int]:
    """Check that the ports are free, and choose one for each that is 0."""
    ports = {}
    with ExitStack() as listeners:  # all stay open until the end, so that no port is chosen twice
        for name, port in wanted.items():
            try:
                listener = listeners.enter_context(socket.create_server((_HOST, port)))
            except OSError:
                raise Failure(f"port {port} is not free; choose another with --{name}-port") from None
            _, ports[name] = listener.getsockname()
    return ports
