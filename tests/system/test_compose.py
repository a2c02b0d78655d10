"""docker-compose.yml, read by Compose itself, with its very commands and settings run as local processes."""

import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
from contextlib import ExitStack, closing
from pathlib import Path

import httpx
import pytest
from fastapi import FastAPI

from hereabouts_core.limits import HOUR
from hereabouts_infra.http.bodies import PATIENCE_SECONDS
from hereabouts_infra.http.serving import http_server
from hereabouts_infra.runtime import jobs
from hereabouts_tools.deployment import remote, stack
from tests.processes import HEREABOUTS, Cluster, Process, answers, free_port
from tests.world import NOON, Caller, command, stay, wait_for

ROOT = Path(__file__).parents[2]
NANOSECONDS = 10**9
UVICORN = http_server(FastAPI(), "127.0.0.1", 0).config


def compose(env_file):
    line = ["docker", "compose"] if not shutil.which("docker-compose") else ["docker-compose"]
    if not shutil.which(line[0]) or subprocess.run([*line, "version"], capture_output=True).returncode:
        pytest.skip("Docker Compose is not installed")
    arguments = "--file", ROOT / "docker-compose.yml", "--env-file", env_file, "config", "--format", "json"
    return subprocess.run([*line, *arguments], capture_output=True, text=True)


@pytest.fixture
def services(tmp_path):
    command("secrets", "--out", tmp_path / ".env")
    done = compose(tmp_path / ".env")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["services"]


@pytest.fixture
def caddy_http():
    """The Caddyfile as Caddy reads it. Durations are in nanoseconds."""
    if not shutil.which("caddy"):
        pytest.skip("Caddy is not installed")
    line = ["caddy", "adapt", "--config", ROOT / "deploy/Caddyfile"]
    env = os.environ | {"SITE": "localhost", "UPSTREAM": "app:8000"}
    return json.loads(subprocess.run(line, env=env, capture_output=True, check=True).stdout)["apps"]["http"]


def upstream_transport(caddy_http):
    (site,) = caddy_http["servers"]["srv0"]["routes"]
    handlers = [handler for route in site["handle"][0]["routes"] for handler in route["handle"]]
    (proxy,) = [handler for handler in handlers if handler["handler"] == "reverse_proxy"]
    return proxy["transport"]


def stop_seconds(service):
    minutes, seconds = re.fullmatch(r"(?:(\d+)m)?(\d+)s", service["stop_grace_period"]).groups(default="0")
    return 60 * int(minutes) + int(seconds)


def test_there_is_no_default_secret_and_secrets_are_never_overwritten(tmp_path):
    assert "run hereabouts secrets" in compose(os.devnull).stderr
    command("secrets", cwd=tmp_path)
    first = (tmp_path / ".env").read_text()
    assert command("secrets", cwd=tmp_path, check=False).returncode == 1
    assert ((tmp_path / ".env").read_text(), (tmp_path / ".env").stat().st_mode & 0o777) == (first, 0o600)


def test_neither_party_shares_a_network_with_the_others_database_or_gets_its_secrets(services):
    for party, other in (("app", "anonymizer"), ("anonymizer", "app")):
        theirs = [each for name, each in services.items() if name.startswith(other)]
        secrets = {value for each in theirs for value in each["environment"].values() if len(value) > 40}
        for name, service in services.items():
            if name.startswith(party):
                assert not service["networks"].keys() & services[f"{other}-database"]["networks"].keys()
                assert not any(secret in json.dumps(service) for secret in secrets)
                assert ("ports" in service) == name.endswith("proxy")
    assert "USER 10001" in (ROOT / "Dockerfile").read_text()


def test_each_party_has_an_image_of_its_own_that_one_service_builds_and_none_pulls(services):
    builders = {name for name, service in services.items() if "build" in service}
    assert builders == {"app-migrate", "anonymizer-migrate"}
    assert services["app"]["image"] != services["anonymizer"]["image"]
    for party in ("app", "anonymizer"):
        builder = services[f"{party}-migrate"]
        assert (builder["build"]["target"], builder["pull_policy"]) == (party, "never")
        assert f"FROM runtime AS {party}\n" in (ROOT / "Dockerfile").read_text()
        for name in (party, f"{party}-worker"):
            assert (services[name]["image"], services[name]["pull_policy"]) == (builder["image"], "never")
            assert f"{party}-migrate" in services[name]["depends_on"]


