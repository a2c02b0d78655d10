"""A club member's phone. The first run signs up; every run shows the invitations that the member fits."""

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


def run(name: str, activity: str, accept: bool, club_url: str, folder: Path) -> None:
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

        invitations = phone.invitations()
        if not invitations:
            print("No invitations.")
        for invitation in invitations:
            if invitation.status == "pending":
                print(phone.disclosure(invitation))
                if accept:
                    invitation = phone.accept(invitation)
            print(f"{invitation.event.title}: {invitation.status}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--data", type=Path, required=True, help="the phone's files go to DATA/phones/NAME")
    parser.add_argument("--activity", default="hiking", help="read on the first run only")
    parser.add_argument("--accept", action="store_true", help="accept every invitation that is shown")
    parser.add_argument("--club", default="http://127.0.0.1:8080", help="the address of club_backend.py")
    options = parser.parse_args()
    try:
        run(options.name, options.activity, options.accept, options.club, options.data / "phones" / options.name)
    except (HereaboutsError, httpx.HTTPError) as error:
        sys.exit(str(error))
