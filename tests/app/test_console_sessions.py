"""When a console cookie stops working."""

from contextlib import closing

import httpx

from app.console import session
from hereabouts_infra.runtime import keys
from hereabouts_infra.runtime.tokens import digest
from hereabouts_tools.deployment import backups
from tests.app.test_console import Console
from tests.world import wait_for


def request(method, url, cookie=None, **options):
    """With no cookie jar, as whoever copied a cookie would send it."""
    headers = {"Cookie": f"{session.COOKIE}={cookie}".encode()} if cookie is not None else {}
    return httpx.request(method, url, headers=headers, trust_env=False, verify=False, **options)


def sign_in(world, key=None, cookie=None):
    response = request("POST", f"{world.app_url}/console/sign-in", cookie, data={"key": key or world.backend.token})
    return response.cookies[session.COOKIE]


def opens(url, cookie):
    status = request("GET", f"{url}/console/people", cookie).status_code
    assert status in (200, 303)
    return status == 200


def test_signing_out_ends_that_session_for_every_copy_on_every_replica(world):
    _, replica_url = world.app_replica()
    cookie = sign_in(world)
    colleagues = sign_in(world)
    assert opens(world.app_url, cookie)
    assert opens(replica_url, cookie)
    assert request("POST", f"{replica_url}/console/sign-out", cookie).status_code == 303
    assert not opens(world.app_url, cookie)
    assert not opens(replica_url, cookie)
    assert opens(world.app_url, colleagues)


def test_signing_in_again_ends_the_session_that_it_replaces(sqlite_world):
    first = sign_in(sqlite_world)
    second = sign_in(sqlite_world, cookie=first)
    assert not opens(sqlite_world.app_url, first)
    assert opens(sqlite_world.app_url, second)


def test_revoking_a_key_ends_its_sessions_and_no_others(world):
    with world.app.database.write() as connection:
        second_key = keys.add(connection, "backend", world.now)
    wait_for(lambda: world.app.keys.role_of(second_key))
    kept = sign_in(world)
    revoked = sign_in(world, second_key)
    assert opens(world.app_url, revoked)
    with world.app.database.write() as connection:
        keys.revoke(connection, keys.key_id(digest(second_key)), world.now)
    wait_for(lambda: not opens(world.app_url, revoked), pause=0.1)
    assert opens(world.app_url, kept)


def test_expired_sessions_are_cleared_at_a_sign_in_and_by_the_worker(world):
    cookie = sign_in(world)
    world.now += session.LIFE - 1
    assert opens(world.app_url, cookie)
    world.now += 1
    assert not opens(world.app_url, cookie)
    sign_in(world)
    assert len(world.rows("app")["console_sessions"]) == 1
    world.wait(days=1)
    assert world.rows("app")["console_sessions"] == []


def test_nothing_in_the_database_is_a_cookie_and_no_odd_cookie_is_an_error(sqlite_world):
    cookie = sign_in(sqlite_world)
    rows = sqlite_world.rows("app")
    assert cookie not in str(rows)
    stored = [str(value) for row in [*rows["console_sessions"], *rows["keys"]] for value in row]
    for guess in [*stored, "", "é", '"\\000"', "9" * 4000]:
        assert not opens(sqlite_world.app_url, guess)
        assert request("POST", f"{sqlite_world.app_url}/console/sign-out", guess).status_code == 303
    assert opens(sqlite_world.app_url, cookie)


def test_a_backup_holds_no_session(sqlite_world, tmp_path):
    cookie = sign_in(sqlite_world)
    backups.back_up("app", sqlite_world.app.database, tmp_path / "app.backup")
    content = (tmp_path / "app.backup").read_bytes()
    assert digest(sqlite_world.backend.token).encode() in content
    assert digest(cookie).encode() not in content


def test_the_back_button_shows_nothing_after_signing_out(browser, sqlite_world):
    sqlite_world.user("ada")
    with closing(Console(browser, sqlite_world)) as console:
        console.sign_in()
        assert console.page.goto(f"{console.url}/person?id=ada").headers["cache-control"] == "no-store"
        console.tab_to("Sign out").enter()
        console.page.go_back()
        assert "Backend key" in console.text()
