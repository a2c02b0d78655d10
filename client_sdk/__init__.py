"""The Hereabouts client: what an app on a person's device imports.

Positions go to the anonymizer alone, and the true profile goes nowhere.
"""

from client_sdk._client import Client
from client_sdk._errors import (
    ApiError,
    BudgetError,
    HereaboutsError,
    NetworkError,
    ProfileError,
    StateError,
    UsageError,
)
from client_sdk._ledger import Budget
from client_sdk._profile import Profile
from hereabouts_core.devices import DeviceStatus, Fix, Stay
from hereabouts_core.profiles import Report
from hereabouts_core.social import Event, Invitation, Tie, Visit
from hereabouts_core.wire import Receipt, Rejection

__all__ = [
    "ApiError",
    "Budget",
    "BudgetError",
    "Client",
    "DeviceStatus",
    "Event",
    "Fix",
    "HereaboutsError",
    "Invitation",
    "NetworkError",
    "Profile",
    "ProfileError",
    "Receipt",
    "Rejection",
    "Report",
    "StateError",
    "Stay",
    "Tie",
    "UsageError",
    "Visit",
]
