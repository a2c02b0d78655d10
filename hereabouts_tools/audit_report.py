"""`hereabouts audit`: find the visits, and put the audit into words."""

from contextlib import closing
from pathlib import Path

from app.ties.evidence import Evidence
from app.ties.loading import load_evidence
from app.visits.audit import KNOWN_CLOAKS, Audit
from hereabouts_core.columns import Hints
from hereabouts_tools import parties
from hereabouts_tools.formats import read_friends, read_visits
from hereabouts_tools.terminal import heading, table
from hereabouts_tools.ties_file import gather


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
    for title, counts in audit.distributions().items():
        heading(title)
        table(
            ["", "count", "share"], ((name, f"{n:,}", f"{n / sum(counts.values()):.1%}") for name, n in counts.items())
        )
    heading(f"Who is singled out, of {audit.people_sampled:,} people, by someone who knows where they were")
    by_count = (audit.singled_out_by_random_cloaks, audit.singled_out_by_rarest_cloaks)
    table(
        ["cloaks known", "at random", "their rarest"],
        ([n, *(f"{each[n]:.1%}" for each in by_count)] for n in KNOWN_CLOAKS),
    )
    print(f"\nTheir two most visited tiles single out {audit.singled_out_by_top_two_tiles:.1%} of people.")
    print("Visits stay linked to an account. Cloaking blurs where someone was, not who they are.")
