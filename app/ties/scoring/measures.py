"""What the two people of each pair have in common, as the raw sums and ratios that features are made of."""

from dataclasses import dataclass

import numpy as np

from app import graphs
from app.ties.scoring.overlap import Overlap
from app.ties.scoring.signatures import (
    NEARLY_ZERO,
    CloakKind,
    Float32s,
    Level,
    Signatures,
    Trait,
    cloak_worth,
    is_of_kind,
    rarity,
)
from hereabouts_core.arrays import Ints


@dataclass(frozen=True)
class Lookups:
    """What is worked out once from the signatures, for all pairs. A weight is zero outside its kind or level."""

    traits: Float32s
    worth: Float32s
    worth_by_kind: dict[CloakKind, Float32s]
    rarity_by_level: dict[Level, Float32s]
    scarcity_by_level: dict[Level, Float32s]
    """1 / the number of people who have been to a place."""

    @classmethod
    def of(cls, signatures: Signatures) -> "Lookups":
        cloaks = signatures.cloaks
        places = signatures.places
        worth = cloak_worth(cloaks)
        place_rarity = rarity(places, signatures.population)
        scarcity = 1 / np.maximum(places.popularity, np.float32(1))
        is_at_level = {level: places.kind == level.value for level in Level}
        return cls(
            traits=signatures.traits.astype(np.float32),
            worth=worth,
            worth_by_kind={kind: np.where(is_of_kind(cloaks, kind), worth, 0) for kind in CloakKind},
            rarity_by_level={level: np.where(is_at_level[level], place_rarity, 0) for level in Level},
            scarcity_by_level={level: np.where(is_at_level[level], scarcity, 0) for level in Level},
        )


class Measures:
    """Of the pairs `a[i]`, `b[i]`. Every array has one value for each pair."""

    def __init__(self, signatures: Signatures, lookups: Lookups, a: Ints, b: Ints) -> None:
        self._lookups = lookups
        self._traits_of_a = lookups.traits.take(a, axis=0).T
        self._traits_of_b = lookups.traits.take(b, axis=0).T

        self.shared_cloaks = Overlap({"cloaks": signatures.cloaks.rows}, a, b).product("cloaks")
        self._is_cloak_shared = self.shared_cloaks.sign()
        self.shared_worth: Float32s = self._is_cloak_shared @ lookups.worth
        self.cloaks_cosine = self.over_geometric_mean(self.shared_worth, Trait.CLOAK_WORTH)

        self._shared_places = Overlap({"places": signatures.places.rows}, a, b).product("places")
        is_place_shared = self._shared_places.sign()
        self.rare_towns: Float32s = is_place_shared @ lookups.scarcity_by_level[Level.TOWN]
        self.rare_districts: Float32s = is_place_shared @ lookups.scarcity_by_level[Level.DISTRICT]
        self.rare_venues: Float32s = is_place_shared @ lookups.scarcity_by_level[Level.VENUE]

        blocks_of_people = {
            "companions": signatures.companions.rows,
            "friends": signatures.friends.rows,
            "circle": signatures.circle.rows,
        }
        people = Overlap(blocks_of_people, a, b)
        self.shared_companions = people.dot("companions", "companions")
        mutual_friends = people.product("friends")
        self.mutual_friend_count = graphs.degrees(mutual_friends).astype(np.float32)
        # Each mutual friend counts as 1 / their own number of friends.
        self.mutual_friend_weight: Float32s = mutual_friends.sum(axis=1)
        self.three_step_paths = people.dot("circle", "friends") + people.dot("friends", "circle")
        self.friends_among_companions = people.dot("companions", "friends") + people.dot("friends", "companions")
        self.log_most_friends = np.log1p(self.larger(Trait.FRIENDS))
        self.log_fewest_friends = np.log1p(self.smaller(Trait.FRIENDS))

    def larger(self, trait: Trait) -> Float32s:
        return np.asarray(np.maximum(self._traits_of_a[trait], self._traits_of_b[trait]))

    def smaller(self, trait: Trait) -> Float32s:
        return np.asarray(np.minimum(self._traits_of_a[trait], self._traits_of_b[trait]))

    def over_product(self, value: Float32s, trait: Trait) -> Float32s:
        """Divide by the product of the two people's traits."""
        return value / self._product(trait)

    def over_geometric_mean(self, value: Float32s, trait: Trait) -> Float32s:
        return np.asarray(value / np.sqrt(self._product(trait)))

    def _product(self, trait: Trait) -> Float32s:
        return np.asarray(np.maximum(self._traits_of_a[trait] * self._traits_of_b[trait], NEARLY_ZERO))

    def worth_of(self, kind: CloakKind) -> Float32s:
        """The total worth of the shared cloaks of one kind."""
        return np.asarray(self._is_cloak_shared @ self._lookups.worth_by_kind[kind])

    def outings(self, kind: CloakKind) -> Float32s:
        """The same, with each cloak divided by the geometric mean of how often the two have its tile."""
        return np.asarray(self.shared_cloaks @ self._lookups.worth_by_kind[kind])

    def rare_outings(self, kind: CloakKind) -> Float32s:
        """The same, with each cloak divided by the product of how often the two have its tile."""
        return np.asarray(self.shared_cloaks.power(2) @ self._lookups.worth_by_kind[kind])

    def places_cosine(self, level: Level, norm: Trait) -> Float32s:
        return self.over_product(self._shared_places @ self._lookups.rarity_by_level[level], norm)
