"""Signing in with the backend key. The cookie is a signed time, so it opens the console and nothing else."""

import hmac

from fastapi import Request

from app.context import App
from hereabouts_core.limits import HOUR
from hereabouts_infra.credentials import bearer_token
from hereabouts_infra.tokens import digest

COOKIE = "hereabouts_console"
LIFE = 8 * HOUR


def cookie_for(server: App, key: str) -> str | None:
    return _signed(digest(key), server.clock() + LIFE) if server.keys.role_of(key) == "backend" else None


def is_signed_in(server: App, request: Request) -> bool:
    """Revoking a key ends its sessions."""
    if server.keys.role_of(bearer_token(request.headers.get("authorization", ""))) == "backend":
        return True
    cookie = request.cookies.get(COOKIE, "")
    until = cookie.partition(".")[0]
    if not (until.isascii() and until.isdigit() and len(until) < 12 and int(until) > server.clock()):
        return False
    return any(
        hmac.compare_digest(cookie.encode(), _signed(each, int(until)).encode())
        for each in server.keys.hashes("backend")
    )


def _signed(key_hash: str, until: int) -> str:
    return f"{until}.{hmac.digest(key_hash.encode(), b'console %d' % until, 'sha256').hex()}"
