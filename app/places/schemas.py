from hereabouts_core.wire import Answer


class Place(Answer):
    id: int
    name: str
    layer: str
    """The file that it was loaded from."""
    path: list[str]
    children: int
    south: float
    west: float
    north: float
    east: float
