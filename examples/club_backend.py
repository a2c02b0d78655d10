"""A hiking club's backend: it signs members up, posts a weekly hike, and turns the change feed into pushes.

It has no sign-in of its own, so it listens on this machine only.
"""

import argparse
import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote
from zoneinfo import ZoneInfo

import httpx
import uvicorn
from fastapi import FastAPI, HTTPException
from pydantic import BaseModel

POLL_SECONDS = 1
RETRY_SECONDS = 5
TRAILHEAD = {"lat": 30.2638, "lon": -97.7729}
TIMEZONE = ZoneInfo("America/Chicago")
COMMUNITY = "hikers"
ALERTS = {
    "invitation.accepted": "You have a seat.",
    "invitation.conditional": "You are in as soon as a friend is.",
    "invitation.promoted": "You have a seat now.",
    "invitation.unseated": "Your friends have dropped out, so you are waiting again.",
    "event.reminder": "Your hike is coming up.",
    "event.cancelled": "Your hike is cancelled.",
}
OTHER_ALERT = "There is news in the app."


class Member(BaseModel):
    id: str


class Friendship(BaseModel):
    user_a: str
    user_b: str


class WeeklyHike(BaseModel):
    organizer_id: str
    title: str
    meeting_point: str
    invite: list[str] = []  # by name, beside those whom the server picks


def connect(url: str, key: str) -> httpx.AsyncClient:
    return httpx.AsyncClient(base_url=f"{url}/v1", headers={"Authorization": f"Bearer {key}"}, trust_env=False)


def body_of(response: httpx.Response) -> Any:
    if response.is_error:
        raise HTTPException(response.status_code, response.json()["detail"])
    return response.json() if response.content else None


def push(change: dict[str, Any]) -> None:
    """Stands in for APNs or FCM."""
    if change["push"] == "visible":
        print(f"alert to {change['user_id']}: {ALERTS.get(change['kind'], OTHER_ALERT)}", flush=True)
    elif change["push"] == "wake":
        # They may not fit the event. Only their device knows whether to show anything.
        print(f"silent push to {change['user_id']}", flush=True)


async def follow_changes(app: httpx.AsyncClient, cursor: Path) -> None:
    """The cursor is saved after the pushes, so a crash may repeat one but never loses one."""
    while True:
        params = {"after": cursor.read_text()} if cursor.exists() else {}
        try:
            response = await app.get("changes", params=params)
            if response.status_code == 410:  # the cursor is older than the feed, so skip the weeks of stale pushes
                cursor.write_text("now")
                continue
            page = response.raise_for_status().json()
        except httpx.HTTPError as error:
            print(f"cannot read the change feed: {error}", flush=True)
            await asyncio.sleep(RETRY_SECONDS)
            continue
        for change in page["items"]:
            push(change)
        if page["next"]:
            # Written beside the cursor and then renamed, so that a crash leaves no half of one.
            draft = cursor.with_suffix(".new")
            draft.write_text(page["next"])
            draft.replace(cursor)
        else:
            await asyncio.sleep(POLL_SECONDS)


def build_club(data: Path) -> FastAPI:
    credentials = json.loads((data / "credentials.json").read_text())
    app = connect(credentials["app_url"], credentials["backend_key"])
    anonymizer = connect(credentials["anonymizer_url"], credentials["enrolment_key"])

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        async with app, anonymizer:
            follower = asyncio.create_task(follow_changes(app, data / "club.cursor"))
            yield
            follower.cancel()

    club = FastAPI(title="Hiking club", lifespan=lifespan)

    @club.post("/members", status_code=201)
    async def sign_up(member: Member) -> dict[str, str]:
        """Everything that a phone needs. An id that is taken gets a 409, so nobody gets a second ticket."""
        user = body_of(await app.post("users", json={"id": member.id, "discoverable": True}))
        body_of(await app.put(f"communities/{COMMUNITY}/members/{quote(member.id, safe='')}"))
        ticket = body_of(await anonymizer.post("tickets"))
        return {
            "app_url": credentials["app_url"],
            "anonymizer_url": credentials["anonymizer_url"],
            "user_id": user["id"],
            "user_token": user["token"],
            "ticket": ticket["ticket"],
        }

    @club.post("/friendships", status_code=204)
    async def befriend(friendship: Friendship) -> None:
        receipt = body_of(await app.post("imports/friendships", json={"friendships": [friendship.model_dump()]}))
        if receipt["rejected"]:
            raise HTTPException(422, receipt["rejected"][0]["reason"])

    @club.post("/hikes", status_code=201)
    async def post_weekly_hike(hike: WeeklyHike) -> dict[str, str]:
        """A series that starts tomorrow. Each hike goes on the members' boards five days ahead."""
        tomorrow = datetime.now(TIMEZONE) + timedelta(days=1)
        series = {
            "organizer_id": hike.organizer_id,
            "community": COMMUNITY,
            "title": hike.title,
            "details": hike.meeting_point,  # shown to hosts and those with seats only
            "starts_at": tomorrow.replace(hour=9, minute=0, second=0, microsecond=0).isoformat(),
            "repeat": "FREQ=WEEKLY;COUNT=12",
            "opens_days_ahead": 5,
            "capacity": 12,
            "min_friends": 1,
            "requirements": {"activity": "hiking"},
            "invite": hike.invite,
        }
        first = body_of(await app.post("events", json=series | TRAILHEAD))
        return {"event_id": first["id"], "series_id": first["series_id"]}

    return club


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="the folder of a running `hereabouts up`")
    parser.add_argument("--port", type=int, default=8080)
    options = parser.parse_args()
    uvicorn.run(build_club(options.data), host="127.0.0.1", port=options.port, access_log=False)
