from typing import Literal

from hereabouts_core.wire import Answer


class Rebuild(Answer):
    id: str
    status: Literal["queued", "running", "done", "failed"]
    error: str | None = None
