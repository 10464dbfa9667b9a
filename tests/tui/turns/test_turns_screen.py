"""Moving through turns that the real hooks recorded."""

import asyncio
import threading

import pytest

from compass.store.changes import ChangeStore
from compass.tui.turns import listing, reading, view
from tests.support.dashboard import click_text, flowing_text, reads, screen_text, sees, until
from tests.support.sandbox import PATIENCE


async def test_a_turn_shows_its_request_flags_files_and_cost(dashboard, worked):
    async with dashboard("turns", size=(120, 36)) as pilot:
        await sees(pilot, "+VAT = 21")
        text = flowing_text(pilot.app)
    for part in (
        "Explain the project",
        "You Fix the login message",
        "Flagged ⚑ edit src/billing.py 0.75",
        "Nobody mentioned billing.",
        "D notes/ideas.txt",
        "-only here",
        "Claude Code · 3 checks, $0.0",
    ):
        assert part in text


@pytest.mark.parametrize("size", [(60, 20), (80, 30), (120, 36)], ids=["60", "80", "120"])
async def test_keys_lead_from_a_turn_to_its_files_and_writes(dashboard, worked, size):
    async with dashboard("turns", size=size) as pilot:
        await sees(pilot, "Files · 3")
        await pilot.press("enter")
        await sees(pilot, "-only here")
        await pilot.press("j")
        await sees(pilot, "File src/billing.py")
        await sees(pilot, "+VAT = 21")
        await pilot.press("w")
        await reads(pilot, "Ran edit src/login.py")
        await pilot.press("j")
        await reads(pilot, "Why Nobody mentioned billing.")
        await pilot.press("escape", "j")
        await reads(pilot, "You Explain the project")
        await sees(pilot, "No writes." if size[0] < 100 else "No file changed.")


async def test_a_turn_shows_before_its_diffs_if_they_are_slow(dashboard, worked, monkeypatch):
    may_read = threading.Event()

    def read_patch(*arguments):
        may_read.wait(PATIENCE)
        return reading.read_patch(*arguments)

    monkeypatch.setattr(view, "read_patch", read_patch)
    async with dashboard("turns", size=(120, 36)) as pilot:
        await reads(pilot, "You Fix the login message")
        assert "more files" not in screen_text(pilot.app)
        may_read.set()
        await sees(pilot, "+VAT = 21")


async def test_the_mouse_selects_too(dashboard, worked):
    async with dashboard("turns") as pilot:
        await click_text(pilot, "M src/login.py")
        await sees(pilot, "File src/login.py")
        await click_text(pilot, "Explain the project")
        await reads(pilot, "You Explain the project")


async def test_a_turn_grows_live_and_a_new_one_never_takes_a_readers_place(
    dashboard, agent, sandbox
):
    async with dashboard("turns") as pilot:
        await sees(pilot, "No turns yet")
        await asyncio.to_thread(sandbox.prompt, "Fix the login message")
        await sees(pilot, "▸ now Fix the login")
        await asyncio.to_thread(agent.edit, "src/login.py", "unknown", "wrong password")
        await sees(pilot, "+message = 'wrong password'")
        await pilot.press("f")
        await asyncio.to_thread(sandbox.stop)
        await asyncio.to_thread(sandbox.prompt, "Now explain it")
        await sees(pilot, "Now explain it")
        assert "File src/login.py" in screen_text(pilot.app)


async def test_search_finds_a_deleted_files_name(dashboard, worked):
    async with dashboard("turns") as pilot:
        await sees(pilot, "Explain the project")
        await pilot.press("slash", *"IDEAS.t")
        await until(pilot, lambda: "Explain the project" not in screen_text(pilot.app))
        await sees(pilot, "D notes/ideas.txt")
        await pilot.press("z", "enter")
        await sees(pilot, "No turns match")
        await pilot.press("escape")
        await sees(pilot, "Explain the project")


async def test_other_agents_and_projects_are_named_and_filtered(dashboard, worked, sandbox):
    store = ChangeStore(sandbox.storage / "snapshots")
    (turn,) = store.recent_turns(None, folded_search="explain")
    store.update(turn, agent="codex", project="/blog")
    async with dashboard("turns") as pilot:
        await sees(pilot, "Fix the login")
        assert "Explain" not in screen_text(pilot.app)
        await pilot.press("p")
        await reads(pilot, "codex blog Explain the project")
        await pilot.press("@", "j", "j", "enter")
        await sees(pilot, "Turns · all projects · Codex CLI")
        await sees(pilot, "Codex CLI · 0 checks")
        assert "Fix the login" not in screen_text(pilot.app)


async def test_older_turns_load_on_the_way_down(dashboard, agent, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 2)
    for number in range(3):
        agent.turn(f"Question {number}")
    async with dashboard("turns") as pilot:
        await sees(pilot, "Question 1")
        assert "Question 0" not in screen_text(pilot.app)
        await pilot.press("j")
        await sees(pilot, "Question 0")


async def test_outside_text_is_literal(dashboard, agent, sandbox):
    sandbox.prompt("Add [/b] a \x1b[31mpage")
    agent.write("app/[slug]/[b].tsx", "x = a[/b] \x1b[31m\n")
    async with dashboard("turns") as pilot:
        await sees(pilot, "+x = a[/b] [31m")
        await pilot.press("f")
        await sees(pilot, "File app/[slug]/[b].tsx")
        await pilot.press("u")
        await reads(pilot, "remove app/[slug]/[b].tsx")
        assert "\x1b" not in screen_text(pilot.app)


async def test_it_says_when_turns_are_not_kept(dashboard, sandbox):
    sandbox.configure("undo.enabled = false")
    async with dashboard("turns") as pilot:
        await sees(pilot, "undo.enabled is false")
        await pilot.press("u", "enter", "f", "tab", "space")
        assert len(pilot.app.screen_stack) == 1
