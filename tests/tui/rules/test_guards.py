import json
import time
from dataclasses import replace

import pytest

from compass.cli.dashboard import real_host
from compass.guards.results import CheckReport, CheckResult, Firing
from compass.guards.store import store_of
from compass.hooks.agents.claude.setup import ClaudeSetup
from tests.support.dashboard import (
    NOON,
    click_text,
    dismisses,
    reads,
    screen_lines,
    screen_text,
    sees,
    until,
)
from tests.support.guards import SEND

GUARDS = """
[guards.no-ls]
kind = "match"
when = { command = "ls" }
message = "Use [bold]find[/b] instead."

[guards.runbook]
kind = "require"
level = "block"
when = { command = "make" }
any = [{ read = "runbook.md" }]

[guards.count]
kind = "check"
checks = [{ name = "tables", run = "cat count", expect = "equals:12", suggest = true }]
"""
REAL_HOOKS = replace(
    real_host(),
    hook_status=ClaudeSetup().status,
    install_hooks=lambda here: f"Installed in {ClaudeSetup().install(here, None).path.name}.",
    describe_evaluator=lambda context: [],
)


@pytest.fixture(params=["key", "mouse"])
def act(request):
    """`await act(pilot, "3", "3 block")` presses the key, or clicks the text."""

    async def act(pilot, key, text):
        await sees(pilot, text)
        await (pilot.press(key) if request.param == "key" else click_text(pilot, text))

    return act


@pytest.fixture(autouse=True)
def guards(agent, sandbox):
    sandbox.write({"runbook.md": "Drain first.\n", "count": "14"})
    agent.configure(GUARDS)


async def shows_row(pilot, row):
    def is_there():
        return any(row in " ".join(line.split()) for line in screen_lines(pilot.app))

    await until(pilot, is_there, row)


async def test_without_guards_it_says_how_to_begin(dashboard, agent):
    agent.configure()
    async with dashboard("rules") as pilot:
        await sees(pilot, "No guards are on")
        await pilot.press("3", "enter", "d", "j")
        agent.configure(GUARDS)
        await shows_row(pilot, "no-ls warn watching")
        await pilot.press("j")
        await sees(pilot, "Needs    read runbook.md")


async def test_a_new_level_applies_from_the_next_call(dashboard, agent, act):
    async with dashboard("rules") as pilot:
        for key, level, decision in (
            ("3", "block", "deny"),
            ("1", "warn", None),
            ("2", "ask", "ask"),
        ):
            await act(pilot, key, f"{key} {level}")
            await dismisses(pilot, f"no-ls is at {level}")
            await shows_row(pilot, f"no-ls {level} watching")
            assert agent.try_command("ls").decision == decision


async def test_a_projects_guard_is_saved_there_and_nothing_else_gets_trusted(
    dashboard, agent, sandbox
):
    agent.configure()
    agent.configure_project(GUARDS)
    async with dashboard("rules") as pilot:
        await click_text(pilot, "no-ls")
        await pilot.press("3")
        await shows_row(pilot, "no-ls block")
        await sees(pilot, "Saved in .claude/compass.toml")
    assert agent.try_command("ls").decision == "deny"
    assert "guards.count: runs `cat count`" in sandbox.compass("audit").stderr


async def test_a_level_that_a_variable_sets_is_not_saved_over(dashboard, sandbox):
    sandbox.env["COMPASS_LEVEL_NO_LS"] = "ask"
    before = (sandbox.storage / "config.toml").read_text()
    async with dashboard("rules") as pilot:
        await shows_row(pilot, "no-ls ask")
        await pilot.press("3")
        await sees(pilot, "COMPASS_LEVEL_NO_LS sets this guard's level")
    assert (sandbox.storage / "config.toml").read_text() == before


async def test_a_level_that_can_hold_nothing_says_so(dashboard):
    async with dashboard("rules", size=(200, 30)) as pilot:
        await click_text(pilot, "count")
        await pilot.press("3")
        await sees(pilot, "only a call or a stop can be held")


async def test_firings_arrive_as_plain_text_and_the_selection_stays(dashboard, agent):
    async with dashboard("rules") as pilot:
        await sees(pilot, "never in this project")
        agent.try_command("ls")
        await sees(pilot, "warned Use [bold]find[/b] instead.")
        await pilot.press("down")
        agent.configure(GUARDS, ["demarkus"])
        await sees(pilot, "guard  journal")
        assert "─ runbook ─" in screen_text(pilot.app)


async def test_running_checks_shows_results_and_suggestions(dashboard, sandbox, act):
    async with dashboard("rules") as pilot:
        await sees(pilot, "no-ls")
        await pilot.press("enter")
        await sees(pilot, "no-ls has no checks to run")
        await act(pilot, "end", "not run yet")
        await act(pilot, "enter", "⏎ Run")
        await shows_row(pilot, "count warn failing: tables")
        await sees(pilot, "expected equals:12, found 14")
        await sees(pilot, 'Suggest  if 14 is right, set expect = "equals:14"')
        sandbox.write({"count": "12"})
        await act(pilot, "enter", "⏎ Run")
        await shows_row(pilot, "count warn passing")


