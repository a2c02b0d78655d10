"""Real processes for tests: servers that can be killed, and a PostgreSQL that can be restarted."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import pytest

from hereabouts_tools.deployment.stack import free_ports
from tests.world import wait_for

HEREABOUTS = [sys.executable, "-P", "-m", "hereabouts_tools"]


def free_port():
    return free_ports({"any": 0})["any"]


def answers(url, **options):
    try:
        return httpx.get(url, trust_env=False, **{"verify": False} | options).is_success
    except httpx.HTTPError:
        return False


class Process:
    def __init__(self, line, env, log, **options):
        self.line, self.env, self.log, self.options = line, os.environ | env, log, options
        self.start()

    def start(self):
        with self.log.open("ab") as output:
            self.running = subprocess.Popen(self.line, env=self.env, stdout=output, stderr=output, **self.options)

    def ready_at(self, url):
        def is_ready():
            assert self.running.poll() is None, self.log.read_text()[-2000:]
            return answers(url)

        wait_for(is_ready, 60, pause=0.1)
        return self

    def close(self):
        self.running.kill()
        self.running.wait()


class Cluster:
    """A PostgreSQL of the test's own, so that stopping it disturbs nothing else."""

    def __init__(self, password=None, options=""):
        found = max(Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None) or shutil.which("pg_ctl")
        if not found:
            pytest.skip("PostgreSQL's server programs are not installed")
        self.programs, self.port, self.folder = Path(found).parent, free_port(), Path(tempfile.mkdtemp())
        self.user, self.options = "postgres" if os.geteuid() == 0 else None, options
        (self.folder / "password").write_text(password or "unused")
        if self.user:
            shutil.chown(self.folder, self.user)
        authentication = "scram-sha-256" if password else "trust"
        self._run(
            "initdb",
            "--no-sync",
            "-U",
            "hereabouts",
            "-A",
            authentication,
            "--pwfile",
            "password",
            "-E",
            "UTF8",
            "data",
        )
        self.start()
        self.env = {"PGPASSWORD": password or ""}

    def database(self, name):
        self._run(
            "createdb", "-h", "127.0.0.1", "-p", str(self.port), "-U", "hereabouts", name, env=os.environ | self.env
        )
        return f"postgresql://hereabouts@127.0.0.1:{self.port}/{name}"

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' {self.options}"
        self._run("pg_ctl", "start", "-D", "data", "-l", "log", "-w", "-o", options)

    def crash(self):
        self._run("pg_ctl", "stop", "-D", "data", "-m", "immediate")

    def _run(self, program, *arguments, **options):
        subprocess.run(
            [self.programs / program, *arguments],
            cwd=self.folder,
            user=self.user,
            check=True,
            capture_output=True,
            **options,
        )

    def close(self):
        if (self.folder / "data/postmaster.pid").exists():
            self.crash()
        shutil.rmtree(self.folder)
