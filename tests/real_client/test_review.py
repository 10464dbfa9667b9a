"""Flags and checks behind the agent, with Claude Code in a terminal."""

import pytest

from tests.real_client.shop import FINISHED, RATIONALE, answer_yes
from tests.support.claude_code import put_on_path
from tests.support.sandbox import wait_for
from tests.support.scripted_api import score, use


def test_a_flagged_write_goes_ahead_without_a_word(shop, api):
    api.judge(score(0.85, "scope", RATIONALE))
    window = shop.start()
    window.wait_for(FINISHED)

    assert shop.discount.exists()
    assert not window.shows("Compass")
    [check] = shop.log()
    assert (check["outcome"], check["flagged"], check["rationale"]) == ("pass", True, RATIONALE)


@pytest.mark.parametrize("backend", ["anthropic", "claude"])
def test_an_objection_from_behind_holds_the_next_write(shop, sandbox, backend):
    put_on_path(sandbox)
    shop.configure(f"max_checks_per_turn = 0\nevaluator.n = 2\nevaluator.backend = '{backend}'")
    read, edit = shop.asked_write()
    extra = sandbox.project / "login_banner.py"

    def once_the_model_has_answered(_):
        wait_for(lambda: shop.log()[0]["reason"] != "unchecked", "the check behind")
        return edit

    stray = use("Write", file_path=str(extra), content="BANNER = 1\n")
    window = shop.reach_dialog(read, stray, once_the_model_has_answered)

    assert extra.exists()
    assert window.shows("login_banner.py")
    assert "unknown error" in shop.login.read_text()

    answer_yes(window)
    window.wait_for(FINISHED)

    assert "wrong password" in shop.login.read_text()
    assert [check["reason"] for check in shop.log()] == ["low_confidence", "earlier_write"]
