"""The package's docstring tells an auditor what to read, and these tests keep it true."""

import ast
import re
import subprocess
import sys
from pathlib import Path

import anonymizer

FOLDER = Path(anonymizer.__file__).parent
LISTED_MODULE = re.compile(r"^    (\w+)  +\S", re.MULTILINE)
READING_ORDER = LISTED_MODULE.findall(anonymizer.__doc__)
RULES = LISTED_MODULE.findall(anonymizer.__doc__.partition("What is stored:")[0])


def imports_of(module):
    """The full name of all that a module imports, at any depth of its code."""
    names = set()
    for node in ast.walk(ast.parse((FOLDER / f"{module}.py").read_text())):
        if isinstance(node, ast.Import):
            names |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            assert node.level == 0, f"{module} has a relative import"
            names |= {f"{node.module}.{alias.name}" for alias in node.names}
    return names


def test_every_module_is_listed_once():
    assert sorted(READING_ORDER) == sorted(path.stem for path in FOLDER.rglob("*.py") if path.stem != "__init__")


def test_a_module_imports_only_those_before_it():
    for position, module in enumerate(READING_ORDER):
        imported = {name.split(".")[1] for name in imports_of(module) if name.startswith("anonymizer.")}
        assert imported <= set(READING_ORDER[:position]), module


def test_the_rules_need_no_database_and_no_http():
    assert "crowd_rule" in RULES
    for module in RULES:
        packages = {name.split(".")[0] for name in imports_of(module)}
        assert packages - sys.stdlib_module_names <= {"anonymizer", "hereabouts_core", "numpy", "shapely"}, module


def test_the_service_loads_no_code_for_profiles_or_clusters():
    program = "import sys, anonymizer.service; print(*sys.modules)"
    loaded = set(subprocess.check_output([sys.executable, "-c", program], text=True, cwd=FOLDER.parent).split())
    assert "anonymizer.crowd_rule" in loaded
    assert not loaded & {
        "hereabouts_core.profiles",
        "hereabouts_core.noise",
        "hereabouts_core.matching",
        "hereabouts_core.social",
        "hereabouts_infra.runtime.parallel",
        "dask",
    }
