"""What is known of an event when one of its waves is chosen."""

from dataclasses import dataclass

from app.graphs import Matrix
from hereabouts_core.arrays import Floats, Ints

MOST_IN_A_WAVE = 500
"""Bounds a wave of long shots. An event with more than half as many seats may invite two people for each seat."""
ORGANIZER_WEIGHT = 3
"""Company for the organizer counts this many times as much as company for a guest."""


@dataclass(frozen=True)
class Situation:
    graph: Matrix
    """Friendships at weight 1, and likely ties at their probability."""
    chance: Floats
    """That each member would accept an invitation now, with no condition or one that is met.

    It is 0 for those who cannot be invited.
    """
    attending: Ints
    """The organizer, and then those with seats or a conditional reply."""
    seats: int
    """The free seats that this wave is to fill."""
    k: int
    """How many friends each attendee should have there."""
    waves_left: int
    """After this one."""
    may_yet_accept: float = 0
    """The acceptances still expected from earlier waves."""
    turns_up: Floats | None = None
    """Each member's chance of coming, once they have a seat."""

    @property
    def unclaimed_seats(self) -> float:
        """The free seats that earlier waves are not expected to fill."""
        return self.seats - self.may_yet_accept
