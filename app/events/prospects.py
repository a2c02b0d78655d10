"""What the server knows of each member that bears on inviting them to one event."""

import numpy as np

from app import graphs
from app.communities import membership_rule
from app.context import App
from app.events import choosing, fit, invitation_stats
from app.events.member_cache import MemberCache
from app.events.store import EventRow
from app.stats.estimation import Population
from hereabouts_core.arrays import Bools, Floats
from hereabouts_infra.db.queries import fetch_columns


def of_event(server: App, event: EventRow) -> choosing.Members:
    """In a community's event only its members count, as invitees and as one another's friends."""
    if event.community:
        with server.database.read() as connection:
            (in_community,) = fetch_columns(connection, membership_rule.members_of(event.community))
    with server.instance_of(MemberCache).current() as cache:
        in_scope = cache.exists
        friends = cache.friends
        acquaintances = cache.acquaintances
        if event.community:
            in_scope = np.isin(np.arange(len(cache.exists)), [event.organizer, *in_community]) & cache.exists
            friends = graphs.scaled(friends, in_scope, in_scope)
            acquaintances = graphs.scaled(acquaintances, in_scope, in_scope)
        stats = cache.invitation_stats
        is_this_week = stats["week"] == invitation_stats.week_of(server.clock())
        is_capped = is_this_week & (stats["invited_that_week"] >= server.settings.weekly_invitations)
        shown = stats["thousandths_shown"] / invitation_stats.THOUSANDTHS
        return choosing.Members(
            friends=friends,
            acquaintances=acquaintances,
            fit=_chance_of_being_shown(cache, event, in_scope),
            response_rate=fit.response_rates(shown, stats["accepted"]),
            may_be_invited=in_scope & ~is_capped,
            accepted_before=stats["accepted"].copy(),  # the cache changes its own in place
        )


def _chance_of_being_shown(cache: MemberCache, event: EventRow, in_scope: Bools) -> Floats:
    population = cache.population
    everyone = None
    if event.community:
        everyone = cache.population
        population = Population(everyone.stand_ins, everyone.rows, in_scope.astype(float))
    chance = fit.chance_of_fitting(population, event.all_requirements, everyone)
    if event.reach.is_limited:
        chance *= fit.chance_of_reaching(population, cache.usual_tile, event.reach)
    return chance
