"""The Hereabouts client: what an app on a person's device imports.

Positions go to the anonymizer alone, and the true profile goes nowhere.
"""

from client_sdk._async_client import AsyncClient
from client_sdk._client import Client
from client_sdk._derivation import derive_profile
from client_sdk._errors import (
    ApiError,
    BudgetError,
    HereaboutsError,
    NetworkError,
    ProfileError,
    ReadError,
    StateError,
    UsageError,
)
from client_sdk._history import History, read_history, read_points
from client_sdk._ledger import Budget
from client_sdk._profile import Profile
from client_sdk._records import Point, Workout
from client_sdk._replies import Disclosure
from client_sdk._shield import PrivateZone, Shield
from client_sdk._statement import PrivacyStatement
from client_sdk._uploads import Upload
from hereabouts_core.devices import DeviceStatus, DeviceView, Fix, Stay
from hereabouts_core.profiles import Report
from hereabouts_core.social import Event, Invitation, Tie, Visit

__all__ = [
    "ApiError",
    "AsyncClient",
    "Budget",
    "BudgetError",
    "Client",
    "DeviceStatus",
    "DeviceView",
    "Disclosure",
    "Event",
    "Fix",
    "HereaboutsError",
    "History",
    "Invitation",
    "NetworkError",
    "Point",
    "PrivacyStatement",
    "PrivateZone",
    "Profile",
    "ProfileError",
    "ReadError",
    "Report",
    "Shield",
    "StateError",
    "Stay",
    "Tie",
    "Upload",
    "UsageError",
    "Visit",
    "Workout",
    "derive_profile",
    "read_history",
    "read_points",
]
