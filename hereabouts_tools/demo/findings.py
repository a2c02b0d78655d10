"""What the demo shows at its end: each of the servers' answers beside the truth."""

from collections import Counter, defaultdict
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import numpy as np

from app.events.waves import MOST_WAVES
from client_sdk import Visit
from hereabouts_core.limits import DAY
from hereabouts_core.wire import to_seconds
from hereabouts_tools.demo.cast import Cast, Moment, Person
from hereabouts_tools.demo.phones import Phones
from hereabouts_tools.demo.picture import Day, draw
from hereabouts_tools.deployment.remote import Remote, user_path
from hereabouts_tools.terminal import heading, say, table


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


def _days(cast: Cast, person: Person, visits: list[Visit]) -> list[Day]:
    """Each day's first stays, each with the smallest cloak that covers it."""
    days = defaultdict(list)
    for moment in person.moments:
        covering = (visit for visit in visits if _covers(visit, moment))
        smallest = min(covering, key=lambda v: (v.east - v.west) ** 2 * (v.end - v.start).total_seconds(), default=None)
        days[(moment.arrived + cast.utc_offset) // DAY].append((moment, smallest))
    return [day[:8] for day in days.values()]


def _fullness(day: Day) -> int:
    """The stays with a cloak small enough to draw, less the others and those drawn on top of an earlier one."""
    drawn = {(moment.lat, moment.lon) for moment, visit in day if visit and visit.north - visit.south < 0.025}
    return len(drawn) - 2 * (len(day) - len(drawn))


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


def true_day_beside_cloaks(cast: Cast, phones: Phones, picture: Path) -> None:
    days: list[tuple[Person, Day]] = []
    for person in [person for person in cast.people if person.moments][:12]:
        with phones.of(person.id) as phone:
            days += [(person, day) for day in _days(cast, person, phone.visits())]
    person, day = max(days, key=lambda each: _fullness(each[1]))
    heading(f"User {person.id} (k = {person.k}) on {cast.clock(day[0][0].arrived, '%A %Y-%m-%d')}")
    table(["the true day", "the app server holds"], ((cast.describe(m), cast.describe_cloak(v)) for m, v in day))
    try:
        picture.write_text(draw(cast, person, day), encoding="utf-8")
        print(f"\nThe picture is in {picture}.")
    except OSError as error:
        say(f"The picture was not written to {picture}: {error.strerror}. Name another file with --picture.")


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
    women = np.array([person.profile.sex == "female" for person in cast.people])
    for field, value, truth in (("activity", "hiking", hikes), ("age", "20-39", young), ("sex", "female", women)):
        count = backend.call("GET", "stats/count", **{field: value})
        interval = count["reason"] or f"{count['low']:,} to {count['high']:,}"
        estimate = "-" if count["estimate"] is None else f"{count['estimate']:,}"
        rows.append((f"{field}={value}", estimate, interval, int(truth.sum())))
    heading(f"Counts from {len(cast.people):,} noised profiles")
    table(["query", "estimate", "95% interval", "truth"], rows)


def event(cast: Cast, phones: Phones) -> None:
    friends = defaultdict(set)
    for a, b in cast.declared:
        friends[a].add(b)
        friends[b].add(a)
    organizer = max(cast.people, key=lambda person: (bool(person.moments), len(friends[person.id])))
    morning = datetime.now(timezone(timedelta(seconds=cast.utc_offset))).replace(hour=9, minute=0, second=0)
    body = {
        "organizer_id": organizer.id,
        "title": "Saturday hike",
        "starts_at": morning + timedelta(days=12 - morning.weekday()),
        "lat": round(organizer.moments[0].lat, 1),
        "lon": round(organizer.moments[0].lon, 1),
        "capacity": 10,
        "min_friends": 2,
        "requirements": {"age": "20-49", "activity": "hiking"},
    }
    created = phones.backend.call("POST", "events", body)
    invited, answers, path, waves = set[str](), {}, f"events/{created['id']}", 0
    while (waves := waves + 1) <= MOST_WAVES:
        for user_id in sorted({each["user_id"] for each in phones.backend.items(f"{path}/invitations")} - invited):
            invited.add(user_id)
            with phones.of(user_id) as phone:
                for invitation in phone.invitations():
                    answers[user_id] = phone.accept(invitation).status
        if len(answers) >= created["capacity"] or waves == MOST_WAVES:
            break
        phones.backend.call("POST", f"{path}/waves")
    there = {organizer.id, *(user_id for user_id, status in answers.items() if status == "accepted")}
    heading(
        f"User {organizer.id} posts a hike for 10 hikers aged 20-49, each to have 2 friends there.\n"
        f"Waves: {waves}. Invited: {len(invited)}, of whom {len(invited) - len(answers)} do not fit; "
        "their phones hide it."
    )
    rows = (
        (each, status, len(friends[each] & {organizer.id, *invited}), len(friends[each] & there))
        for each, status in answers.items()
    )
    table(["invitee", "answer", "friends invited", "friends there"], rows)
