"""The README's code, run as its readers would run it."""

import json
import re
import subprocess
import sys

from hereabouts_tools.deployment.stack import Stack
from tests.docs.test_examples import run
from tests.manual import ROOT, code_blocks


def test_the_curl_and_sdk_examples_do_what_the_readme_says(tmp_path):
    (curl,), (python,), (promised,) = (code_blocks("README.md", each) for each in ("bash", "python", "json"))
    with Stack(tmp_path / "data"):
        assert json.loads(run(["bash", "-e", "-c", curl], tmp_path).splitlines()[-1]) == json.loads(promised)
        assert run([sys.executable, "-c", python], tmp_path) == "{'not_due': 1}\n"


def test_each_make_target_that_it_names_exists():
    targets = re.findall(r"^make (\w+)", "".join(code_blocks("README.md", "sh")), re.MULTILINE)
    assert {"demo", "test"} <= set(targets)
    assert subprocess.run(["make", "--dry-run", *targets], cwd=ROOT, capture_output=True).returncode == 0
