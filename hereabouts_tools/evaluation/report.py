"""An evaluation's results, as JSON or as tables and plots."""

import json
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from hereabouts_tools.terminal import Failure, heading, say, table

Rows = Sequence[Mapping[str, Any]]


def show(results: Mapping[str, Any], as_json: bool, only_in_json: Sequence[str] = ()) -> None:
    """A list of rows becomes a table, and anything else a line."""
    if as_json:
        print(json.dumps(results, indent=1))
        return
    for name, value in results.items():
        title = name.replace("_", " ").capitalize()
        if name in only_in_json:
            continue
        if isinstance(value, list) and value and isinstance(value[0], Mapping):
            heading(title)
            _show_rows(value)
        else:
            print(f"{title}: {_cell(value)}")


def _show_rows(rows: Rows) -> None:
    columns = list(dict.fromkeys(column for row in rows for column in row))
    titles = [column.replace("_", " ") for column in columns]
    table(titles, ([_cell(row.get(column)) for column in columns] for row in rows))


def _cell(value: object) -> str:
    if isinstance(value, Mapping):
        return ", ".join(f"{key} {_cell(part)}" for key, part in value.items())
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3f}"
    return "" if value is None else str(value)


def require_plotting(folder: Path | None) -> None:
    """Say so before the long work, not after it."""
    if folder:
        if not find_spec("matplotlib"):
            raise Failure("--plots needs matplotlib: install Hereabouts with its `plots` extra")
        folder.mkdir(parents=True, exist_ok=True)


def plot(
    folder: Path | None, name: str, rows: Rows, *, x: str, lines: Sequence[str], y: str, log: bool = False
) -> None:
    """Draw the columns in `lines` against the column `x`. `y` labels the other axis."""
    if not folder or not rows:
        return
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6, 4), layout="constrained")
    axes = figure.add_subplot(xlabel=x.replace("_", " "), ylabel=y, yscale="log" if log else "linear")
    for line in lines:
        if line in rows[0]:
            axes.plot([row[x] for row in rows], [row[line] for row in rows], marker="o", label=line.replace("_", " "))
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(folder / f"{name}.png", dpi=130)
    say(f"Wrote {folder / name}.png")
