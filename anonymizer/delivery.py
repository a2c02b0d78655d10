"""Delivering the outbox to the app: whole crowds, at least once. The app's answers name the people to erase."""

import httpx
from pydantic import ValidationError
from pydantic_core import to_json

from anonymizer import outbox, people, state
from anonymizer.context import Anonymizer
from hereabouts_core.deliveries import DeliveryReceipt
from hereabouts_infra.runtime.logs import Reportable, log
from hereabouts_infra.runtime.tokens import digest

_SECONDS_BETWEEN_EMPTY_DELIVERIES = 15


class Undeliverable(Reportable):
    """The app did not take a delivery, which stays in the outbox."""


def deliver(server: Anonymizer, *, even_if_empty: bool = False) -> int:
    """Empty the outbox, and return the number of crowds delivered. An empty delivery still learns of erasures."""
    with server.database.read() as connection:
        is_restored = state.get(connection, "restored") is not None
    already_erased: set[str] = set()
    if is_restored:
        _send_and_erase(server, to_json({"resend_erasures": True}), already_erased)
    elif even_if_empty:
        _send_and_erase(server, b"{}", already_erased)

    delivered = 0
    # Each erasure puts a notice in the outbox, and the answer to that names the next ones.
    while entry := _oldest_entry(server):
        body = outbox.body_of(server, entry)
        if body is None:
            log.error("dropped crowds that were sealed under a lost secret", extra={"facts": {"crowds": entry.crowds}})
        else:
            _send_and_erase(server, body, already_erased)
            delivered += entry.crowds
        with server.database.write() as connection:
            outbox.delete(connection, entry)

    if is_restored:
        with server.database.write() as connection:
            state.clear(connection, "restored")
    return delivered


class DeliveryJob:
    """The worker's deliveries. With nothing to send it still calls now and then, to hear of erasures."""

    def __init__(self, server: Anonymizer) -> None:
        self._server = server
        self._last_empty_delivery = 0

    def __call__(self) -> dict[str, int]:
        now = self._server.clock()
        even_if_empty = now >= self._last_empty_delivery + _SECONDS_BETWEEN_EMPTY_DELIVERIES
        crowds = deliver(self._server, even_if_empty=even_if_empty)
        if even_if_empty:
            self._last_empty_delivery = now
        return {"crowds": crowds}


def _oldest_entry(server: Anonymizer) -> outbox.Entry | None:
    with server.database.read() as connection:
        return outbox.oldest(connection)


def _send_and_erase(server: Anonymizer, body: bytes, already_erased: set[str]) -> None:
    """Send one delivery, erase whomever its answer names, and add their pseudonyms' hashes to `already_erased`."""
    receipt = _send(server, body)
    named = set(receipt.to_erase) | {digest(pseudonym) for pseudonym in receipt.erased}
    to_erase = named - already_erased
    if to_erase:
        people.erase(server, sorted(to_erase))
        already_erased.update(to_erase)


def _send(server: Anonymizer, body: bytes) -> DeliveryReceipt:
    try:
        response = server.app.post("/v1/deliveries", content=body)
        response.raise_for_status()
        return DeliveryReceipt.model_validate_json(response.content)
    except httpx.HTTPStatusError as error:
        raise Undeliverable(f"the app answered {error.response.status_code}") from None
    except (httpx.HTTPError, ValidationError) as error:
        raise Undeliverable(f"the app gave no usable answer ({type(error).__name__})") from None
