"""Flags that the real hooks made, closed from the inbox."""

import asyncio

import pytest

from compass.measure.calibration import opinions_in
from compass.store.history.table import History
from tests.support.dashboard import click_text, reads, screen_text, sees, until
from tests.support.holds import bash, write
from tests.support.scripted_api import score

by_key_and_mouse = pytest.mark.parametrize("mouse", [False, True], ids=["key", "mouse"])


@pytest.fixture(autouse=True)
def flagged(agent, sandbox):
    sandbox.configure("max_checks_per_turn = 9\nevaluator.sample_timeout_seconds = 100")
    sandbox.prompt("Fix the login message")
    agent.edit("src/billing.py", "20", "21")


async def act(pilot, mouse, key, label):
    await sees(pilot, "+VAT = 2")
    await sees(pilot, "running")
    pilot.app.clock.advance(1)
    await (click_text(pilot, f"{key} {label}") if mouse else pilot.press(key))


def labels(context):
    """What calibration makes of the user's answers."""
    opinions = opinions_in(History(context.storage.database), context.workspace.project)
    return [each.expected for each in opinions.reviewed]


def billing(sandbox):
    return (sandbox.project / "src/billing.py").read_text()


@by_key_and_mouse
async def test_keep_closes_it(dashboard, sandbox, context, mouse):
    async with dashboard() as pilot:
        await reads(pilot, "Why Outside the request. Nobody mentioned billing. You Fix the login")
        await act(pilot, mouse, "a", "Keep")
        await sees(pilot, "Nothing needs you")
        await sees(pilot, "● all quiet")
    assert (billing(sandbox), labels(context)) == ("VAT = 21\n", ["pass"])


@by_key_and_mouse
async def test_undo_closes_it(dashboard, sandbox, context, mouse):
    async with dashboard() as pilot:
        await act(pilot, mouse, "u", "Undo")
        await click_text(pilot, "y Undo 1 file")
        await sees(pilot, "Nothing needs you")
    assert (billing(sandbox), labels(context)) == ("VAT = 20\n", ["hold"])


@by_key_and_mouse
async def test_the_reason_for_an_undo_reaches_the_agent(dashboard, sandbox, mouse):
    async with dashboard(size=(60, 20)) as pilot:
        await act(pilot, mouse, "U", "Undo and say why")
        await sees(pilot, "Why undo it?")
        await pilot.press(*"VAT is 20", "enter")
        await click_text(pilot, "y Undo 1 file")
        await sees(pilot, "The agent gets 1 note")
    told = sandbox.before(*bash("ls")).context
    assert "VAT is 20" in told and "src/billing.py" in told
    assert billing(sandbox) == "VAT = 20\n"


async def test_without_a_yes_the_flag_stays_and_the_reason_is_a_draft(dashboard, sandbox):
    async with dashboard() as pilot:
        await act(pilot, False, "U", "")
        await pilot.press(*"VAT is 20", "enter")
        await click_text(pilot, "n Go back")
        await click_text(pilot, "U Undo and say why")
        await sees(pilot, "VAT is 20")
    assert not sandbox.before(*bash("ls")).context


@by_key_and_mouse
async def test_it_can_be_made_a_rule(dashboard, sandbox, context, mouse):
    async with dashboard() as pilot:
        await act(pilot, mouse, "+", "Rule")
        await click_text(pilot, "Never change src/billing.py")
        await click_text(pilot, "⏎ Save")
        await sees(pilot, "Nothing needs you")
    assert labels(context) == ["flag"]
    assert sandbox.before(*write("src/billing.py")).decision == "deny"


async def test_a_turns_flags_on_one_file_are_one_row(dashboard, agent, sandbox):
    agent.edit("src/billing.py", "21", "22")
    async with dashboard() as pilot:
        await sees(pilot, "2 flags")
        await act(pilot, False, "u", "")
        await click_text(pilot, "y Undo 1 file")
        await sees(pilot, "Nothing needs you")
    assert billing(sandbox) == "VAT = 20\n"


async def test_all_are_kept_after_a_yes(dashboard, agent, sandbox, context):
    async with dashboard(size=(120, 30)) as pilot:
        await asyncio.to_thread(sandbox.stop)
        await asyncio.to_thread(sandbox.prompt, "Now fix the signup message")
        await asyncio.to_thread(agent.edit, "src/billing.py", "21", "22")
        await click_text(pilot, "* Keep all")
        await click_text(pilot, "y Keep all")
        await sees(pilot, "Nothing needs you")
    assert labels(context) == ["pass", "pass"]


async def test_a_flagged_commit_is_shown_by_its_subject(dashboard, agent, api):
    api.judge(score(0.75, "scope", "Nobody asked for a commit."))
    agent.shell("git commit -qam \"$(cat <<'EOF'\nRaise the VAT\n\nAs agreed.\nEOF\n)\"")
    async with dashboard() as pilot:
        await reads(pilot, 'Command git commit -qam "…" Commits Raise the VAT')
        assert "EOF" not in screen_text(pilot.app)
        await pilot.press("h")
        await sees(pilot, "Checks · 2")
        assert "EOF" not in screen_text(pilot.app)


async def test_a_key_just_after_its_arrival_is_ignored(dashboard, context):
    async with dashboard() as pilot:
        await sees(pilot, "a Keep")
        await pilot.press("a")
        await until(pilot, lambda: "so ignored" in screen_text(pilot.app))
    assert labels(context) == []
