import json
from datetime import UTC, datetime
from pathlib import Path

import httpx

from client_sdk import Client, Profile, Stay

# Your backend gives the phone a token and a ticket.
keys = json.loads(Path("data/credentials.json").read_text())
app, anonymizer = keys["app_url"], keys["anonymizer_url"]
backend, enroller = ({"Authorization": f"Bearer {keys[name]}"} for name in ("backend_key", "enrolment_key"))
token = httpx.post(f"{app}/v1/users", json={"id": "ben"}, headers=backend).json()["token"]
ticket = httpx.post(f"{anonymizer}/v1/tickets", headers=enroller).json()["ticket"]

with Client("ben.db", app_url=app, anonymizer_url=anonymizer, user_id="ben", user_token=token) as phone:
    phone.enrol(ticket, k=5)
    phone.upload_stays([Stay(arrived=datetime.now(UTC), lat=30.2672, lon=-97.7431)])
    phone.set_profile(Profile(birth_year=1994, activities={"hiking": "beginner"}))
    phone.send_report()  # noised here; the true profile stays on the device
    print(phone.status().why["waiting"])
