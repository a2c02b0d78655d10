"""Sealing: what tells of a place or a time is encrypted under the anonymizer's secret, which no database sees."""

import hmac
import secrets
from typing import Literal, get_args

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from hereabouts_infra.runtime.logs import log

Purpose = Literal["fixes", "stays", "records", "outbox"]
"""Each has a key of its own, derived from the secret under this name."""

_NONCE_BYTES = 12  # the standard length for AES-GCM
_FINGERPRINT_BYTES = 7  # fits a database's signed 64-bit integer


class Sealer:
    """It seals under `secret`. During a rotation it also opens what was sealed under the previous one."""

    def __init__(self, secret: bytes, previous_secret: bytes | None = None) -> None:
        self._secret = secret
        self.previous = None if previous_secret is None else Sealer(previous_secret)
        self.fingerprint = int.from_bytes(self.derive(b"fingerprint")[:_FINGERPRINT_BYTES])
        self._ciphers = {purpose: AESGCM(self.derive(purpose.encode())) for purpose in get_args(Purpose)}

    def with_previous(self) -> "list[Sealer]":
        """The previous one comes first, since only it opens under one secret alone."""
        return [self] if self.previous is None else [self.previous, self]

    def derive(self, label: bytes) -> bytes:
        """A key that tells nothing of the secret, or of the key under any other label."""
        return hmac.digest(self._secret, label, "sha256")

    def seal(self, purpose: Purpose, owner: int, content: bytes) -> bytes:
        """`owner` is a person's number, so that a row which is moved to another person cannot be opened."""
        nonce = secrets.token_bytes(_NONCE_BYTES)
        return nonce + self._ciphers[purpose].encrypt(nonce, content, b"%d" % owner)

    def open(self, purpose: Purpose, owner: int, sealed: bytes) -> bytes | None:
        """None if it was sealed under another secret, or has been altered."""
        nonce = sealed[:_NONCE_BYTES]
        ciphertext = sealed[_NONCE_BYTES:]
        try:
            return self._ciphers[purpose].decrypt(nonce, ciphertext, b"%d" % owner)
        except (InvalidTag, ValueError):  # the second, if it is too short to hold a nonce
            return None if self.previous is None else self.previous.open(purpose, owner, sealed)


def log_unreadable(what: str, count: int) -> None:
    """Nothing is given up in silence for having been sealed under a lost secret, or altered."""
    if count:
        log.error("gave up what the secret does not open", extra={"facts": {what: count}})
