"""`hereabouts audit`: find the visits, and put the audit into words."""

from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path

from app.ties.evidence import Evidence
from app.ties.rebuild import load_evidence
from app.visits.audit import KNOWN_CLOAKS, Audit
from hereabouts_core.columns import Hints
from hereabouts_tools import parties
from hereabouts_tools.formats import read_friends, read_visits
from hereabouts_tools.terminal import heading, table
from hereabouts_tools.ties_file import gather

_CROWDS = (1, 3, 5, 10, 20, 100)
_EQUATOR_KM = 40_075


def find_visits(cloaks: Path | None, data: Path | None, hints: Hints) -> Evidence:
    if cloaks:
        return gather(read_visits(cloaks, hints), read_friends(None, hints))[1]
    with closing(parties.open_database("app", data)) as database, database.snapshot() as connection:
        return load_evidence(connection, with_unclaimed=True)


def show(audit: Audit) -> None:
    print(f"{audit.people:,} people have {audit.visits:,} visits under {audit.cloaks:,} cloaks.")
    if not audit.visits:
        return
    print(f"The median visit's cloak is {audit.median_km2_hours:,.0f} km²·h.")
    if audit.cloaks_below_three:
        print(f"Fewer than 3 people share {audit.cloaks_below_three:,} of them: a leak, unless erasures did it.")
    else:
        print("At least 3 people share every cloak.")
    _shares("Crowds", "people", "cloaks", _banded(audit.crowds, _CROWDS))
    widths = {f"{zoom} ({_EQUATOR_KM / 2**zoom:.1f} km)": n for zoom, n in sorted(audit.zooms.items(), reverse=True)}
    _shares("Tiles", "zoom (width at the equator)", "visits", widths)
    _shares("Windows", "hours", "visits", _banded(audit.window_hours, (1, 2, 4, 25, 169)))
    heading(f"Who is singled out, of {audit.people_sampled:,} people, by someone who knows where they were")
    by_count = (audit.singled_out_by_random_cloaks, audit.singled_out_by_rarest_cloaks)
    table(
        ["cloaks known", "at random", "their rarest"],
        ([n, *(f"{each[n]:.1%}" for each in by_count)] for n in KNOWN_CLOAKS),
    )
    print(f"\nTheir two most visited tiles single out {audit.singled_out_by_top_two_tiles:.1%} of people.")
    print("Visits stay linked to an account. Cloaking blurs where someone was, not who they are.")


def _banded(counts: Mapping[int, int], lows: Sequence[int]) -> dict[str, int]:
    bands = {}
    for low, above in zip(lows, [*lows[1:], 0], strict=True):
        name = f"{low}+" if not above else str(low) if above == low + 1 else f"{low}-{above - 1}"
        bands[name] = sum(count for value, count in counts.items() if low <= value < (above or value + 1))
    return bands


def _shares(title: str, kind: str, unit: str, counts: Mapping[str, int]) -> None:
    heading(title)
    total = sum(counts.values())
    table([kind, unit, "share"], ((name, f"{n:,}", f"{n / total:.1%}") for name, n in counts.items() if n))
