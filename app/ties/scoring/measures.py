"""What the two people of each pair have in common, as the raw sums and ratios that features are made of."""

from dataclasses import dataclass

import numpy as np

from app import graphs
from app.ties.scoring.overlap import Overlap
from app.ties.scoring.signatures import (
    NEARLY_ZERO,
    Float32s,
    Level,
    Signatures,
    Trait,
    Window,
    cloak_worth,
    is_fine,
    rarity,
    surprise,
    window_of,
)
from hereabouts_core.arrays import Ints


@dataclass(frozen=True)
class Lookups:
    """What is worked out once from the signatures, for all pairs. A weight is zero outside its kind or level."""

    traits: Float32s
    worth: Float32s
    worth_if_short: Float32s
    worth_if_within_a_day: Float32s
    worth_if_fine: Float32s
    surprise: Float32s
    rarity_if_haunt: Float32s
    scarcity_by_level: dict[Level, Float32s]
    """1 / the number of people who have been to a place."""

    @classmethod
    def of(cls, signatures: Signatures) -> "Lookups":
        cloaks = signatures.cloaks
        places = signatures.places
        worth = cloak_worth(cloaks)
        scarcity = 1 / np.maximum(places.popularity, np.float32(1))
        is_at_level = {level: places.kind == level.value for level in Level}
        return cls(
            traits=signatures.traits.astype(np.float32),
            worth=worth,
            worth_if_short=np.where(window_of(cloaks) == Window.SHORT, worth, 0),
            worth_if_within_a_day=np.where(window_of(cloaks) <= Window.WITHIN_A_DAY, worth, 0),
            worth_if_fine=np.where(is_fine(cloaks), worth, 0),
            surprise=surprise(cloaks),
            rarity_if_haunt=np.where(is_at_level[Level.HAUNT], rarity(places, signatures.population), 0),
            scarcity_by_level={level: np.where(is_at_level[level], scarcity, 0) for level in Level},
        )


class Measures:
    """Of the pairs `a[i]`, `b[i]`. Every array has one value for each pair."""

    def __init__(self, signatures: Signatures, lookups: Lookups, a: Ints, b: Ints) -> None:
        self._traits_of_a = lookups.traits.take(a, axis=0).T
        self._traits_of_b = lookups.traits.take(b, axis=0).T

        self.shared_cloaks = Overlap({"cloaks": signatures.cloaks.rows}, a, b).product("cloaks")
        is_cloak_shared = self.shared_cloaks.sign()
        self.shared_worth: Float32s = is_cloak_shared @ lookups.worth
        self.short_worth: Float32s = is_cloak_shared @ lookups.worth_if_short
        self.surprise: Float32s = is_cloak_shared @ lookups.surprise
        # Outings divide each cloak by the geometric mean of how often the two have its tile, rare ones by the product.
        self.fine_outings: Float32s = self.shared_cloaks @ lookups.worth_if_fine
        self.rare_outings: Float32s = self.shared_cloaks.power(2) @ lookups.worth_if_within_a_day
        self.cloaks_cosine = self.over_geometric_mean(self.shared_worth, Trait.CLOAK_WORTH)

        shared_places = Overlap({"places": signatures.places.rows}, a, b).product("places")
        self.haunts_cosine = self.over_product(shared_places @ lookups.rarity_if_haunt, Trait.HAUNTS_NORM)
        is_place_shared = shared_places.sign()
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
        self.shared_circle = people.dot("circle", "circle")
        # Each person's friends among the other's companions, over the root of their number of friends.
        among_friends_of_a = people.dot("friends", "companions") / self._root_of_friends(self._traits_of_a)
        among_friends_of_b = people.dot("companions", "friends") / self._root_of_friends(self._traits_of_b)
        self.friends_among_companions = among_friends_of_a + among_friends_of_b
        self.log_most_friends = np.log1p(self.larger(Trait.FRIENDS))
        self.log_fewest_friends = np.log1p(self.smaller(Trait.FRIENDS))

    @staticmethod
    def _root_of_friends(traits: Float32s) -> Float32s:
        return np.asarray(np.sqrt(np.maximum(traits[Trait.FRIENDS], 1)))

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
