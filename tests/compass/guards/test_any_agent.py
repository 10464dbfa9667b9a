"""Guards on other agents' calls, in worktrees, and when Compass itself fails."""

import pytest

from compass.context import open_context
from compass.guards import paths
from compass.guards.manual import dry_run
from compass.model.call import Call, EditFiles, ReadFile, RunShell
from compass.model.call_format import call_of
from compass.model.event import BeforeCall, Session
from compass.model.patch import edits_of_patch
from compass.session.guards import run_guards
from compass.store.database import Database
from tests.support.guards import is_held

GUARDS = """
[guards.debug]
kind = "match"
level = "block"
when = { tool = "Write|Edit", path = "src/*.js", regex = 'console\\.log' }
unless = { path = "src/cli.js" }
message = "Not in {path}."

[guards.force]
kind = "match"
level = "block"
when = { tool = "Bash|PowerShell", command = "git push --force" }
message = "No force."

[guards.secrets]
kind = "match"
level = "block"
when = { tool = "Read", path = ".env" }
message = "No reading."
"""
RULES = """
[guards.rules]
kind = "require"
level = "block"
retries = 2
any = [{ read = ["rules.md"] }]
"""


def patch(*sections):
    text = "\n".join(f"*** Update File: {name}\n@@\n{lines}" for name, lines in sections)
    return Call("apply_patch", {"command": text}, EditFiles(edits_of_patch(text)))


@pytest.fixture
def context(agent, sandbox):
    agent.configure(GUARDS)
    return open_context(sandbox.env, sandbox.project)


def refusal(call, context):
    ((_, outcome),) = dry_run([BeforeCall(session=Session("claude", "a"), call=call)], context, ())
    return outcome.reason.partition(": ")[2]


def test_a_guard_matches_another_agents_call_of_the_same_kind(context):
    force = "git push --force"
    calls = [
        (Call("run_shell_command", {"cmd": force}, RunShell(force)), "No force."),
        (Call("PowerShell", {"command": force}, RunShell(force, "powershell")), "No force."),
        (Call("read_file", {"path": ".env"}, ReadFile(".env")), "No reading."),
        (Call("read_file", {"path": "src/a.js"}, ReadFile("src/a.js")), ""),
    ]
    assert [refusal(call, context) for call, _ in calls] == [words for _, words in calls]


def test_each_file_of_a_patch_is_judged_by_itself(context):
    adds, removes = "+console.log(1)", "-console.log(1)\n+log(1)"
    both = patch(("src/cli.js", adds), ("src/a.js", adds), ("src/b.js", "+b"))
    assert refusal(both, context) == "Not in src/a.js."
    assert refusal(patch(("README.md", adds), ("src/a.js", removes)), context) == ""


def test_paths_match_in_any_case_where_the_disk_does(context, monkeypatch):
    call = patch(("SRC/A.JS", "+console.log(1)"))
    assert refusal(call, context) == ""
    monkeypatch.setattr(paths, "_ignores_case", lambda folder: True)
    assert refusal(call, context) == "Not in SRC/A.JS."


@pytest.mark.usefixtures("context")
def test_path_guards_hold_in_a_worktree(agent):
    assert agent.write(".claude/worktrees/fix/src/a.js", "console.log(1)")[0].decision == "deny"
    assert agent.write(".claude/worktrees/fix/src/cli.js", "console.log(1)")[0] == {}


@pytest.mark.parametrize(
    ("broken", "level"),
    [
        ("compass.guards.engine.observe", "block"),
        ("compass.guards.engine.message_for", "ask"),
        ("compass.guards.engine.merge", "ask"),
        ("compass.guards.run.rulebook", "ask"),
    ],
)
def test_a_crash_lets_no_blocked_call_through_in_silence(context, monkeypatch, broken, level):
    monkeypatch.setattr(broken, lambda *_: 1 / 0)
    event = BeforeCall(
        session=Session("claude", "a"), call=call_of("Bash", {"command": "git push --force"})
    )
    outcome = run_guards(event, None, context)
    assert outcome.level == level
    assert "ZeroDivisionError" in outcome.reason + outcome.user_message


@pytest.mark.usefixtures("context")
def test_a_guard_still_blocks_when_its_memory_is_unreadable(agent, sandbox):
    agent.start()
    database = Database(sandbox.storage / "compass.db")
    assert database.query("UPDATE guard_state SET value = '[' WHERE key = 'ledger' RETURNING key")
    database.close()
    assert agent.try_command("git push --force").decision == "deny"


def test_an_agent_without_a_reading_tool_can_print_the_file(agent, sandbox):
    agent.configure(RULES)
    sandbox.write({"rules.md": "one\ntwo\nthree\n"})
    assert agent.try_command("cat rules.md | tail -1").decision == "deny"
    assert agent.try_command("cat rules.md; ls").decision == "deny"
    agent.run("head -n 1 rules.md")
    assert "from line 2" in agent.try_command("ls").reason
    agent.run("sed -n '2,$p' rules.md")
    assert agent.try_command("ls") == {}
    assert "use `cat`" in agent.try_command("ls", agent_id="helper").reason
    agent.call("Bash", {"command": "cat rules.md"}, agent_id="helper")
    assert agent.try_command("ls", agent_id="helper") == {}


def test_more_than_an_agent_is_shown_does_not_count_as_read(agent, sandbox):
    agent.configure(RULES)
    sandbox.write({"rules.md": "A long rule.\n" * 3000})
    assert "30,000 characters" in agent.run("cat rules.md")[1].context
    assert agent.try_command("ls").decision == "deny"


def test_a_subagent_that_cannot_read_is_let_go_and_the_user_told(agent, sandbox):
    agent.configure(RULES)
    sandbox.write({"rules.md": "one\n"})
    replies = [sandbox.before("WebSearch", {"query": "a"}, agent_id="helper") for _ in range(3)]
    assert [reply.decision for reply in replies] == ["deny", "deny", None]
    assert "let a subagent go on" in replies[-1].message
    assert agent.try_command("ls").decision == "deny"


def test_the_gate_passes_the_commit_that_a_guard_demands(agent, sandbox):
    sandbox.commit({"a.py": "a = 1\n"})
    sandbox.configure(
        'evaluator.backend = "local"\n'
        '[guards.clean]\nkind = "check"\non = "stop"\nlevel = "block"\n'
        'checks = [{ builtin = "clean" }]'
    )
    agent.start()
    sandbox.prompt("Set a to 2 in a.py.")
    agent.write("a.py", "a = 2\n")
    assert is_held(sandbox.stop())
    assert agent.try_command("git add a.py && git commit -m 'Set a to 2'") == {}
    agent.try_command("git commit -am 'Set a to 2' && git push")
    by_guard = [row["target"] for row in sandbox.json("log") if row["reason"] == "guard"]
    assert by_guard == ["git:add:a.py, git:commit"]
