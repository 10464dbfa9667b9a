import asyncio
import tomllib
from typing import get_args

import pytest
from textual import events

from compass.config.schema import Backend
from compass.store.history.table import History
from compass.tui.tuning import screen as tuning_screen
from tests.support.checks import past_check, scored, two_weeks_of_checks
from tests.support.dashboard import click_text, dismisses, screen_lines, screen_text, sees, until

EDIT = {"file_path": "app.py", "old_string": "1", "new_string": "2"}


@pytest.fixture(autouse=True)
def quick_saves(monkeypatch):
    monkeypatch.setattr(tuning_screen, "RESTING_SECONDS", 0.01)


@pytest.fixture
def history(context):
    return History(context.storage.database)


@pytest.fixture
def past(history):
    history.record_many(
        [
            past_check(1, scored(0.64), resolution="proceed"),
            past_check(2, scored(0.6), resolution="cancel"),
            past_check(3, scored(0.65, flagged=True)),
            past_check(4, scored(0.9, 0.21), resolution="proceed"),
        ]
    )


@pytest.fixture
def user_file(sandbox):
    return sandbox.storage / "config.toml"


async def holds(pilot, path, settings):
    def saved():
        return (tomllib.loads(path.read_text()) if path.exists() else {}) == settings

    await until(pilot, saved, f"{settings} in {path.name}")


async def click_arrow(pilot, label, arrow):
    await sees(pilot, label)
    y, line = next((y, line) for y, line in enumerate(screen_lines(pilot.app)) if label in line)
    await pilot.click(offset=(line.index(arrow, line.index(label)), y))


async def test_keys_move_the_thresholds_and_show_what_would_flip(dashboard, past, user_file):
    async with dashboard("tuning") as pilot:
        await sees(pilot, "No past check would flip")
        await pilot.press("right")
        await sees(pilot, "1 more held")
        await sees(pilot, "→ hold 0.65 ±0.00  edit src/file_3.py")
        await pilot.press("left", "shift+left")
        await sees(pilot, "2 would go ahead: 1 overridden, 1 cancelled")
        await pilot.press("down", "right")
        await sees(pilot, "3 would go ahead: 2 overridden, 1 cancelled")
        await sees(pilot, "Would hold 0 of 4 checks")
        await holds(pilot, user_file, {"confidence_threshold": 0.6, "stddev_threshold": 0.21})


async def test_the_flag_threshold_is_previewed_and_saved(dashboard, history, user_file):
    history.record_many([past_check(1, scored(0.89, flagged=True)), past_check(2, scored(0.9))])
    async with dashboard("tuning") as pilot:
        await sees(pilot, "(0.0%), flag 1")
        await pilot.press("j", "j", "right")
        await sees(pilot, "→ flag 0.90 ±0.00  edit src/file_2.py")
        await pilot.press("left", "left")
        await sees(pilot, "flags: 0 more, 1 fewer")
        await sees(pilot, "→ pass 0.89 ±0.00  edit src/file_1.py")
        await holds(pilot, user_file, {"flag_threshold": 0.89})


async def test_the_count_of_flags_follows_those_that_become_or_stop_being_holds(dashboard, history):
    history.record_many([past_check(1, scored(0.65, flagged=True)), past_check(2, scored(0.64))])
    async with dashboard("tuning") as pilot:
        await pilot.press("right")
        await sees(pilot, "flag 0")
        await sees(pilot, "1 more held · flags: 0 more, 1 fewer")
        await pilot.press("left", "left")
        await sees(pilot, "flag 2")
        await sees(pilot, "0 more held · flags: 1 more, 0 fewer")


@pytest.mark.parametrize("backend", get_args(Backend))
async def test_every_backend_can_be_shown(dashboard, sandbox, backend):
    sandbox.configure(f'evaluator.backend = "{backend}"')
    async with dashboard("tuning") as pilot:
        await sees(pilot, backend.center(9))


