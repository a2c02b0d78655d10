"""When a count can fall short of those who hold a value, because a report covers only `most` of a member's values."""

from collections.abc import Iterable, Mapping
from typing import Any

from app.stats import wording
from app.stats.estimation import Population

_NEARLY_FULL = 0.5
"""If reports cover within this many values of `most` on average, at least half of the members fill theirs."""


def marked(figures: Mapping[str, Any], population: Population, names: Iterable[str]) -> dict[str, Any]:
    """An answer about these fields, with `may_undercount`, and with no figure reliable if an undercount is likely."""
    answer = dict(figures)
    for name in names:
        covered = _values_covered(population, name)
        if covered is None:
            continue
        answer["may_undercount"] = True
        # No report tells whether its owner holds more values than it covers, only whether they hold as many.
        if population.shares(name).sum() >= covered - _NEARLY_FULL:
            answer = _unreliable(answer)
    return answer


def _unreliable(figures: Mapping[str, Any]) -> dict[str, Any]:
    answer = dict(figures)
    if "reliable" in answer:
        answer["reliable"] = False
    if "rounded" in answer:
        # A lower bound still holds.
        answer["rounded"] = None
        answer["text"] = wording.text(None, answer["more_than"])
    for parts in answer.keys() & {"bins", "cells"}:
        answer[parts] = [_unreliable(part) for part in answer[parts]]
    return answer


def _values_covered(population: Population, name: str) -> int | None:
    """The lowest `most` that leaves values out, under any schema that has reports. None if all values are covered."""
    if population.stand_ins.schema.fields[name].most == 1:
        return None
    fields = [group.field for group in population.stand_ins.reports.groups(name)]
    return min((field.most for field in fields if field.most < len(field.values)), default=None)