def test_every_process_of_a_party_keeps_its_journal_on_one_volume_of_its_own(services):
    for party in ("app", "anonymizer"):
        for name in (party, f"{party}-worker", f"{party}-migrate"):
            (volume,) = services[name]["volumes"]
            folder = services[name]["environment"][f"HEREABOUTS_{party.upper()}_JOURNAL_FOLDER"]
            assert (volume["source"], volume["target"]) == (f"{party}-journal", folder)


def test_the_proxy_drops_an_idle_connection_well_before_the_api_does(caddy_http):
    idle_seconds = upstream_transport(caddy_http)["keep_alive"]["idle_timeout"] / NANOSECONDS
    assert 0 < idle_seconds <= UVICORN.timeout_keep_alive - 5


def test_the_proxy_bounds_a_slow_client_but_outwaits_the_api_and_the_commands(caddy_http):
    server = caddy_http["servers"]["srv0"]
    seconds = {name: server[f"{name}_timeout"] / NANOSECONDS for name in ("read_header", "read", "write", "idle")}
    assert all(0 < limit < HOUR for limit in seconds.values())
    transport = upstream_transport(caddy_http)
    longest_wait = transport["read_timeout"] / NANOSECONDS
    shortest_wait = longest_wait - transport["keep_alive"]["idle_timeout"] / NANOSECONDS
    assert shortest_wait >= max(remote._TIMEOUT_SECONDS, PATIENCE_SECONDS)
    assert seconds["read_header"] + longest_wait < seconds["read"] < seconds["write"]


@pytest.mark.usefixtures("caddy_http")
def test_a_body_that_the_proxy_gives_up_on_is_not_acknowledged(tmp_path):
    hasty = (ROOT / "deploy/Caddyfile").read_text()
    hasty = hasty.replace("read_timeout 11m", "read_timeout 1s").replace("read_body 12m", "read_body 3s")
    (tmp_path / "Caddyfile").write_text(hasty)
    port = free_port()
    with socket.create_server(("127.0.0.1", 0)) as silent_api:
        env = {
            "SITE": f"http://127.0.0.1:{port}",
            "UPSTREAM": f"127.0.0.1:{silent_api.getsockname()[1]}",
            "XDG_DATA_HOME": str(tmp_path),
            "XDG_CONFIG_HOME": str(tmp_path),
        }
        line = ["caddy", "run", "--config", tmp_path / "Caddyfile"]
        with closing(Process(line, env, tmp_path / "proxy.log")) as proxy:
            wait_for(lambda: "serving initial configuration" in proxy.log.read_text(), pause=0.05)
            with socket.create_connection(("127.0.0.1", port), timeout=20) as client:
                client.sendall(b"POST /v1/owntracks HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Length: 9\r\n\r\n{")
                assert client.recv(100).startswith(b"HTTP/1.1 50")


def test_the_proxy_offers_no_protocol_whose_port_is_not_published(services, caddy_http):
    assert {port["protocol"] for service in services.values() for port in service.get("ports", ())} == {"tcp"}
    assert caddy_http["servers"]["srv0"]["protocols"] == ["h1", "h2"]


def test_nothing_is_killed_before_it_has_had_its_time_to_stop(services, caddy_http):
    api_seconds = UVICORN.timeout_graceful_shutdown
    assert max(api_seconds, jobs.STOP_SECONDS) < stack.STOP_SECONDS
    for party in ("app", "anonymizer"):
        assert api_seconds < stop_seconds(services[party])
        assert stop_seconds(services[f"{party}-worker"]) > jobs.STOP_SECONDS
        assert api_seconds < caddy_http["grace_period"] / NANOSECONDS < stop_seconds(services[f"{party}-proxy"])
        assert stop_seconds(services[f"{party}-database"]) >= 90  # the image's notes warn of this long
        assert all(services[name]["init"] for name in (party, f"{party}-worker", f"{party}-migrate"))


def test_no_server_can_gain_privileges(services):
    for party in ("app", "anonymizer"):
        for name in (party, f"{party}-worker", f"{party}-migrate"):
            assert services[name]["cap_drop"] == ["ALL"]
            assert services[name]["security_opt"] == ["no-new-privileges=true"]  # Docker has deprecated the colon


