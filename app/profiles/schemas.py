from datetime import datetime

from hereabouts_core.wire import Answer


class Count(Answer):
    estimate: int | None
    low: int | None
    high: int | None
    """With `low`, a 95% interval."""
    snapshot_at: datetime | None
    reason: str | None = None
    """Why there is no number."""


class SnapshotView(Answer):
    snapshot_at: datetime