async def test_a_reset_waits_for_confirmation(dashboard, agent, act):
    agent.read("runbook.md")
    async with dashboard("rules") as pilot:
        await act(pilot, "j", "satisfied")
        await act(pilot, "d", "d Reset")
        await sees(pilot, "Make runbook forget")
        await pilot.press("escape")
        assert agent.try_command("make") == {}
        await act(pilot, "d", "d Reset")
        await sees(pilot, "Make runbook forget")
        await act(pilot, "y", "y Reset")
        await shows_row(pilot, "runbook block needs: read runbook.md")
    assert agent.try_command("make").decision == "deny"


async def test_each_session_has_its_own_needs(dashboard, agent, act):
    agent.start(session_id="earlier")
    agent.read("runbook.md", session_id="later")
    async with dashboard("rules") as pilot:
        for session, state in (
            ("later", "satisfied"),
            ("earlier", "needs"),
            ("later", "satisfied"),
        ):
            await sees(pilot, f"session {session}")
            await shows_row(pilot, f"runbook block {state}")
            await act(pilot, "s", "s Session")


async def test_missing_hooks_are_offered_and_installed(dashboard, agent, sandbox, act):
    agent.configure()
    sandbox.compass("install", check=True)
    agent.configure(GUARDS)
    async with dashboard("rules", host=REAL_HOOKS) as pilot:
        await click_text(pilot, "Some guards need hooks that are not registered")
        await act(pilot, "ctrl+s", "^s Install")
        await act(pilot, "y", "y Install")
        await sees(pilot, "Installed in settings.json")
        await until(pilot, lambda: "need hooks" not in screen_text(pilot.app))
    hooks = json.loads((sandbox.home / ".claude/settings.json").read_text())["hooks"]
    assert "Read" in hooks["PostToolUse"][0]["matcher"].split("|")


async def test_invalid_and_untrusted_guards_are_named(dashboard, agent, act):
    agent.configure_project(
        'guards.a = { kind = "match", mesage = "x" }\n'
        'guards.b = { kind = "check", checks.run = "make" }'
    )
    async with dashboard("rules", size=(90, 30)) as pilot:
        await reads(pilot, "Off: .claude/compass.toml: guards.a.mesage: unknown key")
        await act(pilot, "j", "Waits for")
        await sees(pilot, "Off: Waits")
        await reads(pilot, "Waits for `compass trust`: .claude/compass.toml: guards.b: runs `make`")


@pytest.mark.parametrize(
    ("key", "button", "behavior"), [("p", "Proceed", "allow"), ("x", "Cancel", "deny")]
)
async def test_a_guard_at_ask_is_answered_in_the_inbox(
    dashboard, agent, sandbox, clock, act, key, button, behavior
):
    clock.now = time.time()
    agent.configure(f'guards.mail = {{ kind = "match", when.tool = "{SEND}", message = "Sure?" }}')
    email = {"to": "ann@example.com", "body": "See you on Friday"}
    async with dashboard("rules") as pilot:
        await shows_row(pilot, "mail warn")
        await pilot.press("2", "i")
        assert sandbox.before(SEND, email).decision == "ask"
        dialog = sandbox.start_hook(sandbox.tool_event("PermissionRequest", SEND, email))
        for text in ("The guard mail asks you.", "body: See you on Friday", "Sure?"):
            await sees(pilot, text)
        clock.advance(1)
        await act(pilot, key, f"{key} {button}")
        await until(pilot, lambda: dialog.process.poll() is not None, "the dialog's hook")
    assert dialog.reply().specific["decision"]["behavior"] == behavior


def test_snapshot(snapshot_of, agent, sandbox, context):
    agent.configure(GUARDS, ["demarkus"])
    agent.configure_project('guards.jurnal.level = "ask"')
    agent.start(session_id="3f9c2a7e-session")
    store = store_of(context)
    results = [
        CheckResult(name="schema", status="OK", healed=True),
        CheckResult(
            name="tables",
            status="FAIL",
            faults=["expected equals:12, found 14"],
            suggestion='if 14 is right, set expect = "equals:14" for tables',
        ),
    ]
    store.project_notes.set(
        "count/report", CheckReport(at=NOON - 120, results=results).model_dump()
    )
    for age, outcome, reason in ((7200, "passed", "OK tables"), (120, "failed", "FAIL tables")):
        store.record(Firing(NOON - age, "", "count", "manual", "warn", outcome, reason))

    async def prepare(pilot):
        await sees(pilot, "guard  journal")
        await pilot.press("end")
        await sees(pilot, "found 14")

    assert snapshot_of("rules", prepare)
