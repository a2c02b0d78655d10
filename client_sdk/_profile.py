"""The true profile. It never leaves the device."""

from dataclasses import dataclass

from pydantic import Field

from client_sdk._errors import ProfileError
from hereabouts_core import areas, matching
from hereabouts_core.profiles import AREA, ProfileSchema, SchemaError
from hereabouts_core.social import Event
from hereabouts_core.wire import Body, Latitude, Longitude


@dataclass(frozen=True, repr=False)
class Banded:
    """A profile in a schema's words. Reports and screening see nothing finer than this."""

    values: dict[str, list[str]]
    levels: dict[str, str]
    region: str | None
    travel_km: float

    def fits(self, event: Event) -> bool:
        """Someone whose home is unknown is not kept from any venue."""
        is_too_far = False
        if event.within_reach and self.region:
            is_too_far = not areas.within_reach(
                self.region, self.values[AREA][0], self.travel_km, (event.lat, event.lon)
            )
        return matching.fits(event.requirements, self.values, self.levels) and not is_too_far


class Profile(Body):
    """A field that is None is unknown: it is not reported, and an invitation that requires it is hidden."""

    birth_year: int | None = Field(default=None, ge=1900, le=2100, repr=False)
    sex: str | None = Field(default=None, repr=False)
    activities: dict[str, str | None] | None = Field(default=None, repr=False)
    """Each activity with the person's level in it. A report covers the first three, and the first one's level."""
    free_times: list[str] | None = Field(default=None, repr=False)
    """Such as `weekend_morning`. A report covers the first two."""
    home: tuple[Latitude, Longitude] | None = Field(default=None, repr=False)
    """Reporting it tells the app server, without noise, a square of up to 78 km around it.

    Withhold `area` to avoid that.
    """
    travel_km: float = Field(default=15, gt=0, repr=False)
    other: dict[str, str | int | list[str]] = Field(default={}, repr=False)
    """Fields that the operator has added to the schema."""
    withheld: frozenset[str] = frozenset()
    """Fields of the schema that screen invitations but are never reported."""

    def in_bands(self, schema: ProfileSchema, year: int) -> Banded:
        levels = {activity: level for activity, level in (self.activities or {}).items() if level}
        region, cell = areas.home_area(*self.home) if self.home and AREA in schema.fields else (None, None)
        given = {
            "age": self.birth_year and year - self.birth_year,
            "sex": self.sex,
            "activity": None if self.activities is None else list(self.activities),
            "level": next(iter(levels.values()), None),
            "free_time": self.free_times,
            AREA: cell,
        }
        known = {name: each for name, each in given.items() if each is not None and name in schema.fields} | self.other
        try:
            values = {
                name: [schema.value_of(name, value) for value in (each if isinstance(each, list) else [each])]
                for name, each in known.items()
            }
            if "activity" in values and "level" in values:
                levels = {
                    schema.value_of("activity", a): schema.value_of("level", level) for a, level in levels.items()
                }
        except SchemaError as error:
            raise ProfileError(str(error)) from None
        return Banded(values, levels, region, self.travel_km)
