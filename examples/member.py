"""A club member's phone. The first run signs up; every run shows the events that the member fits."""

import argparse
import json
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import httpx

from client_sdk import Client, HereaboutsError, Profile, Stay


def account_of(name: str, club_url: str, saved: Path) -> dict[str, str]:
    """A real app keeps this in the platform's key store."""
    if not saved.exists():
        response = httpx.post(f"{club_url}/members", json={"id": name}, trust_env=False).raise_for_status()
        saved.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        saved.write_text(response.text)
    return dict(json.loads(saved.read_text()))


def run(name: str, activity: str, join: str | None, club_url: str, folder: Path) -> None:
    account = account_of(name, club_url, folder / "account.json")
    with Client(
        folder / "state.db",
        app_url=account["app_url"],
        anonymizer_url=account["anonymizer_url"],
        user_id=account["user_id"],
        user_token=account["user_token"],
    ) as phone:
        recovery_code = phone.enrol(account["ticket"])  # None if this phone is enrolled already
        if recovery_code:
            print(f"Welcome, {name}. Keep this recovery code: {recovery_code}")
            yesterday = datetime.now(UTC) - timedelta(days=1)
            phone.upload_stays([Stay(arrived=yesterday, lat=30.2672, lon=-97.7431)])
            phone.set_profile(Profile(birth_year=1994, activities={activity: "intermediate"}))
        phone.send_report()  # drawn once; later runs send the same report at no cost
        print(f"Stays waiting for a crowd: {phone.status().waiting}")

        show_events(phone, join)


def show_events(phone: Client, join: str | None) -> None:
    """The club's events are all on the board, so an invitation to one is only a nudge to look there."""
    board = phone.board()
    if not board:
        print("Nothing on the board.")
    replies = {invitation.event.id: invitation for invitation in phone.invitations() if invitation.status != "pending"}
    for event in board:
        reply = replies.get(event.id)
        if reply is None:
            print(phone.disclosure(event))
        if join:
            reply = phone.join_event(event, if_friends=join == "if-friends")
        if reply is None:
            print(f"{event.title}: open. Friends going: {event.friends_going}")
        elif reply.event.details:
            print(f"{event.title}: {reply.status}. Meet at: {reply.event.details}")
        else:
            print(f"{event.title}: {reply.status}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--data", type=Path, required=True, help="the phone's files go to DATA/phones/NAME")
    parser.add_argument("--activity", default="hiking", help="read on the first run only")
    parser.add_argument("--join", choices=["yes", "if-friends"], help="answer every event that is shown")
    parser.add_argument("--club", default="http://127.0.0.1:8080", help="the address of club_backend.py")
    options = parser.parse_args()
    try:
        run(options.name, options.activity, options.join, options.club, options.data / "phones" / options.name)
    except (HereaboutsError, httpx.HTTPError) as error:
        sys.exit(str(error))
