"""Flags, diffs, turns and agents in the history."""

import time

import pytest

from compass.model.verdict import Verdict
from compass.store.history.table import History
from tests.support.checks import past_check, scored
from tests.support.dashboard import click_text, flowing_text, reads, screen_text, sees, until
from tests.support.holds import write


@pytest.fixture
def history(context):
    return History(context.storage.database)


async def test_a_flag_has_its_diff_and_leads_to_its_turn(dashboard, worked):
    async with dashboard("history", size=(120, 36)) as pilot:
        await sees(pilot, "⚑ 1 flag to review")
        await sees(pilot, "Checks · 1")
        await sees(pilot, "+VAT = 21")
        assert "⚑ flag 0.75" in screen_text(pilot.app)
        await pilot.press("r")
        await sees(pilot, "● all quiet")
        await pilot.press("o")
        await reads(pilot, "Ran edit src/billing.py")
        assert pilot.app.current_mode == "turns"


async def test_a_past_flag_is_made_a_rule(dashboard, worked, sandbox):
    async with dashboard("history") as pilot:
        await sees(pilot, "Checks · 1")
        await pilot.press("+")
        await click_text(pilot, "Never change src/billing.py")
        await sees(pilot, "A path or a glob")
        await pilot.press("enter")
        await reads(pilot, "Saved. Never change: src/billing.py")
    assert sandbox.before(*write("src/billing.py")).decision == "deny"


async def test_the_two_counts_of_flags_say_what_they_cover(dashboard, history, clock):
    clock.now = time.time()
    history.record(past_check(1, scored(0.7, flagged=True), at=clock.now))  # of another project
    async with dashboard("history", size=(60, 20)) as pilot:
        await sees(pilot, "⚑ 1 flag to review")
        await sees(pilot, "0 held, 0 flagged in 14 days, project")
        await pilot.press("escape")
        await sees(pilot, "0 held, 1 flagged in 14 days, all projects")
        await sees(pilot, "1 check ")


async def test_search_finds_a_file_in_a_deleted_folder(all_history, worked):
    async with all_history(size=(60, 20)) as pilot:
        await pilot.press("slash", *"ideas.txt", "enter")
        await sees(pilot, "Checks · 1")
        await pilot.press("enter")
        await sees(pilot, "-only here")
        await click_text(pilot, "o Turn")
        await reads(pilot, "Ran rm -r notes")


@pytest.mark.parametrize(
    ("turn", "message"), [("", "No turn was kept"), ("7c1e90ab", "Its turn is no longer kept")]
)
async def test_a_check_without_its_turn_still_shows(all_history, history, turn, message):
    history.record(past_check(1, turn=turn))
    async with all_history() as pilot:
        await reads(pilot, "Write edit src/file_1.py")
        await pilot.press("o")
        await sees(pilot, message)
        assert pilot.app.current_mode == "history"


async def test_an_unchecked_write_never_reads_as_a_pass(all_history, history):
    history.record_many([past_check(1), past_check(2, Verdict("skip", "unchecked", behind=True))])
    async with all_history() as pilot:
        await sees(pilot, "◌ unchecked · no answer from a model")
        await pilot.press("ctrl+o", "end", "enter")
        await sees(pilot, "Checks · 1")
        assert "pass" not in screen_text(pilot.app)


async def test_reasons_and_targets_are_in_plain_words(all_history, history):
    verdict = Verdict("skip", "dir_plus_stem_cooldown")
    history.record(past_check(1, verdict, target="git:push:origin", operation="push"))
    async with all_history(size=(120, 36)) as pilot:
        await sees(pilot, "this file was just written")
        text = screen_text(pilot.app)
    assert "origin" in text and "git:push" not in text and "cooldown" not in text


async def test_agents_are_named_once_there_are_two_and_can_be_filtered(all_history, history):
    history.record(past_check(1))
    async with all_history() as pilot:
        await sees(pilot, "file_1")
        assert "Agent▾" not in screen_text(pilot.app)
        history.record(past_check(2, agent="codex"))
        await reads(pilot, "0.90 codex")
        await click_text(pilot, "Agent▾")
        await pilot.press("j", "j", "enter")
        await until(pilot, lambda: "Checks · 1" in screen_text(pilot.app))
        assert "Agent Codex CLI" in flowing_text(pilot.app)


async def test_cost_follows_the_users_prices(all_history, history, sandbox):
    verdict = scored(0.8, flagged=True, sent="x", tokens=1_100_000, output_tokens=100_000)
    history.record(past_check(1, verdict))
    async with all_history() as pilot:
        sandbox.configure("evaluator.input_price = 2\nevaluator.output_price = 10")
        await sees(pilot, "$3.00")
        await pilot.press("%")
        await reads(pilot, "Flags 1: 100.0% of checks")
        await reads(pilot, "Cost $3.00, at $2 and $10")
