"""Undo from the Turns screen, checked on disk."""

import pytest

from compass.cli.dashboard import real_host
from compass.tui.app import CompassApp
from tests.support.dashboard import click_text, reads, screen_text, sees
from tests.support.holds import logged
from tests.support.turns import tree


@pytest.fixture
def before(agent, sandbox):
    return tree(sandbox.project)


@pytest.fixture
def after(before, worked, sandbox):
    return tree(sandbox.project)


def differences(sandbox, other):
    now = tree(sandbox.project)
    paths = (path for path in {*now, *other} if now.get(path) != other.get(path))
    return sorted(path.removeprefix(f"{sandbox.project}/") for path in paths)


async def preview(pilot, *keys):
    await sees(pilot, "notes/ideas.txt")
    await pilot.press(*keys, "u")
    await sees(pilot, "y Undo")


@pytest.mark.parametrize("mouse", [False, True], ids=["key", "mouse"])
async def test_a_turn_is_previewed_undone_and_redone(dashboard, sandbox, before, after, mouse):
    async with dashboard("turns", size=(60, 20)) as pilot:
        await sees(pilot, "D notes/ideas.txt")
        await (click_text(pilot, "u Undo") if mouse else pilot.press("u"))
        await reads(pilot, "restore notes/ideas.txt")
        assert tree(sandbox.project) == after
        await (click_text(pilot, "y Undo") if mouse else pilot.press("y"))
        await sees(pilot, "undone")
        assert tree(sandbox.project) == before
        assert logged(sandbox, "undone") == [True] * 3

        await pilot.press("z")
        await sees(pilot, "y Redo")
        await pilot.press("y")
        await sees(pilot, "3 files")
    assert tree(sandbox.project) == after
    assert logged(sandbox, "undone") == [False] * 3


@pytest.mark.parametrize(
    ("panel", "title"), [(["tab"], "Undo this file"), (["tab", "tab"], "Undo this write")]
)
async def test_one_file_or_write_is_undone_alone(dashboard, sandbox, after, panel, title):
    async with dashboard("turns") as pilot:
        await sees(pilot, "⚑ 1 flag to review")
        await preview(pilot, *panel, "j")
        assert title in screen_text(pilot.app)
        await pilot.press("y")
        await sees(pilot, "Put back 1 file.")
        await sees(pilot, "● all quiet")
    assert differences(sandbox, after) == ["src/billing.py"]
    assert logged(sandbox, "undone") == [False, True, False]


async def test_only_a_yes_changes_anything(dashboard, sandbox, after):
    async with dashboard("turns") as pilot:
        for way_out in ("n", "escape"):
            await preview(pilot)
            await pilot.press("enter", "u", "space", way_out)
        await sees(pilot, "notes/ideas.txt")
    assert tree(sandbox.project) == after


async def test_a_later_change_is_left_alone_unless_forced(dashboard, sandbox, before, after):
    sandbox.write({"src/login.py": "mine\n"})
    async with dashboard("turns") as pilot:
        await preview(pilot)
        await reads(pilot, "leave src/login.py")
        await pilot.press("y")
        await sees(pilot, "left 1 alone")
        assert differences(sandbox, before) == ["src/login.py"]
        await pilot.press("u")
        await sees(pilot, "Y Force")
        await pilot.press("Y")
        await sees(pilot, "y Undo 1 file")
        await pilot.press("y")
        await sees(pilot, "Put back 1 file.")
    assert tree(sandbox.project) == before


async def test_a_change_during_the_preview_is_left_alone_and_named(dashboard, sandbox, after):
    async with dashboard("turns") as pilot:
        await preview(pilot)
        sandbox.write({"src/login.py": "mine\n"})
        await pilot.press("y")
        await reads(pilot, "leave src/login.py")
    assert (sandbox.project / "src/login.py").read_text() == "mine\n"


async def test_the_preview_says_what_undo_cannot_do(dashboard, agent):
    agent.turn("Commit it", "git commit -q --allow-empty -m Empty")
    async with dashboard("turns") as pilot:
        await sees(pilot, "Commits  Empty")
        await pilot.press("u")
        await reads(pilot, "take it back")
        assert "y Undo" not in screen_text(pilot.app)


async def test_redo_with_no_undo_says_so(dashboard, worked):
    async with dashboard("turns") as pilot:
        await pilot.press("z")
        await reads(pilot, "no undo")


async def test_a_long_preview_scrolls_and_keeps_its_buttons(dashboard, agent):
    agent.turn("Generate the pages", "touch page-{100..299}.html")
    async with dashboard("turns", size=(60, 20)) as pilot:
        await sees(pilot, "A page-100.html")
        await pilot.press("u")
        await sees(pilot, "y Undo 200 files")
        await pilot.press("end")
        await reads(pilot, "remove page-299.html")
        assert "Undo this turn" in screen_text(pilot.app)


async def test_another_projects_turn_is_undone_and_redone_there(sandbox, clock, before, after):
    elsewhere = sandbox.root / "elsewhere"
    elsewhere.mkdir()
    app = CompassApp(sandbox.env, str(elsewhere), real_host(), clock)
    async with app.run_test(size=(80, 30), notifications=True) as pilot:
        await pilot.press("t")
        await sees(pilot, "# shows all projects")
        await pilot.press("#")
        await preview(pilot)
        await pilot.press("y")
        await sees(pilot, "undone")
        assert tree(sandbox.project) == before
        await pilot.press("z")
        await sees(pilot, "y Redo")
        await pilot.press("y")
        await sees(pilot, "3 files")
    assert (tree(sandbox.project), tree(elsewhere)) == (after, {})
