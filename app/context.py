"""What the app's routes and jobs work with."""

from app.settings import AppSettings
from hereabouts_infra.runtime.clock import Clock
from hereabouts_infra.runtime.server import Server


class App(Server):
    def __init__(self, settings: AppSettings, clock: Clock | None = None) -> None:
        super().__init__("app", settings, clock)
        self.settings = settings
