"""What the server knows of each member that bears on inviting them to one event."""

from typing import NamedTuple

import numpy as np
import sqlalchemy as sa

from app import graphs
from app.communities import membership_rule
from app.context import App
from app.events import history, invitation_stats
from app.events.member_cache import MemberCache
from app.events.selection import choosing, disclosed, fit, responses
from app.events.selection.past import PastInvitations, Terms
from app.events.selection.responses import Responses
from app.events.store import EventRow
from app.stats.estimation import Population
from hereabouts_core.arrays import Bools, Floats
from hereabouts_infra.db.queries import fetch_columns

_LEAST_IN_TIME = 0.5
"""However soon an event closes, this share of replies is taken to come in time: people hurry for a deadline."""


class Prospects(NamedTuple):
    members: choosing.Members
    responses: Responses
    eagerness: Floats


def of_event(server: App, event: EventRow) -> Prospects:
    """In a community's event only its members count, as invitees and as one another's friends."""
    now = server.clock()
    with server.instance_of(MemberCache).current() as cache:
        size = len(cache.exists)
        with server.database.read() as connection:
            in_scope = cache.exists & _in_community(connection, event, size)
            past = history.recent_invitations(connection, event, now, size)
            attendance = history.recent_attendance(connection, event, now, size)
        learnt = responses.learn(past)
        chance_of_being_shown = _chance_of_being_shown(cache, event, in_scope, past, learnt)
        friends = cache.friends
        acquaintances = cache.acquaintances
        # The cache changes its own in place.
        stats = {name: column.copy() for name, column in cache.invitation_stats.items()}
    if event.community:
        friends = graphs.scaled(friends, in_scope, in_scope)
        acquaintances = graphs.scaled(acquaintances, in_scope, in_scope)

    is_this_week = stats["week"] == invitation_stats.week_of(now)
    is_capped = is_this_week & (stats["invited_that_week"] >= server.settings.weekly_invitations)
    shown = np.where(in_scope, stats["thousandths_shown"] / invitation_stats.THOUSANDTHS, 0)
    accepted = np.where(in_scope, stats["accepted"], 0)
    eagerness = responses.eagerness(past, learnt, attendance, shown, accepted)
    in_time = max(float(learnt.answered_within(event.respond_by - now)), _LEAST_IN_TIME)
    taken_part = np.append(past.member[past.joined], attendance.member[attendance.came])
    members = choosing.Members(
        friends=friends,
        acquaintances=acquaintances,
        fit=chance_of_being_shown,
        response_rate=learnt.rates(eagerness) * in_time,
        may_be_invited=in_scope & ~is_capped,
        has_taken_part=(accepted > 0) | (np.bincount(taken_part, minlength=size) > 0),
        turns_up=responses.chance_of_turning_up(attendance, size),
        conditional_share=responses.conditional_share(past),
    )
    return Prospects(members, learnt, eagerness)


def _in_community(connection: sa.Connection, event: EventRow, size: int) -> Bools:
    """Without a community, everyone is."""
    if not event.community:
        return np.ones(size, dtype=bool)
    (members,) = fetch_columns(connection, membership_rule.members_of(event.community))
    return np.isin(np.arange(size), np.append(members, event.organizer))


def _chance_of_being_shown(
    cache: MemberCache, event: EventRow, in_scope: Bools, past: PastInvitations, learnt: Responses
) -> Floats:
    population = cache.population
    everyone = None
    if event.community:
        everyone = cache.population
        population = Population(everyone.stand_ins, everyone.rows, in_scope.astype(float))
    reaching = np.ones(len(in_scope))
    if event.reach.is_limited:
        reaching = fit.chance_of_reaching(population, cache.usual_tile, event.reach)
    terms = Terms(event.all_requirements, event.reach)
    return disclosed.chance_of_being_shown(terms, population, everyone, reaching, past, learnt)
