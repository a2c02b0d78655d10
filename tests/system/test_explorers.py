import re

import pytest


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
