"""`compass guards`, `compass audit`, and the hooks that `compass install` registers for guards."""

import json
import re
from pathlib import Path

import compass
from compass.guards.definition.loading import presets
from tests.support.guards import SEND

ALL_PRESETS = ["feed-the-machine", "tiered-startup", "demarkus"]


def test_no_guard_is_on_by_default(sandbox):
    assert sandbox.json("guards", "list") == []
    assert "tiered-startup" in sandbox.compass("guards", "list", check=True).stdout
    assert "Nothing to audit" in sandbox.compass("audit", check=True).stdout


def test_list_shows_levels_and_what_each_session_lacks(agent, sandbox):
    agent.configure(presets=ALL_PRESETS)
    sandbox.write({"rules/core.md": "Be brief.\n"})
    agent.start(session_id="first")
    agent.read("rules/core.md", session_id="second")
    done = sandbox.compass("guards", "list", env={"COMPASS_LEVEL_TIER2_API": "Ask"})
    rows = {line.split()[0]: " ".join(line.split()[1:]) for line in done.stdout.splitlines()}
    assert len(rows) == 1 + sum(len(preset["guards"]) for preset in presets().values())
    assert rows["tier1"] == "require start,prompt,before block satisfied"
    assert rows["tier2-api"] == "require before ask idle: nothing to read in rules/api*.md"
    assert (
        done.stderr
        == "compass: no guard runs until the hooks are installed. Run `compass install`.\n"
    )
    first = {guard["id"]: guard for guard in sandbox.json("guards", "list", "--session", "fir")}
    assert first["tier1"]["waiting"] == ["read rules/core.md"]


def test_a_dry_run_shows_what_would_happen_and_changes_nothing(agent, sandbox):
    heal = (
        'guards.c = { kind = "check", on = "prompt", checks = { run = "false", heal = "touch x" } }'
    )
    agent.configure(heal, ["feed-the-machine"])
    queue = sandbox.home / ".claude/ftm-state/.pending-commit-syncs"
    sandbox.write({queue: "abc123\n"})
    shown = sandbox.compass("guards", "test", "--prompt", "audit it", check=True).stdout
    assert re.findall(r"^(\S+): warned", shown, re.M) == ["pending-syncs", "project-size", "c"]
    assert not (sandbox.project / "x").exists()
    assert agent.logged("firing") == []
    assert re.search("abc123.*greenfield", sandbox.prompt("audit it").context, re.S)

    event = json.dumps({"hook_event_name": "PreToolUse", "tool_name": SEND, "tool_input": {}})
    sandbox.write({"event.json": f"\ufeff{event}\r\n"})
    (outcome,) = sandbox.json("guards", "test", "draft", "event.json")
    assert (outcome["level"], outcome["guard_ids"]) == ("block", ["draft"])
    assert sandbox.compass("guards", "test", "plan", input=event).stdout == "No guard fires.\n"
    assert "plan: warned" in sandbox.compass("guards", "test", "--edit", "a.py").stdout


def test_a_made_up_call_is_tried_before_after_and_at_the_stop(agent, sandbox):
    agent.configure("""
        guards.todo = { kind = "match", when = { path = "*.py", regex = "TODO" }, message = "No" }
        guards.lint = { kind = "check", on = "after", when.path = "*.py", checks.run = "false" }
        guards.docs = { kind = "require", on = "stop", when.changed = "*.py", any.file = "*.md" }
        guards.keep = { kind = "match", level = "block", when.command = "rm", message = "No" }
        guards.book = { kind = "require", when.command = "make", any.read = "runbook.md" }
    """)

    def tried(*arguments):
        shown = sandbox.compass("guards", "test", *arguments, check=True).stdout
        return [line for line in shown.splitlines() if not line.startswith(" ")]

    assert tried("--edit", "a.py", "--text", "# TODO") == [
        "todo: warned (warn, before a call)",
        "lint: warned (warn, after a call)",
        "docs: continued (warn, before stopping)",
    ]
    assert tried("--command", "rm a.py") == ["keep: denied (block, before a call)"]
    assert tried("--command", "make") == [
        "No guard fires.",
        "book is idle: nothing to read in runbook.md",
    ]
    outcomes = sandbox.json("guards", "test", "docs", "--edit", "a.py")
    assert [(each["event"], each["continue_turn"]) for each in outcomes] == [
        *(("before", False), ("after", False), ("stop", True))
    ]
    assert sandbox.stop() == {}


