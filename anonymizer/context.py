"""What the anonymizer's routes and jobs work with."""

import httpx

from anonymizer.sealing import Sealer
from anonymizer.settings import AnonymizerSettings
from hereabouts_infra.runtime.clock import Clock
from hereabouts_infra.runtime.server import Server

_APP_TIMEOUT = httpx.Timeout(60, connect=3)
"""In seconds. The app may take long to store a full delivery, but not to accept a connection."""


class Anonymizer(Server):
    def __init__(self, settings: AnonymizerSettings, clock: Clock | None = None) -> None:
        super().__init__("anonymizer", settings, clock)
        self.settings = settings
        previous_secret = settings.previous_secret.get_secret_value().encode() if settings.previous_secret else None
        self.sealer = Sealer(settings.secret.get_secret_value().encode(), previous_secret)
        headers = {"Authorization": f"Bearer {settings.delivery_key.get_secret_value()}"}
        # No proxy from the environment: the key goes to the app and nowhere else.
        self.app = httpx.Client(
            base_url=str(settings.app_url), headers=headers, timeout=_APP_TIMEOUT, transport=httpx.HTTPTransport()
        )

    def close(self) -> None:
        self.app.close()
        super().close()
