"""What a file cannot say for itself, so that the person who reads it must."""

from dataclasses import dataclass
from datetime import UTC, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from client_sdk.tables._errors import TableError


@dataclass(frozen=True)
class Wording:
    """What a front end calls each hint, for the errors that ask for one."""

    columns: str | None
    """None if the front end has no way to name columns."""
    day_first: str
    timezone: str


KEYWORDS = Wording(columns=None, day_first="day_first=True or day_first=False", timezone="timezone=")
"""As `read_points` and `read_history` take the hints."""


@dataclass(frozen=True)
class Hints:
    columns: tuple[str, ...] | None = None
    """The names of the file's columns in order, if it has no header or one with unknown names."""
    day_first: bool | None = None
    """Whether 01/02/2024 is the first of February. None leaves it to the file's other dates."""
    timezone: str | None = None
    """The zone of times that name none. None means UTC."""
    wording: Wording = KEYWORDS

    def zone(self) -> tzinfo:
        if not self.timezone:
            return UTC
        try:
            return ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise TableError(
                f"{self.wording.timezone} {self.timezone!r} is not a time zone; give a name such as Europe/Berlin"
            ) from None
