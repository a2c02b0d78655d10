"""Commands for a server's keys."""

import time
from contextlib import closing
from typing import Annotated

import typer

from hereabouts_tools.cli.options import Data, Party
from hereabouts_tools.terminal import Failure, say, table

commands = typer.Typer(help="List, add and revoke a server's keys. Running servers notice.", no_args_is_help=True)

_ROLES = {"app": ("backend", "delivery", "metrics"), "anonymizer": ("enrolment", "operator", "metrics")}


@commands.command("list")
def list_keys(party: Party, data: Data = None) -> None:
    """List keys by their ids. The keys themselves are not stored."""
    from hereabouts_core.wire import to_time
    from hereabouts_infra.runtime import keys
    from hereabouts_tools.deployment import parties

    with closing(parties.open_database(party, data)) as database, database.read() as connection:
        rows = []
        for key in keys.listed(connection):
            created = to_time(key.created_at).isoformat() if key.created_at else ""
            revoked = to_time(key.revoked_at).isoformat() if key.revoked_at else ""
            rows.append((keys.key_id(key.hash), key.role, created, revoked))
    table(["id", "role", "created", "revoked"], rows)


@commands.command()
def add(
    party: Party,
    role: Annotated[
        str, typer.Argument(help="app: backend, delivery or metrics. anonymizer: enrolment, operator or metrics.")
    ],
    data: Data = None,
) -> None:
    """Print a new key, which works beside the role's others."""
    from hereabouts_infra.runtime import keys
    from hereabouts_infra.runtime.tokens import digest
    from hereabouts_tools.deployment import parties

    if role not in _ROLES[party]:
        raise Failure(f"the {party}'s roles are {', '.join(_ROLES[party])}")
    with closing(parties.open_database(party, data)) as database, database.write() as connection:
        key = keys.add(connection, role, int(time.time()))
    time.sleep(keys.NOTICED_WITHIN)
    say(f"Its id is {keys.key_id(digest(key))}. It is shown only now.")
    print(key)


@commands.command()
def revoke(party: Party, key_id: Annotated[str, typer.Argument(help="From `keys list`.")], data: Data = None) -> None:
    """Stop a key from working, for good, even if the settings still name it."""
    from hereabouts_infra.runtime import keys
    from hereabouts_tools.deployment import parties

    with closing(parties.open_database(party, data)) as database, database.write() as connection:
        if not keys.revoke(connection, key_id, int(time.time())):
            raise Failure(f"the {party} has no key with that id")
        parties.open_journal(party, data).record(connection, int(time.time()), keys.REVOKED, key_id=key_id)
    time.sleep(keys.NOTICED_WITHIN)
    say("Revoked.")


@commands.command()
def forget_secret(data: Data = None) -> None:
    """Let the anonymizer start under a new secret, when the old one is lost.

    All that was sealed is lost with it: waiting fixes and stays, undelivered crowds, and everyone's own places.
    To replace a secret that you still have, set HEREABOUTS_ANONYMIZER_PREVIOUS_SECRET instead, which loses nothing.
    """
    from anonymizer import state
    from hereabouts_tools.deployment import parties

    with closing(parties.open_database("anonymizer", data)) as database, database.write() as connection:
        state.forget_secret(connection)
    say("The anonymizer will take the secret that it is next started with.")
