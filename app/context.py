"""What the app's routes and jobs work with."""

import threading
from collections.abc import Callable
from typing import Any, TypeVar

from app.settings import AppSettings
from hereabouts_infra.clock import Clock, system_clock
from hereabouts_infra.server import Server

Kept = TypeVar("Kept")


class App(Server):
    def __init__(self, settings: AppSettings, clock: Clock = system_clock) -> None:
        super().__init__(settings, clock)
        self.settings = settings
        self._kept: dict[object, Any] = {}
        self._making = threading.RLock()

    def kept(self, kind: Callable[["App"], Kept]) -> Kept:
        """This process's one instance of a feature's cache, made on first use."""
        if kind not in self._kept:
            with self._making:
                if kind not in self._kept:
                    self._kept[kind] = kind(self)
        made: Kept = self._kept[kind]
        return made
