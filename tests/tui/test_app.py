"""Moving about, the status line, the first run, help and keys."""

import time

import pytest

from compass.cli.dashboard import real_host
from compass.model.verdict import Check, Verdict
from compass.store.history.table import History
from compass.tui.app import CompassApp
from compass.tui.keys import binding_scopes
from tests.support.dashboard import click_text, held_item, screen_text, sees, until

by_key_and_mouse = pytest.mark.parametrize("mouse", [False, True], ids=["key", "mouse"])


async def test_screens_open_by_key_and_by_mouse(dashboard):
    async with dashboard(size=(60, 20)) as pilot:
        app = pilot.app
        names = ["turns", "history", "rules", "tuning", "inbox"]
        for key, name in zip("thlgi[]", [*names, "tuning", "inbox"], strict=True):
            await pilot.press(key)
            await until(pilot, lambda name=name: app.current_mode == name, name)
        for name in names:
            await pilot.click(f"#tab-{name}")
            await until(pilot, lambda name=name: app.current_mode == name, name)
            assert app.screen.query_one("TabLabel.-current").id == f"tab-{name}"


async def test_slash_searches_the_history(dashboard):
    async with dashboard() as pilot:
        await pilot.press("/")
        await until(pilot, lambda: hasattr(pilot.app.focused, "placeholder"), "the search box")
        assert pilot.app.current_mode == "history"


@by_key_and_mouse
async def test_a_first_run_offers_to_install(dashboard, sandbox, mouse):
    settings = sandbox.home / ".claude/settings.json"
    async with dashboard(size=(60, 20), host=real_host()) as pilot:
        await sees(pilot, "○ no hooks")
        await (click_text(pilot, "Install the hooks") if mouse else pilot.press("ctrl+s"))
        await sees(pilot, "What is sent")
        await (click_text(pilot, "Go back") if mouse else pilot.press("enter"))
        await sees(pilot, "Try the demo")
        assert not settings.exists()
        await pilot.press("ctrl+s")
        await (click_text(pilot, "y Install") if mouse else pilot.press("y"))
        await sees(pilot, "● all quiet")
    assert "PreToolUse" in settings.read_text()


async def test_a_settings_file_that_cannot_be_read_is_left_alone(dashboard, sandbox):
    settings = sandbox.home / ".claude/settings.json"
    settings.parent.mkdir()
    settings.write_text("{oops")
    async with dashboard(host=real_host()) as pilot:
        await pilot.press("ctrl+s")
        await click_text(pilot, "y Install")
        await until(pilot, lambda: pilot.app.screen.query("Toast.-error"))
    assert settings.read_text() == "{oops"


@by_key_and_mouse
async def test_a_first_run_offers_the_demo(dashboard, mouse):
    async with dashboard(host=real_host()) as pilot:
        await sees(pilot, "Try the demo")
        await (click_text(pilot, "Try the demo") if mouse else pilot.press("ctrl+t"))
    assert pilot.app.return_value == "demo"


@by_key_and_mouse
async def test_pausing_shows_and_can_be_undone(dashboard, sandbox, mouse):
    async with dashboard() as pilot:
        await sees(pilot, "● all quiet")
        sandbox.configure("enabled = false")
        await sees(pilot, "‖ paused")
        await (click_text(pilot, "Resume") if mouse else pilot.press("ctrl+g"))
        await sees(pilot, "● all quiet")
    assert "enabled = true" in (sandbox.storage / "config.toml").read_text()


@by_key_and_mouse
async def test_a_failing_evaluator_is_told_with_its_cause(dashboard, context, mouse):
    verdict = Verdict("hold", "sampler_error", rationale="The API key was refused.")
    History(context.storage.database).record(
        Check("key", time.time(), "session", "/shop", "call", "Edit", "a.py", verdict)
    )
    async with dashboard(size=(60, 20)) as pilot:
        await sees(pilot, "✗ evaluator")
        await (click_text(pilot, "✗ evaluator") if mouse else pilot.press("!"))
        await sees(pilot, "Strictness")
        assert "The API key was refused." in screen_text(pilot.app)


async def test_an_invalid_setting_is_reported_until_it_is_mended(dashboard, sandbox):
    async with dashboard(size=(160, 30)) as pilot:
        sandbox.configure("confidence_threshold = 7")
        await sees(pilot, "confidence_threshold")
        sandbox.configure("")
        await until(pilot, lambda: "confidence_threshold" not in screen_text(pilot.app))


async def test_storage_that_cannot_be_used_is_reported(dashboard, sandbox):
    (sandbox.root / "file").write_text("")
    sandbox.configure(f'storage_path = "{sandbox.root}/file/compass"')
    async with dashboard() as pilot:
        await sees(pilot, "storage failing")
        sandbox.configure("")
        await sees(pilot, "● all quiet")


