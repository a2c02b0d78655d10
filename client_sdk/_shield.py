"""What a person can do to their stays before even the anonymizer sees them."""

import math
import random
from collections import defaultdict
from collections.abc import Sequence

from pydantic import Field

from client_sdk._state import State
from hereabouts_core.areas import Position, metres_between
from hereabouts_core.devices import Stay
from hereabouts_core.limits import EARTH_RADIUS_M
from hereabouts_core.wire import Body, Latitude, Longitude

_SAME_PLACE_M = 200
_DEGREES_A_METRE = 180 / math.pi / EARTH_RADIUS_M


class PrivateZone(Body):
    lat: Latitude = Field(repr=False)
    lon: Longitude = Field(repr=False)
    radius_m: float = Field(default=300, gt=0)


class Shield(Body):
    """With either of these set, fixes stay on the device, which finds their stays itself."""

    zones: list[PrivateZone] = Field(default=[])
    """Nothing inside these is ever sent."""
    blur_m: float | None = Field(default=None, gt=0, le=100_000)
    """Move each place by planar Laplace noise, this far on average. That is ε = 2 / blur_m for each metre."""

    @property
    def is_up(self) -> bool:
        return bool(self.zones or self.blur_m)

    def hides(self, position: Position) -> bool:
        return any(metres_between(position, (zone.lat, zone.lon)) <= zone.radius_m for zone in self.zones)


def shielded(state: State, shield: Shield, stays: Sequence[Stay]) -> list[Stay | None]:
    """Each stay as it may be sent, or None. The caller holds the state's transaction, so noise is saved before use."""
    places = _Places(state, shield.blur_m) if shield.blur_m else None
    sendable = [None if shield.hides((s.lat, s.lon)) else places.blurred(s) if places else s for s in stays]
    if places:
        places.save()
    return sendable


class _Places:
    """Noise is drawn once for each place, since fresh draws for each visit would average out."""

    def __init__(self, state: State, blur_m: float) -> None:
        self._state, self._blur_m, self._name = state, blur_m, f"places blurred by {blur_m:g} m"
        self._places: list[list[float]] = state.get(self._name, [])
        self._by_row = defaultdict(list)
        for number, place in enumerate(self._places):
            self._by_row[_row(place[0])].append(number)

    def blurred(self, stay: Stay) -> Stay:
        here, row = (stay.lat, stay.lon), _row(stay.lat)
        # The oldest place in range, not the nearest, so that a retry gets the same answer.
        for number in sorted(each for near in (row - 1, row, row + 1) for each in self._by_row[near]):
            true_lat, true_lon, lat, lon = self._places[number]
            if metres_between(here, (true_lat, true_lon)) <= _SAME_PLACE_M:
                break
        else:
            lat, lon = planar_laplace(here, self._blur_m)
            self._by_row[row].append(len(self._places))
            self._places.append([*here, lat, lon])
        return stay.model_copy(update={"lat": lat, "lon": lon})

    def save(self) -> None:
        self._state.put(self._name, self._places)


def _row(lat: float) -> int:
    return math.floor(lat / (_SAME_PLACE_M * _DEGREES_A_METRE))


def planar_laplace(position: Position, mean_m: float) -> Position:
    """Andrés et al.'s geo-indistinguishability. Rounding to ten metres removes what a float's last bits could tell."""
    system = random.SystemRandom()
    metres, bearing = system.gammavariate(2, mean_m / 2), system.uniform(0, math.tau)
    lat = min(max(position[0] + metres * math.cos(bearing) * _DEGREES_A_METRE, -90), 90)
    lon = position[1] + metres * math.sin(bearing) * _DEGREES_A_METRE / max(math.cos(math.radians(position[0])), 0.01)
    return round(lat, 4), round((lon + 180) % 360 - 180, 4)
