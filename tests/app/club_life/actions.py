"""All that can happen to a small club, as requests. Many are refused, and none may fail."""

from collections import Counter
from itertools import combinations

from hereabouts_core.limits import HOUR
from tests.world import CAFE, rfc3339

CLUB = "club"
MEMBERS = ("ann", "bob", "cat", "dan", "eve", "fay", "gus")
PEOPLE = (*MEMBERS, "outsider")
DETAILS = "behind the boathouse"
COMING_EVENTS = 2
"""So few that their replies pile up."""
_FRIENDSHIP_CHANCE = 0.5

WEIGHTS = {
    "join": 12,
    "accept": 3,
    "withdraw": 3,
    "befriend": 3,
    "unfriend": 3,
    "block": 1,
    "join_across_a_block": 1,
    "unblock": 2,
    "remove_guest": 1,
    "undo_removal": 1,
    "remove_member": 1,
    "add_member": 2,
    "name_a_guest": 1,
    "resize": 2,
    "move": 1,
    "add_cohost": 1,
    "hand_over": 1,
    "erase": 1,
    "send_wave": 1,
    "pass_time": 1,
}
ACTIONS = [action for action, weight in WEIGHTS.items() for _ in range(weight)]


class Club:
    def __init__(self, world, rng, *, longest_wait_hours, log=lambda line: None):
        self.world = world
        self.rng = rng
        self.longest_wait_hours = longest_wait_hours
        self.log = log
        self.succeeded = Counter()
        self.has_erased = False
        self.blocks_made = []
        self.guests_removed = []
        self.tokens = {person: world.user(person) for person in PEOPLE}
        memberships = [{"community": CLUB, "user_id": member} for member in MEMBERS]
        world.backend("POST", "imports/memberships", {"memberships": memberships})
        world.befriend([pair for pair in combinations(PEOPLE, 2) if rng.random() < _FRIENDSHIP_CHANCE])

    def do(self, action):
        """Each action is given a coming event and someone, and may ignore either."""
        events = self.world.backend.items("events")
        coming = [event for event in events if self._is_coming(event)][:COMING_EVENTS]
        if len(coming) < COMING_EVENTS:
            self.hold_an_event()
        if coming:
            is_late = self.rng.random() < 0.1
            event = self.rng.choice(events if is_late else coming)
            self.succeeded[action] += bool(getattr(self, action)(event, self.rng.choice(PEOPLE)))

    def _is_coming(self, event):
        return event["status"] != "cancelled" and event["starts_at"] > rfc3339(self.world.now)

    def _send(self, person, method, path, body=None):
        """With the person's token, or the backend key for None. Return whether it succeeded."""
        response = self.tokens.get(person, self.world.backend).raw(method, path, body)
        self.log(f"{person or 'backend'}: {method} {path} {body or ''} -> {response.status_code}")
        assert response.status_code < 500, f"a server error: {method} {path}: {response.text}"
        return response.is_success

    def _as_host(self, event, method, path="", body=None):
        return self._send(self.rng.choice([None, event["organizer_id"]]), method, f"events/{event['id']}{path}", body)

    def _someone_else(self, person):
        return self.rng.choice([other for other in PEOPLE if other != person])

    def _a_guest(self, event, otherwise):
        """Someone with a seat, since what happens to them is what moves seats."""
        attendees = self.world.backend.items(f"events/{event['id']}/attendees")
        return self.rng.choice([each["user_id"] for each in attendees] or [otherwise])

    def _condition(self):
        return {"if_friends": self.rng.random() < 0.7}

    def hold_an_event(self):
        organizer = self.rng.choice(MEMBERS)
        starts_at = self.world.now + self.rng.randint(48, 96) * HOUR
        body = {
            "organizer_id": organizer,
            "title": "Run",
            "details": DETAILS,
            "starts_at": rfc3339(starts_at),
            "respond_by": rfc3339(starts_at - self.rng.choice([0, 24]) * HOUR),
            "lat": CAFE[0],
            "lon": CAFE[1],
            "capacity": self.rng.randint(2, 4),
            "min_friends": self.rng.choice([1, 2, 2]),
            "newcomer_share": 0,
            "community": self.rng.choice([CLUB, CLUB, CLUB, None]),
            "audience": self.rng.choice(["open", "open", "open", "invited"]),
        }
        self._send(organizer, "POST", "events", body)

    def _reply(self, event, person, reply, body=None):
        invitations = self.world.backend.items(f"events/{event['id']}/invitations")
        if not invitations:
            return False
        invitation = self.rng.choice([each for each in invitations if each["user_id"] == person] or invitations)
        return self._send(invitation["user_id"], "POST", f"invitations/{invitation['id']}/{reply}", body)

    def join(self, event, person):
        return self._send(person, "POST", f"events/{event['id']}/join", {"user_id": person} | self._condition())

    def accept(self, event, person):
        return self._reply(event, person, "accept", self._condition())

    def withdraw(self, event, person):
        return self._reply(event, self._a_guest(event, person), "withdraw")

    def befriend(self, _, person):
        other = self._someone_else(person)
        if self.rng.random() < 0.5:
            return self._send(None, "PUT", f"users/{person}/friends/{other}")
        return self._send(None, "POST", "imports/friendships", {"friendships": [{"user_a": person, "user_b": other}]})

    def unfriend(self, event, person):
        guest = self._a_guest(event, person)
        friend = self.rng.choice([event["organizer_id"] or person, self._a_guest(event, person)])
        return self._send(guest, "DELETE", f"users/{guest}/friends/{friend}")

    def block(self, event, person):
        guest = self._a_guest(event, self._someone_else(person))
        self.blocks_made.append((person, guest))
        return self._send(person, "PUT", f"users/{person}/blocks/{guest}")

    def join_across_a_block(self, event, person):
        """Chance alone hardly ever has someone ask for a seat beside a guest whom they have blocked."""
        self.block(event, person)
        return self._send(person, "POST", f"events/{event['id']}/join", {"user_id": person})

    def unblock(self, _, person):
        blocker, blocked = self.rng.choice(self.blocks_made or [(person, self._someone_else(person))])
        return self._send(blocker, "DELETE", f"users/{blocker}/blocks/{blocked}")

    def remove_guest(self, event, person):
        guest = self._a_guest(event, person)
        self.guests_removed.append((event, guest))
        return self._as_host(event, "DELETE", f"/guests/{guest}")

    def undo_removal(self, event, person):
        event, guest = self.rng.choice(self.guests_removed or [(event, person)])
        return self._as_host(event, "DELETE", f"/removed-guests/{guest}")

    def remove_member(self, event, person):
        member = self.rng.choice([event["organizer_id"] or person, self._a_guest(event, person)])
        return self._send(None, "DELETE", f"communities/{CLUB}/members/{member}")

    def add_member(self, _, person):
        """Someone who has been removed or erased comes back. Without them, someone's role changes."""
        inside = {each["user_id"] for each in self.world.backend.items(f"communities/{CLUB}/members")}
        member = self.rng.choice(sorted(set(MEMBERS) - inside) or [person])
        return self._send(None, "PUT", f"communities/{CLUB}/members/{member}", {"host": self.rng.random() < 0.3})

    def name_a_guest(self, event, person):
        return self._as_host(event, "POST", "/invitations", {"user_ids": [person]})

    def resize(self, event, _):
        return self._as_host(event, "PATCH", body={"capacity": self.rng.randint(1, 5)})

    def move(self, event, _):
        field = self.rng.choice(["starts_at", "respond_by"])
        return self._as_host(event, "PATCH", body={field: rfc3339(self.world.now + self.rng.randint(24, 72) * HOUR)})

    def add_cohost(self, event, person):
        return self._as_host(event, "PUT", f"/cohosts/{person}")

    def hand_over(self, event, person):
        return self._send(None, "PUT", f"events/{event['id']}/organizer", {"user_id": self._a_guest(event, person)})

    def erase(self, event, person):
        """A stranger then signs up under the same id."""
        erased = self.rng.choice([event["organizer_id"] or person, self._a_guest(event, person)])
        self.has_erased = True
        if not self._send(None, "DELETE", f"users/{erased}"):
            return False
        signed_up = self.world.backend.raw("POST", "users", {"id": erased})
        assert signed_up.status_code == 201, signed_up.text
        self.tokens[erased] = self.world.at_app(signed_up.json()["token"])
        return True

    def send_wave(self, event, _):
        return self._send(None, "POST", f"events/{event['id']}/waves")

    def pass_time(self, *_):
        hours = self.rng.uniform(0, self.longest_wait_hours)
        self.log(f"{hours:.1f} hours pass")
        self.world.wait(hours=hours)
        return True
