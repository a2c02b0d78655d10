"""The kinds of place where a visit tells something sensitive, and the OpenStreetMap tags that mark them.

A place has the first kind in the list with one of its tags. `key=*` stands for any value but `no`.

Universities and colleges are left out: a campus is a district, where being seen tells little. A clinic or a chapel on
one counts by its own tags.
"""

from collections.abc import Mapping

PROTECTED_KINDS = {
    "addiction service": (
        "social_facility:for=drug_addicted",
        "healthcare:counselling=addiction",
    ),
    "sexual health service": (
        "healthcare:counselling=sexual",
        "healthcare:speciality=abortion",
        "healthcare:speciality=fertility",
        "healthcare:speciality=venereology",
    ),
    "LGBTQ venue": (
        "lgbtq=primary",
        "lgbtq=only",
        "lgbtq=yes",
        "gay=yes",
        "gay=only",
        "social_facility:for=lgbtq",
        "community_centre:for=lgbtq",
    ),
    "hospital": ("amenity=hospital", "healthcare=hospital", "building=hospital"),
    "clinic": ("amenity=clinic", "amenity=health_post", "healthcare=clinic"),
    "doctor": ("amenity=doctors", "healthcare=doctor", "office=physician"),
    "dentist": ("amenity=dentist", "healthcare=dentist"),
    "therapy": ("healthcare=psychotherapist", "healthcare=counselling", "office=therapist"),
    "pharmacy": ("amenity=pharmacy", "healthcare=pharmacy"),
    "care home": (
        "amenity=nursing_home",
        "amenity=retirement_home",
        "healthcare=hospice",
        "social_facility=assisted_living",
        "social_facility=group_home",
        "social_facility=hospice",
        "social_facility=nursing_home",
    ),
    "other healthcare": ("healthcare=*",),
    "refugee site": ("amenity=refugee_site", "social_facility:for=refugee", "social_facility:for=displaced"),
    "shelter": ("social_facility=shelter", "amenity=shelter"),
    "social facility": ("amenity=social_facility", "social_facility=*", "office=adoption_agency"),
    "monastery": ("amenity=monastery", "building=monastery"),
    "place of worship": (
        "amenity=place_of_worship",
        "building=cathedral",
        "building=chapel",
        "building=church",
        "building=kingdom_hall",
        "building=mosque",
        "building=religious",
        "building=shrine",
        "building=synagogue",
        "building=temple",
        "landuse=religious",
        "office=religion",
    ),
    "prison": ("amenity=prison",),
    "police": ("amenity=police",),
    "court": ("amenity=courthouse",),
    "school": ("amenity=school", "building=school"),
    "childcare": ("amenity=kindergarten", "amenity=childcare", "building=kindergarten"),
    "sex venue": (
        "amenity=brothel",
        "amenity=love_hotel",
        "amenity=stripclub",
        "amenity=swingerclub",
        "shop=erotic",
    ),
    "union or party office": ("office=union", "office=political_party"),
}

# An `amenity=shelter` with one of these is a roof against the weather. One with no such sign may be a refuge.
_WEATHER_SHELTER_TAGS = (
    "shelter_type=basic_hut",
    "shelter_type=changing_rooms",
    "shelter_type=dugout",
    "shelter_type=field_shelter",
    "shelter_type=gazebo",
    "shelter_type=lean_to",
    "shelter_type=pavilion",
    "shelter_type=picnic_shelter",
    "shelter_type=public_transport",
    "shelter_type=rock_shelter",
    "shelter_type=sun_shelter",
    "shelter_type=weather_shelter",
    "shelter_type=wildlife_hide",
    "public_transport=*",
    "bus=yes",
    "highway=bus_stop",
    "highway=platform",
    "railway=platform",
    "railway=tram_stop",
)

# The keys by which OpenStreetMap says what a thing is.
FEATURE_KEYS = (
    "aerialway",
    "aeroway",
    "amenity",
    "barrier",
    "boundary",
    "building",
    "craft",
    "emergency",
    "highway",
    "historic",
    "landuse",
    "leisure",
    "man_made",
    "natural",
    "office",
    "place",
    "power",
    "public_transport",
    "railway",
    "route",
    "shop",
    "tourism",
    "waterway",
)

PROTECTED_KEYS = frozenset(tag.partition("=")[0] for tags in PROTECTED_KINDS.values() for tag in tags)


def protected_kind(tags: Mapping[str, str]) -> str | None:
    present = _spelled_out(tags)
    if not present.isdisjoint(_WEATHER_SHELTER_TAGS):
        present.discard("amenity=shelter")
    for kind, tags_of_kind in PROTECTED_KINDS.items():
        if not present.isdisjoint(tags_of_kind):
            return kind
    return None


def _spelled_out(tags: Mapping[str, str]) -> set[str]:
    """The tags as the lists above write them. A tag can hold several values, with semicolons between them."""
    spelled = set()
    for key, values in tags.items():
        for written in values.split(";"):
            value = written.strip().lower()
            if value not in ("", "no"):
                spelled.add(f"{key}={value}")
                spelled.add(f"{key}=*")
    return spelled
