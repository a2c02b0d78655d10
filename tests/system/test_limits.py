"""A real server process, with too little disk, no database, or requests far past its limits."""

import resource
import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import httpx
import pytest

from hereabouts_tools.deployment import parties
from hereabouts_tools.deployment.keys import as_environment, new_keys
from tests.processes import HEREABOUTS, Cluster, Process, free_port
from tests.world import NOON, Caller, stay, wait_for

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="they set another process's resource limits")


@pytest.fixture
def serve(tmp_path):
    def start(url=f"sqlite:///{tmp_path / 'database'}", **settings):
        keys, port = new_keys()["anonymizer"], free_port()
        parties.migrate("anonymizer", url)
        env = as_environment(
            "anonymizer", {**keys, "database_url": url, "port": port, "app_url": "http://127.0.0.1:9", **settings}
        )
        process = running.enter_context(closing(Process([*HEREABOUTS, "serve", "anonymizer"], env, tmp_path / "log")))
        process.ready_at(f"http://127.0.0.1:{port}/healthz")
        http = running.enter_context(httpx.Client(trust_env=False, timeout=30))
        enroller = Caller(http, f"http://127.0.0.1:{port}", keys["enrolment_key"])
        return process.running.pid, Caller(http, enroller.url, enroller("POST", "devices")["device_token"])

    with ExitStack() as running:
        yield start


def history(number):
    return {"stays": [stay(NOON - 3600 * (1000 * number + each)) for each in range(1000)]}


def assert_unavailable(response):
    assert (response.status_code, response.headers["retry-after"], response.json()["status"]) == (503, "5", 503)


def test_when_files_cannot_grow_callers_get_503_and_nothing_is_half_written(serve):
    pid, device = serve()
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1 << 20, resource.RLIM_INFINITY))
    responses = [device.raw("POST", "stays", history(number)) for number in range(12)]
    assert_unavailable(responses[-1])
    assert_unavailable(device.http.get(f"{device.url}/readyz"))
    assert device("GET", "devices/me")["waiting"] == 1000 * sum(each.is_success for each in responses) > 0
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (resource.RLIM_INFINITY,) * 2)
    assert [device("POST", "stays", history(number))["accepted"] for number in range(12)] == [1000] * 12
    assert device("GET", "devices/me")["waiting"] == 12_000
    wait_for(lambda: device.http.get(f"{device.url}/readyz").status_code == 200, 10, 0.2)


def test_when_nothing_can_be_written_reads_go_on_within_their_rate_limit(serve):
    pid, device = serve(requests_per_minute=40)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, resource.RLIM_INFINITY))
    assert_unavailable(device.http.get(f"{device.url}/readyz"))
    statuses = [device.raw("GET", "devices/me").status_code for _ in range(90)]  # a new minute may begin
    assert statuses[:40] == [200] * 40
    assert set(statuses) == {200, 429}


def test_when_postgres_is_full_or_down_callers_get_503_and_it_recovers(serve):
    with closing(Cluster()) as cluster:
        url = cluster.database("anonymizer")
        _, device = serve(url)
        full = "RAISE 'full' USING ERRCODE = 'disk_full'"
        trigger = f"CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {full}; END$$;"
        subprocess.run(
            ["psql", url, "-c", f"{trigger} CREATE TRIGGER fill AFTER INSERT ON waiting_stays EXECUTE FUNCTION fill()"],
            check=True,
        )
        assert_unavailable(device.raw("POST", "stays", history(0)))
        subprocess.run(["psql", url, "-c", "DROP TRIGGER fill ON waiting_stays"], check=True)
        cluster.crash()
        assert_unavailable(device.raw("POST", "stays", history(0)))
        assert [device.http.get(f"{device.url}/{each}").status_code for each in ("healthz", "readyz")] == [200, 503]
        cluster.start()
        device("POST", "stays", history(0))
        assert device("GET", "devices/me")["waiting"] == 1000


def endless(url, head, piece):
    """Send until the server hangs up, and return the megabytes that it took."""
    sent = 0
    with (
        socket.create_connection(("127.0.0.1", httpx.URL(url).port), timeout=20) as connection,
        suppress(ConnectionError),
    ):
        connection.sendall(head)
        while sent < 500 << 20:
            connection.sendall(piece)
            sent += len(piece)
    return sent >> 20


def test_hostile_sizes_and_rates_are_refused_within_a_gigabyte(serve):
    pid, device = serve(requests_per_minute=300)
    resource.prlimit(pid, resource.RLIMIT_DATA, (1 << 30,) * 2)
    head, chunk = b"POST /v1/stays HTTP/1.1\r\nHost: x\r\n", b"10000\r\n" + b" " * (1 << 16) + b"\r\n"
    assert endless(device.url, head + b"Transfer-Encoding: chunked\r\n\r\n", chunk) < 50
    assert endless(device.url, head + b"Content-Length: 99999999999\r\n\r\n", chunk) < 50
    assert endless(device.url, head + b"Padding: ", b"x" * (1 << 16)) < 50
    bodies = [
        b'{"stays": [' + b"{}," * 1_300_000 + b"{}]}",
        b"[" * 300_000,
        b'{"stays": [[' + b"[]," * 170_000 + b"0]]}",
    ] * 12
    with ThreadPoolExecutor(12) as pool:
        assert set(pool.map(lambda body: device.raw("POST", "stays", content=body).status_code, bodies)) <= {
            400,
            413,
            422,
            503,
        }
    assert device("POST", "stays", history(0))["accepted"] == 1000
    assert int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) < 700_000

    wait_for(lambda: device.raw("GET", "devices/me").status_code == 429)
