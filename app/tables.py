"""Every table of the app's database, gathered for the migrations."""

from app.counters import metadata
from app.events import tables as events
from app.places import tables as places
from app.profiles import tables as profiles
from app.ties import tables as ties
from app.users import tables as users
from app.visits import tables as visits
from hereabouts_infra.jobs import jobs

jobs.to_metadata(metadata)

__all__ = ["events", "metadata", "places", "profiles", "ties", "users", "visits"]
