"""What the demo shows at its end: each of the servers' answers beside the truth."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta

import numpy as np

from client_sdk import Visit
from hereabouts_core.limits import DAY, HOUR
from hereabouts_core.wire import to_seconds, to_time
from hereabouts_tools.demo.cast import Cast, Moment, Person
from hereabouts_tools.demo.phones import Phones
from hereabouts_tools.remote import Remote, user_path
from hereabouts_tools.terminal import heading, table


def accounting(cast: Cast, outcomes: Counter[str]) -> None:
    rows = {"released under a cloak": outcomes["released"], "waiting for a crowd": outcomes["waiting"]}
    if cast.people[0].track:
        print(
            f"The phones sent {outcomes['accepted']:,} noisy GPS fixes, and the anonymizer found the stays in them.\n"
        )
    else:
        rows["refused: repeats an earlier one"] = outcomes["accepted"] - sum(rows.values())
    rows |= {name.replace("_", " "): count for name, count in outcomes.items() if name.startswith("refused")}
    total, kind = sum(rows.values()), "stays" if cast.people[0].track else "check-ins"
    table([f"Of {total:,} {kind}", "count", "share"], ((k, f"{n:,}", f"{n / total:.1%}") for k, n in rows.items() if n))


def someone_with_much_to_show(cast: Cast, backend: Remote) -> Person:
    """The first person with a few ties, so that the choice does not depend on whether they are right."""
    for person in cast.people[:200]:
        if person.moments and len(backend.call("GET", f"{user_path(person.id)}/ties", limit=5)["items"]) == 5:
            return person
    return max(cast.people, key=lambda person: len(person.moments))


def fullest_day(cast: Cast, person: Person, visits: list[Visit]) -> list[tuple[Moment, Visit | None]]:
    """The stays of the day with most cloaks, each with the smallest cloak that covers it."""
    days = defaultdict(list)
    for moment in person.moments:
        covering = (visit for visit in visits if _covers(visit, moment))
        smallest = min(covering, key=lambda v: (v.east - v.west) ** 2 * (v.end - v.start).total_seconds(), default=None)
        days[(moment.arrived + cast.utc_offset) // DAY].append((moment, smallest))
    return max(
        (day[:8] for day in days.values()), key=lambda day: len({visit.model_dump_json() for _, visit in day if visit})
    )


def _covers(visit: Visit, moment: Moment) -> bool:
    """A stay found in noisy fixes is a few metres and minutes off the true one."""
    slack = 2e-4 if moment.left > moment.arrived else 0
    inside = (
        visit.south - slack <= moment.lat <= visit.north + slack
        and visit.west - slack <= moment.lon <= visit.east + slack
    )
    quarter = (moment.left - moment.arrived) // 4
    return (
        inside
        and to_seconds(visit.start) <= moment.arrived + quarter
        and moment.left - quarter <= to_seconds(visit.end)
    )


def true_day_beside_cloaks(cast: Cast, person: Person, phones: Phones) -> None:
    def clock(seconds: int, spelling: str = "%H:%M") -> str:
        return to_time(seconds + cast.utc_offset).strftime(spelling)

    def cloak(visit: Visit | None) -> str:
        if visit is None:
            return "nothing: no crowd"
        start, hours = to_seconds(visit.start), (to_seconds(visit.end) - to_seconds(visit.start)) // HOUR
        length = f"{hours // 24} d" if hours % 24 == 0 else f"{hours} h"
        return f"a {(visit.north - visit.south) * 111.2:.1f} km tile, {length} from {clock(start, '%a %H:%M')}"

    with phones.of(person.id) as phone:
        day = fullest_day(cast, person, phone.visits())
    heading(f"The true day of user {person.id} (k = {person.k}) on {clock(day[0][0].arrived, '%A %Y-%m-%d')}")
    rows = [
        (
            clock(m.arrived) + (f"-{clock(m.left)}" if m.left > m.arrived else ""),
            m.what,
            f"{m.lat:.5f}, {m.lon:.5f}",
            cloak(v),
        )
        for m, v in day
    ]
    table(["when", "what", "where", "the app server holds"], rows)


def top_ties(cast: Cast, person: Person, backend: Remote) -> None:
    heading(f"Top ties of user {person.id}, among those not yet declared as friends")
    ties = backend.call("GET", f"{user_path(person.id)}/ties", limit=5)["items"]
    if not ties:
        print("None: nobody has a mutual friend, or shared cloaks in two weeks and two separate tiles.")
        return
    hidden = cast.undeclared | {(b, a) for a, b in cast.undeclared}
    truths = [
        "friend" if (person.id, tie["user_id"]) in hidden else "not a friend" if hidden else "unknown" for tie in ties
    ]
    table(
        ["user", "score", "truth"],
        ((t["user_id"], f"{t['score']:.3f}", is_) for t, is_ in zip(ties, truths, strict=True)),
    )


def counts(cast: Cast, backend: Remote) -> None:
    year, rows = datetime.now(UTC).year, []
    hikes = np.array(["hiking" in (person.profile.activities or {}) for person in cast.people])
    young = np.array([20 <= year - (person.profile.birth_year or 0) <= 39 for person in cast.people])
    for query, truth in (({"activity": "hiking"}, hikes), ({"age": "20-39", "activity": "hiking"}, hikes & young)):
        count = backend.call("GET", "stats/count", **query)
        interval = count["reason"] or f"{count['low']:,} to {count['high']:,}"
        rows.append(("&".join(f"{k}={v}" for k, v in query.items()), count["estimate"], interval, int(truth.sum())))
    heading(f"Counts from {len(cast.people):,} noised profiles")
    table(["query", "estimate", "95% interval", "truth"], rows)


def event(cast: Cast, phones: Phones) -> None:
    friends = defaultdict(set)
    for a, b in cast.declared:
        friends[a].add(b)
        friends[b].add(a)
    organizer = max(cast.people, key=lambda person: (bool(person.moments), len(friends[person.id])))
    body = {
        "organizer_id": organizer.id,
        "title": "Saturday hike",
        "starts_at": datetime.now(UTC) + timedelta(days=7),
        "lat": round(organizer.moments[0].lat, 1),
        "lon": round(organizer.moments[0].lon, 1),
        "capacity": 10,
        "min_friends": 2,
        "requirements": {"age": "20-49", "activity": "hiking"},
    }
    created = phones.backend.call("POST", "events", body)
    invited = [each["user_id"] for each in phones.backend.items(f"events/{created['id']}/invitations")]
    answers = {}
    for user_id in invited:
        with phones.of(user_id) as phone:
            for invitation in phone.invitations():
                answers[user_id] = phone.accept(invitation).status
    there = {organizer.id, *(user_id for user_id, status in answers.items() if status == "accepted")}
    heading(
        f"User {organizer.id} posts a hike for 10 hikers aged 20-49, each to have 2 friends there.\n"
        f"The first wave invites {len(invited)}. {len(invited) - len(answers)} do not fit, so their phones hide it."
    )
    rows = (
        (each, status, len(friends[each] & {organizer.id, *invited}), len(friends[each] & there))
        for each, status in answers.items()
    )
    table(["invitee", "answer", "friends invited", "friends there"], rows)
