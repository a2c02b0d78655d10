from typing import Literal

from pydantic import Field

from hereabouts_core.wire import Answer


class Friendship(Answer):
    user_id: str = Field(examples=["ben"])
    status: Literal["friends", "requested"]
