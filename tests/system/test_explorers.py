import re

import pytest

from tests.app.test_events import hike
from tests.system.test_credentials import operations


def test_the_apps_examples_work_as_they_stand(sqlite_world):
    world = sqlite_world
    world.now += 30 * 86_400
    world.user("ben")
    world.user("m0")
    sent, event = 0, world.backend("POST", "events", hike(starts_at="2036-01-01T10:00:00Z"))
    for method, template, body in operations(world, world.app_url):
        path = template.replace("{user_id}", "ada").replace("{other}", "ben").replace("{event_id}", event["id"])
        if body is not None and "{" not in path and not path.endswith("/link"):
            (world.courier if path == "deliveries" else world.backend)(method, path, body)
            sent += 1
    assert sent >= 15


def test_the_anonymizers_examples_work_as_they_stand(sqlite_world):
    sqlite_world.now += 30 * 86_400
    device = sqlite_world.person("ada").device
    for method, path, body in operations(sqlite_world, sqlite_world.anonymizer_url):
        if path == "owntracks":
            assert device.raw(method, path, body, auth=("me", device.token)).json() == []
        elif body is not None:
            (sqlite_world.enroller if path == "devices" else device)(method, path, body)
    status = device("GET", "devices/me")
    assert (status["waiting"], status["fixes_waiting"]) == (1, 4)
    assert status["why"]["refused"] == status["why"]["refused_fixes"] == {}


@pytest.mark.parametrize(
    ("caller", "scheme", "operation"),
    [("backend", "token", "create_user"), ("enroller", "enrolment_key", "enrol_device")],
)
def test_an_explorer_authorizes_and_sends_its_example_with_no_other_host(
    sqlite_world, browser, caller, scheme, operation
):
    caller, page, trouble = getattr(sqlite_world, caller), browser.new_page(), []
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("request", lambda request: request.url.startswith((caller.url, "data:")) or trouble.append(request.url))
    page.goto(f"{caller.url}/docs")
    page.locator("button.authorize").click()
    form = page.locator(".auth-container", has=page.locator("code", has_text=re.compile(f"^{scheme}$")))
    form.locator("input").fill(caller.token)
    form.get_by_role("button", name="Apply credentials").click()
    page.locator(".close-modal").click()
    block = page.locator(f"[id$='-{operation}']")
    block.locator(".opblock-summary-control").click()
    block.locator("textarea").wait_for()
    block.get_by_role("button", name="Execute").click()
    assert block.locator(".live-responses-table tbody .response-col_status").inner_text() == "201"
    page.close()
    assert trouble == []
