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
    id: str = Field(examples=["8e2b6f4a0c7d4193a5f1e9c3b7d2046a"])
    status: Literal["queued", "running", "done", "failed"] = Field(examples=["done"])
    result: dict[str, bool | int] | None = Field(
        default=None, examples=[{"people": 9200, "ties": 180000, "refitted": False}]
    )
    """How many people and ties were worked out, whether that was everyone, and whether the weights were refitted."""
    error: str | None = Field(default=None, examples=[None])


class Pair(Body):
    user_id: UserId
    other_id: UserId


class PairList(Body):
    pairs: list[Pair] = Field(max_length=1000)


class PairScore(Answer):
    user_id: str = Field(examples=["ada"])
    other_id: str = Field(examples=["ben"])
    score: float | None = Field(default=None, examples=[0.5])
    evidence: list[str] | None = Field(default=None, examples=[["shared_cloaks", "mutual_friends"]])
    reason: str | None = Field(default=None, examples=[None])
    """Why there is no score."""


class PairScores(Answer):
    items: list[PairScore]
    computed_at: datetime | None
