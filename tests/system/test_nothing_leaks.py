"""Run the real processes, then look through everything that the app holds and that either server logged."""

import struct
from contextlib import ExitStack
from datetime import UTC, datetime

import httpx

from client_sdk import Client, Profile, Stay
from hereabouts_core.wire import to_time
from hereabouts_tools.deployment.remote import Remote
from hereabouts_tools.deployment.stack import Stack
from tests.world import CAFE, NOON, rfc3339

BIRTH_YEAR = datetime.now(UTC).year - 32


def spellings_of_position(degrees):
    whole = [round(degrees * 10**digits) for digits in (7, 6)]
    packed = [struct.pack(f"{order}d", degrees) for order in "<>"]
    return [
        f"{abs(degrees):.7f}"[:-2].encode(),
        *packed,
        *(struct.pack(f"{o}i", each) for o in "<>" for each in whole[:1]),
    ]


def spellings_of_time(time):
    return [str(time).encode(), rfc3339(time)[:-1].encode(), struct.pack(">i", time), struct.pack("<i", time)]


def found_in(files, needles):
    return [
        (file.name, needle)
        for file in files
        for content in [file.read_bytes()]
        for needle in needles
        if needle in content
    ]


def test_no_position_exact_time_or_true_profile_reaches_the_app_or_a_log(tmp_path):
    positions, times, reports, tokens = [], [], {}, []
    with Stack(tmp_path / "data") as stack, ExitStack() as opened:
        keys = stack.credentials
        backend = opened.enter_context(Remote(keys.app_url, keys.backend_key))
        urls = {"app_url": keys.app_url, "anonymizer_url": keys.anonymizer_url}
        for number in range(30):
            name, arrived = f"user{number}", NOON + 61 * number + 7
            lat, lon = CAFE[0] + number * 1.37e-5, CAFE[1] - number * 1.91e-5
            tokens.append(backend.call("POST", "users", {"id": name, "discoverable": True})["token"])
            with Client(tmp_path / name, user_id=name, user_token=tokens[-1], **urls) as phone:
                tokens.append(phone.enrol(keys.enrolment_key))
                phone.upload_stays([Stay(arrived=to_time(arrived), left=to_time(arrived + 601), lat=lat, lon=lon)])
                phone.set_profile(Profile(birth_year=BIRTH_YEAR, sex="female", activities={"climbing": "advanced"}))
                reports[name] = phone.send_report().fields
                phone_enrolled_at = phone.devices()[0].enrolled_at
            positions += spellings_of_position(lat) + spellings_of_position(lon)
            times += spellings_of_time(arrived) + spellings_of_time(arrived + 601)
        httpx.post(f"{keys.anonymizer_url}/v1/{lat}?lat={lat}", content=f"{lat}", trust_env=False)
        anonymizer_files = list((stack.data / "anonymizer").iterdir())
        assert found_in(anonymizer_files, positions + times) == []
        enrolled_at = int(phone_enrolled_at.timestamp())
        assert found_in(anonymizer_files, spellings_of_time(enrolled_at)), "the scan must be able to see a stored time"

        with Remote(keys.anonymizer_url, keys.operator_key) as operator:
            assert operator.call("POST", "releases")["released"] == 30
        backend.rebuild_ties()
        backend.call("POST", "stats/snapshots")
        assert {name: backend.call("GET", f"users/{name}/profile")["fields"] for name in reports} == reports
        assert len({tuple(fields["age"]) for fields in reports.values()}) > 3

        everything = [file for file in stack.data.rglob("*") if file.is_file() and not file.name.endswith("-shm")]
        logs = [file for file in everything if file.suffix == ".log"]
        assert len(found_in(logs, [b"/v1/stays", b"/v1/deliveries"])) == 2
        assert found_in(everything, positions + times + [b"birth_year"] + [each.encode() for each in tokens]) == []
        assert found_in(logs, [b"climbing", b"female", b"30-34", keys.backend_key.encode()]) == []
