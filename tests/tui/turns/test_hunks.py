"""Undoing a hunk, commenting on it, and opening it in an editor."""

import pytest

from tests.support.dashboard import click_text, reads, sees, until
from tests.support.holds import bash

LINES = "".join(f"line_{number} = {number}\n" for number in range(1, 31))


@pytest.fixture(autouse=True)
def file(agent, sandbox):
    sandbox.commit({"a b.py": LINES})
    sandbox.prompt("Change two lines in a b.py")
    agent.edit("a b.py", "line_3 = 3", "first = 3")
    agent.edit("a b.py", "line_25 = 25", "second = 25")
    return sandbox.project / "a b.py"


async def select_second_hunk(pilot, mouse=False):
    await sees(pilot, "+first = 3")
    if mouse:
        await click_text(pilot, "+second = 25")
    else:
        await pilot.press("enter")
        await sees(pilot, "c Comment")
        await pilot.press("enter", "j")
    await sees(pilot, "▌ 25 +second = 25")


@pytest.mark.parametrize("mouse", [False, True], ids=["key", "mouse"])
async def test_one_hunk_is_undone_alone(dashboard, file, mouse):
    async with dashboard("turns", size=(80, 40) if mouse else (60, 20)) as pilot:
        await select_second_hunk(pilot, mouse)
        await (click_text(pilot, "u Undo") if mouse else pilot.press("u"))
        await click_text(pilot, "y Undo the hunk")
        await sees(pilot, "Put back the hunk.")
        await sees(pilot, "+1 -1")
    assert file.read_text() == LINES.replace("line_3 = 3", "first = 3", 1)


async def test_a_hunk_whose_lines_have_changed_is_left_with_the_reason(dashboard, file):
    async with dashboard("turns") as pilot:
        await select_second_hunk(pilot)
        file.write_text(mine := file.read_text().replace("second = 25", "mine = 25"))
        await pilot.press("u")
        await reads(pilot, "leave a b.py")
        await reads(pilot, "changed since")
        await pilot.press("y")
    assert file.read_text() == mine


async def test_comments_outlast_the_dashboard_and_go_as_one_note(dashboard, sandbox):
    async with dashboard("turns") as pilot:
        await select_second_hunk(pilot)
        await pilot.press("c", *"Why?", "enter")
        await reads(pilot, "You Why?")
        await pilot.press("k", "c", *"Good", "enter")
        await sees(pilot, "m sends your note")
    assert not sandbox.before(*bash("ls")).context
    async with dashboard("turns") as pilot:
        await click_text(pilot, "m Tell")
        await click_text(pilot, "⏎ Send")
        await sees(pilot, "The agent gets your note at its next step.")
    assert sandbox.before(*bash("ls")).context.endswith("a b.py:25: Why?\na b.py:3: Good")


@pytest.mark.parametrize(
    ("name", "arguments"), [("vim", ["+25", "{}"]), ("code", ["--goto", "{}:25"])]
)
async def test_a_hunk_opens_in_the_editor_at_its_line(dashboard, sandbox, file, name, arguments):
    record, editor = sandbox.root / "opened", sandbox.root / "bin" / name
    editor.write_text(f'#!/bin/sh\nprintf "%s\\n" "$@" > {record}\n')
    editor.chmod(0o755)
    sandbox.env["EDITOR"] = f"{name} --wait"
    async with dashboard("turns") as pilot:
        await select_second_hunk(pilot)
        await pilot.press("e")
        await until(pilot, record.exists)
    assert record.read_text().splitlines() == ["--wait", *(each.format(file) for each in arguments)]


@pytest.mark.parametrize(
    ("editor", "message"),
    [("", "Set $EDITOR"), ("nosuch", "is not on the PATH"), ("'", "can't be read")],
)
async def test_an_editor_that_cannot_run_is_reported(dashboard, sandbox, editor, message):
    sandbox.env["EDITOR"] = editor
    async with dashboard("turns") as pilot:
        await select_second_hunk(pilot)
        await pilot.press("e")
        await sees(pilot, message)