async def test_the_mouse_drags_a_threshold_over_its_histogram(dashboard, past, user_file):
    async with dashboard("tuning") as pilot:
        bars = pilot.app.screen.query_one("#score-histogram")
        await pilot.mouse_down(bars, (30, 1))
        await sees(pilot, "◂ 0.40 ▸")
        x, y = bars.region.x + 60, bars.region.y
        pilot.app.post_message(events.MouseMove(None, x, y, 30, 0, 1, False, False, False))
        await sees(pilot, "◂ 0.80 ▸")
        await pilot.mouse_up(bars, (60, 0))
        await pilot.hover(bars, (5, 0))
        await pilot.click("#spread-histogram", (75, 0))
        await holds(pilot, user_file, {"confidence_threshold": 0.8, "stddev_threshold": 0.5})
        await pilot.press("right")
        await click_arrow(pilot, "spread above", "◂")
        await holds(pilot, user_file, {"confidence_threshold": 0.8, "stddev_threshold": 0.49})


EVERY_SETTING = {
    "enabled": False,
    "strictness": "block",
    "error_policy": "open",
    "evaluator": {"backend": "local"},
    "max_checks_per_turn": 2,
    "data_egress": {"include_file_contents": True},
}


async def test_every_setting_by_key(dashboard, user_file):
    async with dashboard("tuning", size=(60, 20)) as pilot:
        await sees(pilot, "No scored live checks yet")
        await pilot.press("j", "j", "j", "space", "j", "right", "j", "enter", "j")
        await pilot.press("j", "right", "j", "right", "j", "right")
        await sees(pilot, "Send file contents")
        await pilot.press("y")
        await holds(pilot, user_file, EVERY_SETTING)
        await sees(pilot, "‖ paused")


async def test_every_setting_by_mouse(dashboard, user_file):
    async with dashboard("tuning", size=(60, 20)) as pilot:
        await click_arrow(pilot, "Gate", "▸")
        await sees(pilot, "Writes go unchecked")  # this notice moves the rows up
        for label in ("Strictness", "On an error", "Backend", "Turn budget", "Send diffs"):
            await click_arrow(pilot, label, "▸")
        await click_text(pilot, "y Send them")
        await holds(pilot, user_file, EVERY_SETTING)


async def test_diffs_are_not_sent_without_a_yes(dashboard, user_file):
    async with dashboard("tuning") as pilot:
        await click_arrow(pilot, "Send diffs", "▸")
        await click_text(pilot, "n Go back")
        await click_text(pilot, "^g Pause")
        await holds(pilot, user_file, {"enabled": False})


async def test_a_change_applies_to_the_next_hook_call(dashboard, sandbox, user_file):
    sandbox.commit({"app.py": "x = 1\n"})

    def decision():
        sandbox.prompt("Find out why it fails. Don't edit app.py.")
        return sandbox.before("Edit", EDIT).decision

    async with dashboard("tuning") as pilot:
        await pilot.press("ctrl+g")
        await holds(pilot, user_file, {"enabled": False})
        assert await asyncio.to_thread(decision) is None
        await pilot.press("u")
        await holds(pilot, user_file, {})
        assert await asyncio.to_thread(decision) == "ask"
        await sees(pilot, "Would hold 1 of 1 check")


@pytest.mark.parametrize("by", ["key", "mouse"])
async def test_undo_takes_back_a_whole_slide_and_comments_stay(dashboard, sandbox, user_file, by):
    original = "# Mine\nconfidence_threshold = 0.5  # measured in May\n"
    sandbox.configure(original)
    async with dashboard("tuning") as pilot:

        async def undo():
            await (pilot.press("u") if by == "key" else click_text(pilot, "u Undo"))

        for value in (0.51, 0.52):
            await pilot.press("right")
            await holds(pilot, user_file, {"confidence_threshold": value})
        await sees(pilot, "confidence_threshold 0.50 → 0.52")
        await pilot.press("ctrl+g")
        await undo()
        await holds(pilot, user_file, {"confidence_threshold": 0.52})
        assert user_file.read_text() == original.replace("0.5", "0.52")
        await undo()
        await sees(pilot, "Undone: confidence_threshold is 0.50")
        assert user_file.read_text() == original
        await undo()
        await sees(pilot, "Nothing to undo")


