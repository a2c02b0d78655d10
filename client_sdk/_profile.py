"""The true profile. It never leaves the device."""

from pydantic import Field

from client_sdk._errors import ProfileError
from hereabouts_core.profiles import ProfileSchema, SchemaError
from hereabouts_core.wire import Body


class Profile(Body):
    birth_year: int | None = Field(default=None, ge=1900, le=2100, repr=False)
    sex: str | None = Field(default=None, repr=False)
    activities: dict[str, str | None] | None = Field(default=None, repr=False)
    """Each activity with the person's level in it, the main one first."""

    def values(self, schema: ProfileSchema, year: int) -> dict[str, list[str]]:
        """The profile in the schema's words."""
        levels = [level for level in (self.activities or {}).values() if level]
        given: dict[str, list[str] | None] = {
            "age": [str(year - self.birth_year)] if self.birth_year else None,
            "sex": [self.sex] if self.sex else None,
            "activity": None if self.activities is None else list(self.activities),
            "level": levels[:1] or None,
        }
        try:
            known = {name: values for name, values in given.items() if values is not None and name in schema.fields}
            return {name: [schema.value_of(name, value) for value in values] for name, values in known.items()}
        except SchemaError as error:
            raise ProfileError(str(error)) from None
