"""What a fault works with, and how it shows that a process has resumed."""

import time
from collections import Counter, defaultdict
from contextlib import closing, contextmanager

from tests.system.faults.accounts import Accounts
from tests.system.faults.deployment import ANONYMIZER_API, ANONYMIZER_WORKER, APP_API, APP_WORKER, Deployment
from tests.system.faults.honest_client import ANSWER_SECONDS, HonestClient, eventually
from tests.system.faults.load import Load

OUTLASTING_SECONDS = ANSWER_SECONDS + 2
"""A request that only waits for a fault of this length to end is too slow."""


class Run:
    def __init__(self, database, folder, running):
        self.deployment = Deployment(database, folder, running)
        self.client = running.enter_context(closing(HonestClient(self.deployment)))
        self.accounts = Accounts(self.deployment, self.client)
        self.load = Load(self.client, self.accounts)
        self.injected = Counter()
        self.took_effect = Counter()
        self.recovery_seconds = defaultdict(list)

    @contextmanager
    def recovering_from(self, kind):
        """Enter it when the fault ends. The time includes that of any other fault which is in the way."""
        began = time.monotonic()
        yield
        self.recovery_seconds[kind].append(time.monotonic() - began)

    def note(self, kind, *, took_effect):
        self.injected[kind] += 1
        if took_effect:
            self.took_effect[kind] += 1

    def wait_until_working(self, *targets):
        """An API must erase someone, which takes a database in which no other write is stuck."""
        if APP_API in targets:
            self.accounts.erase_user(self.accounts.new_user())
        if ANONYMIZER_API in targets:
            self.accounts.erase_device(self.accounts.new_device())
        if APP_WORKER in targets:
            job = self.client.call("app", "POST", "ties/rebuilds")["id"]
            eventually(lambda: self.client.call("app", "GET", f"ties/rebuilds/{job}")["status"] == "done")
        if ANONYMIZER_WORKER in targets:
            before = self._last_good_delivery()
            eventually(lambda: self._last_good_delivery() not in ([], before))

    def _last_good_delivery(self):
        finished = "SELECT finished_at FROM jobs WHERE id = 'deliver' AND finished_at IS NOT NULL AND error IS NULL"
        return self.deployment.query("anonymizer", finished)
