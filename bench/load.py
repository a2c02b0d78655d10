"""Sustained load over 16 connections, from wrk."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

_SCRIPT = """
local calls, at, sent = {}, 0, 0
function init(args)
  local body = io.open(args[1] .. "/body"):read("*a")
  for line in io.lines(args[1] .. "/calls") do
    local path, token = line:match("(%S+) (%S+)")
    local headers = {["Authorization"] = "Bearer " .. token, ["Content-Type"] = "application/json"}
    calls[#calls + 1] = wrk.format(#body > 0 and "POST" or "GET", path, headers, #body > 0 and body or nil)
  end
end
function request()
  at = at % #calls + 1
  sent = sent + 1
  local call = calls[at]
  local mark = call:find("@@@@@@", 1, true)
  return mark and call:sub(1, mark - 1) .. string.format("%06d", sent) .. call:sub(mark + 6) or call
end
function done(summary, latency)
  local errors = summary.errors
  local failed = errors.status + errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("[%f, %f, %d]", summary.requests / summary.duration * 1e6, latency:percentile(99) / 1e6, failed))
end
"""


COUNTER = b"@@@@@@"
"""In a body, this becomes the number of the request, so that no two are the same."""


class Load(NamedTuple):
    per_second: float
    p99: float


def load(url: str, calls: Sequence[tuple[str, str]], body: bytes = b"", seconds: int = 4) -> Load:
    """Cycle through `calls`, each a path and a token. With a body they are POSTs."""
    with TemporaryDirectory() as folder:
        Path(folder, "calls").write_text("".join(f"{path} {token}\n" for path, token in calls))
        Path(folder, "body").write_bytes(body)
        Path(folder, "script.lua").write_text(_SCRIPT)
        options = ["--threads=1", "--connections=16", f"--duration={seconds}s", "--timeout=9s"]
        output = subprocess.check_output(["wrk", *options, f"--script={folder}/script.lua", url, "--", folder])
    per_second, p99, failed = json.loads(output.splitlines()[-1])
    if failed:
        raise RuntimeError(f"{failed} requests such as {calls[0][0]} failed")
    return Load(per_second, p99)
