"""The values that the OpenAPI document shows in its answers."""

_ID = "5f0c8a1e9b3d4c7fa2e6d1b08c94e357"

EXAMPLES: dict[str, object] = {
    **dict.fromkeys(("id", "event_id", "invitation_id", "rebuild_id"), _ID),
    **dict.fromkeys(
        ("UserToken.id", "UserView.id", "NewUser.id", "organizer_id", "PairScore.user_id", "user_a"), "ada"
    ),
    **dict.fromkeys(("user_id", "other_id", "user_b"), "ben"),
    **{"token": "user_9VnQ0uYb6wKc", "token_id": "3fa4c1d29b7e", "community": "austin"},
    **{"south": 30.2591, "west": -97.7563, "north": 30.278, "east": -97.7344, "place": ["Austin", "Downtown"]},
    **{"Place.id": 12, "name": "Downtown", "layer": "neighbourhoods", "path": ["Austin", "Downtown"], "children": 4},
    **{"score": 0.5, "evidence": ["shared_cloaks", "mutual_friends"], "reason": None, "error": None},
    **{"title": "Saturday hike", "timezone": "America/Chicago", "lat": 30.2638, "lon": -97.7729, "capacity": 12},
    **{"seats_taken": 5, "min_friends": 2, "newcomer_share": 0.1, "strategy": "waves", "members_who_fit": 410},
    **{"requirements": {"activity": ["hiking"]}, "Shortfall.reason": "too few members are likely to fit", "seats": 2},
    **{"estimate": 1240, "low": 1105, "high": 1375, "total": 9200, "value": "20-24", "by_value": "female"},
    **{"Measure.estimate": 34.2, "Measure.low": 31.4, "Measure.high": 37.1, "epsilon": 1, "Change.id": "1042"},
    **{"Report.fields": {"age": ["25-29"], "activity": ["hiking"]}, "deleted": 14, "erased": [], "to_erase": []},
}
