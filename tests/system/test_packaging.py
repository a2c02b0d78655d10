"""The pinned requirements, and the anonymizer's own wheel with nothing but its declared dependencies."""

import os
import re
import subprocess
import sys
import sysconfig
import tomllib
import venv
from contextlib import ExitStack, closing
from importlib.metadata import distribution
from pathlib import Path

import httpx
import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hereabouts_core.limits import HOUR
from hereabouts_tools.deployment.keys import as_environment, new_keys
from tests.processes import HEREABOUTS, Process, free_port
from tests.tools.test_protected_place_files import CLINIC, write_pbf
from tests.world import NOON, Caller, command, stay, wait_for

ROOT = Path(__file__).parents[2]
ANONYMIZER_PROJECT = ROOT / "packaging/anonymizer"


def project(folder):
    return tomllib.loads((folder / "pyproject.toml").read_text())["project"]


def needed_for(requirements):
    """The names of these installed distributions, and of all that they require."""
    seen = set()
    pending = [Requirement(line) for line in requirements]
    while pending:
        requirement = pending.pop()
        name = canonicalize_name(requirement.name)
        for extra in ("", *requirement.extras):
            if (name, extra) in seen:
                continue
            seen.add((name, extra))
            for further in map(Requirement, distribution(name).requires or ()):
                if further.marker is None or further.marker.evaluate({"extra": extra}):
                    pending.append(further)
    return {name for name, _ in seen}


def test_the_runtime_pins_are_the_commands_share_of_all_pins():
    runtime_pins = (ROOT / "requirements.txt").read_text().splitlines()
    all_pins = (ROOT / "requirements-dev.txt").read_text().splitlines()
    assert [line for line in runtime_pins + all_pins if not re.fullmatch(r"[\w.-]+==[\w.]+( ; [^/]+)?", line)] == []
    assert {line.split()[0] for line in runtime_pins} <= {line.split()[0] for line in all_pins}
    pinned = {pin.name for pin in map(Requirement, runtime_pins) if pin.marker is None or pin.marker.evaluate()}
    assert pinned == needed_for([*project(ROOT)["dependencies"], "editables", "hatchling"])


@pytest.mark.parametrize("name", ["anonymizer", "sdk"])
def test_a_smaller_wheel_asks_for_the_same_versions_as_the_whole(name):
    assert set(project(ROOT / "packaging" / name)["dependencies"]) < set(project(ROOT)["dependencies"])


class Installation:
    """A virtual environment like the image's. The dependencies are links to those that the tests run with."""

    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "bin/python"
        self.hereabouts = folder / "bin/hereabouts"
        venv.create(folder, symlinks=True)
        build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, ANONYMIZER_PROJECT]
        subprocess.run(build, check=True)
        install = [sys.executable, "-m", "pip", "--python", self.python, "install", "--no-deps", "--no-index"]
        subprocess.run([*install, next(folder.glob("*.whl"))], check=True)
        declared = project(ANONYMIZER_PROJECT)
        for name in needed_for(declared["dependencies"] + declared["optional-dependencies"]["osm"]):
            self._link(distribution(name))

    def _link(self, dependency):
        site_packages = Path(sysconfig.get_path("purelib", "venv", {"base": self.folder}))
        for top_level in {file.parts[0] for file in dependency.files} - {"..", "__pycache__"}:
            if not (site_packages / top_level).exists():
                (site_packages / top_level).symlink_to(dependency.locate_file(top_level))

    def run(self, *line, env=None):
        env = os.environ | {"PYTHONPATH": ""} | (env or {})
        return subprocess.run(line, env=env, cwd=self.folder, capture_output=True, text=True, timeout=120)

    def command(self, *arguments, env=None):
        done = self.run(self.hereabouts, *arguments, env=env)
        assert done.returncode == 0, done.stderr
        return done.stdout


@pytest.fixture(scope="module")
def installation(tmp_path_factory):
    return Installation(tmp_path_factory.mktemp("anonymizer"))


