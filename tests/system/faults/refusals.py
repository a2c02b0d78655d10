"""The app seems to refuse one crowd, however often it is sent."""

import os

from tests.system.faults.honest_client import eventually
from tests.world import command


def refuse_delivery(run):
    refusal = run.deployment.refusal
    refusal.begin()
    eventually(lambda: run.client.gauge("anonymizer", "deliveries_set_aside") > 0)
    refused = refusal.crowd["start"]
    crowds_before = len(run.load.crowds)
    user, token = run.accounts.new_linked_user()
    run.accounts.erase_user(user)
    run.accounts.wait_until_erased(token)
    eventually(lambda: len(run.load.crowds) > crowds_before + 1)
    later = list(run.load.crowds)[-1]
    eventually(lambda: _has_arrived(run, later))
    eventually(lambda: refused in run.load.crowds)
    # A crowd that is sent twice, as after a kill, may have arrived before it was picked.
    run.note("refused delivery", took_effect=not _has_arrived(run, refused))

    refusal.is_on = False
    with run.recovering_from("refused delivery"):
        command("deliveries", "retry", env=os.environ | run.deployment.environment("anonymizer"))
        eventually(lambda: _has_arrived(run, refused))
    eventually(lambda: run.client.gauge("anonymizer", "deliveries_set_aside") == 0)


def _has_arrived(run, start):
    member = min(run.load.crowds[start])
    return any(visit["start"] == start for visit in run.client.items(f"users/{member}/visits"))