@pytest.mark.parametrize("by", ["key", "mouse"])
async def test_saving_for_the_project(dashboard, sandbox, history, past, user_file, by):
    history.record(past_check(5, project=str(sandbox.project)))
    async with dashboard("tuning") as pilot:
        await sees(pilot, "of 5 checks")
        await (pilot.press("#") if by == "key" else click_arrow(pilot, "Save for", "▸"))
        await sees(pilot, "of 1 check ")
        await click_arrow(pilot, "score below", "◂")
        await holds(pilot, sandbox.project / ".claude/compass.toml", {"confidence_threshold": 0.64})
        assert pilot.app.context.settings.confidence_threshold == 0.64
    assert not user_file.exists()


async def test_a_higher_layer_is_named(dashboard, sandbox, user_file):
    sandbox.write({".claude/compass.toml": "confidence_threshold = 0.8\n"})
    sandbox.env["COMPASS_STRICTNESS"] = "warn"
    async with dashboard("tuning") as pilot:
        await sees(pilot, "! .claude/compass.toml overrides")
        await pilot.press("left")
        await holds(pilot, user_file, {"confidence_threshold": 0.79})
        await dismisses(pilot, "Saved in ~/.onlooker/compass/config.toml, but")
        await sees(pilot, "◂ 0.80 ▸ !")
        await pilot.press("#")
        await sees(pilot, "Set in .claude/compass.toml")
        await pilot.press("j", "j", "j", "j")
        await sees(pilot, "! the environment overrides")


async def test_edits_in_an_editor_show_and_a_broken_file_is_left_alone(
    dashboard, sandbox, past, user_file
):
    async with dashboard("tuning") as pilot:
        sandbox.configure("confidence_threshold = 0.612\n")
        await sees(pilot, "◂ 0.612 ▸")
        await sees(pilot, "at 0.61, 0.20")
        sandbox.configure("confidence_threshold = = 1\n")
        await pilot.press("right")
        await dismisses(pilot, "Not saved")
        await sees(pilot, "◂ 0.612 ▸")
    assert user_file.read_text() == "confidence_threshold = = 1\n"


@pytest.mark.parametrize("key", ["i", "q"])
async def test_leaving_saves_at_once(dashboard, user_file, monkeypatch, key):
    monkeypatch.setattr(tuning_screen, "RESTING_SECONDS", 600)
    async with dashboard("tuning") as pilot:
        await pilot.press("left", "left")
        await sees(pilot, "◂ 0.63 ▸")
        assert not user_file.exists()
        await pilot.press(key)
    assert tomllib.loads(user_file.read_text()) == {"confidence_threshold": 0.63}


async def test_replayed_checks_serve_until_there_are_live_ones(dashboard, history):
    history.save_replay([past_check(1), past_check(2)])
    async with dashboard("tuning") as pilot:
        await sees(pilot, "of 2 checks")
        history.record(past_check(3))
        await sees(pilot, "of 1 check ")
        await pilot.press("v")
        await sees(pilot, "of 2 checks")
        await click_text(pilot, "replayed")
        await sees(pilot, "of 1 check ")


@pytest.mark.parametrize("by", ["key", "mouse"])
async def test_a_flipped_check_opens(dashboard, past, by):
    async with dashboard("tuning") as pilot:
        await pilot.press("left")
        await sees(pilot, "src/file_1.py")
        keys = ["tab"] * 3 + ["enter"]
        await (pilot.press(*keys) if by == "key" else pilot.double_click("#checks"))
        await sees(pilot, "Nothing was sent to a model")
        assert "call-1" in screen_text(pilot.app)


def test_snapshot(snapshot_of, history):
    history.record_many(two_weeks_of_checks())

    async def prepare(pilot):
        await pilot.press("shift+left", "shift+left", "shift+left", "shift+left")
        await sees(pilot, "0.65 → 0.45")

    assert snapshot_of("tuning", prepare)
