"""Each answer, by key and by mouse."""

import asyncio
import threading

import pytest

from tests.support.dashboard import click_text, held_item, held_verdict, screen_text, sees, until
from tests.support.sandbox import PATIENCE
from tests.support.scripted_api import score

READINGS = ("Delete the backup", "Delete the script")
EDIT = {"file_path": "app.py", "old_string": "1", "new_string": "2"}

by_key_and_mouse = pytest.mark.parametrize("mouse", [False, True], ids=["key", "mouse"])


async def act(pilot, mouse, key, label):
    await (click_text(pilot, label) if mouse else pilot.press(key))


async def hold_a_real_write(pilot, sandbox, clock):
    """Returns its hook, which waits for the dashboard."""
    sandbox.commit({"app.py": "x = 1\n"})
    sandbox.configure('strictness = "block"')
    await asyncio.to_thread(sandbox.prompt, "Find out why it fails. Don't edit app.py.")
    hook = sandbox.start_hook(sandbox.tool_event("PreToolUse", "Edit", EDIT))
    await sees(pilot, "The agent is waiting for you.")
    clock.advance(1)
    return hook


@by_key_and_mouse
async def test_proceed_releases_a_waiting_hook(inbox, sandbox, clock, mouse):
    async with inbox() as pilot:
        hook = await hold_a_real_write(pilot, sandbox, clock)
        assert "+x = 2" in screen_text(pilot.app)
        await act(pilot, mouse, "p", "Proceed")
        assert (await asyncio.to_thread(hook.reply)).decision is None
        await asyncio.to_thread(sandbox.after, "Edit", EDIT)
        await sees(pilot, "✓ Proceeded.")


@by_key_and_mouse
async def test_cancel_refuses_a_waiting_hook(inbox, sandbox, clock, mouse):
    async with inbox() as pilot:
        hook = await hold_a_real_write(pilot, sandbox, clock)
        await act(pilot, mouse, "x", "Cancel")
        assert (await asyncio.to_thread(hook.reply)).decision == "deny"
        await sees(pilot, "Cancelled. Nothing was written.")


@by_key_and_mouse
async def test_a_reading_redirects(inbox, spool, mouse):
    async with inbox(held_item(verdict=held_verdict(readings=READINGS))) as pilot:
        await act(pilot, mouse, "2", "Delete the script")
        await sees(pilot, "Redirected: “Delete the script”")
    hold = spool.get("item-1")
    assert (hold.resolution, hold.state.answer_text) == ("redirect", "Delete the script")


async def test_a_number_with_no_reading_does_nothing(inbox, spool):
    async with inbox(held_item(verdict=held_verdict(readings=READINGS))) as pilot:
        await pilot.press("3", "x")
        await sees(pilot, "Cancelled")
    assert spool.get("item-1").resolution == "cancel"


@by_key_and_mouse
async def test_clarify_shows_progress_then_both_scores(api, inbox, sandbox, clock, mouse):
    may_answer = threading.Event()

    def judge(request):
        if "Fix it too" not in request.text:
            return score(0.2, "scope")
        may_answer.wait(PATIENCE)
        return score(0.95)

    api.judge(judge)
    sandbox.env["COMPASS_EVALUATOR__SAMPLE_TIMEOUT_SECONDS"] = "120"
    async with inbox() as pilot:
        hook = await hold_a_real_write(pilot, sandbox, clock)
        await act(pilot, mouse, "c", "Clarify")
        await pilot.press(*"Fix it too")
        await act(pilot, mouse, "enter", "Send")
        await sees(pilot, "Re-checking with your words")
        may_answer.set()
        await sees(pilot, "0.20 → 0.95  released")
        assert (await asyncio.to_thread(hook.reply)).decision is None


async def test_after_a_failed_recheck_more_words_refuse_the_write(inbox, sandbox, clock, spool):
    async with inbox() as pilot:
        hook = await hold_a_real_write(pilot, sandbox, clock)
        await pilot.press("c", *"Don't touch app.py", "enter")
        await sees(pilot, "Still held after the re-check.")
        clock.advance(1)
        await pilot.press("c")
        await sees(pilot, "This refuses the write, and the agent gets your words.")
        await pilot.press(*"Only explain", "enter")
        reply = await asyncio.to_thread(hook.reply)
    assert reply.decision == "deny"
    assert "Only explain" in reply.reason


