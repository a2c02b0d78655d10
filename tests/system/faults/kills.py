"""Killed processes, and a crashed PostgreSQL."""

import random
import signal
import time

from tests.system.faults.deployment import TARGETS

_LONGEST_DOWNTIME = 0.5


def kill(run, target):
    process = run.deployment.processes[target]
    with run.recovering_from("kill"):
        if target.role == "serve":
            with run.client.allowing_unreachable(target.party):
                _restart(run, process)
                run.deployment.wait_until_listening(target)
        else:
            _restart(run, process)
        run.wait_until_working(target)


def _restart(run, process):
    assert process.running.poll() is None, process.log.read_text()[-2000:]
    process.close()
    run.note("kill", took_effect=process.running.returncode == -signal.SIGKILL)
    time.sleep(random.uniform(0, _LONGEST_DOWNTIME))
    process.start()


def crash_postgres(run):
    cluster = run.deployment.cluster
    log = cluster.folder / "log"
    recoveries_before = log.read_text().count("automatic recovery in progress")
    cluster.crash()
    with run.recovering_from("crash"):
        time.sleep(random.uniform(0, _LONGEST_DOWNTIME))
        cluster.start()
        run.wait_until_working(*TARGETS)
    run.note("crash", took_effect=log.read_text().count("automatic recovery in progress") > recoveries_before)
