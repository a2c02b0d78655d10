"""The same client for async code. Each call runs in a thread, since it waits on the disk as well as on the network."""

from collections.abc import Awaitable, Callable
from functools import partial, wraps
from typing import Concatenate, ParamSpec, Self, TypeVar

from client_sdk._client import Client

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def _in_a_thread(
    method: Callable[Concatenate[Client, Arguments], Result],
) -> "Callable[Concatenate[AsyncClient, Arguments], Awaitable[Result]]":
    @wraps(method)
    async def call(self: "AsyncClient", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        from anyio.to_thread import run_sync

        return await run_sync(partial(method, self._client, *args, **kwargs))

    return call


class AsyncClient:
    """Has each of a client's methods as a coroutine: `AsyncClient(Client(...))`."""

    def __init__(self, client: Client) -> None:
        self._client = client

    enrol = _in_a_thread(Client.enrol)
    join = _in_a_thread(Client.join)
    devices = _in_a_thread(Client.devices)
    revoke_device = _in_a_thread(Client.revoke_device)
    replace_recovery_code = _in_a_thread(Client.replace_recovery_code)
    status = _in_a_thread(Client.status)
    change_terms = _in_a_thread(Client.change_terms)
    set_shield = _in_a_thread(Client.set_shield)
    upload_fixes = _in_a_thread(Client.upload_fixes)
    upload_stays = _in_a_thread(Client.upload_stays)
    upload_history = _in_a_thread(Client.upload_history)
    upload_activity = _in_a_thread(Client.upload_activity)
    flush = _in_a_thread(Client.flush)
    profile = _in_a_thread(Client.profile)
    set_profile = _in_a_thread(Client.set_profile)
    send_report = _in_a_thread(Client.send_report)
    update_schema = _in_a_thread(Client.update_schema)
    privacy_statement = _in_a_thread(Client.privacy_statement)
    visits = _in_a_thread(Client.visits)
    delete_visits = _in_a_thread(Client.delete_visits)
    ties = _in_a_thread(Client.ties)
    invitations = _in_a_thread(Client.invitations)
    disclosure = _in_a_thread(Client.disclosure)
    accept = _in_a_thread(Client.accept)
    decline = _in_a_thread(Client.decline)
    withdraw = _in_a_thread(Client.withdraw)
    export_data = _in_a_thread(Client.export_data)
    export_state = _in_a_thread(Client.export_state)
    import_state = _in_a_thread(Client.import_state)
    erase = _in_a_thread(Client.erase)
    close = _in_a_thread(Client.close)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()
