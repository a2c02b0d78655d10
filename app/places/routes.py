from typing import Annotated

import numpy as np
from fastapi import APIRouter, Query

from app.places.schemas import Place
from app.places.store import PlaceCache, PlaceIndex
from app.places.tree import NOWHERE
from app.users.auth import Caller
from hereabouts_core.wire import Page
from hereabouts_infra.http.errors import NotFound
from hereabouts_infra.http.openapi import problems
from hereabouts_infra.http.pages import Paging

router = APIRouter(prefix="/v1/places", tags=["places"], responses=problems(401, 404))


@router.get("")
def list_places(
    call: Caller,
    paging: Paging,
    parent: Annotated[int | None, Query(ge=1, lt=2**53, description="A place's id.")] = None,
) -> Page[Place]:
    """Browse the tree of places: the children of `parent`, or the widest places."""
    index = call.server.instance_of(PlaceCache).current()
    parent_number = NOWHERE if parent is None else _number_of(index, parent)
    (after,) = paging.key(1) or (0,)
    children = np.flatnonzero((index.tree.parent == parent_number) & (index.ids > after)).tolist()
    shown, cursor = paging.cut(children, lambda place: [index.ids[place]])
    return Page(items=[_view(index, place) for place in shown], next=cursor)


def _number_of(index: PlaceIndex, parent_id: int) -> int:
    numbers = np.flatnonzero(index.ids == parent_id)
    if not len(numbers):
        raise NotFound("parent: no such place")
    return int(numbers[0])


def _view(index: PlaceIndex, place: int) -> Place:
    tree = index.tree
    west, south, east, north = tree.shapes[place].bounds
    return Place(
        id=index.ids[place],
        name=tree.names[place],
        layer=index.layers[place],
        path=tree.path(place),
        children=int(np.count_nonzero(tree.parent == place)),
        south=south,
        west=west,
        north=north,
        east=east,
    )
