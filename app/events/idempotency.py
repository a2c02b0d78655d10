"""The text of a request, whose hash is stored beside its `Idempotency-Key`.

Stored hashes must go on matching, so a request that an earlier release took is spelled as that release spelled it.
"""

from app.events.schemas import EventCopy
from hereabouts_core.hosting import NewEvent

_OF_A_NEW_EVENT = {
    "organizer_id",
    "title",
    "starts_at",
    "lat",
    "lon",
    "capacity",
    "min_friends",
    "requirements",
    "strategy",
    "ends_at",
    "respond_by",
    "timezone",
    "only_if_free",
    "within_reach",
    "newcomer_share",
    "invite",
}
"""These fields are always spelled. Any other is spelled only if the caller sent it."""
_OF_A_COPY = {"title", "starts_at", "ends_at", "respond_by", "timezone", "lat", "lon", "capacity", "requirements"}


def spelling(request: NewEvent | EventCopy) -> str:
    sent = request.model_fields_set
    if isinstance(request, EventCopy):
        return request.model_dump_json(include=_OF_A_COPY | sent)
    if "within_reach" not in sent:
        request = request.model_copy(update={"within_reach": False})
    return request.model_dump_json(include=_OF_A_NEW_EVENT | sent)
