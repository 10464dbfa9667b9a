"""Moving through turns that the real hooks recorded."""

import asyncio
import threading
import time

import pytest

from compass.holds import lasting
from compass.store.changes import ChangeStore
from compass.tui.turns import listing, patches
from tests.support.dashboard import click_text, flowing_text, reads, screen_text, sees, until
from tests.support.holds import bash
from tests.support.sandbox import PATIENCE


async def test_a_turn_shows_its_request_flags_files_and_cost(dashboard, worked):
    async with dashboard("turns", size=(120, 36)) as pilot:
        await sees(pilot, "+VAT = 21")
        text = flowing_text(pilot.app)
    for part in (
        "1 turn changed nothing",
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
        await sees(pilot, "D notes/ideas.txt")
        await pilot.press("enter")
        await sees(pilot, "Files · 3")
        await sees(pilot, "-only here")
        await pilot.press("j")
        await sees(pilot, "File src/billing.py")
        await sees(pilot, "+VAT = 21")
        await pilot.press("tab")
        await reads(pilot, "Ran edit src/login.py")
        await pilot.press("j")
        await reads(pilot, "Why Nobody mentioned billing.")
        await pilot.press("escape", ".", "j")
        await reads(pilot, "You Explain the project Files none changed")


async def test_a_turn_shows_before_its_diffs_if_they_are_slow(dashboard, worked, monkeypatch):
    may_read, real = threading.Event(), patches.read_patch

    def read_patch(*arguments):
        may_read.wait(PATIENCE)
        return real(*arguments)

    monkeypatch.setattr(patches, "read_patch", read_patch)
    async with dashboard("turns", size=(120, 36)) as pilot:
        await reads(pilot, "You Fix the login message")
        assert "more files" not in screen_text(pilot.app)
        may_read.set()
        await sees(pilot, "+VAT = 21")


async def test_the_mouse_selects_too(dashboard, worked):
    async with dashboard("turns") as pilot:
        await click_text(pilot, "M src/login.py")
        await sees(pilot, "File src/login.py")
        await click_text(pilot, "esc Back")
        await click_text(pilot, "1 turn changed nothing")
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
        await pilot.press("tab")
        await asyncio.to_thread(sandbox.stop)
        await asyncio.to_thread(sandbox.prompt, "Now explain it")
        await until(
            pilot, lambda: any("Now" in s.turn.title for s in pilot.app.activity.sessions.values())
        )
        assert "File src/login.py" in screen_text(pilot.app)
        await pilot.press("escape")
        await sees(pilot, "Now explain it")
        assert "You      Fix the login message" in screen_text(pilot.app)


async def test_search_finds_a_deleted_files_name(dashboard, worked):
    async with dashboard("turns") as pilot:
        await pilot.press(".")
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
    store.update(turn, agent="codex", project="/blog", folder_id="", repository_born=0)
    async with dashboard("turns") as pilot:
        await sees(pilot, "Fix the login")
        assert "Explain" not in screen_text(pilot.app)
        await pilot.press("#", ".")
        await reads(pilot, "codex blog Explain the project")
        await pilot.press("@", "j", "j", "enter")
        await sees(pilot, "Turns · all projects · Codex CLI")
        await sees(pilot, "Codex CLI · 0 checks")
        assert "Fix the login" not in screen_text(pilot.app)


async def test_older_turns_load_on_the_way_down(dashboard, agent, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 4)
    for number in range(30):
        agent.turn(f"Answer the question with the number {number}.")
    async with dashboard("turns", size=(60, 20)) as pilot:
        await pilot.press(".")
        await sees(pilot, "number 29.")
        await pilot.press(*["j"] * 29)
        await reads(pilot, "You Answer the question with the number 0.")


async def test_outside_text_is_literal(dashboard, agent, sandbox):
    sandbox.prompt("Add [/b] a \x1b[31mpage")
    agent.write("app/[slug]/[b].tsx", "x = a[/b] \x1b[31m\n")
    async with dashboard("turns") as pilot:
        await sees(pilot, "+x = a[/b] [31m")
        await pilot.press("tab")
        await sees(pilot, "File app/[slug]/[b].tsx")
        await pilot.press("u")
        await reads(pilot, "remove app/[slug]/[b].tsx")
        assert "\x1b" not in screen_text(pilot.app)


async def test_keys_do_nothing_without_a_turn(dashboard):
    async with dashboard("turns") as pilot:
        await sees(pilot, "No turns yet")
        await pilot.press("u", "enter", "tab", "space", "c", "e", "m")
        assert len(pilot.app.screen_stack) == 1


async def test_a_turn_is_a_receipt(dashboard, agent, sandbox, context):
    lasting.add(context, "never", command="git push")
    sandbox.prompt("Why does the login say unknown?")
    sandbox.stop("It is a placeholder. Shall I fix the message?")
    sandbox.prompt("yes")
    agent.edit("src/login.py", "unknown", "wrong password")
    agent.shell("git commit -qam 'Say why the login failed'")
    assert sandbox.before(*bash("git push")).decision == "deny"
    sandbox.before(*bash("pytest -q"))
    sandbox.hook(sandbox.tool_event("PostToolUseFailure", *bash("pytest -q"), error="Exit code 1"))
    sandbox.stop()
    async with dashboard("turns") as pilot:
        await sees(pilot, "+message = 'wrong password'")
        text = flowing_text(pilot.app)
    parts = (
        "You yes (asked “Shall I fix the message?”)",
        "Files M src/login.py edit",
        "Commits Say why the login failed",
        "Refused git push you said never",
        "Then ran pytest -q ✗ failed",
    )
    places = [text.index(part) for part in parts]
    assert places == sorted(places)


async def test_turns_since_the_last_look_are_shown_and_undone_as_one(
    dashboard, agent, sandbox, clock
):
    agent.turn("Add the first page, which I have seen.", "touch seen.html")
    clock.now = time.time() + 0.001
    async with dashboard("turns") as pilot:
        await sees(pilot, "A seen.html")
    agent.turn("Add the second page of the site.", "touch second.html")
    agent.turn("Add the third page of the site.", "touch third.html")
    async with dashboard("turns") as pilot:
        await sees(pilot, "Since you last looked")
        await reads(pilot, "A second.html")
        await reads(pilot, "A third.html")
        await pilot.press("u")
        await click_text(pilot, "y Undo 2 files")
        await sees(pilot, "Put back 2 files.")
    assert [path.name for path in sandbox.project.glob("*.html")] == ["seen.html"]