def test_every_containers_log_is_bounded(services):
    for service in services.values():
        assert service["logging"] == {"driver": "local", "options": {"max-size": "10m", "max-file": "5"}}


def test_a_proxy_starts_even_if_its_api_is_not_ready(services):
    for party in ("app", "anonymizer"):
        assert services[f"{party}-proxy"]["depends_on"][party]["condition"] == "service_started"


def test_its_commands_and_settings_run_the_whole_path_behind_tls(services, tmp_path):
    if not shutil.which("caddy"):
        pytest.skip("Caddy is not installed")
    ports, addresses = {party: free_port() for party in ("app", "anonymizer")}, {"/journal": str(tmp_path / "journal")}

    def start(name):
        """Only addresses and folders differ from the file."""
        party, env = name.partition("-")[0], dict(services[name]["environment"])
        for named, local in addresses.items():
            env = {key: value.replace(named, local) for key, value in env.items()}
        env |= {
            f"HEREABOUTS_{party.upper()}_{key}": value
            for key, value in (("HOST", "127.0.0.1"), ("PORT", str(ports[party])))
        }
        line = [*HEREABOUTS, *(services[name]["command"] or ())]
        if name.endswith("proxy"):
            line = ["caddy", "run", "--adapter", "caddyfile", "--config", services[name]["volumes"][0]["source"]]
            env |= {
                "SITE": f"localhost:{free_port()}",
                "XDG_DATA_HOME": str(tmp_path / name),
                "XDG_CONFIG_HOME": str(tmp_path / name),
            }
        return running.enter_context(closing(Process(line, env, tmp_path / f"{name}.log")))

    with ExitStack() as running:
        for party, port in ports.items():
            database = services[f"{party}-database"]
            options = " ".join((database["command"] or [])[1:])
            cluster = running.enter_context(closing(Cluster(database["environment"]["POSTGRES_PASSWORD"], options)))
            cluster.database("hereabouts")
            addresses |= {f"{party}-database:5432": f"127.0.0.1:{cluster.port}", f"{party}:8000": f"127.0.0.1:{port}"}
        assert [each.running.wait() for each in [start("app-migrate"), start("anonymizer-migrate")]] == [0, 0]
        started = {name: start(name) for party in ports for name in (party, f"{party}-worker", f"{party}-proxy")}
        urls, trust = {}, ssl.create_default_context()
        for party, port in ports.items():
            urls[party] = f"https://{started[f'{party}-proxy'].env['SITE']}"
            started[party].ready_at(f"{urls[party]}/readyz")
            trust.load_verify_locations(tmp_path / f"{party}-proxy/caddy/pki/authorities/local/root.crt")
            subprocess.run(
                [sys.executable, "-c", services[party]["healthcheck"]["test"][-1].replace("8000", str(port))],
                check=True,
            )

        http = running.enter_context(httpx.Client(verify=trust, trust_env=False))
        backend = Caller(http, urls["app"], services["app"]["environment"]["HEREABOUTS_APP_BACKEND_KEY"])
        enroller, operator = (
            Caller(http, urls["anonymizer"], services["anonymizer"]["environment"][f"HEREABOUTS_ANONYMIZER_{role}_KEY"])
            for role in ("ENROLMENT", "OPERATOR")
        )
        for name in "abc":
            enrolment = enroller("POST", "devices", {"k": 3})
            backend("POST", "users", {"id": name})
            backend("PUT", f"users/{name}/link", {"link_code": enrolment["link_code"]})
            Caller(http, urls["anonymizer"], enrolment["device_token"])("POST", "stays", {"stays": [stay(NOON - HOUR)]})
        operator("POST", "releases")
        assert len(wait_for(lambda: backend.items("users/a/visits"), pause=0.1)) == 1
        job = backend("POST", "ties/rebuilds")
        wait_for(lambda: backend("GET", f"ties/rebuilds/{job['id']}")["status"] == "done", pause=0.1)
        assert not answers(f"{urls['app']}/metrics", headers={"Authorization": f"Bearer {backend.token}"})

        for name in ("anonymizer", "anonymizer-worker"):
            started[name].running.terminate()
            assert started[name].running.wait(20) in (0, -15)
        assert http.get(f"{urls['anonymizer']}/v1/osmand?lat=51.51234", timeout=10).status_code == 502
        assert "51234" not in started["anonymizer-proxy"].log.read_text()
