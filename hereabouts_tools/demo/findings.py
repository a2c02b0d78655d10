"""The demo's tables of stays, ties and counts: each of the servers' answers beside the truth."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

from hereabouts_tools.demo.cast import Cast, Person
from hereabouts_tools.deployment.remote import Remote, user_path
from hereabouts_tools.terminal import heading, table

_TIES_SHOWN = 5
_PEOPLE_ASKED_FOR_TIES = 200


def show_outcomes(cast: Cast, outcomes: Counter[str]) -> None:
    """What became of everything that the phones uploaded."""
    counts = {"released under a cloak": outcomes["released"], "waiting for a crowd": outcomes["waiting"]}
    if cast.people[0].track:
        kind = "stays"
        fixes = outcomes["accepted"]
        print(f"The phones sent {fixes:,} noisy GPS fixes, and the anonymizer found the stays in them.\n")
    else:
        kind = "check-ins"
        counts["refused: repeats an earlier one"] = outcomes["accepted"] - sum(counts.values())
    counts |= {name.replace("_", " "): count for name, count in outcomes.items() if name.startswith("refused")}
    total = sum(counts.values())
    rows = [(outcome, f"{count:,}", f"{count / total:.1%}") for outcome, count in counts.items() if count]
    table([f"Of {total:,} {kind}", "count", "share"], rows)


def someone_with_much_to_show(cast: Cast, backend: Remote) -> Person:
    """The first person with a few ties, so that the choice does not depend on whether they are right."""
    for person in cast.people[:_PEOPLE_ASKED_FOR_TIES]:
        if person.moments and len(_top_ties(person, backend)) == _TIES_SHOWN:
            return person
    return max(cast.people, key=lambda person: len(person.moments))


def _top_ties(person: Person, backend: Remote) -> list[dict[str, Any]]:
    return list(backend.call("GET", f"{user_path(person.id)}/ties", limit=_TIES_SHOWN)["items"])


def show_top_ties(cast: Cast, person: Person, backend: Remote) -> None:
    heading(f"Top ties of user {person.id}, among those not yet declared as friends")
    ties = _top_ties(person, backend)
    if not ties:
        print("None: nobody has a mutual friend, or shared cloaks in two weeks and two separate tiles.")
        return
    rows = [(tie["user_id"], f"{tie['score']:.3f}", _truth(cast, person.id, tie["user_id"])) for tie in ties]
    table(["user", "score", "truth"], rows)


def _truth(cast: Cast, a: str, b: str) -> str:
    if not cast.undeclared:
        return "unknown"
    if (a, b) in cast.undeclared or (b, a) in cast.undeclared:
        return "friend"
    return "not a friend"


def show_counts(cast: Cast, backend: Remote) -> None:
    year = datetime.now(UTC).year
    profiles = [person.profile for person in cast.people]
    hikers = [profile for profile in profiles if "hiking" in (profile.activities or {})]
    young = [profile for profile in profiles if profile.birth_year and 20 <= year - profile.birth_year <= 39]
    women = [profile for profile in profiles if profile.sex == "female"]
    rows = []
    for field, value, matching in (("activity", "hiking", hikers), ("age", "20-39", young), ("sex", "female", women)):
        count = backend.call("GET", "stats/count", **{field: value})
        interval = count["reason"] if count["estimate"] is None else f"{count['low']:,} to {count['high']:,}"
        estimate = "-" if count["estimate"] is None else f"{count['estimate']:,}"
        rows.append((f"{field}={value}", estimate, interval, len(matching)))
    heading(f"Counts from {len(cast.people):,} noised profiles")
    table(["query", "estimate", "95% interval", "truth"], rows)
