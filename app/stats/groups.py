"""The groups that have figures of their own: everyone, each community and each region."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from app.profiles.reports import Reports
from hereabouts_core.areas import region_name
from hereabouts_core.arrays import Bools, Ints
from hereabouts_core.profiles import AREA

Scope = tuple[str, str]
"""`EVERYONE`, or `community` or `region` with its name."""

EVERYONE = "all", ""


@dataclass(frozen=True)
class Memberships:
    """Who is counted in which group. Each array has an entry for each pair of a group and one of its members."""

    group: Ints
    member: Ints
    digest: Ints
    """Of the fields of the member's report that the group shows."""

    def where(self, chosen: Bools) -> "Memberships":
        return Memberships(self.group[chosen], self.member[chosen], self.digest[chosen])

    def followed_by(self, others: "Memberships") -> "Memberships":
        return Memberships(
            np.concatenate([self.group, others.group]),
            np.concatenate([self.member, others.member]),
            np.concatenate([self.digest, others.digest]),
        )


@dataclass(frozen=True)
class Groups:
    scopes: list[Scope]
    """By the group's number. Every group has a member who has reported."""
    memberships: Memberships

    def sizes(self) -> Ints:
        return np.bincount(self.memberships.group, minlength=len(self.scopes))


def shows_area(scopes: list[Scope]) -> Bools:
    """A cell means nothing apart from its region, so only a region's figures include `area`."""
    return np.array([kind == "region" for kind, _ in scopes], dtype=bool)


def find(reports: Reports, members: Ints, communities: Iterable[tuple[int, str]]) -> Groups:
    """Sort `members`, who all have a report, into groups. `communities` pairs anyone's number with a community."""
    numbers: dict[str, int] = {}
    pairs = [(member, numbers.setdefault(name, len(numbers))) for member, name in communities]
    in_community, community = np.array(pairs, dtype=np.int64).reshape(-1, 2).T
    in_region = members[reports.region[members] > 0]
    region_tiles, region = np.unique(reports.region[in_region], return_inverse=True)

    scopes = [EVERYONE]
    scopes += [("community", name) for name in numbers]
    scopes += [("region", region_name(tile)) for tile in region_tiles.tolist()]
    group = np.concatenate([np.zeros_like(members), 1 + community, 1 + len(numbers) + region])
    member = np.concatenate([members, in_community, in_region])

    has_reported = np.isin(member, members)
    member = member[has_reported]
    occupied, group = np.unique(group[has_reported], return_inverse=True)
    scopes = [scopes[number] for number in occupied.tolist()]

    without_area = reports.digests(reports.rows.keys() - {AREA})
    with_area = without_area ^ reports.digests([AREA])
    digest = np.where(shows_area(scopes)[group], with_area[member], without_area[member])
    return Groups(scopes, Memberships(group, member, digest))
