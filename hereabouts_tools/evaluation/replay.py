"""What the scheduled service releases when stays come as they happen, and not as one history.

It then learns a home only as the nights there come in, and forgets one that is no longer visited. This calls the
service's own `recognise` and `climb` day by day, without its database. A test holds the two to the same cloaks.
"""

from dataclasses import replace

import numpy as np

from anonymizer.cloaking import Cloaks, Stays, climb
from anonymizer.own_places import NO_MEMORY, ExactStays, Memory, recognise
from anonymizer.settings import RETENTION
from hereabouts_core.arrays import Ints
from hereabouts_core.ladder import LADDER
from hereabouts_core.limits import DAY, FINEST_ZOOM, HOUR


def day_by_day(exact: ExactStays, k: Ints) -> Cloaks:
    """Each midnight UTC, everyone uploads the stays that have ended. The release runs hourly."""
    stays = Stays(
        person=exact.person,
        arrived=exact.arrived,
        left=exact.left,
        tile=np.zeros_like(k),
        k=k,
        finest_zoom=np.full_like(k, FINEST_ZOOM),
        home_zoom=np.zeros_like(k),
    )
    uploaded_at = exact.left + (-exact.left) % DAY
    days_with_stays_waiting = np.unique(np.unique(uploaded_at)[:, None] + np.arange(0, RETENTION, DAY))
    memory = NO_MEMORY
    waiting = np.zeros(0, dtype=np.int64)
    released = [Cloaks(stay=waiting, tile=waiting, start=waiting, end=waiting)]
    for now in days_with_stays_waiting.tolist():
        new = np.flatnonzero(uploaded_at == now)
        waiting = np.concatenate([waiting, new])
        if len(new):
            of_uploaders = waiting[np.isin(exact.person[waiting], exact.person[new])]
            memory = _protect(stays, exact, of_uploaders, memory, now)
        # The last release before the next upload is 23 hours from now, and the delay is a day.
        cloaks = climb(stays.take(waiting), LADDER, ended_by=now - HOUR)
        released.append(replace(cloaks, stay=waiting[cloaks.stay]))
        waiting = np.delete(waiting, cloaks.stay)
        waiting = waiting[uploaded_at[waiting] + RETENTION > now + DAY]
    return Cloaks(**{name: np.concatenate([getattr(part, name) for part in released]) for name in vars(released[0])})


def _protect(stays: Stays, exact: ExactStays, rows: Ints, memory: Memory, now: int) -> Memory:
    """Coarsen these rows of `stays` in place, and return the memory with what their owners' stays have added."""
    evidence = ExactStays(**{name: column[rows] for name, column in vars(exact).items()})
    remembered = [spots[spots["expires_at"] > now] for spots in memory]
    of_owners = Memory(*(spots[np.isin(spots["person"], evidence.person)] for spots in remembered))
    of_others = Memory(*(spots[~np.isin(spots["person"], evidence.person)] for spots in remembered))
    recognised = recognise(evidence, of_owners, now)
    stays.tile[rows] = recognised.tile
    stays.finest_zoom[rows] = np.minimum(stays.finest_zoom[rows], recognised.finest_zoom)
    stays.home_zoom[rows] = recognised.home_zoom
    return Memory(*(np.concatenate(both) for both in zip(of_others, recognised.memory, strict=True)))
