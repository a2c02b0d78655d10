"""The honest load: clients that work all through the run, and note what they were told had been done."""

import random
import threading
from itertools import combinations, count

from hereabouts_core.limits import DAY, HOUR
from tests.world import CAFE, FAR_AWAY, NOON, rfc3339, stay

EVENT_TITLE = "honest"
_REGULARS = 9
_PLACES_A_ROW = 50
_DEGREES_APART = 0.02  # over a kilometre
_BYSTANDERS = 1000  # enough to fill the largest event


class Load:
    def __init__(self, client, accounts):
        self._client = client
        self._accounts = accounts
        self.stop = threading.Event()
        self.releasing = threading.Lock()
        """Whoever holds it keeps the operator from releasing."""
        self.crowds = {}
        self.users = []
        self.events = {}
        self.erased = {}
        self.lone_stays = 0
        self.regulars = dict(accounts.new_linked_user() for _ in range(_REGULARS))
        self.loner = accounts.new_device()
        self._befriend(self.regulars)
        bystanders = [{"id": f"bystander{number}"} for number in range(_BYSTANDERS)]
        client.call("app", "POST", "imports/users", {"users": bystanders})

    def start(self, in_background):
        """The pauses, in seconds, leave a two-core machine the time to restart what is killed."""
        pauses = {
            self._meet: 0.5,
            self._stay_alone: 1,
            self._release: 1.5,
            self._sign_up: 0.5,
            self._hold_event: 1,
            self._join_with_friends: 2,
            self._erase: 4,
            lambda _: self._client.check_health("app"): 0.5,
            lambda _: self._client.check_health("anonymizer"): 0.5,
        }
        return [in_background(self._repeat, work, pause) for work, pause in pauses.items()]

    def _repeat(self, work, pause):
        for number in count():
            work(number)
            if self.stop.wait(pause):
                return

    def _befriend(self, users):
        friendships = [{"user_a": a, "user_b": b} for a, b in combinations(users, 2)]
        self._client.call("app", "POST", "imports/friendships", {"friendships": friendships})

    def _upload(self, token, one_stay):
        assert self._client.call("anonymizer", "POST", "stays", {"stays": [one_stay]}, token)["accepted"] == 1

    def _meet(self, number):
        """Each crowd has a day of its own, and is complete before the next begins.

        It meets at noon and somewhere new, since a stay at someone's home or workplace would get a longer window.
        """
        rng = random.Random(number)
        hour = NOON - number * DAY
        row, column = divmod(number, _PLACES_A_ROW)
        place = (CAFE[0] + row * _DEGREES_APART, CAFE[1] + column * _DEGREES_APART)
        crowd = rng.sample(list(self.regulars), 3)
        for _ in range(rng.choice([1, 2])):
            for user in crowd:
                self._upload(self.regulars[user], stay(hour + 7, place))
        self.crowds[rfc3339(hour)] = set(crowd)

    def _stay_alone(self, number):
        self._upload(self.loner, stay(NOON - number * HOUR, FAR_AWAY))
        self.lone_stays += 1

    def _release(self, _):
        with self.releasing:
            self._client.call("anonymizer", "POST", "releases")

    def _sign_up(self, number):
        user = self._accounts.new_user()
        self._client.call("app", "PUT", f"users/{user}/profile", {"fields": {"age": ["20-24"]}})
        self.users.append(user)
        if number % 20 == 0:
            self._client.call("app", "POST", "ties/rebuilds")

    def _new_event(self, number, **terms):
        """Each event has an organizer of its own, since one user may hold only so many."""
        body = {
            "organizer_id": self._accounts.new_user(),
            "title": EVENT_TITLE,
            "starts_at": "2076-01-01T00:00:00Z",
            "lat": CAFE[0],
            "lon": CAFE[1],
            "min_friends": 2,
            "strategy": "greedy",
            "newcomer_share": 0,
            **terms,
        }
        return self._client.call("app", "POST", "events", body, headers={"Idempotency-Key": str(number)})["id"]

    def _join_with_friends(self, number):
        """Three friends are seated as a set. One withdraws, so the other two lose their seats, and a fourth has one."""
        community = f"club{number}"  # so that its waves use up nobody else's weekly invitations
        *friends, stranger = [self._accounts.new_user() for _ in range(4)]
        self._befriend(friends)
        memberships = [{"community": community, "user_id": user} for user in (*friends, stranger)]
        self._client.call("app", "POST", "imports/memberships", {"memberships": memberships})
        event = self._new_event(number, capacity=3, community=community)
        ids = [self._join(event, friend, if_friends=True) for friend in friends]
        ids.append(self._join(event, stranger, if_friends=False))
        self._client.call("app", "POST", f"invitations/{ids[0]}/withdraw")
        self.events[event] = dict(zip(ids, ["withdrawn", "conditional", "conditional", "accepted"], strict=True))

    def _join(self, event, user, *, if_friends):
        body = {"user_id": user, "if_friends": if_friends}
        return self._client.call("app", "POST", f"events/{event}/join", body)["id"]

    def _hold_event(self, number):
        invited = list(self.regulars)[:4]
        event = self._new_event(number, capacity=2, invite=invited)
        invitations = self._client.items(f"events/{event}/invitations")
        ids = [invitation["id"] for invitation in invitations if invitation["user_id"] in invited]
        for invitation in ids:
            self._client.call("app", "POST", f"invitations/{invitation}/accept")
        self._client.call("app", "POST", f"invitations/{ids[0]}/withdraw")
        self.events[event] = dict(zip(ids, ["withdrawn", "accepted", "accepted", "waitlisted"], strict=True))

    def _erase(self, _):
        user, token = self._accounts.new_linked_user()
        self._accounts.erase_user(user)
        self.erased[user] = token
