"""Putting right the times that a fast clock stored, so that nothing waits for them to come."""

import numpy as np
import sqlalchemy as sa

from app.context import App
from app.events.tables import events
from app.events.waves import MOST_WAVES
from app.stats.tables import maps, snapshots
from app.ties.tables import generations
from hereabouts_core import grid
from hereabouts_core.limits import DAY
from hereabouts_infra.db.database import Database
from hereabouts_infra.db.locks import lock
from hereabouts_infra.runtime.clock import FAR_AHEAD
from hereabouts_infra.runtime.clock_job import pull_back


def correct(server: App, now: int) -> int:
    database = server.database
    corrected = 0
    for column in (snapshots.c.taken_at, generations.c.computed_at, generations.c.built_at):
        corrected += pull_back(database, column, now)
    # Waves are at most a day apart. An event waits longer only to close, or for its organizer's next weekly quota.
    next_monday = grid.next_monday(np.array(now)).item()
    awaits_a_wave = (events.c.due_at < events.c.respond_by) & (events.c.due_at != next_monday)
    corrected += pull_back(database, events.c.due_at, now + DAY, awaits_a_wave)
    return corrected + _resume_waves(database, now) + _correct_maps(database, now)


def _resume_waves(database: Database, now: int) -> int:
    """Of the events that were closed before their time to respond was over."""
    closed_early = events.c.due_at.is_(None) & ~events.c.is_cancelled & (events.c.respond_by > now + FAR_AHEAD)
    has_waves_left = (events.c.strategy == "waves") & (events.c.waves < MOST_WAVES)
    with database.read() as connection:
        if not connection.scalar(sa.select(sa.exists().where(closed_early, has_waves_left))):
            return 0
    with database.write() as connection:
        return connection.execute(events.update().where(closed_early, has_waves_left).values(due_at=now)).rowcount


def _correct_maps(database: Database, now: int) -> int:
    """Every map stays charged to the budget, and they keep their order."""
    is_ahead = maps.c.drawn_at > now + FAR_AHEAD
    ahead = sa.select(maps.c.drawn_at).where(is_ahead).order_by(maps.c.drawn_at)
    with database.read() as connection:
        if connection.scalar(ahead) is None:
            return 0
    with database.write() as connection:
        lock(connection, "maps")
        last_sound = connection.scalar(sa.select(sa.func.max(maps.c.drawn_at)).where(~is_ahead)) or 0
        wrong_times = connection.scalars(ahead).all()
        for right_time, wrong_time in enumerate(wrong_times, start=max(now, last_sound + 1)):
            connection.execute(maps.update().where(maps.c.drawn_at == wrong_time).values(drawn_at=right_time))
    return len(wrong_times)
