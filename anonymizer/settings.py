"""The anonymizer's settings. It refuses to start with any that would weaken the privacy rules."""

from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl
from pydantic_settings import SettingsConfigDict

from hereabouts_core import ladder as ladders
from hereabouts_core.limits import AREA_ZOOM, DAY, DEFAULT_K, FINEST_ZOOM, HOUR, MAX_K, MIN_K
from hereabouts_infra.runtime.settings import Key, ServerSettings

RETENTION = 14 * DAY
"""A stay that has found no crowd is dropped this long after its upload."""
LINK_CODE_LIFE = DAY
TICKET_LIFE = DAY
MOST_DEVICES = 20
"""Of one person."""
MOST_WAITING_FIXES = 5_000_000
"""Of one person, by `waiting_fixes.size`: ten years at one a minute, or 58 days at one a second. About 145 MB."""
MOST_WAITING_STAYS = 100_000
"""Of one person: eighteen years at fifteen a day."""
MOST_FINGERPRINTS = 200_000
"""Of one person, in the 28 days for which they are remembered: twice the longest history that can wait. About 10 MB."""
MOST_DELETED_RANGES = 1_000
"""Of one person, in the 28 days for which they are remembered."""
MOST_TICKETS = 1_000_000
"""That are neither used nor expired."""
RETRY_WHEN_FULL = HOUR
"""Room is made by the hourly release, and as tickets expire."""


class AnonymizerSettings(ServerSettings):
    model_config = SettingsConfigDict(env_prefix="HEREABOUTS_ANONYMIZER_")

    port: int = Field(default=8001, ge=0, le=65535)
    app_url: HttpUrl
    enrolment_key: Key
    operator_key: Key
    delivery_key: Key
    secret: Key
    """Seals all that tells of a place or a time. It stays out of the database."""
    previous_secret: Key | None = None
    """The one that `secret` replaces. Starting with both rotates the secret."""

    min_k: int = Field(default=MIN_K, ge=MIN_K, le=MAX_K)
    default_k: int = Field(default=DEFAULT_K, ge=MIN_K, le=MAX_K)
    finest_zoom: int = Field(default=FINEST_ZOOM, ge=AREA_ZOOM, le=FINEST_ZOOM)
    ladder: Annotated[tuple[ladders.Rung, ...], AfterValidator(ladders.check)] = tuple(ladders.LADDER)
    release_delay_hours: int = Field(default=24, ge=2, le=96)

    @property
    def delay(self) -> int:
        """The seconds from the end of a window until its stays may be released."""
        return self.release_delay_hours * HOUR

    @property
    def fix_wait(self) -> int:
        """How long fixes wait for stragglers. In the last hour a stay is found, in time for its first rung."""
        return self.delay - HOUR
