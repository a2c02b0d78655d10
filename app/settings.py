"""The app server's settings."""

from typing import Literal

from pydantic import Field
from pydantic_settings import SettingsConfigDict

from hereabouts_infra.settings import Key, ServerSettings


class AppSettings(ServerSettings):
    model_config = SettingsConfigDict(env_prefix="HEREABOUTS_APP_")

    port: int = Field(default=8000, ge=0, le=65535)
    backend_key: Key
    delivery_key_sha256: str = Field(pattern=r"^[0-9a-f]{64}$", repr=False)
    """The hash of the key that only the anonymizer holds."""

    tie_rebuild_hours: int = Field(default=6, ge=1)
    tie_method: Literal["default", "paper"] = "default"
    stats_period_hours: int = Field(default=24, ge=1)
