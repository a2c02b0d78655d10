"""Sealing: what tells of a place or a time is encrypted under the anonymizer's secret, which no database sees."""

import hmac
import secrets
from typing import Literal, get_args

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

Purpose = Literal["fixes", "stays", "records", "outbox"]
"""Each has a key of its own, derived from the secret under this name."""

_NONCE_BYTES = 12  # the standard length for AES-GCM


class Sealer:
    def __init__(self, secret: bytes) -> None:
        self._secret = secret
        self._ciphers = {purpose: AESGCM(self.derive(purpose.encode())) for purpose in get_args(Purpose)}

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
        except InvalidTag:
            return None
