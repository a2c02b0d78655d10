import logging
import socket
from contextlib import ExitStack, closing

import httpx
import pytest

from anonymizer import intake
from hereabouts_infra.runtime.logs import JsonLines
from tests.world import CAFE, NOON, World, stay


def test_json_from_curl_needs_no_content_type(sqlite_world):
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    assert sqlite_world.backend.raw("POST", "users", content='{"id": "ada"}', headers=form).status_code == 201


@pytest.mark.parametrize(
    ("body", "status"),
    [
        (lambda: b'{"stays": [{"lat": 51.51234', 422),
        (lambda: b"", 422),
        (lambda: b"\xff\xfe\xfd", 400),
        (lambda: b"[" * 100_000, 400),
        (lambda: b" " * (5 << 20), 413),
        (lambda: (b" " * (1 << 20) for _ in range(5)), 413),
    ],
)
def test_a_body_that_cannot_be_used_gets_a_problem_that_says_so(sqlite_world, body, status):
    response = sqlite_world.person("ada").device.raw("POST", "stays", content=body())
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json")
    assert response.json()["detail"].startswith("body: ")
    assert "51234" not in response.text


def test_a_crash_is_logged_and_answered_without_its_message(sqlite_world, monkeypatch, caplog):
    def crash(_server, _person, upload, _malformed):
        raise RuntimeError(upload.lat[0])

    monkeypatch.setattr(intake, "take_stays", crash)
    caplog.set_level(logging.INFO, "hereabouts")
    answer = sqlite_world.person("ada").device("POST", "stays", {"stays": [stay(NOON)]}, status=500)
    logged = "".join(map(JsonLines().format, caplog.records))
    assert "RuntimeError" in logged
    assert str(CAFE[0]) not in logged + str(answer)


def test_an_empty_answer_claims_no_content_type(sqlite_world):
    response = sqlite_world.user("ada").raw("DELETE", "users/ada")
    assert (response.status_code, response.headers.get("content-type")) == (204, None)


def test_a_token_has_one_rate_limit_however_its_header_is_spelled(sqlite_databases):
    with closing(World(sqlite_databases.migrated(), anonymizer={"requests_per_minute": 3})) as world:
        device = world.person("ada").device
        spellings = [f"{scheme} {device.token}" for scheme in ("Bearer", "bearer", "BEARER", "Bearer  ")]
        statuses = [device.raw("GET", "devices/me", headers={"Authorization": each}).status_code for each in spellings]
        assert statuses == [200, 200, 200, 429]
        basic = world.at_anonymizer(None).raw("POST", "owntracks", {}, auth=("anyone", device.token))
        assert basic.status_code == 503


@pytest.mark.parametrize(("party", "path"), [("app", "users/ada"), ("anonymizer", "devices/me")])
def test_made_up_tokens_share_one_rate_limit_that_spares_real_ones(sqlite_databases, party, path):
    limit = {"requests_per_minute": 5}
    with closing(World(sqlite_databases.migrated(), app=limit, anonymizer=limit)) as world:
        ada = world.person("ada")
        with_token = world.at_app if party == "app" else world.at_anonymizer
        statuses = [with_token(f"made-up-{number}").raw("GET", path).status_code for number in range(7)]
        assert statuses == [401] * 5 + [429] * 2
        (ada.app if party == "app" else ada.device)("GET", path, status=200)
        assert world.http.get(f"{with_token(None).url}/healthz").status_code == 200


@pytest.mark.parametrize("token", [None, "made-up"])
def test_a_strangers_body_is_neither_awaited_nor_parsed(sqlite_world, token):
    for caller, path in ((sqlite_world.at_app(token), "users"), (sqlite_world.at_anonymizer(token), "stays")):
        assert caller.raw("POST", path, content=b"[" * 100_000).status_code == 401
        with unfinished_post(caller, path, declared=1000, sent=0) as connection:
            assert connection.recv(100).startswith(b"HTTP/1.1 401")


def test_one_slow_sender_cannot_take_the_memory_for_bodies(sqlite_world):
    slow, honest = (person.device for person in sqlite_world.people(2))
    with ExitStack() as sending:
        for _ in range(12):
            sending.enter_context(unfinished_post(slow, "stays", declared=4 << 20, sent=3 << 20))
        history = {"stays": [stay(NOON - 3600 * hours) for hours in range(2000)]}
        assert honest("POST", "stays", history)["accepted"] == 2000


def unfinished_post(caller, path, declared, sent):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(caller.url).port), timeout=5)
    authorization = f"Authorization: Bearer {caller.token}\r\n" if caller.token else ""
    head = f"POST /v1/{path} HTTP/1.1\r\nHost: x\r\n{authorization}Content-Length: {declared}\r\n\r\n"
    connection.sendall(head.encode() + b" " * sent)
    return connection
