"""What must hold of a club whenever no request is under way. It shares no logic with the server."""

from dataclasses import dataclass
from itertools import combinations

from tests.app.club_life.actions import CLUB, DETAILS
from tests.world import rfc3339

LIVE = ("pending", "conditional", "waitlisted", "accepted")

_FRIENDS = "SELECT a.id, b.id FROM friendships f, users a, users b WHERE a.member = f.member AND b.member = f.friend"
_BLOCKS = """SELECT a.id, b.id FROM blocks_and_dismissals k, users a, users b
    WHERE a.member = k.member AND b.member = k.other AND k.kind = 'block'"""
_COHOSTS = "SELECT e.id, u.id FROM cohosts c, events e, users u WHERE e.number = c.event AND u.member = c.member"


@dataclass
class Event:
    shown: dict
    invitations: dict
    """By user id, as the backend key sees them."""
    cohosts: set
    has_started: bool
    has_ended: bool

    @property
    def organizer(self):
        return self.shown["organizer_id"]

    @property
    def is_cancelled(self):
        return self.shown["status"] == "cancelled"

    @property
    def is_coming(self):
        return not (self.has_started or self.is_cancelled)

    def having(self, *statuses):
        return {person for person, invitation in self.invitations.items() if invitation["status"] in statuses}


class Moment:
    """Friendships, blocks and co-hosts are read from the database, since that would take twenty requests."""

    def __init__(self, club):
        self.club = club
        backend = club.world.backend
        with club.world.app.database.read() as connection:
            self.friendships = {frozenset(pair) for pair in connection.exec_driver_sql(_FRIENDS)}
            self.blocks = {frozenset(pair) for pair in connection.exec_driver_sql(_BLOCKS)}
            cohosts = connection.exec_driver_sql(_COHOSTS).all()
        self.is_host = {each["user_id"]: each["host"] for each in backend.items(f"communities/{CLUB}/members")}
        now = rfc3339(club.world.now)
        self.events = {}
        for shown in backend.items("events"):
            self.events[shown["id"]] = Event(
                shown,
                {each["user_id"]: each for each in backend.items(f"events/{shown['id']}/invitations")},
                {person for event_id, person in cohosts if event_id == shown["id"]},
                has_started=shown["starts_at"] <= now,
                has_ended=shown["ends_at"] <= now,
            )

    def has_block(self, person, others):
        return any(frozenset([person, other]) in self.blocks for other in others)

    def has_friends(self, person, event, company):
        friends = [other for other in company if frozenset([person, other]) in self.friendships]
        return len(friends) >= event.shown["min_friends"]

    def is_outside(self, person, event):
        return event.shown["community"] is not None and person not in self.is_host

    def hosts(self, person, event):
        hosts_its_community = event.shown["community"] is not None and self.is_host.get(person, False)
        helps = hosts_its_community or person in event.cohosts
        return person == event.organizer or (helps and not self.has_block(person, [event.organizer]))

    def check_seats(self):
        for event in self.events.values():
            seated = event.having("accepted")
            assert len(seated) <= event.shown["capacity"], "overfilled"
            # An event that has begun keeps its numbers when a guest is erased.
            if not (event.has_started and self.club.has_erased):
                assert event.shown["seats_taken"] == len(seated), "wrong seats_taken"
            if event.is_coming:
                self._check_who_is_in(event)
                self._check_who_waits(event)

    def _check_who_is_in(self, event):
        seated = event.having("accepted")
        assert event.organizer, "no organizer"
        assert event.organizer not in event.having(*LIVE), "the organizer is a guest"
        for person in {event.organizer, *event.cohosts, *event.having(*LIVE)}:
            assert not self.is_outside(person, event), f"an outsider: {person}"
            assert not self.has_block(person, [event.organizer]), f"in across a block: {person}"
        for person in seated:
            if event.invitations[person]["if_friends"]:
                assert self.has_friends(person, event, {event.organizer, *seated}), f"seated without friends: {person}"

    def _check_who_waits(self, event):
        present = {event.organizer, *event.having("accepted")}
        free_seats = event.shown["capacity"] - len(event.having("accepted"))
        waiting = sorted(event.having("conditional", "waitlisted"))
        for size in range(1, free_seats + 1):
            for group in combinations(waiting, size):
                company = present.union(group)
                assert not all(self._would_come(person, event, company) for person in group), f"left waiting: {group}"

    def _would_come(self, person, event, company):
        is_firm = not event.invitations[person]["if_friends"]
        return (is_firm or self.has_friends(person, event, company)) and not self.has_block(person, company)

    def check_what_is_shown_to(self, person):
        token = self.club.tokens[person]
        board = token.items(f"users/{person}/board")
        invitations = token.items(f"users/{person}/invitations")
        for shown in [*board, *(each["event"] for each in invitations), *token.items("events")]:
            self._check_event_shown_to(person, shown)
        for shown in board:
            assert not self.is_outside(person, self.events[shown["id"]]), f"on an outsider's board: {person}"
        calendar = token.raw("GET", f"users/{person}/calendar.ics").text
        with_details = [event for event in self.events.values() if self._may_see_details(person, event)]
        assert calendar.count(DETAILS) <= len(with_details), f"details shown in a calendar: {person}"
        for event in self.events.values():
            self._check_guests_shown_to(person, event)

    def _may_see_details(self, person, event):
        if self.is_outside(person, event):
            return person == event.organizer and not (event.has_ended or event.is_cancelled)
        return self.hosts(person, event) or person in event.having("accepted")

    def _check_event_shown_to(self, person, shown):
        event = self.events[shown["id"]]
        assert not self.has_block(person, [event.organizer]), f"shown across a block: {person}"
        expected = event.shown["details"] if self._may_see_details(person, event) else None
        assert shown["details"] == expected, f"details shown or withheld: {person}"
        going = {event.organizer, *event.having("accepted")}
        friends_going = [other for other in going if frozenset([person, other]) in self.friendships]
        assert (shown["friends_going"] or 0) <= len(friends_going), f"an unseated friend is counted: {person}"

    def _check_guests_shown_to(self, person, event):
        response = self.club.tokens[person].raw("GET", f"events/{event.shown['id']}/invitations")
        assert response.status_code in ([200] if self.hosts(person, event) else [403, 404]), response.text
        if response.is_success and not event.is_cancelled:
            for guest in response.json()["items"]:
                assert guest["user_id"] in event.having("accepted", "waitlisted"), f"an unseated reply shown: {person}"
                assert not guest["if_friends"], f"a condition shown: {person}"
