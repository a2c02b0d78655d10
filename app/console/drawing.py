"""The geometry of the console's pictures. The templates turn it into SVG."""

import math
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import shapely

from app.places.tree import PlaceTree
from hereabouts_core import tiles
from hereabouts_core.arrays import Floats, Ints
from hereabouts_core.limits import EARTH_RADIUS_M, MAX_LATITUDE

_MOST_TILES, _MOST_OUTLINES, _MOST_LABELS = 1500, 250, 12
_GOLDEN_ANGLE = math.pi * (3 - math.sqrt(5))

Point = tuple[float, float]


@dataclass(frozen=True)
class Viewport:
    """A window on the Web Mercator plane, as wide as one tile of `zoom`."""

    lat: float
    lon: float
    zoom: float
    width: int = 800
    height: int = 520

    @classmethod
    def around(cls, lat: Floats, lon: Floats, width: int = 800, height: int = 520) -> Self:
        x, y = _plane(lat, lon)
        span = max(np.ptp(x), np.ptp(y) * width / height, 2e-5) * 1.2
        return cls(*_degrees((x.min() + x.max()) / 2, (y.min() + y.max()) / 2), max(-math.log2(span), 0), width, height)

    def pixels(self, lat: Any, lon: Any) -> tuple[Floats, Floats]:
        (x, y), (middle_x, middle_y), scale = _plane(lat, lon), _plane(self.lat, self.lon), self.width * 2**self.zoom
        return (x - middle_x) * scale + self.width / 2, (y - middle_y) * scale + self.height / 2

    def at(self, x: float, y: float) -> tuple[float, float]:
        (middle_x, middle_y), scale = _plane(self.lat, self.lon), self.width * 2**self.zoom
        return _degrees(middle_x + (x - self.width / 2) / scale, middle_y + (y - self.height / 2) / scale)

    def scale_bar(self) -> tuple[float, str]:
        """A round distance of about a sixth of the width, in pixels and in words."""
        km_across = math.tau * EARTH_RADIUS_M / 1000 * math.cos(math.radians(self.lat)) / 2**self.zoom
        km = max(each * 10**power for each in (1, 2, 5) for power in range(-3, 5) if each * 10**power <= km_across / 5)
        return km / km_across * self.width, f"{km:g} km" if km >= 1 else f"{km * 1000:g} m"


def _plane(lat: Any, lon: Any) -> tuple[Floats, Floats]:
    return tiles.project(np.clip(lat, -MAX_LATITUDE, MAX_LATITUDE), lon)


def _degrees(x: Any, y: Any) -> tuple[float, float]:
    lat = float(tiles.latitude_at(min(max(float(y), 0), 1)))
    return round(min(max(lat, -85), 85), 5), round(min(max(float(x), 0), 1) * 360 - 180, 5)


class Square(NamedTuple):
    x: float
    y: float
    side: float
    zoom: int
    visits: int
    strength: float
    """From 0 to 1. A tile that fills much of the picture gets none, and is only outlined."""


def squares(view: Viewport, tile: Ints, visits: Ints) -> list[Square]:
    """The busiest tiles in view, coarse ones first so that fine ones lie on top."""
    box, zoom = tiles.bounds(tile), tiles.zoom_of(tile)
    (x, y), side = view.pixels(box.north, box.west), view.width * 2.0 ** (view.zoom - zoom)
    shown = np.flatnonzero(
        (x < view.width) & (x + side > 0) & (y < view.height) & (y + side > 0) & (side < 3 * view.width)
    )
    shown = shown[np.argsort(-visits[shown])[:_MOST_TILES]]
    strength = (
        np.log1p(visits) / np.log1p(visits[shown].max(initial=1)) * np.clip(40 / side, 0.1, 1) * (side < view.width / 3)
    )
    columns = x.round(1), y.round(1), np.maximum(side, 3).round(1), zoom, visits, strength.round(2)
    return [
        Square(*row)
        for row in zip(*(column[shown[np.argsort(zoom[shown])]].tolist() for column in columns), strict=True)
    ]


