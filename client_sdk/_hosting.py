"""What a host does from their phone. None of it reads the true profile, or anything else in the state file."""

import uuid
from collections.abc import Iterable

from client_sdk._errors import UsageError
from client_sdk._http import Server, path_of
from hereabouts_core.hosting import EventChange, NewEvent, Scope
from hereabouts_core.social import Event, Invitation, Mark, Other
from hereabouts_core.wire import Body, Page


class Hosting:
    """A client's `hosting`. In a series, `scope` picks this occurrence, this and the `following` ones, or `all`."""

    def __init__(self, app: Server, user_token: str) -> None:
        self._app = app
        self._token = user_token

    def create(self, event: NewEvent, *, key: str | None = None) -> Event:
        """Create an event, or a series and return its first occurrence. Calls with one `key` create it only once."""
        if key is not None and not (key and key.isascii() and key.isprintable() and key == key.strip()):
            raise UsageError("key should be printable ASCII with no space at either end, such as a UUID")
        key = key or uuid.uuid4().hex  # for this call's own retries
        return self._app.request(Event, "POST", "events", self._token, _as_given(event), idempotency_key=key)

    def events(self, *, community: str | None = None, series_id: str | None = None) -> list[Event]:
        """The events that this person hosts, newest first. Those of one series come earliest first."""
        return self._app.all_items(Page[Event], "events", self._token, community=community, series_id=series_id)

    def edit(self, event: Event, change: EventChange, *, scope: Scope = "one") -> Event:
        """Change the fields that `change` was given. None clears `description` or `details`."""
        return self._app.request(Event, "PATCH", _path(event), self._token, _as_given(change), params={"scope": scope})

    def cancel(self, event: Event, *, scope: Scope = "one") -> Event:
        return self._app.request(Event, "POST", _path(event, "cancel"), self._token, params={"scope": scope})

    def invite(self, event: Event, user_ids: Iterable[str], *, scope: Scope = "one") -> None:
        """Invite friends by name. Their devices still screen the invitation."""
        if isinstance(user_ids, str):
            raise UsageError("user_ids should be a list of ids, not one string")
        body = {"user_ids": list(user_ids)}
        self._app.send("POST", _path(event, "invitations"), self._token, body, params={"scope": scope})

    def guests(self, event: Event) -> list[Invitation]:
        """Those who have a seat or are on the waitlist."""
        return self._app.all_items(Page[Invitation], _path(event, "invitations"), self._token)

    def remove_guest(self, event: Event, user_id: str, *, scope: Scope = "one") -> None:
        """They lose their seat, and cannot come back before `undo_removal`."""
        self._app.send("DELETE", _path(event, "guests", user_id), self._token, params={"scope": scope})

    def removed_guests(self, event: Event) -> list[str]:
        return self._user_ids(_path(event, "removed-guests"))

    def undo_removal(self, event: Event, user_id: str, *, scope: Scope = "one") -> None:
        """It does not give their seat back."""
        self._app.send("DELETE", _path(event, "removed-guests", user_id), self._token, params={"scope": scope})

    def cohosts(self, event: Event) -> list[str]:
        return self._user_ids(_path(event, "cohosts"))

    def add_cohost(self, event: Event, user_id: str, *, scope: Scope = "one") -> None:
        self._app.send("PUT", _path(event, "cohosts", user_id), self._token, params={"scope": scope})

    def remove_cohost(self, event: Event, user_id: str, *, scope: Scope = "one") -> None:
        """The organizer may remove any co-host, and a co-host may step down."""
        self._app.send("DELETE", _path(event, "cohosts", user_id), self._token, params={"scope": scope})

    def hand_over(self, event: Event, user_id: str, *, scope: Scope = "one") -> Event:
        """Make a co-host the organizer. This person becomes a co-host."""
        body = {"user_id": user_id}
        return self._app.request(Event, "PUT", _path(event, "organizer"), self._token, body, params={"scope": scope})

    def attendance(self, event: Event) -> list[Mark]:
        """Who is marked as having come, or as absent."""
        return self._app.all_items(Page[Mark], _path(event, "attendance"), self._token)

    def mark_attendance(self, event: Event, user_id: str, *, came: bool = True) -> None:
        """From an hour before the start on. Someone with no seat is a walk-in."""
        self._app.send("PUT", _path(event, "attendance", user_id), self._token, {"came": came})

    def unmark_attendance(self, event: Event, user_id: str) -> None:
        self._app.send("DELETE", _path(event, "attendance", user_id), self._token)

    def _user_ids(self, path: str) -> list[str]:
        return [other.user_id for other in self._app.all_items(Page[Other], path, self._token)]


def _path(event: Event, *parts: str) -> str:
    return path_of("events", event.id, *parts)


def _as_given(body: Body) -> bytes:
    """A field that was given as None is sent as null, and one that was not given is left out."""
    return body.model_dump_json(exclude_unset=True).encode()
