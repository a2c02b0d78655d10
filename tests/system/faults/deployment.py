"""Both servers and their workers as real processes, each behind relays and under a wall clock of its own."""

import sqlite3
from contextlib import closing
from typing import NamedTuple

import psycopg

from hereabouts_tools.deployment import parties
from hereabouts_tools.deployment.keys import as_environment, new_keys
from tests.processes import HEREABOUTS, Cluster, free_port
from tests.system.faults.faked_clock import ProcessWithFakedClock
from tests.system.faults.relay import LOOPBACK, DeliveryRelay, Refusal, Relay

PARTIES = ("app", "anonymizer")


class Target(NamedTuple):
    party: str
    role: str

    def __str__(self):
        return f"{self.party}-{self.role}"


APP_API = Target("app", "serve")
APP_WORKER = Target("app", "worker")
ANONYMIZER_API = Target("anonymizer", "serve")
ANONYMIZER_WORKER = Target("anonymizer", "worker")
TARGETS = (APP_API, ANONYMIZER_WORKER, ANONYMIZER_API, APP_WORKER)


class Deployment:
    def __init__(self, database, folder, running):
        self._folder = folder
        self._running = running
        self.keys = new_keys()
        self.cluster = self._keep(Cluster()) if database == "postgres" else None
        self.database_urls = {party: self._migrated_database(party) for party in PARTIES}
        self.ports = {party: free_port() for party in PARTIES}
        self.urls = {party: f"http://{LOOPBACK}:{port}" for party, port in self.ports.items()}
        self.refusal = Refusal()
        self.database_relays = {}
        self.delivery_relays = {}
        self.processes = {target: self._start(target) for target in TARGETS}
        for target in (APP_API, ANONYMIZER_API):
            self.wait_until_listening(target)

    def wait_until_listening(self, target):
        self.processes[target].ready_at(f"{self.urls[target.party]}/healthz")

    def environment(self, party, **changes):
        """The party's settings. Without changes they lead past the relays."""
        settings = {**self.keys[party], "database_url": self.database_urls[party], "port": self.ports[party]}
        if party == "app":
            settings["weekly_invitations"] = 10**6  # the same four people are invited to every event
        else:
            settings["app_url"] = self.urls["app"]
        return as_environment(party, settings | changes)

    def connect(self, party):
        """An outsider's connection to the party's database, in autocommit."""
        if self.cluster:
            return closing(psycopg.connect(self.database_urls[party], autocommit=True))
        return closing(sqlite3.connect(self._folder / party, isolation_level=None, timeout=30))

    def query(self, party, statement):
        with self.connect(party) as connection:
            return connection.execute(statement).fetchall()

    def _keep(self, resource):
        return self._running.enter_context(closing(resource))

    def _migrated_database(self, party):
        url = self.cluster.database(party) if self.cluster else f"sqlite:///{self._folder / party}"
        parties.migrate(party, url)
        return url

    def _start(self, target):
        changes = {}
        if self.cluster:
            relay = self._keep(Relay(self.cluster.port))
            self.database_relays[target] = relay
            changes["database_url"] = self.database_urls[target.party].replace(
                f":{self.cluster.port}/", f":{relay.port}/"
            )
        if target.party == "anonymizer":
            relay = self._keep(DeliveryRelay(self.ports["app"], self.refusal))
            self.delivery_relays[target] = relay
            changes["app_url"] = f"http://{LOOPBACK}:{relay.port}"
        line = [*HEREABOUTS, target.role, target.party]
        env = self.environment(target.party, **changes)
        return self._keep(ProcessWithFakedClock(line, env, self._folder / f"{target}.log"))
