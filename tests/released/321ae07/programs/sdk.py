import json
from pathlib import Path

import httpx

keys = json.loads(Path("data/credentials.json").read_text())


def post(server, path, key, body=None):
    url, headers = f"{keys[server]}/v1/{path}", {"Authorization": f"Bearer {keys[key]}"}
    return httpx.post(url, json=body, headers=headers, trust_env=False).raise_for_status().json()


token = post("app_url", "users", "backend_key", {"id": "mia", "discoverable": True})["token"]
ticket = post("anonymizer_url", "tickets", "enrolment_key")["ticket"]

from client_sdk import Client

account = dict(app_url=keys["app_url"], anonymizer_url=keys["anonymizer_url"], user_id="mia", user_token=token)
phone = Client("phone/state.db", **account)
recovery_code = phone.enrol(ticket, k=5)

from datetime import UTC, datetime, timedelta

from client_sdk import PrivateZone, Shield, Stay

phone.set_shield(Shield(zones=[PrivateZone(lat=30.3005, lon=-97.7001, radius_m=300)]))

yesterday = datetime.now(UTC) - timedelta(days=1)
cafe = Stay(arrived=yesterday, left=yesterday + timedelta(hours=1), lat=30.2672, lon=-97.7431)
home = Stay(arrived=yesterday + timedelta(hours=2), lat=30.3004, lon=-97.7002)
upload = phone.upload_stays([cafe, home])
print(upload.accepted, upload.kept_private, upload.queued)  # 1 1 0

from client_sdk import derive_profile, read_history

history = read_history("exports")
phone.upload_history(history)
phone.set_profile(derive_profile(history, timezone="America/Chicago", birth_year=1994, sex="female"))
report = phone.send_report()
print(phone.privacy_statement())

post("app_url", "users", "backend_key", {"id": "noor"})
event = {"organizer_id": "noor", "title": "Lake run", "starts_at": "2036-06-07T09:00:00-05:00", "invite": ["mia"]}
event |= {"lat": 30.26, "lon": -97.77, "capacity": 8, "min_friends": 1, "requirements": {"activity": "running"}}
post("app_url", "events", "backend_key", event)

for invitation in phone.invitations():
    print(phone.disclosure(invitation))  # Answering tells the app that your activity includes running.
    print(phone.accept(invitation).status)  # accepted, or waitlisted

import asyncio

from client_sdk import AsyncClient


async def move(exported: bytes) -> None:
    async with AsyncClient(Client("new-phone/state.db", **account)) as new_phone:
        await new_phone.import_state(exported)
        print(await new_phone.send_report() == report)  # True, and it costs nothing


asyncio.run(move(phone.export_state()))
phone.close()
