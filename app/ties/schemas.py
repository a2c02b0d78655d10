from datetime import datetime
from typing import Literal

from pydantic import Field

from app.ties.scoring.scorer import Method
from hereabouts_core.wire import Answer, Body, UserId


class NewRebuild(Body):
    method: Method | None = None
    """`paper` is Tian's method, whose scores are similarities. Left out, it is the server's setting."""
    full: bool = Field(default=False, strict=True)
    """Work out everyone's ties, even where few have changed."""


class Rebuild(Answer):
    id: str
    status: Literal["queued", "running", "done", "failed"]
    result: dict[str, bool | int] | None = None
    """How many people and ties were worked out, whether that was everyone, and whether the weights were refitted."""
    error: str | None = None


class Pair(Body):
    user_id: UserId
    other_id: UserId


class PairList(Body):
    pairs: list[Pair] = Field(max_length=1000)


class PairScore(Answer):
    user_id: str
    other_id: str
    score: float | None = None
    evidence: list[str] | None = None
    reason: str | None = None
    """Why there is no score."""


class PairScores(Answer):
    items: list[PairScore]
    computed_at: datetime | None
