"""The inbox and turns: the running one, and a hold about an earlier write."""

import asyncio

from tests.support.dashboard import (
    click_text,
    flowing_text,
    held_item,
    reads,
    screen_text,
    sees,
    until,
)
from tests.support.holds import logged, write
from tests.support.sandbox import wait_for
from tests.support.scripted_api import score


async def test_the_running_turn_grows_and_can_be_undone(agent, inbox, sandbox):
    async with inbox() as pilot:
        await asyncio.to_thread(sandbox.prompt, "Fix the login message")
        await sees(pilot, "Running turn")
        assert "Undo" not in screen_text(pilot.app)
        await asyncio.to_thread(agent.edit, "src/billing.py", "20", "21")
        await sees(pilot, "+VAT = 21")
        assert "Nobody mentioned billing." in screen_text(pilot.app)
        await asyncio.to_thread(sandbox.stop)
        await sees(pilot, "Last turn")

        await click_text(pilot, "u Undo")
        await click_text(pilot, "y Undo 1 file")
        await sees(pilot, "Last turn · project · undone")
        await pilot.press("e")
        await sees(pilot, "Turns · project")
    assert (sandbox.project / "src/billing.py").read_text() == "VAT = 20\n"


async def test_a_hold_takes_the_turns_place_and_gives_it_back(worked, dashboard, spool, clock):
    async with dashboard() as pilot:
        await sees(pilot, "Last turn")
        spool.add(held_item())
        await sees(pilot, "Proceed")
        clock.advance(1)
        await pilot.press("u", "x")
        await sees(pilot, "Cancelled")
        clock.advance(5)
        await sees(pilot, "Last turn")


async def test_a_turn_never_hides_that_the_gate_is_paused(worked, dashboard, sandbox):
    async with dashboard() as pilot:
        await sees(pilot, "Last turn")
        sandbox.configure("enabled = false")
        await sees(pilot, "R Resume")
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
        await reads(pilot, "src/banner.py undone")
        await until(pilot, lambda: "u Undo" not in screen_text(pilot.app))
    assert not (sandbox.project / "src/banner.py").exists()
    assert [hold.awaits_answer for hold in spool.scan()[0]] == [True]


async def test_holds_name_their_agent_and_can_be_filtered(inbox):
    codex = held_item(2, "b.py", agent="codex", agent_title="Codex CLI")
    async with inbox(held_item(1, "a.py"), codex) as pilot:
        assert "codex" in screen_text(pilot.app)
        await pilot.press("@", "j", "j", "enter")
        await sees(pilot, "Only Codex CLI. @ changes that. 1 more held.")
        await sees(pilot, "shop · Codex CLI")
        assert "a.py" not in screen_text(pilot.app)
        await pilot.press("@", "home", "enter")
        await sees(pilot, "a.py")
