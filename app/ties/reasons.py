"""Why someone is suggested, as a user may be told it. Nothing here is drawn from places."""

from functools import lru_cache

from app.ties.scoring.attendance import FEWEST_EVENTS


def events_for_the_user(events_together: int) -> int | None:
    """One event together allows no suggestion, so it is not told apart from none."""
    return events_together if events_together >= FEWEST_EVENTS else None


@lru_cache
def in_words(mutual_friends: int, events_together: int) -> str | None:
    parts = []
    if mutual_friends == 1:
        parts.append("1 mutual friend")
    elif mutual_friends > 1:
        parts.append(f"{mutual_friends} mutual friends")
    if events_for_the_user(events_together):
        parts.append(f"{events_together} events together")
    return " and ".join(parts) or None
