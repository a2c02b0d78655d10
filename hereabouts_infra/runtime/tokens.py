"""Bearer tokens. Only their hashes are stored."""

import hashlib
import secrets


def new_token(kind: str) -> str:
    """256 random bits, behind a word that tells a person which credential they are looking at."""
    return f"{kind}_{secrets.token_urlsafe(32)}"


def digest(token: str) -> str:
    """A fast hash is enough: a token is random, so there is nothing to guess."""
    return hashlib.sha256(token.encode()).hexdigest()
