"""The values that the OpenAPI document shows in its answers."""

from hereabouts_core.default_schema import DEFAULT_SCHEMA

_ID = "5f0c8a1e9b3d4c7fa2e6d1b08c94e357"
_TOO_FEW = "too few members who are likely to fit would have 2 friends there"
_BOX = {"south": 30.2591, "west": -97.7563, "north": 30.278, "east": -97.7344}
_RING = [[-97.7563, 30.2591], [-97.7344, 30.2591], [-97.7344, 30.278], [-97.7563, 30.278], [-97.7563, 30.2591]]

EXAMPLES: dict[str, object] = {
    **dict.fromkeys(("id", "event_id", "invitation_id", "rebuild_id"), _ID),
    **dict.fromkeys(
        ("UserToken.id", "UserView.id", "NewUser.id", "organizer_id", "PairScore.user_id", "user_a"), "ada"
    ),
    **dict.fromkeys(("user_id", "other_id", "user_b"), "ben"),
    **{"token": "user_9VnQ0uYb6wKc", "token_id": "3fa4c1d29b7e", "community": "austin"},
    **{
        **_BOX,
        "usual_area": _BOX,
        "coordinates": [_RING],
        "end": "2026-06-06T19:00:00Z",
        "place": ["Austin", "Downtown"],
    },
    **{"Place.id": 12, "name": "Downtown", "layer": "neighbourhoods", "path": ["Austin", "Downtown"], "children": 4},
    **{"score": 0.5, "evidence": ["shared_cloaks", "mutual_friends"], "reason": None, "error": None},
    **{"title": "Saturday hike", "timezone": "America/Chicago", "lat": 30.2638, "lon": -97.7729, "capacity": 12},
    **{"seats_taken": 5, "min_friends": 2, "newcomer_share": 0.1, "strategy": "waves", "members_who_fit": 410},
    **{"requirements": {"activity": ["hiking"]}, "Shortfall.reason": _TOO_FEW, "seats": 2},
    **{"estimate": 1240, "low": 1105, "high": 1375, "total": 9200, "value": "20-24", "by_value": "female"},
    **{"Measure.estimate": 34.2, "Measure.low": 31.4, "Measure.high": 37.1, "epsilon": 1, "Change.id": "1042"},
    **{"Report.fields": {"age": ["25-29"], "activity": ["hiking"]}, "deleted": 14, "erased": [], "to_erase": []},
    **{"starts_at": "2036-06-07T14:00:00Z", "ends_at": "2036-06-07T16:00:00Z", "respond_by": "2036-06-07T14:00:00Z"},
    **{"Event.shortfall": None, "wave": 1, "InvitationDetail.reason": "acquainted", "friends_invited": 3},
    **{"preset": "balanced", "schema_id": _ID, "region": None, "delta": 1e-7, "budget_left": 3},
    **{"friends": ["ben"], "changes": [], "result": {"people": 9200, "ties": 180_000, "refitted": False}},
    **{"invitation_record": {"accepted": 3}, "Rebuild.status": "done"},
    **{name: [] for name in ("friend_requests_sent", "friend_requests_received", "blocks", "dismissals")},
    "already_reported": ["ben"],
    "schema_ids": [_ID],
    "ProfileSchema": DEFAULT_SCHEMA.model_dump(mode="json"),
    "get_calendar_file": "BEGIN:VCALENDAR\r\nBEGIN:VEVENT\r\nSUMMARY:Saturday hike\r\nEND:VEVENT\r\nEND:VCALENDAR\r\n",
}
