"""Sending an event's invitations, wave by wave."""

from typing import Any

import numpy as np
import sqlalchemy as sa

from app.context import App
from app.events import selection, store
from app.events.fit import chance_of_fitting
from app.events.roster import Roster
from app.events.tables import events, invitations
from app.profiles.snapshots import Published
from app.profiles.store import Schemas
from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.limits import DAY, MINUTE

MOST_WAVES = 6


def choose(server: App, event: Any, invited: dict[int, str]) -> Ints:
    """`invited` gives the status of everyone who already has an invitation."""
    schema, snapshot = server.kept(Schemas).current, server.kept(Published).latest()

    def shares(name: str) -> Floats:
        size = len(schema.fields[name].values)
        return snapshot.population.shares(name) if snapshot else np.full(size, 1 / size)

    with server.kept(Roster).current() as roster:
        fit = chance_of_fitting(schema, roster.reports, event.requirements, shares) * roster.exists
        graph = roster.friends
    attending = np.array([event.organizer, *(member for member, status in invited.items() if status == "accepted")])
    if event.strategy == "waves":
        fit[[event.organizer, *invited]] = 0
        seats = event.capacity + 1 - len(attending)
        return selection.wave(graph, fit * selection.RESPONSE_RATE, attending, seats, event.min_friends)
    qualified = fit >= np.sort(fit)[-max(round(fit.sum()), 1)]
    qualified[event.organizer] = True
    core = selection.k_core(graph, qualified, event.min_friends)
    pick = selection.greedy if event.strategy == "greedy" else selection.peel
    return pick(graph, core if core.any() else qualified, event.organizer, selection.paper_size(event.capacity))


def next_wave_at(event: Any, waves_sent: int, now: int) -> int | None:
    """Spread the waves over the time that is left, and leave the last one time to be answered."""
    if event.strategy != "waves" or waves_sent >= MOST_WAVES:
        return None
    pause = min(max((event.starts_at - now) // (MOST_WAVES + 2 - waves_sent), 10 * MINUTE), DAY)
    return now + pause if now + pause < event.starts_at else None


def follow_up(server: App) -> dict[str, int]:
    """Send the waves that are due."""
    now, sent = server.clock(), 0
    with server.database.read() as connection:
        due = connection.execute(sa.select(events).where(events.c.next_wave_at <= now)).all()
    for event in due:
        with server.database.read() as connection:
            query = sa.select(invitations.c.member, invitations.c.status).where(invitations.c.event == event.number)
            invited = dict(connection.execute(query).all())
        is_open = list(invited.values()).count("accepted") < event.capacity and now < event.starts_at
        chosen = choose(server, event, invited).tolist() if is_open else []
        with server.database.write() as connection:
            unchanged = (events.c.number == event.number) & (events.c.waves == event.waves)
            advanced = {"waves": event.waves + 1, "next_wave_at": next_wave_at(event, event.waves + 1, now)}
            if connection.execute(events.update().where(unchanged).values(advanced)).rowcount:
                sent += store.invite(connection, event.number, chosen, event.waves + 1)
    return {"invitations": sent}