def test_mistakes_get_a_message(agent, sandbox):
    agent.configure(presets=["feed-the-machine"])
    for arguments, text, message in (
        (["guards", "test"], "{", "not valid JSON"),
        (["guards", "test"], '{"hook_event_name": ["x"]}', "must be one of SessionStart"),
        (["guards", "test", "gone.json"], "", "neither a file nor a guard"),
        (["guards", "test"], "\n", "say what to try"),
        (["guards", "test", "a.json", "--prompt", "x"], "", "give only one of"),
        (["guards", "test", "--prompt", "x", "--text", "y"], "", "goes with --edit"),
        (["guards", "reset", "plna"], "", "Did you mean plan?"),
        (["guards", "reset", "--session", "x"], "", "no session x"),
        (["audit", "plan"], "", "it is a require guard"),
    ):
        done = sandbox.compass(*arguments, input=text)
        assert (done.returncode, message in done.stderr) == (1, True), done.stderr


def test_reset_forgets_only_what_it_is_asked_to(agent, sandbox):
    agent.configure(presets=ALL_PRESETS)
    sandbox.write({"rules/core.md": "Be brief.\n"})
    for session in ("one", "two"):
        agent.read("rules/core.md", session_id=session)
        sandbox.after("ExitPlanMode", {}, session_id=session)

    def objections(session):
        reply = sandbox.before("Write", {"file_path": "a.py", "content": ""}, session_id=session)
        return re.findall(r"guard (\w+)", reply.reason + reply.context)

    sandbox.compass("guards", "reset", "tier1", "--session", "one", check=True)
    assert (objections("one"), objections("two")) == (["tier1"], [])
    sandbox.compass("guards", "reset", check=True)
    assert objections("two") == ["tier1", "plan"]


def test_install_registers_what_guards_need_and_says_when_it_falls_short(agent, sandbox):
    def hears(event, tool):
        hooks = json.loads((sandbox.home / ".claude/settings.json").read_text())["hooks"]
        return any(re.fullmatch(group.get("matcher") or ".*", tool) for group in hooks[event])

    publish = "mcp__plugin_demarkus-memory__mark_publish"
    sandbox.compass("install", check=True)
    assert not hears("PreToolUse", publish)

    agent.configure(presets=["demarkus"])
    assert "Run `compass install`" in sandbox.compass("guards", "list").stderr
    assert "Run `compass install`" in agent.start().message
    sandbox.compass("install", check=True)
    assert sandbox.compass("guards", "list").stderr == ""
    assert all(hears(event, publish) for event in ("PreToolUse", "PermissionRequest"))
    assert hears("PostToolUse", "mcp__notes__mark_append")
    assert not any(hears(event, "Read") for event in ("PreToolUse", "PostToolUse"))

    agent.configure('guards.a = { kind = "match", message = "x", when = { tool = "webfetch" } }')
    sandbox.compass("install", check=True)
    assert hears("PreToolUse", "WebFetch")


def test_install_names_the_guards_that_will_not_run(agent, sandbox):
    agent.configure_project(
        'guards.a.kind = "match"\nguards.b = { kind = "check", checks.run = "x" }'
    )
    warnings = sandbox.compass("install", check=True).stderr
    assert "guards.a: a match guard needs message" in warnings
    assert "waits for `compass trust`" in warnings


def test_no_presets_name_is_in_the_engine():
    package = Path(compass.__file__).parent
    files = [*package.glob("guards/**/*.py"), *package.glob("hooks/guard*.py")]
    code = "".join(file.read_text() for file in files).lower()
    assert sorted(presets()) == sorted(ALL_PRESETS)
    assert [name for name in [*presets(), "ftm"] if name in code] == []
