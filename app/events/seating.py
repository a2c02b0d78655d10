"""Who gets the seats of an event, given its replies. Mathematics only: `app.events.seats` stores the result.

A *firm* reply wants a seat in any case. A *conditional* one wants it only with `min_friends` declared friends there.
The organizer and firm guests with seats are *anchors*: they count as friends, and need none. A set of conditional
replies is *self-supporting* if each has enough friends among the set and those who are there already. The largest
such set is the anchored k-core. The largest that fits the free seats is NP-hard to find, so that search has a bound.
"""

from collections.abc import Collection, Iterable, Sequence, Set
from dataclasses import dataclass
from typing import NamedTuple

import networkx as nx

MOST_STEPS = 100_000
"""Of one search, where a step is a look at one candidate. 12 candidates have under 2^13 branches, so for that many the
result is always exact. Past the bound, the best set found so far is seated, and it is still self-supporting."""
_FRIENDS_PER_STEP = 16
"""A look at someone with many friends counts as a further step for each this many, which take about as long."""
_LAST_SEARCHES = 2
"""A search that is cut short may leave a few seats, and a search for so few is much quicker."""


class Reply(NamedTuple):
    member: int
    if_friends: bool
    has_seat: bool = False


class Hold(NamedTuple):
    """The members in `against` may between them take all but this many seats."""

    seats: int
    against: Set[int]


NO_HOLD = Hold(0, frozenset())


def seated(
    replies: Sequence[Reply],
    *,
    organizer: int,
    capacity: int,
    min_friends: int,
    friendships: Iterable[tuple[int, int]],
    blocks: Iterable[tuple[int, int]] = (),
    hold: Hold = NO_HOLD,
) -> set[int]:
    """The members who hold seats once these replies, earliest first, have been considered.

    `capacity` is beside the organizer's seat. `friendships` and `blocks` are pairs, either way round, and may name
    people who have not replied.

    1. A firm guest keeps their seat. So does a conditional one who still has their friends there.
    2. Free seats go down the line. A set of conditional replies stands where its latest reply does, so a firm reply
       is passed only by sets that were complete before it.
    3. Of the sets that fit, the largest is seated, and of equal ones that with the earliest reply.
    4. Nobody is given a seat beside someone with whom they have a block.
    5. Nobody is given a seat that is held against them, alone or in a set. They keep their place in the line.
    """
    people = [organizer, *(reply.member for reply in replies)]
    room = _Room(_graph(people, friendships), _graph(people, blocks), min_friends, capacity, hold, {organizer})
    room.present.update(reply.member for reply in replies if reply.has_seat and not reply.if_friends)
    incumbents = [reply.member for reply in replies if reply.has_seat and reply.if_friends]
    room.present.update(_Candidates(room, incumbents).core())

    waiting: list[int] = []
    steps_left = MOST_STEPS  # for all the searches that are made ahead of a firm reply
    for reply in replies:
        if reply.member in room.present:
            continue
        if reply.if_friends:
            waiting.append(reply.member)
            continue
        if steps_left > 0:
            steps_left -= room.seat_largest_set(waiting, steps_left)
        if room.admits(reply.member):
            room.present.add(reply.member)
    for _ in range(_LAST_SEARCHES):
        free_before = room.free_seats
        room.seat_largest_set(waiting, MOST_STEPS)
        if room.free_seats == free_before:
            break
    return room.present - {organizer}


def _graph(people: Collection[int], pairs: Iterable[tuple[int, int]]) -> "nx.Graph[int]":
    graph: nx.Graph[int] = nx.Graph()
    graph.add_nodes_from(people)
    graph.add_edges_from((one, other) for one, other in pairs if one != other and one in graph and other in graph)
    return graph


@dataclass
class _Room:
    friendships: "nx.Graph[int]"
    blocks: "nx.Graph[int]"
    min_friends: int
    capacity: int
    hold: Hold
    present: set[int]
    """The organizer, and those with seats."""

    @property
    def free_seats(self) -> int:
        guests = len(self.present) - 1
        return self.capacity - guests

    @property
    def unheld_seats(self) -> int:
        """How many more may go to those against whom seats are held."""
        return max(self.capacity - self.hold.seats - len(self.present & self.hold.against), 0)

    def admits(self, member: int) -> bool:
        if member in self.hold.against and not self.unheld_seats:
            return False
        return self.free_seats > 0 and member not in self.present and self.present.isdisjoint(self.blocks[member])

    def seat_largest_set(self, waiting: Sequence[int], most_steps: int) -> int:
        """Return the steps that it took."""
        if self.free_seats <= 0:
            return 0
        candidates = _Candidates(self, [member for member in waiting if self.admits(member)])
        self.present.update(candidates.largest_set(self.free_seats, most_steps))
        return candidates.steps


