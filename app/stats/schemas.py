from datetime import datetime
from typing import Literal

from hereabouts_core.wire import Answer


class Figure(Answer):
    estimate: int | None = None
    low: int | None = None
    high: int | None = None
    """With `low`, a 95% interval."""
    reliable: bool = False
    """Whether the interval is no wider than the estimate. Quote a figure only if it is."""


class FromSnapshot(Answer):
    snapshot_at: datetime | None
    reason: str | None = None
    """Why there is no figure."""


class Count(Figure, FromSnapshot):
    pass


class Bin(Figure):
    value: str


class Histogram(FromSnapshot):
    total: int | None = None
    """The bins add up to it, unless a member can hold several of the field's values."""
    bins: list[Bin] = []


class Cell(Bin):
    by_value: str


class Table(FromSnapshot):
    total: int | None = None
    cells: list[Cell] = []


class Measure(FromSnapshot):
    """In the field's own numbers or, for a field such as `level`, counting its values from 1."""

    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    reliable: bool = False
    """Whether the interval covers at most a quarter of the field's range."""


class TileCount(Answer):
    estimate: int
    low: int
    high: int


class Polygon(Answer):
    type: Literal["Polygon"] = "Polygon"
    coordinates: list[list[tuple[float, float]]]


class MapTile(Answer):
    type: Literal["Feature"] = "Feature"
    geometry: Polygon
    properties: TileCount
    """Members for whom this is one of their two most visited tiles."""


class ActivityMap(Answer):
    type: Literal["FeatureCollection"] = "FeatureCollection"
    features: list[MapTile] = []
    drawn_at: datetime | None = None
    epsilon: float | None = None
    delta: float | None = None
    budget_left: float | None = None
    """The ε left for later maps. When it is spent, this map stays."""
