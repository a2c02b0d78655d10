"""The mathematics of conditional replies, against trying every set."""

import random
from itertools import combinations

import networkx as nx
import pytest

from app.events import seating
from app.events.seating import Reply

ORGANIZER = 0


def seated(replies, friendships, capacity, min_friends, blocks=(), hold=seating.NO_HOLD):
    return seating.seated(
        replies,
        organizer=ORGANIZER,
        capacity=capacity,
        min_friends=min_friends,
        friendships=friendships,
        blocks=blocks,
        hold=hold,
    )


def conditional(*members, has_seat=False):
    return [Reply(member, if_friends=True, has_seat=has_seat) for member in members]


def firm(*members, has_seat=False):
    return [Reply(member, if_friends=False, has_seat=has_seat) for member in members]


def all_have_friends(graph, members, anchors, min_friends):
    there = {*members, *anchors}
    return all(len(there.intersection(graph[member])) >= min_friends for member in members)


def by_trying_every_set(graph, blocks, waiting, anchors, seats, min_friends, hold):
    for size in range(seats, 0, -1):
        for members in combinations(waiting, size):
            if len(hold.against.intersection(members)) > max(seats + len(anchors) - 1 - hold.seats, 0):
                continue
            there = {*members, *anchors}
            has_block = any(one in there and other in there for one, other in blocks)
            if not has_block and all_have_friends(graph, members, anchors, min_friends):
                return set(members)
    return set()


def test_the_largest_set_that_fits_is_seated_and_earlier_replies_win_ties():
    rng = random.Random(1)
    sizes = set()
    for seed in range(600):
        graph = nx.gnp_random_graph(12, rng.uniform(0.15, 0.6), seed=seed)
        waiting = rng.sample(range(2, 12), 10)
        blocks = [(rng.randrange(2, 12), rng.randrange(12)) for _ in range(rng.randrange(4))]
        blocks = [(one, other) for one, other in blocks if one != other]
        seats = rng.randrange(10)
        min_friends = rng.randrange(4)
        hold = seating.NO_HOLD if seed < 400 else seating.Hold(rng.randrange(1, 5), set(rng.sample(waiting, 7)))
        expected = by_trying_every_set(graph, blocks, waiting, [ORGANIZER, 1], seats, min_friends, hold)
        replies = firm(1, has_seat=True) + conditional(*waiting)
        assert seated(replies, graph.edges, seats + 1, min_friends, blocks, hold) == expected | {1}
        sizes.add(len(expected))
    assert sizes == set(range(10))


def test_losing_one_friend_unseats_all_who_leaned_on_them():
    chain = [(0, 1), (1, 2), (2, 3), (3, 4)]
    replies = conditional(1, 2, 3, has_seat=True)
    assert seated(replies + firm(4, has_seat=True), chain, 9, 2) == {1, 2, 3, 4}
    assert seated(replies, chain, 9, 2) == set()


def test_a_seat_is_not_taken_away_for_a_larger_set():
    replies = conditional(2, 3) + conditional(1, has_seat=True)
    assert seated(replies, [(0, 1), (2, 3)], 2, 1) == {1}


@pytest.mark.parametrize(
    ("replies", "expected"),
    [
        (conditional(1, 2) + firm(3), {1, 2}),
        (conditional(1) + firm(3) + conditional(2), {3}),
        (conditional(1) + firm(2, 3), {1, 2}),
        (conditional(1) + firm(3, 2), {2, 3}),
    ],
)
def test_a_set_stands_in_line_where_its_latest_reply_does(replies, expected):
    assert seated(replies, [(1, 2)], 2, 1) == expected


@pytest.mark.parametrize(("people", "seats"), [(200, 20), (1500, 1000)])
def test_a_search_that_is_cut_short_still_seats_a_self_supporting_set(people, seats):
    graph = nx.gnm_random_graph(people + 1, 3 * people, seed=1)
    members = seated(conditional(*range(1, people + 1)), graph.edges, seats, 2)
    assert 0.9 * seats <= len(members) <= seats
    assert all_have_friends(graph, members, [ORGANIZER], 2)


def test_held_seats_go_to_nobody_against_whom_they_are_held_and_are_taken_from_nobody():
    hold = seating.Hold(1, {1, 2, 3})
    assert seated(firm(1, 2, 3), [], 3, 0, hold=hold) == {1, 2}
    assert seated(firm(1, 2, 3, 4, 5), [], 3, 0, hold=hold) == {1, 2, 4}
    assert seated(firm(4, 5, 1, 2), [], 3, 0, hold=hold) == {4, 5, 1}
    assert seated(firm(1, 2, 3, has_seat=True) + firm(4), [], 3, 0, hold=hold) == {1, 2, 3}
