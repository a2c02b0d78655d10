from pydantic import Field

from hereabouts_core.wire import Body


class Link(Body):
    link_code: str = Field(max_length=200, repr=False)
    """From the anonymizer's answer to `POST /v1/devices`."""
