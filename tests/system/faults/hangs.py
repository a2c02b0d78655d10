"""Connections that go silent without closing."""

import select
import socket
import time
from contextlib import ExitStack

from tests.system.faults.honest_client import eventually
from tests.system.faults.relay import LOOPBACK
from tests.system.faults.run import OUTLASTING_SECONDS

_CLIENTS_OF_EACH_SORT = 30  # more than an API has threads or database connections


def hang_database(run, target, new_connections_too):
    _hang(run, "hung database", run.deployment.database_relays[target], target, new_connections_too)


def hang_deliveries(run, target):
    """The anonymizer soon closes an idle connection to the app, so new ones must hang too."""
    _hang(run, "hung delivery", run.deployment.delivery_relays[target], target, new_connections_too=True)


def _hang(run, kind, relay, target, new_connections_too):
    """A silent connection never speaks again. The process has to give it up by itself."""
    relay.go_silent(new_connections_too=new_connections_too)
    eventually(relay.hung_connections)
    if new_connections_too:
        time.sleep(OUTLASTING_SECONDS)
        relay.silences_new_connections = False
    with run.recovering_from(kind):
        eventually(lambda: all(connection.client_has_left for connection in relay.hung_connections()))
        run.wait_until_working(target)
    run.note(kind, took_effect=bool(relay.hung_connections()))
    relay.drop_silent_connections()


def stall_clients(run, party):
    """Clients stop before their request, inside its head, or inside its body."""
    if party == "app":
        path = "/v1/events"
        token = run.client.call("app", "POST", f"users/{run.accounts.new_user()}/tokens")["token"]
    else:
        path = "/v1/stays"
        token = run.accounts.new_device()
    half_a_head = f"POST {path} HTTP/1.1\r\nHost: {LOOPBACK}\r\nAuthorization: Bearer {token}\r\n"
    half_a_body = half_a_head + "Content-Type: application/json\r\nContent-Length: 1000000\r\n\r\n{"
    with ExitStack() as stalled:
        poll = select.poll()
        beginnings = ["", half_a_head, half_a_body] * _CLIENTS_OF_EACH_SORT
        for beginning in beginnings:
            client = stalled.enter_context(socket.create_connection((LOOPBACK, run.deployment.ports[party])))
            client.sendall(beginning.encode())
            poll.register(client, select.POLLIN)
        time.sleep(OUTLASTING_SECONDS / 2)
        answered_or_closed = poll.poll(0)
        run.note("stalled clients", took_effect=len(answered_or_closed) < len(beginnings))
        time.sleep(OUTLASTING_SECONDS / 2)
