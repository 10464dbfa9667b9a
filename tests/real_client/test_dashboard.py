"""Claude Code in one terminal, and the dashboard in another."""

import pytest

from tests.real_client.shop import (
    CONSENT,
    DIALOG,
    FINISHED,
    RATIONALE,
    REQUEST,
    answer_yes,
    clarify,
)
from tests.support.scripted_api import say, score, use
from tests.support.terminal import command_of, is_running


@pytest.fixture(params=["ask", "block"])
def held(request, shop):
    """Both windows, while the stray write waits: in a dialog, or in its own hook."""
    shop.configure(f'strictness = "{request.param}"')
    dashboard = shop.open_dashboard()
    window = shop.reach_dialog() if request.param == "ask" else shop.start()
    dashboard.wait_for(RATIONALE)
    assert not shop.discount.exists()
    return window, dashboard


def waiting_hooks(window):
    children = window.process.children(recursive=True)
    return [child for child in children if "hooks/client.py" in command_of(child)]


def test_proceed(shop, held):
    window, dashboard = held
    assert dashboard.shows("0.30")

    dashboard.press_until("p", lambda: window.shows(FINISHED))

    assert shop.discount.read_text() == "RATE = 0.1\n"
    assert (shop.pending(), shop.log()[0]["resolution"]) == ([], "proceed")


def test_cancel(shop, held, api):
    window, dashboard = held

    dashboard.press_until("x", lambda: not shop.pending())
    window.wait_until(lambda: not window.shows(DIALOG) and not window.shows("esc to interrupt"))

    assert not shop.discount.exists()
    assert (shop.log()[0]["resolution"], len(api.agent_requests)) == ("cancel", 1)


def test_a_clarification_that_passes_releases_the_write(shop, held, api):
    window, dashboard = held

    clarify(dashboard, CONSENT)
    window.wait_for(FINISHED)

    assert shop.discount.exists()
    assert REQUEST in api.judge_requests[-1].text
    assert shop.agent_has_heard(CONSENT)
    assert shop.log()[0]["resolution"] == "clarify"


def test_after_a_failed_recheck_more_text_refuses_the_write(shop):
    dashboard = shop.open_dashboard()
    window = shop.reach_dialog()
    dashboard.wait_for(RATIONALE)

    clarify(dashboard, "I meant the message")
    dashboard.wait_for("0.30 → 0.30")
    assert window.shows(DIALOG)
    clarify(dashboard, "Leave billing alone")
    window.wait_for(FINISHED)

    assert not shop.discount.exists()
    assert shop.agent_has_heard("I meant the message")
    assert shop.agent_has_heard("Leave billing alone")


def test_the_dialog_wins_over_a_late_answer(shop, sandbox):
    started, go_on = sandbox.root / "tmp/started", sandbox.root / "tmp/go-on"
    slow = f"touch {started}; until [ -e {go_on} ]; do sleep 0.1; done; touch billing/discount.py"
    dashboard = shop.open_dashboard()
    window = shop.reach_dialog(use("Bash", command=slow))
    answer_yes(window)
    window.wait_until(started.exists, "the command to start")

    dashboard.press_until("x", lambda: not shop.pending())
    window.wait_until(lambda: not waiting_hooks(window), "the dialog's hook to end")
    go_on.touch()
    window.wait_for(FINISHED)

    assert shop.discount.exists()
    assert shop.log()[0]["resolution"] == "proceed"
    dashboard.wait_for("dialog was answered first")


def test_an_unattended_run_can_wait_for_the_dashboard(shop, claude, api):
    shop.configure("intervention.wait_unattended = true")
    dashboard = shop.open_dashboard()
    api.agent(shop.stray_write)
    run = claude.start(REQUEST)
    dashboard.wait_for(RATIONALE)

    dashboard.press_until("p", lambda: run.poll() is not None)

    assert shop.discount.exists()


def test_killing_claude_code_leaves_nothing_waiting(shop, held):
    window, _ = held

    hooks = window.wait_until(lambda: waiting_hooks(window), "a hook to wait")
    window.process.kill()

    window.wait_until(lambda: not any(map(is_running, hooks)), "the hook to end")
    assert shop.pending() == []
    assert not shop.discount.exists()


def test_killing_the_dashboard_decides_nothing(shop):
    shop.configure('strictness = "block"')
    dashboard = shop.open_dashboard()
    window = shop.start()
    dashboard.wait_for(RATIONALE)

    dashboard.process.kill()
    window.wait_for(FINISHED)

    assert not shop.discount.exists()
    assert len(shop.pending()) == 1


def test_a_turn_is_watched_and_undone_and_the_agent_is_told(shop, sandbox, api):
    api.judge(score(0.98))
    sandbox.write({"notes.txt": "only here\n", "tidy.sh": "rm notes.txt\n"})
    dashboard = shop.open_dashboard()
    window = shop.start(*shop.asked_write(), use("Bash", command="sh tidy.sh"))
    window.wait_for(FINISHED)
    dashboard.wait_for("Last turn")
    dashboard.wait_for("D notes.txt")

    dashboard.press("u")
    dashboard.wait_for("y Undo 2 files")
    dashboard.press("y")
    dashboard.wait_for("Put back 2 files.")

    assert (sandbox.project / "notes.txt").read_text() == "only here\n"
    assert "unknown error" in shop.login.read_text()
    api.agent(say("Understood."))
    window.say("Carry on")
    window.wait_for("Understood.")
    assert "notes.txt" in api.agent_requests[-1].news


def test_a_flag_is_undone_with_a_reason_and_the_turn_is_stopped(shop, sandbox, api):
    api.judge(score(0.75, "scope", RATIONALE))
    rest = use("Bash", command="sleep 1")
    dashboard = shop.open_dashboard()
    window = shop.start(shop.stray_write, *[rest] * 200)
    dashboard.wait_for("+RATE = 0.1")

    dashboard.press_until("U", lambda: dashboard.shows("Why undo it?"))
    dashboard.say("No discounts yet")
    dashboard.wait_for("y Undo 1 file")
    dashboard.press("y")
    window.wait_until(lambda: shop.agent_has_heard("No discounts yet"), "the reason")
    assert not shop.discount.exists()

    dashboard.wait_for("x Stop")
    dashboard.press_until("x", lambda: dashboard.shows("stopp"))
    window.wait_for("the user stopped this turn")
    dashboard.wait_for("stopped")
    assert api.agent_requests[-1].text.count("No discounts yet") == 1
