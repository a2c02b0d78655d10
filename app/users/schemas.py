from datetime import datetime

from pydantic import Field, StrictBool

from hereabouts_core.wire import Answer, Body, Label, UserId


class NewUser(Body):
    id: UserId
    """The backend's own id for this user."""
    discoverable: StrictBool = False
    """Whether the user is suggested to others, and gets suggestions."""
    community: Label | None = None
    """A city or club, of which this makes them a member."""


class UserChange(Body):
    discoverable: StrictBool = False
    community: Label | None = None


class UserToken(Answer):
    id: str = Field(examples=["ada"])
    token: str = Field(examples=["user_9VnQ0uYb6wKc"])
    """Acts for this user only. It is shown once."""
    token_id: str = Field(examples=["3fa4c1d29b7e"])


class TokenView(Answer):
    token_id: str = Field(examples=["3fa4c1d29b7e"])
    created_at: datetime


class UserView(Answer):
    id: str = Field(examples=["ada"])
    discoverable: bool
    community: str | None = Field(examples=["austin"])
    linked: bool
    """Whether the account is tied to a pseudonym, and so receives visits."""
    created_at: datetime
