"""Writes the stores and programs in this folder. It runs on a checkout of commit 321ae07 only.

It is the record of how they were made. Never run it with later code, and never edit what it wrote: a store is worth
testing only while it holds what the release stored. Every key, token and person in them is made up.

    PYTHONPATH=. HEREABOUTS_TEST_POSTGRES_URL=postgresql://... python path/to/write_stores.py

It needs `pg_dump`. The story is played once on each kind of database, so each has its own keys and its own answers.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
from contextlib import closing
from dataclasses import asdict
from itertools import combinations
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from unittest import mock

import httpx
import numpy as np
from shapely import box

from anonymizer.service import build_worker
from client_sdk import Fix, PrivateZone, Profile, Shield, Stay
from hereabouts_core import tiles
from hereabouts_core.limits import DAY, HOUR, MINUTE, WEEK
from hereabouts_core.wire import to_time
from tests.app.test_stats import populate
from tests.conftest import PARTIES, Databases
from tests.manual import ROOT, code_blocks
from tests.world import CAFE, FAR_AWAY, NOON, PARK, World, command, rfc3339, stay

HERE = Path(__file__).parent
RELEASE = "321ae07"
END = NOON + 3 * WEEK  # a Wednesday at noon; the story is long enough for a stay to be dropped
MEMBERS = 150  # enough for a tile to pass the map's threshold
REQUESTS_TO_BE_COUNTED = 301  # a caller is counted in the database past a hundredth of the 30,000 a minute

LIBRARY = (51.52990, -0.12770)
GYM = (51.54400, -0.02200)
MUSEUM = (51.49670, -0.17640)
MARKET = (51.50550, -0.09100)
PRIVATE_ZONE = (51.58000, -0.23000)
# Three neighbours in one zoom-17 tile.
HOMES = {"hana": (51.46200, -0.21600), "hugo": (51.46210, -0.21590), "hedy": (51.46190, -0.21610)}

REGULARS = ["rita", "remy", "rosa", "rudi"]
WALKERS = ["wade", "wren", "wynn"]
CAFE_GUESTS = ["cara", "cole", "cyra"]
SHOPPERS = ["olga", "omar", "otto"]


def track(place, first, last):
    return [(time, *place) for time in range(first, last + 1, 5 * MINUTE)]


def bodies(fixes):
    return [{"time": rfc3339(time), "lat": lat, "lon": lon} for time, lat, lon in fixes]


def write_gzip(path, content):
    path.write_bytes(gzip.compress(content, mtime=0))


def write_json(path, content):
    path.write_text(json.dumps(content, indent=1, ensure_ascii=False) + "\n")


class Story:
    """Three weeks of a small deployment."""

    def __init__(self, world, scratch):
        self.world = world
        self.scratch = scratch
        self.people = {}
        self.secrets = {"keys": world.keys}
        self.expected = {"now": END, "homes": HOMES, "sent": {}, "events": {}}

    def play(self):
        self.replace_keys()
        self.load_places()
        self.import_members()
        self.sign_up()
        self.make_history()
        self.hold_a_past_event()
        self.wait_until(NOON + 15 * DAY)
        self.strand_a_stay()
        self.walk()
        self.fill_a_crowd_that_is_due_at_the_end()
        self.wait_until(END - HOUR)
        self.world.rebuild(full=True)
        self.world.now = END
        self.use_a_phone()
        self.hold_events()
        self.leave_uploads_waiting()
        self.leave_the_outbox_full()
        self.leave_codes_unused()
        self.record_answers()

    def wait_until(self, time):
        self.world.now = time
        self.world.wait()

    def hereabouts(self, *arguments):
        urls = {f"HEREABOUTS_{party.upper()}_DATABASE_URL": url for party, url in self.world.urls.items()}
        return command(*arguments, env=os.environ | urls)

    def upload(self, name, user_ids, body):
        self.expected["sent"][name] = body
        for user_id in user_ids:
            assert self.people[user_id].upload(body) == {"accepted": 1, "rejected": []}

    def send(self, name, fixes):
        self.expected["sent"][name] = bodies(fixes)
        for user_id in WALKERS:
            assert self.people[user_id].send(fixes)["rejected"] == []

    def replace_keys(self):
        self.secrets["added_keys"] = {}
        self.secrets["revoked_keys"] = {}
        for party, role in (("app", "backend"), ("anonymizer", "enrolment")):
            self.secrets["added_keys"][party] = self.hereabouts("keys", "add", party, role).stdout.strip()
            doomed = self.hereabouts("keys", "add", party, role)
            self.hereabouts("keys", "revoke", party, re.search(r"id is (\w+)", doomed.stdout + doomed.stderr)[1])
            self.secrets["revoked_keys"][party] = doomed.stdout.strip()

    def load_places(self):
        shapes = {"London": box(-0.5, 51.3, 0.3, 51.7), "Covent Garden": box(-0.135, 51.505, -0.11, 51.52)}
        features = [
            {"type": "Feature", "properties": {"name": name}, "geometry": shape.__geo_interface__}
            for name, shape in shapes.items()
        ]
        write_json(self.scratch / "districts.geojson", {"type": "FeatureCollection", "features": features})
        self.hereabouts("places", "load", self.scratch / "districts.geojson")

    def import_members(self):
        populate(self.world, MEMBERS, presets=("balanced", "strict", "paper"), home=CAFE, community="harriers")
        zoom, x, y = (int(each[0]) for each in tiles.unpack(tiles.locate(np.array(GYM[:1]), np.array(GYM[1:]), 14)))
        cloak = {"zoom": zoom, "x": x, "y": y, "start": rfc3339(NOON - DAY), "end": rfc3339(NOON - DAY + HOUR)}
        visits = [{"user_id": f"u{number}", **cloak} for number in range(MEMBERS)]
        assert self.world.backend("POST", "imports/visits", {"visits": visits})["rejected"] == []
        self.world.befriend(combinations([f"u{number}" for number in range(10)], 2))

    def sign_up(self):
        for user_id in [*REGULARS, *WALKERS, *CAFE_GUESTS, *SHOPPERS, *HOMES, "lone", "eve", "fay", "gone"]:
            self.people[user_id] = self.world.person(user_id)
        self.people["una"] = self.world.person("una", link=False)
        self.people["kim"] = self.world.person("kim", k=7, discoverable=False, community="harriers")
        self.people["kim"].device("PATCH", "devices/me", {"finest_zoom": 13})
        recovering = self.world.at_anonymizer(self.people["rita"].enrolment["recovery_code"])
        recovering("POST", "devices", {"name": "watch"})

    def make_history(self):
        met = [*REGULARS, "una", "gone"]
        self.upload("released_stay", met, stay(NOON - 2 * WEEK, CAFE))
        self.upload("second_released_stay", met, stay(NOON - WEEK, PARK))
        self.upload("dropped_stay", ["lone"], stay(NOON - WEEK, FAR_AWAY))
        assert self.people["lone"].upload(stay(NOON + WEEK))["accepted"] == 0
        self.world.release()
        self.world.backend("DELETE", "users/gone")
        self.world.befriend([("rita", "remy"), ("remy", "wade")])
        self.people["cara"].app("PUT", "users/cara/friends/rita")
        self.people["rita"].app("PUT", "users/rita/blocks/rudi")
        self.people["remy"].app("PUT", "users/remy/dismissals/rudi")

    def event(self, name, headers=None, **fields):
        body = {"organizer_id": "rita", "title": name, "starts_at": rfc3339(END + 2 * WEEK), "lat": PARK[0]}
        body |= {"lon": PARK[1], "capacity": 2, "min_friends": 0, "newcomer_share": 0} | fields
        made = self.world.backend.raw("POST", "events", body, headers).raise_for_status().json()
        self.expected["events"][name] = made["id"]
        return body

    def reply(self, name, user_id, reply):
        invitations = self.world.backend.items(f"events/{self.expected['events'][name]}/invitations")
        (theirs,) = (each for each in invitations if each["user_id"] == user_id)
        self.world.backend("POST", f"invitations/{theirs['id']}/{reply}")

    def hold_a_past_event(self):
        self.event("past", starts_at=rfc3339(NOON + 2 * DAY), invite=["remy", "rosa"])
        self.reply("past", "remy", "accept")

    def strand_a_stay(self):
        self.wait_until(END - 3 * DAY)
        self.upload("stranded_stay", ["lone"], stay(END - 2 * WEEK, FAR_AWAY))

    def walk(self):
        """By the end the park's fixes have been read, and the library's are the tail of an open stay."""
        self.wait_until(END - 27 * HOUR)
        self.send("read_fixes", track(PARK, END - 29 * HOUR, END - 29 * HOUR + 30 * MINUTE))
        self.send("tail_fixes", track(LIBRARY, END - 28 * HOUR, END - 28 * HOUR + 30 * MINUTE))

    def fill_a_crowd_that_is_due_at_the_end(self):
        self.wait_until(END - DAY)
        self.upload("outbox_stay", SHOPPERS, stay(END - DAY - 30 * MINUTE, MARKET))

    def use_a_phone(self):
        world = self.world
        token = world.user("pia").token
        phone = world.phone(self.scratch / "phone.db", "pia", token)
        recovery_code = phone.enrol(world.enroller("POST", "tickets")["ticket"], k=4)
        profile = Profile(birth_year=1994, sex="female", activities={"hiking": "advanced"}, home=PRIVATE_ZONE)
        phone.set_profile(profile)
        report = phone.send_report()
        phone.set_shield(Shield(zones=[PrivateZone(lat=PRIVATE_ZONE[0], lon=PRIVATE_ZONE[1])], blur_m=2000))
        blurred = stay(END - 10 * HOUR, MUSEUM, END - 9 * HOUR)
        assert phone.upload_stays([Stay(**blurred)]).accepted == 1

        self.event("hike", invite=["pia"], requirements={"activity": "hiking"})
        self.event("swim", invite=["pia"], requirements={"activity": "swimming"})
        (shown,) = phone.invitations()
        phone.accept(shown)

        def no_network(request):
            raise httpx.ConnectError("offline")

        offline = world.phone(
            self.scratch / "phone.db", "pia", token, transport=httpx.MockTransport(no_network), retries=0
        )
        offline.upload_stays([Stay(**stay(END - 8 * HOUR, MARKET)), Stay(**stay(END - 7 * HOUR, PRIVATE_ZONE))])
        fixes = [Fix(time=to_time(at), lat=lat, lon=lon) for at, lat, lon in track(GYM, END - HOUR, END)]
        with mock.patch("client_sdk._queue.time", SimpleNamespace(time=lambda: END)):
            assert offline.upload_fixes(fixes).queued == 2

        (self.scratch / "phone-export").write_bytes(phone.export_state())
        self.secrets["phone"] = {"user_id": "pia", "user_token": token, "recovery_code": recovery_code}
        self.expected["phone"] = {
            "profile": profile.model_dump(mode="json"),
            "report": report.model_dump(mode="json"),
            "statement": asdict(phone.privacy_statement()),
            "blurred_stay": blurred,
        }

    def hold_events(self):
        headers = {"Idempotency-Key": "picnic-1"}
        body = self.event("picnic", headers, invite=["remy", "rosa", "wade", "wren", "wynn", "cole"])
        self.expected["sent"]["picnic"] = {"headers": headers, "body": body}
        self.reply("picnic", "wren", "accept")
        self.reply("picnic", "wren", "withdraw")
        for user_id in ("remy", "rosa", "wade"):
            self.reply("picnic", user_id, "accept")
        self.reply("picnic", "wynn", "decline")

        self.event("called off", invite=["remy"])
        self.world.backend("POST", f"events/{self.expected['events']['called off']}/cancel")
        self.event("club run", organizer_id="u0", capacity=4, min_friends=2, requirements={"age": "20-59"})

    def leave_uploads_waiting(self):
        self.upload("cafe_stay", CAFE_GUESTS, stay(END - 110 * MINUTE, CAFE, END - 80 * MINUTE))
        for user_id, home in HOMES.items():
            self.upload(f"night_of_{user_id}", [user_id], stay(END - 14 * HOUR, home, END - 5 * HOUR))
            self.upload(f"errand_of_{user_id}", [user_id], stay(END - 50 * MINUTE, home, END - 20 * MINUTE))
        self.send("waiting_fixes", track(GYM, END - 2 * HOUR, END - 90 * MINUTE))
        self.send("backdated_fixes", track(MUSEUM, END - 5 * DAY, END - 5 * DAY + 30 * MINUTE))

    def leave_the_outbox_full(self):
        """Eve's erasure has yet to reach the app, and Fay's has yet to reach the anonymizer."""
        assert build_worker(self.world.anonymizer).run_one("release")
        self.people["eve"].device("DELETE", "devices/me")
        self.world.backend("DELETE", "users/fay")

    def leave_codes_unused(self):
        self.secrets["ticket"] = self.world.enroller("POST", "tickets")["ticket"]
        self.secrets["link_code_of_una"] = self.people["una"].device("POST", "devices/me/link-codes")["link_code"]
        self.people["newt"] = self.world.person("newt")
        self.secrets["used_link_code"] = self.people["newt"].enrolment["link_code"]
        self.secrets["people"] = {
            user_id: {
                "user_token": person.app.token,
                "device_token": person.enrolment["device_token"],
                "recovery_code": person.enrolment["recovery_code"],
            }
            for user_id, person in self.people.items()
        }

    def record_answers(self):
        world = self.world
        world.backend("POST", "stats/snapshots")
        rebuild = world.backend("POST", "ties/rebuilds")
        living = [user_id for user_id in self.people if user_id not in ("eve", "fay", "gone")]
        events = self.expected["events"].values()
        figures = [
            *("count?activity=hiking", "count?age=20-39&community=harriers", "count?area=a1&region=9/255/170"),
            *("histogram?field=age", "table?field=level&by=sex", "mean?field=age", "quantile?field=age", "map"),
        ]
        relations = ("friends", "friend-requests", "blocks", "tokens")
        # Each topic lists who asks, and for what. A user id stands for that user's token, or their device's.
        topics = {
            "accounts": [
                *(("backend", f"users/{user_id}") for user_id in ("u0", f"u{MEMBERS - 1}", "eve", "pia")),
                *((user_id, f"users/{user_id}") for user_id in living),
                *(("rita", f"users/rita/{relation}") for relation in relations),
                ("backend", "users/u0/friends"),
            ],
            "visits": [
                *((user_id, f"users/{user_id}/visits") for user_id in ("rita", "wade", "olga", "una")),
                ("backend", "users/u0/visits"),
                ("backend", "places"),
            ],
            "reports": [("backend", f"users/{user_id}/profile") for user_id in ("u0", "u1", "u2", "pia")],
            "statistics": [("anyone", f"stats/{figure}") for figure in figures],
            "events": [
                ("backend", "events"),
                *(("backend", f"events/{event_id}/invitations") for event_id in events),
                ("remy", "users/remy/invitations"),
            ],
            "feed": [("backend", "changes?limit=1000")],
            "devices": [("rita", "devices"), ("kim", "devices/me"), ("rita", "devices/me")],
            "ties": [
                *((who, f"users/{user_id}/ties") for user_id in REGULARS for who in ("backend", user_id)),
                ("backend", f"ties/rebuilds/{rebuild['id']}"),
            ],
            "exports": [("remy", "users/remy/export"), ("rita", "devices/me/export")],
            "waiting": [(user_id, "devices/me") for user_id in ("lone", "wade", "cara", "olga", *HOMES)],
        }
        self.expected["answers"] = {
            topic: [{"who": who, "path": path, "answer": self.ask(who, path)} for who, path in questions]
            for topic, questions in topics.items()
        }
        for _ in range(REQUESTS_TO_BE_COUNTED):
            self.people["newt"].status()
            self.ask("newt", "users/newt")

    def ask(self, who, path):
        if who in ("backend", "anyone"):
            return getattr(self.world, who)("GET", path)
        if path.startswith("devices"):
            return self.people[who].device("GET", path)
        return self.people[who].app("GET", path)


def dump(url):
    """Plain statements, with no comment and no command that only psql knows."""
    options = ["--no-owner", "--no-privileges", "--no-comments", "--rows-per-insert=100"]
    text = subprocess.run(["pg_dump", *options, url], capture_output=True, text=True, check=True).stdout
    return "".join(f"{line}\n" for line in text.splitlines() if line and not line.startswith(("--", "\\")))


def write_stores(kind, scratch):
    folder = HERE / kind
    folder.mkdir(exist_ok=True)
    with closing(Databases(kind, scratch)) as databases:
        with closing(World(databases.migrated())) as world:
            story = Story(world, scratch)
            story.play()
            for party in PARTIES:
                empty = [table for table, rows in world.rows(party).items() if not rows]
                assert not empty, f"the {party} has no rows in {empty}"
                story.hereabouts("backup", party, "--out", scratch / f"{party}-backup.sqlite")
        assert not list(scratch.glob("*-wal"))
        for party, url in world.urls.items():
            if kind == "sqlite":
                write_gzip(folder / f"{party}.sqlite.gz", Path(url.removeprefix("sqlite:///")).read_bytes())
            else:
                write_gzip(folder / f"{party}.sql.gz", dump(url).encode())
    for name in ("app-backup.sqlite", "anonymizer-backup.sqlite", "phone.db", "phone-export"):
        write_gzip(folder / f"{name}.gz", (scratch / name).read_bytes())
    write_json(folder / "secrets.json", story.secrets)
    write_json(folder / "expected.json", story.expected)


def freeze_programs():
    folder = HERE / "programs"
    (folder / "examples").mkdir(parents=True, exist_ok=True)
    for example in ROOT.glob("examples/*.py"):
        shutil.copy(example, folder / "examples")
    blocks = {
        "readme.sh": ("README.md", "bash"),
        "readme.py": ("README.md", "python"),
        "tutorial.sh": ("docs/tutorial.md", "bash"),
        "sdk.py": ("docs/sdk.md", "python"),
        "examples.sh": ("examples/README.md", "sh"),
    }
    for name, (page, language) in blocks.items():
        (folder / name).write_text("\n".join(code_blocks(page, language)))


if __name__ == "__main__":
    differences = subprocess.run(["git", "diff", "--quiet", RELEASE, "--", ".", ":!tests/released"], cwd=ROOT)
    assert differences.returncode == 0, f"this is not a checkout of {RELEASE}"
    freeze_programs()
    for database_kind in ("sqlite", "postgres"):
        with TemporaryDirectory() as temporary:
            write_stores(database_kind, Path(temporary))
