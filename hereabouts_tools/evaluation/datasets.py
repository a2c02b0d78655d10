"""Check-ins with friendships, prepared as Tian §V prepares them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl

from anonymizer.admission import Verdict
from anonymizer.cloaking import Stays
from anonymizer.own_places import ExactStays
from app import graphs
from client_sdk.tables import Hints
from hereabouts_core import tiles
from hereabouts_core.arrays import Bools, Ints
from hereabouts_core.limits import DEFAULT_K, FINEST_ZOOM, LONG_STAY, SENSITIVE_ZOOM
from hereabouts_core.stays import Found, as_fixes, find_stays
from hereabouts_tools.files import formats
from hereabouts_tools.files.cloak_file import admit
from hereabouts_tools.files.formats import Checkins
from hereabouts_tools.simulation import city

_CITY_TIME = 1_780_000_000
"""A fixed moment, in May 2026, so that a seed always gives the same city."""
_CITY_WEEKS = 4
_SMALLEST_K = 3
_LARGEST_K = 10
_SHARE_OF_CHECKINS_KEPT = 0.3
_SHARE_OF_PEOPLE_KEPT = 0.4
_FEWEST_CHECKINS_IF_FEW_ARE_KEPT = 10


@dataclass(frozen=True)
class Dataset:
    name: str
    checkins: Checkins
    friends: Ints
    """Two rows, with each friendship once."""
    fewest_checkins: int = 20
    """Of the people whose pairs are judged."""

    @property
    def people(self) -> int:
        return len(self.checkins.ids)

    def graph(self, among: Bools | slice = slice(None)) -> graphs.Matrix:
        return graphs.undirected(self.friends[0, among], self.friends[1, among], self.people)

    def stays(self, seed: int, k: int | None = None) -> Stays:
        """Each person has the given k, or else one drawn from 3 to 10."""
        return admit(self._with_k(seed, k))[0]

    def unprotected_stays(self, seed: int, k: int | None = None) -> Stays:
        """The same stays for the baselines, which know no own places: only those of six hours or more start coarse."""
        stays, verdicts = admit(self._with_k(seed, k))
        admitted = verdicts == Verdict.ADMITTED
        tile = tiles.locate(self.checkins.lat[admitted], self.checkins.lon[admitted])
        zoom = np.where(stays.left - stays.arrived >= LONG_STAY, SENSITIVE_ZOOM, FINEST_ZOOM)
        return replace(stays, tile=tile, finest_zoom=zoom, home_zoom=np.zeros_like(zoom))

    def exact_stays(self) -> ExactStays:
        """The same stays, in the same order, with their true positions."""
        admitted = admit(self.checkins)[1] == Verdict.ADMITTED
        columns = {name: getattr(self.checkins, name)[admitted] for name in ("person", "arrived", "left", "lat", "lon")}
        return ExactStays(**columns, sensitive=np.zeros(np.count_nonzero(admitted), dtype=bool))

    def variants(self) -> dict[str, "Dataset"]:
        """The set as it is, and as a quieter, a younger and a smaller deployment would have it."""
        rng = np.random.default_rng(0)
        arrived = self.checkins.arrived
        is_sampled = rng.random(len(arrived)) < _SHARE_OF_CHECKINS_KEPT
        is_recent = arrived >= np.quantile(arrived, 1 - _SHARE_OF_CHECKINS_KEPT)
        is_member = rng.random(self.people) < _SHARE_OF_PEOPLE_KEPT
        friends_of_members = self.friends[:, is_member[self.friends].all(axis=0)]
        sparse = replace(self, fewest_checkins=_FEWEST_CHECKINS_IF_FEW_ARE_KEPT)
        return {
            "whole": self,
            "thinned": sparse._only(is_sampled),
            "shortened": sparse._only(is_recent),
            "cut down": replace(self, friends=friends_of_members)._only(is_member[self.checkins.person]),
        }

    def _only(self, keep: Bools) -> "Dataset":
        names = ("person", "arrived", "left", "lat", "lon", "k")
        columns = {name: getattr(self.checkins, name)[keep] for name in names}
        return replace(self, checkins=replace(self.checkins, **columns))

    def _with_k(self, seed: int, k: int | None) -> Checkins:
        if k:
            k_of_person = np.full(self.people, k)
        else:
            k_of_person = np.random.default_rng(seed).integers(_SMALLEST_K, _LARGEST_K + 1, self.people)
        return replace(self.checkins, k=k_of_person[self.checkins.person])


def from_files(checkins: Path, friends: Path | None, hints: Hints) -> Dataset:
    table = formats.read_checkins(checkins, hints, DEFAULT_K)
    named = formats.read_friends(friends, hints)
    pairs = np.sort([formats.numbers(named[side], table.ids) for side in named.columns], axis=0)
    both_have_checkins = pairs[0] >= 0
    return Dataset(f"{checkins.parent.name}/{checkins.name}", table, np.unique(pairs[:, both_have_checkins], axis=1))


def from_city(seed: int, people: int = 500) -> Dataset:
    """The stays that the anonymizer finds in four weeks of a simulated city's noisy tracks."""
    rng = np.random.default_rng(seed)
    town = city.simulate(people, _CITY_WEEKS, _CITY_TIME, rng)
    found = [find_stays(as_fixes(*city.track(days, rng))) for days in town.days]
    return Dataset("a simulated city", as_checkins(found), np.array(sorted(town.friendships)).T)


def as_checkins(found: Sequence[Found]) -> Checkins:
    """From the stays found in each person's fixes."""
    stays = ExactStays.joined([ExactStays.found(person, of_person) for person, of_person in enumerate(found)])
    ids = pl.Series([f"{number:05}" for number in range(len(found))])
    k = np.full(len(stays.person), DEFAULT_K)
    return Checkins(ids, stays.person, stays.arrived, stays.left, stays.lat, stays.lon, k)
