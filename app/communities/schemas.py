from pydantic import Field, StrictBool

from hereabouts_core.wire import Answer, Body


class Role(Body):
    host: StrictBool | None = None
    """A host runs all of the community's events. If it is left out, a member keeps the role that they have."""


class CommunityView(Answer):
    community: str = Field(examples=["austin"])
    members: int = Field(examples=[2000])
    hosts: int = Field(examples=[4])


class MemberView(Answer):
    user_id: str = Field(examples=["ada"])
    host: bool
    listed: bool
    """False if only `community` on the user has put them there."""
