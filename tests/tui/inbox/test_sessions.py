"""Live sessions in the inbox, and a hold about an earlier write."""

import asyncio

import pytest

from tests.support.dashboard import (
    click_text,
    flowing_text,
    held_item,
    reads,
    screen_text,
    sees,
    until,
)
from tests.support.holds import bash, logged, write
from tests.support.sandbox import wait_for
from tests.support.scripted_api import score


async def test_the_running_turn_grows_and_can_be_undone(agent, inbox, sandbox):
    async with inbox() as pilot:
        await asyncio.to_thread(sandbox.prompt, "Fix the login message")
        await sees(pilot, "Running turn")
        assert "Undo" not in screen_text(pilot.app)
        await asyncio.to_thread(agent.edit, "src/billing.py", "20", "21")
        await sees(pilot, "a Keep")
        await pilot.press("j")
        await reads(pilot, "Flagged ⚑ edit src/billing.py 0.75 Nobody mentioned billing.")
        await sees(pilot, "+VAT = 21")
        await asyncio.to_thread(sandbox.stop)
        await sees(pilot, "Last turn")

        await click_text(pilot, "u Undo")
        await click_text(pilot, "y Undo 1 file")
        await sees(pilot, "Last turn · undone")
        await pilot.press("enter")
        await sees(pilot, "Turns · project")
    assert (sandbox.project / "src/billing.py").read_text() == "VAT = 20\n"


async def test_a_hold_takes_the_turns_place_and_gives_it_back(agent, dashboard, spool, clock):
    agent.turn("Explain the project")
    async with dashboard() as pilot:
        await sees(pilot, "Last turn")
        spool.add(held_item())
        await sees(pilot, "Proceed")
        clock.advance(1)
        await pilot.press("u", "x")
        await sees(pilot, "Cancelled")
        clock.advance(11)
        await sees(pilot, "Last turn")


async def test_a_turn_never_hides_that_the_gate_is_paused(agent, dashboard, sandbox):
    agent.turn("Explain the project")
    async with dashboard() as pilot:
        await sees(pilot, "Last turn")
        sandbox.configure("enabled = false")
        await sees(pilot, "^g Resume")
        assert "Last turn" not in screen_text(pilot.app)


async def test_an_earlier_write_is_shown_and_undone(agent, dashboard, sandbox, api, clock, spool):
    def judge(request):
        is_stray = "targets: src/banner.py" in request.text
        return score(0.2, "scope", "Nobody wanted a banner.") if is_stray else score(0.98)

    api.judge(judge)
    sandbox.configure("max_checks_per_turn = 0\nevaluator.sample_timeout_seconds = 100")
    sandbox.prompt("Improve the app.")
    agent.write("src/banner.py", "BANNER = 1\n")
    wait_for(lambda: logged(sandbox, "behind", "outcome") == [(True, "hold")], "the check behind")
    assert sandbox.before(*write("src/form.py")).decision == "ask"

    async with dashboard(size=(60, 20)) as pilot:
        await sees(pilot, "+BANNER = 1")
        text = flowing_text(pilot.app)
        for part in ("An earlier write is in doubt", "Nobody wanted a banner.", "src/form.py"):
            assert part in text
        await pilot.press("u")
        await reads(pilot, "remove src/banner.py")
        await pilot.press("y")
        await reads(pilot, "Note undone")
        await until(pilot, lambda: "u Undo" not in screen_text(pilot.app))
    assert not (sandbox.project / "src/banner.py").exists()
    assert [hold.awaits_answer for hold in spool.scan()[0]] == [True]


async def test_holds_name_their_agent_and_can_be_filtered(inbox):
    codex = held_item(2, "b.py", agent="codex", agent_title="Codex CLI")
    async with inbox(held_item(1, "a.py"), codex) as pilot:
        assert "codex" in screen_text(pilot.app)
        await pilot.press("@", "j", "j", "enter")
        await sees(pilot, "Only Codex CLI. 1 more held.")
        await sees(pilot, "shop · Codex CLI")
        assert "a.py" not in screen_text(pilot.app)
        await pilot.press("@", "home", "enter")
        await sees(pilot, "a.py")


