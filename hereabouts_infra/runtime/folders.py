"""Where files go when no setting names a place."""

import os
from pathlib import Path

from hereabouts_infra.setup_error import SetupError


def state_folder(alternative: str) -> Path:
    """Hereabouts' part of the user's state folder. `alternative` is the setting or option that can stand in for it."""
    state_home = Path(os.environ.get("XDG_STATE_HOME", ""))
    if not state_home.is_absolute():  # the XDG Base Directory Specification has a relative path ignored
        try:
            state_home = Path.home() / ".local" / "state"
        except RuntimeError:
            raise SetupError(f"this user has no home folder; name another place with {alternative}") from None
    return state_home / "hereabouts"