@by_key_and_mouse
async def test_help_lists_the_keys_in_force(dashboard, sandbox, mouse):
    sandbox.configure('dashboard.keys.proceed = "y"')
    async with dashboard(size=(80, 40)) as pilot:
        await (click_text(pilot, "Help") if mouse else pilot.press("?"))
        await sees(pilot, "Everywhere")
        rows = [" ".join(row.strip("│ ").split()) for row in screen_text(pilot.app).splitlines()]
        assert any(row.startswith("y Proceed: let the write go ahead proceed") for row in rows)
        await pilot.press("?")
        await sees(pilot, "All quiet")


@by_key_and_mouse
async def test_the_palette_runs_a_command(dashboard, mouse):
    async with dashboard() as pilot:
        await (click_text(pilot, "Commands") if mouse else pilot.press("ctrl+p"))
        await sees(pilot, "Open the history")
        await pilot.press(*"pause the gate")
        await until(pilot, lambda: "Open the history" not in screen_text(pilot.app))
        await sees(pilot, "Pause the gate everywhere")
        await (click_text(pilot, "Pause the gate") if mouse else pilot.press("enter"))
        await sees(pilot, "‖ paused")


async def test_a_remapped_key_replaces_the_old_one_live(dashboard, sandbox, context, clock):
    spool = context.storage.spool
    spool.add(held_item())
    async with dashboard() as pilot:
        await sees(pilot, "p Proceed")
        sandbox.configure('[dashboard.keys]\nproceed = "x"\ncancel = "Ctrl+D, f2"')
        await sees(pilot, "^d Cancel")
        clock.advance(1)
        await pilot.press("p", "f2")
        await until(pilot, lambda: spool.get("item-1").resolution == "cancel")


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ('procede = "y"', "dashboard.keys.procede: no such action"),
        ('proceed = "yes please"', '"yes please" is not a key'),
        ('proceed = ""', '"" is not a key'),
        ('proceed = "x"', '"x" is already the key for cancel'),
        ('proceed = "?"', '"?" is already the key for help'),
        ('proceed = "1"', '"1" is already the key for'),
    ],
)
async def test_a_key_that_cannot_be_used_is_reported(dashboard, sandbox, context, entry, message):
    sandbox.configure(f'[dashboard.keys]\n{entry}\nclarify = "w"')
    context.storage.spool.add(held_item())
    async with dashboard(size=(120, 20)) as pilot:
        await sees(pilot, message)
        await sees(pilot, "p Proceed")
        await sees(pilot, "w Clarify")


async def test_a_users_key_wins_over_another_actions_default(dashboard, sandbox, context, clock):
    sandbox.configure('dashboard.keys = { proceed = "t", mark_right = "%" }')
    context.storage.spool.add(held_item())
    async with dashboard(size=(120, 30)) as pilot:
        await sees(pilot, "t Proceed")
        assert not pilot.app.problems
        await pilot.press("h")
        await click_text(pilot, " Stats")
        await sees(pilot, "Statistics ·")
        await pilot.press("escape", "i")
        clock.advance(1)
        await pilot.press("t")
        await until(pilot, lambda: context.storage.spool.get("item-1").resolution == "proceed")


def test_no_screen_takes_an_app_wide_key():
    for scope in binding_scopes(CompassApp):
        keys = [key for name in scope if name.isidentifier() for key in scope[name].split(",")]
        assert len(keys) == len(set(keys)), scope


MEANINGS = {
    "b": {"scroll_up", "turns_scroll_up", "rules_scroll_up"},
    "c": {"clarify", "comment"},
    "o": {"check_turn", "inbox_turn"},
    "s": {"history_session", "guard_session"},
    "u": {"undo", "tuning_undo"},
    "v": {"history_source", "tuning_source"},
}


def test_a_letter_means_one_thing_and_a_capital_is_its_stronger_form():
    actions = {}
    for scope in binding_scopes(CompassApp):
        for name, keys in scope.items():
            for key in keys.split(",") if name.isidentifier() else ():
                if len(key) == 1 and key.isalpha():
                    actions.setdefault(key, set()).add(name)
    for key, names in actions.items():
        is_moving = key in "jk" and all(name.endswith(("next", "previous")) for name in names)
        assert is_moving or len(names) == 1 or names == MEANINGS[key], key
    assert {key for key in actions if key.isupper()} == set("ANUJK")


async def test_disabled_hooks_are_not_all_quiet(dashboard, sandbox):
    sandbox.compass("install", check=True)
    sandbox.write({".claude/settings.json": '{"disableAllHooks": true}'})
    async with dashboard(host=real_host()) as pilot:
        await sees(pilot, "disableAllHooks")
        assert "all quiet" not in screen_text(pilot.app)


async def test_gating_only_another_agent_is_all_quiet(dashboard, sandbox):
    sandbox.compass("install", "--agent", "copilot", check=True)
    async with dashboard(host=real_host()) as pilot:
        await sees(pilot, "● all quiet")