class _Candidates:
    """Conditional replies, and the self-supporting sets among them."""

    def __init__(self, room: _Room, members: Sequence[int]) -> None:
        self.turn = {member: turn for turn, member in enumerate(members)}
        self.friends = {member: self.turn.keys() & room.friendships[member] for member in members}
        self.blocked = {member: self.turn.keys() & room.blocks[member] for member in members}
        self.needs = {
            member: room.min_friends - len(room.present.intersection(room.friendships[member])) for member in members
        }
        self.held_against = self.turn.keys() & room.hold.against
        self.unheld_seats = room.unheld_seats
        self.steps = 0

    def core(self) -> set[int]:
        """The anchored k-core, whatever the seats and the blocks."""
        return self._core_of(set(self.turn))

    def largest_set(self, seats: int, most_steps: int) -> Set[int]:
        """Branch and bound. A branch has the members that it has chosen, within those that it still allows."""
        core = self.core()
        best: Set[int] = self._trimmed(core, seats)
        branches: list[tuple[Set[int], Set[int]]] = [(set(), core)]
        while branches and self.steps < most_steps:
            chosen, allowed = branches.pop()
            allowed = self._narrowed(chosen, allowed, seats)
            if not chosen <= allowed:
                continue
            undecided = sorted(allowed - chosen, key=self.turn.__getitem__)
            at_best = chosen | set(undecided[: seats - len(chosen)])
            if self._merit(at_best) <= self._merit(best):
                continue
            if self._can_be_seated(at_best):
                best = at_best
                continue
            if self._can_be_seated(chosen):
                best = max(best, chosen, key=self._merit)
            member = self._most_helpful(undecided, chosen)
            branches.append((chosen, allowed - {member}))
            branches.append((chosen | {member}, allowed - self.blocked[member]))
        return best

    def _lacks(self, member: int, company: Set[int]) -> int:
        """How many more friends the member needs than they have in this company."""
        return self.needs[member] - len(self.friends[member] & company)

    def _can_be_seated(self, members: Set[int]) -> bool:
        if len(self.held_against & members) > self.unheld_seats:
            return False
        return all(self._lacks(member, members) <= 0 and members.isdisjoint(self.blocked[member]) for member in members)

    def _merit(self, members: Set[int]) -> tuple[int, list[int]]:
        """Greater for a larger set, and then for earlier replies."""
        return len(members), [-turn for turn in sorted(self.turn[member] for member in members)]

    def _core_of(self, members: Set[int]) -> set[int]:
        self.steps += sum(1 + len(self.friends[member]) // _FRIENDS_PER_STEP for member in members)
        lacking = {member: self._lacks(member, members) for member in members}
        self._peel(lacking, [member for member in members if lacking[member] > 0])
        return set(lacking)

    def _peel(self, lacking: dict[int, int], leaving: list[int]) -> None:
        """Take these members out of `lacking`, and then everyone who is left with too few friends."""
        while leaving:
            member = leaving.pop()
            if member not in lacking:
                continue
            del lacking[member]
            for friend in self.friends[member] & lacking.keys():
                lacking[friend] += 1
                if lacking[friend] > 0:
                    leaving.append(friend)

    def _trimmed(self, core: Set[int], seats: int) -> set[int]:
        """A set for the search to beat: the core without the later of each blocked pair, nor its latest replies."""
        lacking = {member: self._lacks(member, core) for member in core}
        latest_first = sorted(core, key=self.turn.__getitem__, reverse=True)
        for member in latest_first:
            if not lacking.keys().isdisjoint(self.blocked[member]):
                self._peel(lacking, [member])
        for member in latest_first:
            if member in self.held_against and len(self.held_against & lacking.keys()) > self.unheld_seats:
                self._peel(lacking, [member])
        for member in latest_first:
            if len(lacking) > seats:
                self._peel(lacking, [member])
        return set(lacking)

    def _narrowed(self, chosen: Set[int], allowed: Set[int], seats: int) -> set[int]:
        """Without those for whom, or for whose missing friends, there would be no seats."""
        if len(self.held_against & chosen) >= self.unheld_seats:
            allowed = allowed - (self.held_against - chosen)
        seats_left = seats - len(chosen)
        within_reach = set()
        for member in allowed:
            seats_needed = max(self._lacks(member, chosen), 0)
            if member not in chosen:
                seats_needed += 1
            if seats_needed <= seats_left:
                within_reach.add(member)
        self.steps += len(allowed) - len(within_reach)
        return self._core_of(within_reach)

    def _most_helpful(self, undecided: Sequence[int], chosen: Set[int]) -> int:
        """The earliest of those who bring the chosen nearest to supporting themselves."""
        in_need = {member for member in chosen if self._lacks(member, chosen) > 0}

        def help_given(member: int) -> tuple[int, int]:
            return len(self.friends[member] & in_need), -max(self._lacks(member, chosen), 0)

        return max(undecided, key=help_given)
