"""The record of a person's replies to invitations, and what they have given away.

The fact `replies` maps each invitation that was answered to its event's terms at each answer.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from client_sdk._errors import UsageError
from client_sdk._profile import BandedProfile
from client_sdk._state import State
from client_sdk._wording import either, listed, spaced
from hereabouts_core.profiles import ProfileSchema
from hereabouts_core.social import Event, Invitation

EventTerms = Mapping[str, Any]
"""What someone must meet to be shown an event: `requirements`, the `venue` if it must be within reach and, only if
the event has `within_km`, a `circle` of latitude, longitude and kilometres."""


@dataclass(frozen=True)
class Disclosure:
    """What the app server learns for certain from a reply, since only someone who fits is shown the invitation."""

    this: list[str]
    together: list[str]
    """The same, combined with every earlier reply."""

    def __str__(self) -> str:
        if not self.this:
            return "Answering tells the app nothing about your profile."
        text = f"Answering tells the app that {listed(self.this)}."
        if self.together != self.this:
            text += f" With your earlier answers, it will know that {listed(self.together)}."
        return text


def answered_ids(state: State) -> set[str]:
    return set(state.get("replies", {}))


def record(state: State, invitation: Invitation, answer: str, truth: BandedProfile) -> None:
    """Save the terms that a reply is about to disclose. Refuses a reply from someone who does not fit them."""
    terms = _terms_of(invitation.event)
    with state.transaction():
        replies = state.get("replies", {})
        # One that was answered before stays visible whatever its terms become, so backing out tells nothing new.
        if answer != "accept" and invitation.id in replies:
            return
        earlier_terms = replies.get(invitation.id, [])
        if terms not in earlier_terms and not truth.fits(invitation.event):
            raise UsageError("this person does not fit the invitation, and answering would show that")
        replies[invitation.id] = [*earlier_terms, terms]
        state.put("replies", replies)


def disclosure(state: State, schema: ProfileSchema, event: Event) -> Disclosure:
    terms = _terms_of(event)
    return Disclosure(this=_clauses(schema, [terms]), together=_clauses(schema, [*_answered_terms(state), terms]))


def disclosed_so_far(state: State, schema: ProfileSchema) -> list[str]:
    return _clauses(schema, _answered_terms(state))


def _terms_of(event: Event) -> EventTerms:
    venue = [event.lat, event.lon] if event.within_reach else None
    terms: dict[str, Any] = {"requirements": event.requirements, "venue": venue}
    if event.within_km is not None:
        terms["circle"] = [event.lat, event.lon, event.within_km]
    return terms


def _answered_terms(state: State) -> list[EventTerms]:
    return [terms for of_one_invitation in state.get("replies", {}).values() for terms in of_one_invitation]


def _clauses(schema: ProfileSchema, answered: Sequence[EventTerms]) -> list[str]:
    """What meeting all these terms shows, in clauses such as `your age is 25-29`."""
    return _requirement_clauses(schema, answered) + _venue_clauses(answered) + _circle_clauses(answered)


def _requirement_clauses(schema: ProfileSchema, answered: Sequence[EventTerms]) -> list[str]:
    """Requirements on a field with one value narrow one another down. On a field with several they add up."""
    possible_values: dict[str, list[str]] = {}
    inclusions = []
    for terms in answered:
        requirements = terms["requirements"]
        for name, allowed in requirements.items():
            subject = spaced(name)
            if name in schema.fields and schema.fields[name].most > 1:
                inclusions.append(f"your {subject} includes {either(allowed)}")
                continue
            if name == "level" and "activity" in requirements:
                subject = f"level in {either(requirements['activity'])}"
            possible_before = possible_values.get(subject, allowed)
            still_possible = [value for value in allowed if value in possible_before]
            # Nothing is left only if the profile has changed since, and then the later answer stands.
            possible_values[subject] = still_possible or allowed
    narrowed = [f"your {subject} is {either(values)}" for subject, values in possible_values.items()]
    return narrowed + list(dict.fromkeys(inclusions))


def _venue_clauses(answered: Sequence[EventTerms]) -> list[str]:
    venues = {tuple(terms["venue"]) for terms in answered if terms["venue"]}
    if not venues:
        return []
    which = "this venue" if len(venues) == 1 else f"{len(venues)} venues"
    return [f"your home area is within your travel range of {which}"]


def _circle_clauses(answered: Sequence[EventTerms]) -> list[str]:
    """Of several circles around one venue, the smallest says it all."""
    least_km: dict[tuple[float, float], float] = {}
    for terms in answered:
        if "circle" in terms:
            lat, lon, km = terms["circle"]
            least_km[lat, lon] = min(km, least_km.get((lat, lon), km))
    if len(least_km) == 1:
        (km,) = least_km.values()
        return [f"your home area is within {km:g} km of this venue"]
    return [f"your home area is within {km:g} km of the venue at {lat}, {lon}" for (lat, lon), km in least_km.items()]
