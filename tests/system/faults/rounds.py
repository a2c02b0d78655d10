"""Which faults are injected, and which of them may overlap.

A round claims what it disturbs until that has resumed. So no process is helped out of one fault by being killed in
another, and rounds that claim different things run side by side.
"""

import random
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from typing import NamedTuple

from tests.system.faults.abuse import abuse
from tests.system.faults.clock_steps import step_clock
from tests.system.faults.deployment import (
    ANONYMIZER_API,
    ANONYMIZER_WORKER,
    APP_API,
    APP_WORKER,
    PARTIES,
    TARGETS,
    Target,
)
from tests.system.faults.hangs import hang_database, hang_deliveries, stall_clients
from tests.system.faults.kills import crash_postgres, kill
from tests.system.faults.refusals import refuse_delivery
from tests.system.faults.stuck_locks import POSTGRES_LOCKS, SQLITE_LOCKS, hold_lock

_STEP_DAYS = 30

_REPEATS = {"kill": 10, "clock step": 4, "stalled clients": 2, "abuse": 2, "hung database": 2}
"""How often a kind comes in each pass after the first, if more than once."""


class Round(NamedTuple):
    inject: Callable
    claims: frozenset

    def __str__(self):
        return " ".join([self.inject.func.__name__, *map(str, self.inject.keywords.values())])


def plan(database, count=None):
    """The first pass has each kind once, and is all that there is without a count. A kind's variants take turns."""
    variants = {kind: cycle(rounds) for kind, rounds in _variants_by_kind(database).items()}
    planned = [next(rounds) for rounds in variants.values()]
    rng = random.Random(0)
    while count and len(planned) < count:
        one_pass = [each for kind in variants for each in islice(variants[kind], _REPEATS.get(kind, 1))]
        rng.shuffle(one_pass)
        planned += one_pass
    return planned[:count]


def _round(fault, claims, **arguments):
    return Round(partial(fault, **arguments), frozenset(claims))


def _variants_by_kind(database):
    sorts = POSTGRES_LOCKS if database == "postgres" else SQLITE_LOCKS
    # Each sort of lock comes at both parties, and the parties take turns.
    locks = [*zip(cycle(PARTIES), sorts, strict=False), *zip(cycle(reversed(PARTIES)), sorts, strict=False)]
    variants = {
        "stuck lock": [
            _round(hold_lock, [Target(party, "serve"), Target(party, "worker"), party], party=party, sort=sort)
            for party, sort in locks
        ],
        "hung delivery": [
            _round(hang_deliveries, [target], target=target)
            for target in (ANONYMIZER_API, ANONYMIZER_WORKER, ANONYMIZER_API)  # the worker's takes over a minute
        ],
        "clock step": [
            _round(step_clock, [target], target=target, days_ahead=days)
            for days in (_STEP_DAYS, -_STEP_DAYS)
            for target in (ANONYMIZER_WORKER, APP_API, ANONYMIZER_API, APP_WORKER)
        ],
        "kill": [_round(kill, [target, ("port", target)], target=target) for target in TARGETS],
        # The operator's command needs the anonymizer's database, which a stuck lock claims under the party's name.
        "refused delivery": [_round(refuse_delivery, ["anonymizer"])],
        "stalled clients": [
            _round(stall_clients, [("port", api)], party=api.party) for api in (ANONYMIZER_API, APP_API)
        ],
        "abuse": [_round(abuse, ["abuser"])],
    }
    if database == "postgres":
        variants["hung database"] = [
            _round(hang_database, [target], target=target, new_connections_too=new_connections_too)
            for new_connections_too in (False, True)
            for target in (APP_API, ANONYMIZER_WORKER, ANONYMIZER_API, APP_WORKER)
        ]
        variants["crash"] = [_round(crash_postgres, [*TARGETS, *PARTIES])]
    return variants