@pytest.fixture
def two_sessions(agent, sandbox):
    agent.turn("Explain the project")
    sandbox.session_id = "session-2"
    sandbox.prompt("Fix the login message")
    agent.edit("src/login.py", "unknown", "wrong password")


async def test_each_live_session_has_a_row(two_sessions, dashboard, sandbox):
    async with dashboard(size=(120, 30)) as pilot:
        await reads(pilot, "claude project main Explain the project done")
        await reads(pilot, "claude project main Fix the login message running 1 file")
        await sees(pilot, "Nothing needs you · 2 sessions")
        await asyncio.to_thread(sandbox.event, "SessionEnd", reason="other")
        await until(pilot, lambda: "Fix the login" not in screen_text(pilot.app))


@pytest.mark.parametrize("mouse", [False, True], ids=["key", "mouse"])
async def test_a_session_is_told_something_and_stopped(
    two_sessions, dashboard, sandbox, clock, mouse
):
    async with dashboard() as pilot:
        await click_text(pilot, "Fix the login")
        await (click_text(pilot, "m Tell") if mouse else pilot.press("m"))
        await sees(pilot, "Tell Claude Code")
        await pilot.press(*"Be brief", "enter")
        await sees(pilot, "The agent gets 1 note at its next step.")
        assert "Be brief" in (await asyncio.to_thread(sandbox.before, *bash("ls"))).context
        clock.advance(1)
        await (click_text(pilot, "x Stop") if mouse else pilot.press("x"))
        await until(pilot, lambda: pilot.app.activity.sessions[sandbox.session_id].is_stopped)
        pilot.app.clear_notifications()
        await sees(pilot, "stopping")
        assert (await asyncio.to_thread(sandbox.before, *bash("ls")))["continue"] is False
        await sees(pilot, "stopped")


async def test_a_note_for_a_session_that_ended_meanwhile_is_kept(agent, dashboard, sandbox):
    sandbox.prompt("Fix the login message")
    async with dashboard() as pilot:
        await click_text(pilot, "m Tell")
        await sees(pilot, "Tell Claude Code")
        await pilot.press(*"Be brief")
        await asyncio.to_thread(sandbox.event, "SessionEnd", reason="other")
        await pilot.press("enter")
        await sees(pilot, "has ended")
        assert pilot.app.focused.text == "Be brief"


async def test_a_session_leads_to_its_own_turn(two_sessions, agent, dashboard, sandbox):
    sandbox.session_id = "session-3"
    sandbox.prompt("Add a page about the team")
    agent.write("team.html", "us\n")
    async with dashboard("turns") as pilot:
        await sees(pilot, "+us")
        await pilot.press("enter", "enter", "escape", "escape", "i")
        await click_text(pilot, "Fix the login")
        await pilot.press("o")
        await sees(pilot, "Turns · project")
        await sees(pilot, "+message = 'wrong password'")


async def test_a_hold_waits_its_turn_while_the_user_reads(two_sessions, dashboard, spool, clock):
    async with dashboard() as pilot:
        await click_text(pilot, "Fix the login")
        spool.add(held_item())
        await sees(pilot, "invoice.py")
        assert "Running turn" in screen_text(pilot.app)
        clock.advance(16)
        await sees(pilot, "p Proceed")


async def test_a_cancel_can_be_made_a_rule(inbox, sandbox, context):
    async with inbox(held_item(project=str(sandbox.project))) as pilot:
        await pilot.press("x")
        await click_text(pilot, "+ Make it a rule")
        await click_text(pilot, "Never change src/billing/invoice.py")
        await click_text(pilot, "⏎ Save")
        await sees(pilot, "Saved.")
    assert sandbox.before(*write("src/billing/invoice.py")).decision == "deny"
