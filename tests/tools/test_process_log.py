"""The logs of `hereabouts up`, written by real child processes."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from hereabouts_tools.deployment.process_log import FILE_BYTES, OLDER_FILES, ProcessLog
from tests.world import command


def run_logged(path, program):
    log = ProcessLog(path)
    with log.pipe as output:
        subprocess.run([sys.executable, "-u", "-c", program], stdout=output, stderr=output, timeout=60)
    return log.finish()


def test_a_long_log_is_bounded_and_keeps_its_newest_lines_whole_and_the_crash(tmp_path):
    count = (OLDER_FILES + 2) * FILE_BYTES // 5000
    program = f"for number in range({count}): print(str(number).zfill(4999))\nraise ValueError('100%s broken')"
    assert run_logged(tmp_path / "serve.log", program) == "ValueError: 100%s broken"

    oldest_first = sorted(tmp_path.iterdir(), reverse=True)
    assert [file.name for file in oldest_first] == [*(f"serve.log.{age}" for age in (4, 3, 2, 1)), "serve.log"]
    assert all(file.stat().st_size <= FILE_BYTES for file in oldest_first)
    requests, _, crash = "".join(file.read_text() for file in oldest_first).partition("Traceback")
    numbers = [int(line[-10:]) for line in requests.splitlines()]
    assert numbers == list(range(numbers[0], count))
    assert crash.endswith("ValueError: 100%s broken\n")


def test_a_line_without_end_is_bounded_too(tmp_path):
    run_logged(tmp_path / "serve.log", f"print('x' * {2 * FILE_BYTES}, end='')")
    assert all(file.stat().st_size <= FILE_BYTES for file in tmp_path.iterdir())
    assert sum(file.read_text().count("x") for file in tmp_path.iterdir()) == 2 * FILE_BYTES


def test_a_restart_appends_and_a_killed_process_keeps_its_last_bytes(tmp_path):
    run_logged(tmp_path / "serve.log", "print('first')")
    program = r"import os; os.write(2, b'cut \xff'); os.kill(os.getpid(), 9)"
    assert run_logged(tmp_path / "serve.log", program) == "cut \ufffd"
    assert (tmp_path / "serve.log").read_text(encoding="utf-8") == "first\ncut \ufffd\n"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_full_disk_is_reported_once_and_does_not_hold_the_process_up(tmp_path, capsys):
    (tmp_path / "serve.log").symlink_to("/dev/full")
    assert run_logged(tmp_path / "serve.log", "print('request\\n' * 100_000 + 'done')") == "done"
    (report,) = capsys.readouterr().err.splitlines()
    assert "serve.log: [Errno 28] No space left on device" in report


def test_up_shows_the_last_line_of_a_process_that_stops(tmp_path):
    env = os.environ | {"HEREABOUTS_ANONYMIZER_LOG_LEVEL": "loud"}
    done = command("up", "--data", tmp_path, "--app-port", 0, "--anonymizer-port", 0, check=False, env=env)
    log = tmp_path / "anonymizer/serve.log"
    last_line = log.read_text().splitlines()[-1].removeprefix("hereabouts: ")
    assert "LOG_LEVEL" in last_line
    assert (done.returncode, done.stderr) == (1, f"hereabouts: the anonymizer stopped: {last_line} (see {log})\n")
