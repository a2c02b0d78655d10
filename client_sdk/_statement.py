"""In plain words: what each server gets, and what a reply to an invitation gives away."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any

from client_sdk._shield import Shield
from hereabouts_core.profiles import ProfileSchema, Report
from hereabouts_core.social import Event

Replies = Mapping[str, Sequence[Mapping[str, Any]]]
"""For each invitation that was answered, what `terms_of` gave for its event at each answer."""


@dataclass(frozen=True)
class Disclosure:
    """What the app server learns for certain from a reply, since only someone who fits is shown the invitation."""

    this: list[str]
    together: list[str]
    """The same, combined with every earlier reply."""

    def __str__(self) -> str:
        if not self.this:
            return "Answering tells the app nothing about your profile."
        earlier = (
            ""
            if self.together == self.this
            else f" With your earlier answers, it will know that {_listed(self.together)}."
        )
        return f"Answering tells the app that {_listed(self.this)}.{earlier}"


@dataclass(frozen=True)
class PrivacyStatement:
    anonymizer: str
    app_server: str
    profile: str
    replies: str
    epsilon_spent: float
    epsilon_left: float

    def __str__(self) -> str:
        return "\n\n".join((self.anonymizer, self.app_server, self.profile, self.replies))


def terms_of(event: Event) -> dict[str, Any]:
    return {"requirements": event.requirements, "venue": [event.lat, event.lon] if event.within_reach else None}


def disclosure(schema: ProfileSchema, earlier: Replies, event: Event) -> Disclosure:
    return Disclosure(_facts(schema, [terms_of(event)]), _facts(schema, [*chain(*earlier.values()), terms_of(event)]))


def _facts(schema: ProfileSchema, replies: Sequence[Mapping[str, Any]]) -> list[str]:
    """Requirements on a field with one value narrow one another down. On a field with several they add up."""
    narrowed: dict[str, list[str]] = {}
    facts = {}
    for requirements in (reply["requirements"] for reply in replies):
        for name, allowed in requirements.items():
            subject = name.replace("_", " ")
            if name in schema.fields and schema.fields[name].most > 1:
                facts[f"your {subject} includes {_either(allowed)}"] = True
                continue
            if name == "level" and "activity" in requirements:
                subject = f"level in {_either(requirements['activity'])}"
            # Nothing is left only if the profile has changed since, and then the later answer stands.
            narrowed[subject] = [each for each in allowed if each in narrowed.get(subject, allowed)] or allowed
    venues = {tuple(reply["venue"]) for reply in replies if reply["venue"]}
    reach = [
        f"your home area is within your travel range of {'this venue' if len(venues) == 1 else f'{len(venues)} venues'}"
    ]
    return [
        *(f"your {subject} is {_either(allowed)}" for subject, allowed in narrowed.items()),
        *facts,
        *reach[: len(venues)],
    ]


def statement(
    schema: ProfileSchema | None, report: Report | None, shield: Shield, replies: Replies, spent: float, lifetime: float
) -> PrivacyStatement:
    gets = "the places where you stop, and when" if shield.is_up else "the positions that you upload"
    gets += f", each moved by about {shield.blur_m:g} m" if shield.blur_m else ""
    gets += ", but nothing inside your private zones" if shield.zones else ""
    anonymizer = (
        f"The anonymizer gets {gets}, under a pseudonym. It never gets your account, profile or friends. "
        "It deletes each stop once it has passed it on, or after 14 days."
    )
    app_server = (
        "The app gets each stop only as a map square and a span of time that a crowd of others shares. "
        "These are tied to your account, and many together can show your neighbourhood and your habits. "
        "It also knows your friends and your answers to invitations."
    )
    names = [name.replace("_", " ") for name in report.fields] if report else []
    profile = (
        f"The app has a deliberately scrambled report of your {_listed(names)}."
        if names
        else "The app has no report of your profile, as far as this device knows."
    )
    if report and report.region:
        profile += " It also knows, unscrambled, a square up to 78 km wide in which you live."
    left = max(lifetime - spent, 0)
    profile += f" Reports have used ε = {spent:.1f} of your lifetime limit of {lifetime:g}, which leaves {left:.1f}."
    known = _facts(schema, list(chain(*replies.values()))) if schema else []
    answers = "Invitations that you do not fit are hidden, and the app cannot tell them from ones you ignore. "
    answers += (
        f"From your answers it knows that {_listed(known)}."
        if known
        else "Your answers have told it nothing about your profile."
    )
    return PrivacyStatement(anonymizer, app_server, profile, answers, spent, left)


def _either(values: Sequence[str]) -> str:
    return _listed([value.replace("_", " ") for value in values], "or")


def _listed(items: Sequence[str], word: str = "and") -> str:
    return f"{', '.join(items[:-1])} {word} {items[-1]}" if len(items) > 1 else "".join(items)
