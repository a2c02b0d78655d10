from pydantic import Field

from hereabouts_core.wire import Answer


class Place(Answer):
    id: int = Field(examples=[12])
    name: str = Field(examples=["Downtown"])
    layer: str = Field(examples=["neighbourhoods"])
    """The file that it was loaded from."""
    path: list[str] = Field(examples=[["Austin", "Downtown"]])
    children: int = Field(examples=[4])
    south: float = Field(examples=[30.2591])
    west: float = Field(examples=[-97.7563])
    north: float = Field(examples=[30.278])
    east: float = Field(examples=[-97.7344])
