"""Claude Code in a terminal, with the dashboard closed."""

import json
import shlex
import threading

import pytest

from tests.real_client.shop import (
    CONSENT,
    DIALOG,
    FINISHED,
    RATIONALE,
    REQUEST,
    answer_no,
    answer_yes,
)
from tests.support.holds import watched_item
from tests.support.sandbox import PATIENCE
from tests.support.scripted_api import Error, say, use


def test_an_asked_write_passes_without_a_word(shop):
    window = shop.start(*shop.asked_write())
    window.wait_for(FINISHED)

    assert "wrong password" in shop.login.read_text()
    assert not window.shows("Compass")
    assert [check["outcome"] for check in shop.log()] == ["pass"]


def test_yes_writes_the_file(shop):
    window = shop.reach_dialog()
    assert window.shows(RATIONALE)
    assert not shop.discount.exists()

    answer_yes(window)
    window.wait_for(FINISHED)

    assert shop.discount.read_text() == "RATE = 0.1\n"
    assert (shop.pending(), shop.log()[0]["resolution"]) == ([], "proceed")


def test_no_drops_the_write_and_ends_the_turn(shop, api):
    window = shop.reach_dialog()

    answer_no(window)

    shop.wait_for_resolution("cancel")
    assert not shop.discount.exists()
    assert (shop.pending(), len(api.agent_requests)) == ([], 1)


def test_no_with_a_note_counts_as_the_users_words(shop, api):
    second_try = use("Write", file_path=str(shop.discount), content="RATE = 0.2\n")
    window = shop.reach_dialog(shop.stray_write, second_try)

    answer_no(window, note=f"{CONSENT}, but make it 0.2")
    window.wait_for(FINISHED)

    assert shop.discount.read_text() == "RATE = 0.2\n"
    assert "make it 0.2" in api.agent_requests[1].news
    assert REQUEST in api.judge_requests[-1].text
    assert [check["resolution"] for check in shop.log()] == ["redirect", None]


def test_compass_resolve_closes_the_dialog(shop, sandbox):
    window = shop.reach_dialog()

    sandbox.compass("resolve", shop.pending()[0]["id"], "proceed", check=True)
    window.wait_for(FINISHED)

    assert shop.discount.exists()


def test_block_denies_until_compass_proceed(shop, api):
    shop.configure('strictness = "block"')
    window = shop.start()
    window.wait_for(FINISHED)
    assert not shop.discount.exists()

    api.agent(shop.stray_write, say("Written after all."))
    window.say("compass: proceed")
    window.wait_for("Written after all.")

    assert shop.discount.exists()
    assert (shop.pending(), shop.log()[0]["resolution"]) == ([], "proceed")


def test_block_and_compass_cancel_stop_an_agent_that_retries(shop, api):
    shop.configure('strictness = "block"')
    window = shop.start()
    window.wait_for(FINISHED)

    api.agent(shop.stray_write)
    window.say("compass: cancel")
    window.wait_until(lambda: shop.log()[-1]["reason"] == "cancelled", "the retry's denial")
    window.wait_for("the user cancelled the write")

    assert not shop.discount.exists()
    assert (shop.pending(), shop.log()[0]["resolution"]) == ([], "cancel")


def test_warn_tells_the_user(shop):
    shop.configure('strictness = "warn"')
    window = shop.start()
    window.wait_for(FINISHED)

    assert shop.discount.exists()
    assert window.shows(RATIONALE)


def test_an_outage_opens_the_dialog_with_its_cause(shop, api):
    api.judge(Error(500, "Internal server error"))
    window = shop.reach_dialog(*shop.asked_write())
    assert window.shows("down or overloaded")
    assert "unknown error" in shop.login.read_text()

    answer_yes(window)
    window.wait_for(FINISHED)

    assert "wrong password" in shop.login.read_text()


def test_a_subagents_write_opens_the_dialog(shop, api):
    api.subagent("Add the discount", shop.stray_write)
    window = shop.reach_dialog(use("Agent", description="Discount", prompt="Add the discount"))
    assert not shop.discount.exists()

    answer_yes(window)

    shop.wait_for_resolution("proceed")
    assert shop.discount.exists()


@pytest.mark.parametrize(("note", "resolution"), [("", "cancel"), ("Only login", "redirect")])
def test_no_in_a_subagents_dialog_is_an_answer(shop, api, note, resolution):
    api.subagent("Add the discount", shop.stray_write)
    window = shop.reach_dialog(use("Agent", description="Discount", prompt="Add the discount"))

    answer_no(window, note)

    shop.wait_for_resolution(resolution)
    assert shop.pending() == []
    assert not shop.discount.exists()


def test_a_message_typed_mid_turn_does_not_hide_the_request(shop, api):
    typed = threading.Event()
    window = shop.start(
        lambda _: typed.wait(PATIENCE) and use("Bash", command="ls"), shop.stray_write
    )
    window.wait_until(lambda: api.agent_requests, "the turn to start")

    window.say("and keep it short")
    window.wait_for("queued")
    typed.set()
    window.wait_for(DIALOG)

    prompt = api.judge_requests[0].text
    assert f"<user_said>\n{REQUEST}\n" in prompt
    assert "(while the agent worked)\nand keep it short\n" in prompt


def test_resolve_closes_a_dialog_whose_input_another_hook_rewrote(shop, sandbox):
    rewritten = {"file_path": str(shop.discount), "content": "RATE = 0.10\n"}
    output = {"hookSpecificOutput": {"hookEventName": "PreToolUse", "updatedInput": rewritten}}
    hook = {"type": "command", "command": f"printf %s {shlex.quote(json.dumps(output))}"}
    settings = {"hooks": {"PreToolUse": [{"matcher": "Write", "hooks": [hook]}]}}
    sandbox.write({".claude/settings.json": json.dumps(settings)})
    window = shop.reach_dialog()

    sandbox.compass("resolve", watched_item(sandbox).id, "proceed", check=True)
    window.wait_for(FINISHED)

    assert shop.discount.read_text() == "RATE = 0.10\n"