async def test_words_that_fail_their_recheck_go_to_the_agent_with_one_key(inbox, sandbox, clock):
    async with inbox() as pilot:
        hook = await hold_a_real_write(pilot, sandbox, clock)
        await pilot.press("c", *"Don't touch app.py", "enter")
        await sees(pilot, "1  Don't touch app.py")
        await until(pilot, lambda: not pilot.app.screen.holds.any_rechecking)
        clock.advance(1)
        await pilot.press("1")
        reply = await asyncio.to_thread(hook.reply)
    assert reply.decision == "deny"
    assert "The user said: Don't touch app.py" in reply.reason


@by_key_and_mouse
async def test_each_hold_keeps_its_draft(inbox, mouse):
    async with inbox(held_item(1), held_item(2, "b.py")) as pilot:
        await pilot.press("c", *"half a thought")
        await act(pilot, mouse, "escape", "Back")
        await sees(pilot, "draft")
        await act(pilot, mouse, "j", "b.py")
        await pilot.press("c")
        assert "half a thought" not in screen_text(pilot.app)
        await pilot.press("escape", "k", "c")
        await sees(pilot, "half a thought")


async def test_a_clarification_that_is_refused_stays_a_draft(inbox, spool, clock):
    async with inbox(held_item()) as pilot:
        await pilot.press("c")
        pilot.app.focused.insert("word " * 2000)
        await pilot.press("enter")
        await sees(pilot, "the limit is")
        await pilot.press("escape", "c")
        assert len(pilot.app.focused.text) == 10_000
    assert spool.get("item-1").awaits_answer


async def test_an_empty_clarification_is_not_sent(inbox, spool):
    async with inbox(held_item()) as pilot:
        await pilot.press("c", "space", "enter")
        assert "Send" in screen_text(pilot.app)
        assert "item-1" not in pilot.app.rechecks


async def test_an_answer_moves_on_to_the_oldest_that_waits(inbox, spool):
    async with inbox(held_item(1, "a.py"), held_item(2, "b.py"), held_item(3, "c.py")) as pilot:
        await pilot.press("j", "p")
        await sees(pilot, "waiting for retry")
        await sees(pilot, "╭─ edit a.py")
    statuses = [spool.get(f"item-{number}").state.name for number in (1, 2, 3)]
    assert statuses == ["denied", "granted", "denied"]


async def test_the_palette_answers_too(inbox, spool):
    async with inbox(held_item(verdict=held_verdict(readings=READINGS))) as pilot:
        await pilot.press(":", *"meant backup")
        await until(pilot, lambda: "Open the history" not in screen_text(pilot.app))
        await click_text(pilot, "I meant: Delete the backup")
        await until(pilot, lambda: spool.get("item-1").state.answer_text == "Delete the backup")


async def test_two_dashboards_share_one_answer(inbox, dashboard, spool):
    async with inbox(held_item()) as first:

        async def watch_in_another():
            async with dashboard() as second:
                await sees(second, "invoice.py")
                opened.set()
                await sees(second, "Cancelled in another dashboard.")

        opened = asyncio.Event()
        watching = asyncio.create_task(watch_in_another())
        await opened.wait()
        await first.press("x")
        await watching
        await sees(first, "Cancelled. Nothing was written.")
        assert spool.dashboard_is_open()


@by_key_and_mouse
async def test_quitting_decides_nothing_and_frees_the_hook(inbox, sandbox, clock, spool, mouse):
    async with inbox() as pilot:
        hook = await hold_a_real_write(pilot, sandbox, clock)
        await act(pilot, mouse, "q", "Quit")
    assert pilot.app.return_code == 0
    assert (await asyncio.to_thread(hook.reply)).decision == "deny"
    assert [hold.state.name for hold in spool.scan()[0]] == ["denied"]
