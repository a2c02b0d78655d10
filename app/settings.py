"""The app server's settings."""

from typing import Literal

from pydantic import Field, FilePath
from pydantic_settings import SettingsConfigDict

from hereabouts_infra.runtime.settings import Key, ServerSettings


class AppSettings(ServerSettings):
    model_config = SettingsConfigDict(env_prefix="HEREABOUTS_APP_")

    port: int = Field(default=8000, ge=0, le=65535)
    backend_key: Key
    delivery_key_sha256: str = Field(pattern=r"^[0-9a-f]{64}$", repr=False)
    """The hash of the key that only the anonymizer holds."""

    visit_retention_days: int = Field(default=730, ge=1)
    tie_rebuild_hours: int = Field(default=6, ge=1)
    tie_method: Literal["default", "paper"] = "default"
    cluster: str | None = None
    """The address of a Dask scheduler for full tie rebuilds."""
    profile_schema: FilePath | None = None
    """A JSON file in the shape of `GET /v1/profile-schema`."""
    stats_period_hours: int = Field(default=24, ge=1)
    public_requests_per_minute: int = Field(default=1200, ge=1)
    """For each address, on the routes that need no key."""

    weekly_invitations: int = Field(default=30, ge=1)
    """The most that one person is sent in a week, hidden ones included."""
    weekly_events_per_organizer: int = Field(default=500, ge=1)
    weekly_invitations_per_organizer: int = Field(default=50_000, ge=1)
    """Over all their events. A wave for 1,000 seats is about 2,000."""

    map_zoom: int = Field(default=12, ge=8, le=14)
    map_period_days: int = Field(default=30, ge=1)
    map_epsilon: float = Field(default=1, ge=0.05, le=4)
    map_budget: float = Field(default=24, ge=0)
    """The ε that all maps together may ever spend."""
