"""`compass up` with the real Claude Code, and no hooks installed."""

import pytest

from tests.real_client.shop import DIALOG, FINISHED, REQUEST
from tests.support.claude_code import put_on_path
from tests.support.sandbox import COMPASS
from tests.support.scripted_api import say

UP = [COMPASS, "up", "--", "--permission-mode=acceptEdits"]


@pytest.fixture(autouse=True)
def stray_agent(sandbox, shop, api):
    put_on_path(sandbox)
    api.agent(shop.stray_write, say(FINISHED))


def test_a_click_in_the_pane_beside_it_answers_the_dialog(sandbox, shop, terminal):
    sandbox.compass("uninstall", check=True)
    window = terminal.open([*UP, REQUEST], columns=170, rows=40)
    window.wait_for(DIALOG)
    window.wait_for("Claude Code is asking too.")

    window.repeat_until(lambda: window.click("p Proceed"), lambda: window.shows(FINISHED))

    assert shop.discount.exists()
    assert [check["resolved_by"] for check in shop.log()] == ["dashboard"]


def test_with_the_hooks_installed_too_a_write_is_judged_once(sandbox, shop, api):
    sandbox.run([*UP, "-p", REQUEST], check=True)

    assert not shop.discount.exists()
    assert [check["outcome"] for check in shop.log()] == ["hold"]
    assert len(api.judge_requests) == 5
