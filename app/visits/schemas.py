from pydantic import Field

from hereabouts_core.wire import Answer, Body


class Link(Body):
    link_code: str = Field(max_length=200, repr=False)
    """From the anonymizer's answer to `POST /v1/devices`."""


class Deleted(Answer):
    deleted: int
