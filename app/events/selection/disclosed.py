"""Who fits an event, given what their replies to earlier ones have disclosed. Never use this for a public figure.

A device shows an event only to someone who meets its terms, so any reply says that they did, and a silence makes it
a little less likely. Events with other terms are weighed field by field, as if the fields were independent. Those
with the very same terms, such as a weekly run, are then weighed whole, which needs no such assumption.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from app.events.selection import fit
from app.events.selection.past import PastInvitations, Terms
from app.events.selection.responses import Responses
from app.stats.estimation import Population
from hereabouts_core import areas
from hereabouts_core.arrays import Bools, Floats, Ints
from hereabouts_core.limits import WEEK

_HALF_LIFE = 52 * WEEK
"""An assumption: after this long it is even odds that a profile still is as a reply showed it."""
_FRESH_TRUST = 0.99
"""A backend may answer for someone whose device has screened nothing."""
_SAME_PLACE_KM = 2
"""Venues this near one another are taken to be within reach of the same people."""
_TINY = 1e-9
"""Keeps a quotient defined where the report had ruled out what a reply shows."""


@dataclass(frozen=True)
class _Evidence:
    """From one event. Each array has an entry for each of its invitees."""

    terms: Terms
    row: Ints
    """Their places among all who have had an invitation."""
    replied: Bools
    trust: Floats
    """That their profile is still what it was."""
    reply_chance: Floats
    """That they would have replied by now, if they fit."""
    fit: Floats
    """As it was estimated when they were invited."""


def chance_of_being_shown(
    terms: Terms,
    population: Population,
    everyone: Population | None,
    reaching: Floats,
    past: PastInvitations,
    responses: Responses,
) -> Floats:
    """Each member's chance of meeting the terms. `reaching` is their chance of living near enough, before any reply."""
    chance = fit.chance_of_fitting(population, terms.requirements, everyone) * reaching
    members = np.unique(past.member)
    if not len(members):
        return chance
    evidence = list(_by_event(past, members, responses))
    on_other_terms = [each for each in evidence if not _are_the_same(each.terms, terms)]

    learnt = _chance_of_reaching(terms.reach, reaching[members], on_other_terms)
    for name in sorted(terms.requirements.keys() & population.stand_ins.schema.fields.keys()):
        belief = _Belief(name, population, everyone, members)
        for each in on_other_terms:
            if _tells_of(name, each.terms, terms):
                belief.weigh(each)
        learnt *= belief.chance_of_meeting(terms)

    for each in evidence:
        if _are_the_same(each.terms, terms):
            before = learnt[each.row]
            no_reply = 1 - each.trust * each.reply_chance
            if_silent = before * no_reply / (1 - before * (1 - no_reply))
            learnt[each.row] = np.where(each.replied, each.trust + (1 - each.trust) * before, if_silent)
    chance[members] = learnt
    return chance


def _by_event(past: PastInvitations, members: Ints, responses: Responses) -> Iterator[_Evidence]:
    """Oldest first, and without what a later report has made outdated."""
    row = np.searchsorted(members, past.member)
    trust = _FRESH_TRUST * 0.5 ** (past.age / _HALF_LIFE)
    reply_chance = responses.reply_rate * responses.answered_within(past.waited)
    for index, terms in enumerate(past.terms):
        own = np.flatnonzero((past.event == index) & ~past.is_outdated)
        if len(own):
            yield _Evidence(terms, row[own], past.replied[own], trust[own], reply_chance[own], past.fit[own])


def _are_the_same(one: Terms, other: Terms) -> bool:
    if one.requirements != other.requirements:
        return False
    return _implies(one.reach, other.reach) and _implies(other.reach, one.reach)


def _implies(earlier: areas.Reach, later: areas.Reach) -> bool:
    """Whether anyone who was near enough for the earlier event is for the later."""
    if not later.is_limited:
        return True
    if later.within_reach and not earlier.within_reach:
        return False
    if later.within_km is not None and (earlier.within_km is None or earlier.within_km > later.within_km):
        return False
    return areas.metres_between(earlier.venue, later.venue) <= _SAME_PLACE_KM * 1000


def _chance_of_reaching(reach: areas.Reach, before: Floats, evidence: list[_Evidence]) -> Floats:
    chance = before.copy()
    for each in evidence:
        if _implies(each.terms.reach, reach):
            row = each.row[each.replied]
            chance[row] += each.trust[each.replied] * (1 - chance[row])
    return chance


def _tells_of(name: str, earlier: Terms, later: Terms) -> bool:
    """A level that is required with an activity is the level in that activity."""
    if name == "level" and earlier.requirements.get("activity") != later.requirements.get("activity"):
        return False
    return name in earlier.requirements


class _Belief:
    """For some members, the chance that they hold each of one field's values."""

    def __init__(self, name: str, population: Population, everyone: Population | None, members: Ints) -> None:
        self._name = name
        self._field = population.stand_ins.schema.fields[name]
        self._holds = fit.chance_of_each_value(population, name, members, everyone)

    def chance_of_meeting(self, terms: Terms) -> Floats:
        return self._chance_of_any(self._holds, self._allowed(terms))

    def weigh(self, evidence: _Evidence) -> None:
        """By Bayes' rule. A silence counts only as far as the member's other fields are likely to have fitted."""
        allowed = self._allowed(evidence.terms)
        before = self._holds[evidence.row]
        met = np.maximum(self._chance_of_any(before, allowed), _TINY)
        others_fitted = np.minimum(evidence.fit / met, 1)
        # The chance of what happened, up to a factor, if this field was met and if it was not.
        if_met = np.where(evidence.replied, 1, 1 - evidence.reply_chance * others_fitted)
        if_not_met = np.where(evidence.replied, 0, 1)
        overall = if_met * met + if_not_met * (1 - met)

        # Where one may hold several values, holding one that is not allowed says nothing about the others.
        if_another_is_held = overall if self._field.most > 1 else if_not_met
        after = before * np.where(allowed, if_met[:, None], if_another_is_held[:, None]) / overall[:, None]
        self._holds[evidence.row] = before + evidence.trust[:, None] * (after - before)

    def _allowed(self, terms: Terms) -> Bools:
        return fit.allowed_values(self._name, self._field, terms.requirements)

    def _chance_of_any(self, holds: Floats, allowed: Bools) -> Floats:
        if self._field.most > 1:
            return np.asarray(1 - np.prod(1 - holds[:, allowed], axis=1))
        return np.asarray(np.minimum(holds[:, allowed].sum(axis=1), 1))
