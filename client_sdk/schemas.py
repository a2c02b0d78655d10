"""What a profile schema must be like before any report is drawn under it, on a device or by `hereabouts perturb`."""

from client_sdk._errors import BudgetError
from hereabouts_core.profiles import ProfileSchema

NARROWEST_AGE_BAND = 5
"""In years. The default schema's bands are this wide."""


def require_safe(schema: ProfileSchema) -> ProfileSchema:
    """Refuse a schema whose bands would let events single out a year of birth."""
    if "age" not in schema.fields:
        return schema
    bands = schema.fields["age"].bands
    if not bands or any(high - low + 1 < NARROWEST_AGE_BAND for low, high in bands):
        raise BudgetError(f"the server's schema does not give age in bands of at least {NARROWEST_AGE_BAND} years")
    return schema