def test_the_anonymizers_wheel_has_no_app_no_sdk_and_no_heavy_library(installation):
    assert installation.run(installation.python, "-c", "import anonymizer").returncode == 0
    for name in (
        "app",
        "client_sdk",
        "hereabouts_tools.demo",
        "hereabouts_tools.evaluation",
        "networkx",
        "opendp",
        "polars",
        "scipy",
        "sklearn",
    ):
        assert f"No module named '{name}'" in installation.run(installation.python, "-c", f"import {name}").stderr


def test_the_anonymizers_wheel_explains_what_it_cannot_do(installation):
    assert "the app is not part of this" in installation.run(installation.hereabouts, "migrate", "app").stderr
    assert "No such command 'demo'" in installation.run(installation.hereabouts, "demo").stderr
    unset = installation.run(installation.hereabouts, "migrate", "anonymizer")
    assert unset.stderr == "hereabouts: give --data DIR, or set HEREABOUTS_ANONYMIZER_DATABASE_URL\n"


def test_the_anonymizers_wheel_runs_its_side_of_the_whole_path(installation, tmp_path):
    secrets = new_keys()
    ports = {party: free_port() for party in secrets}
    urls = {party: f"http://127.0.0.1:{port}" for party, port in ports.items()}
    environments = {}
    for party, keys in secrets.items():
        settings = keys | {"port": ports[party], "database_url": f"sqlite:///{tmp_path / party}.sqlite"}
        environments[party] = as_environment(party, settings)
    env = environments["anonymizer"] | {"HEREABOUTS_ANONYMIZER_APP_URL": urls["app"], "PYTHONPATH": ""}

    def start(name, line, env):
        return running.enter_context(closing(Process(line, env, tmp_path / f"{name}.log")))

    command("migrate", "app", env=os.environ | environments["app"])
    installation.command("migrate", "anonymizer", env=env)
    with ExitStack() as running:
        app = start("app", [*HEREABOUTS, "serve", "app"], environments["app"])
        anonymizer = start("anonymizer", [installation.hereabouts, "serve", "anonymizer"], env)
        clinics = write_pbf(tmp_path / "clinics.osm.pbf", nodes=[((9.5, 47.1), CLINIC)])
        installation.command("protected-places", "load", clinics, env=env)
        operator_key = installation.command("keys", "add", "anonymizer", "operator", env=env).strip()
        app.ready_at(f"{urls['app']}/readyz")
        anonymizer.ready_at(f"{urls['anonymizer']}/openapi.json")

        http = running.enter_context(httpx.Client(trust_env=False))
        backend = Caller(http, urls["app"], secrets["app"]["backend_key"])
        enroller = Caller(http, urls["anonymizer"], secrets["anonymizer"]["enrolment_key"])
        for user_id in "abc":
            enrolment = enroller("POST", "devices", {"k": 3})
            backend("POST", "users", {"id": user_id})
            backend("PUT", f"users/{user_id}/link", {"link_code": enrolment["link_code"]})
            device = Caller(http, urls["anonymizer"], enrolment["device_token"])
            device("POST", "stays", {"stays": [stay(NOON - HOUR)]})
        Caller(http, urls["anonymizer"], operator_key)("POST", "releases")
        assert len(wait_for(lambda: backend.items("users/a/visits"), pause=0.1)) == 1
        installation.command("backup", "anonymizer", "--out", tmp_path / "backup", env=env)

        # The worker asks the app who was erased, and erases them too.
        backend("DELETE", "users/c")
        assert device.raw("GET", "devices/me").status_code == 200
        worker = start("worker", [installation.hereabouts, "worker", "anonymizer"], env)
        wait_for(lambda: device.raw("GET", "devices/me").status_code == 401, pause=0.2)
        worker.running.terminate()
        assert worker.running.wait(20) == 0
        assert "Error" not in worker.log.read_text()

    env["HEREABOUTS_ANONYMIZER_DATABASE_URL"] = f"sqlite:///{tmp_path}/restored.sqlite"
    installation.command("restore", "anonymizer", tmp_path / "backup", env=env)
    assert "set aside" in installation.command("deliveries", "list", env=env)
    assert "clinics" in installation.command("protected-places", "list", env=env)
    assert installation.command("keys", "list", "anonymizer", env=env).count("operator") == 2