class Outline(NamedTuple):
    name: str
    path: str
    label_at: Point | None


def outlines(view: Viewport, places: PlaceTree) -> list[Outline]:
    """The largest places in view, with labels on those that have room for one."""
    (north, west), (south, east) = view.at(-9, -9), view.at(view.width + 9, view.height + 9)
    if not (len(places.names) and west < east and south < north):
        return []
    clipped = shapely.clip_by_rect(places.shapes, west, south, east, north)
    found: list[Outline] = []
    for place in np.argsort(-shapely.area(clipped))[:_MOST_OUTLINES]:
        drawn = shapely.transform(clipped[place], lambda xy: np.stack(view.pixels(xy[:, 1], xy[:, 0]), axis=1))
        if (shape := shapely.simplify(drawn, 0.7)).area > 12:
            rings = (shapely.get_coordinates(ring).round(1) for ring in shapely.get_rings(shapely.get_parts(shape)))
            path = "".join("M" + "L".join(f"{a:g} {b:g}" for a, b in ring) + "Z" for ring in rings)
            labels = [each.label_at for each in found if each.label_at]
            found.append(Outline(places.names[place], path, _room_for_a_label(view, shape, labels)))
    return found


def _room_for_a_label(view: Viewport, shape: shapely.Geometry, labels: Sequence[Point]) -> Point | None:
    x, y = shapely.get_coordinates(shapely.point_on_surface(shape))[0].round().tolist()
    is_inside = 90 < x < view.width - 90 and 20 < y < view.height - 50
    is_clear = len(labels) < _MOST_LABELS and all(abs(x - a) > 200 or abs(y - b) > 30 for a, b in labels)
    return (x, y) if is_inside and is_clear and 2500 < shapely.area(shape) < view.width * view.height / 3 else None


class Node(NamedTuple):
    name: str
    kind: str
    note: str = ""


class Network(NamedTuple):
    nodes: list[tuple[Node, float, float]]
    edges: list[tuple[float, float, float, float, str]]


def network(
    nodes: Mapping[int, Node], edges: Iterable[tuple[int, int, str]], hidden: Set[int] = frozenset(), size: int = 560
) -> Network:
    """Spread people around the first of them. Hidden ones keep their room, so that nobody moves when they appear."""
    edges = list(edges)
    places = size / 2 + (size / 2 - 52) * _layout(list(nodes), [(a, b) for a, b, _ in edges])
    at = {number: (x, y) for number, (x, y) in zip(nodes, places.round(1).tolist(), strict=True)}
    return Network(
        [(node, *at[number]) for number, node in nodes.items() if number not in hidden],
        [(*at[a], *at[b], kind) for a, b, kind in edges if a not in hidden and b not in hidden],
    )


def _layout(numbers: Sequence[int], pairs: Iterable[tuple[int, int]]) -> Floats:
    """Springs put those who know each other together, but in a heap. So each then takes a seed of a sunflower."""
    import networkx as nx
    from scipy.optimize import linear_sum_assignment

    graph: nx.Graph[int] = nx.empty_graph(numbers)
    graph.add_edges_from(pairs)
    sprung = np.array([complex(*xy) for xy in nx.spring_layout(graph, seed=1).values()])
    around, rank = sprung[1:] - sprung[0], np.arange(len(numbers) - 1)
    radius = np.sqrt((rank + 2) / len(numbers))
    wanted = radius[np.argsort(np.argsort(abs(around)))] * np.exp(1j * np.angle(around))
    seeds = radius * np.exp(1j * _GOLDEN_ANGLE * rank)
    placed = np.append(0, seeds[linear_sum_assignment(abs(wanted[:, None] - seeds) ** 2)[1]])
    return np.stack([placed.real, placed.imag], axis=1)


class Bar(NamedTuple):
    label: str
    value: float
    low: float | None = None
    high: float | None = None


def longest(bars: Sequence[Bar]) -> float:
    return max((max(bar.value, bar.high or 0) for bar in bars), default=0) or 1
