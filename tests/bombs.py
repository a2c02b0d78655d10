"""Making small files that unpack to much, and reading them in a process of their own."""

import gzip
import json
import subprocess
import sys

MIB = 1 << 20

# The cap makes a reader that has lost its bound fail, where it would otherwise take the machine's memory.
SCRIPT = """
import json, pathlib, resource, sys
resource.setrlimit(resource.RLIMIT_DATA, (3 << 30, 3 << 30))
{imports}
outcomes = {{}}
for path in sorted(pathlib.Path(sys.argv[1]).iterdir()):
    try:
        outcome = str({call})
    except {error} as error:
        outcome = str(error)
    status = open("/proc/self/status").read().split()
    outcomes[path.name] = (outcome, int(status[status.index("VmHWM:") + 1]) // 1024)
print(json.dumps(outcomes))
"""


def repeating(start, unit, mib, end=b""):
    """A gzip of `start`, so many MiB of `unit`, and `end`."""
    return gzip.compress(start) + gzip.compress(unit * (MIB // len(unit))) * mib + gzip.compress(end)


def check_outcomes(folder, cases, *, imports, call, error, most_mib):
    """Each case is a file's content, and words from the one line that reading it should give."""
    for name, (content, _) in cases.items():
        (folder / name).write_bytes(content)
    script = SCRIPT.format(imports=imports, call=call, error=error)
    printed = subprocess.run([sys.executable, "-c", script, folder], stdout=subprocess.PIPE, check=True, timeout=120)
    outcomes = json.loads(printed.stdout)
    assert outcomes.keys() == cases.keys()
    for name, (outcome, peak_mib) in outcomes.items():
        assert cases[name][1] in outcome, name
        assert "\n" not in outcome, name
        assert peak_mib < most_mib, name
