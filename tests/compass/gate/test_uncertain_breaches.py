"""A change against a limit that a call may have made, and so may someone else."""

import re
import time

import pytest

from tests.support.holds import bash, write
from tests.support.sandbox import wait_for
from tests.support.transcripts import Transcript
from tests.support.turns import WorkingAgent, let_the_clock_tick

LIMITED = "Fix src/a.ts. Don't touch lib/."
RUNNING = [{"id": "b1", "status": "running"}]


@pytest.fixture(autouse=True)
def agent(sandbox):
    sandbox.commit({"src/a.ts": "a\n", "lib/b.ts": "b\n"})
    agent = WorkingAgent(sandbox)
    agent.program("tool", "true")
    return agent


def change_lib(sandbox):
    let_the_clock_tick()
    sandbox.write({"lib/b.ts": "changed\n"})
    let_the_clock_tick()


def next_message(sandbox):
    return wait_for(lambda: sandbox.before(*bash("ls")).message)


def assert_told_once(sandbox, said, suspect):
    assert said.count(f"whether `{suspect}` or someone else did this: edit lib/b.ts") == 1, said
    assert "Don't touch lib/" in said
    turn = re.search(r"`compass diff (\w+)`", said)[1]
    assert "+changed" in sandbox.compass("diff", turn).stdout
    assert sandbox.prompt("Go on with src/a.ts.").message == ""
    assert sandbox.before(*write("src/a.ts")) == {}
    assert not [row for row in sandbox.json("log") if row["flagged"]]


def test_a_command_whose_end_was_never_reported(sandbox):
    sandbox.prompt(LIMITED)
    sandbox.before(*bash("tool"))
    change_lib(sandbox)
    assert_told_once(sandbox, sandbox.stop().message, "tool")


def test_a_command_that_was_interrupted(sandbox):
    sandbox.prompt(LIMITED)
    sandbox.before(*bash("tool"))
    change_lib(sandbox)
    said = sandbox.prompt("Stop that.").message or next_message(sandbox)
    assert_told_once(sandbox, said, "tool")


@pytest.mark.parametrize("is_meanwhile", [True, False])
def test_a_plain_test_run(sandbox, is_meanwhile):
    sandbox.prompt(LIMITED)
    sandbox.json("turns")
    sandbox.before(*bash("pytest"))
    if is_meanwhile:
        change_lib(sandbox)
    sandbox.after(*bash("pytest"))
    if is_meanwhile:
        assert_told_once(sandbox, sandbox.stop().message, "pytest")
    else:
        change_lib(sandbox)
        assert sandbox.stop().message == ""


def test_two_sessions_commands_at_once(sandbox):
    sandbox.prompt(LIMITED)
    sandbox.prompt("Run the other tool.", session_id="other")
    sandbox.before(*bash("tool"), tool_use_id="ours")
    sandbox.before(*bash("other"), tool_use_id="theirs", session_id="other")
    change_lib(sandbox)
    sandbox.after(*bash("tool"), tool_use_id="ours")
    sandbox.after(*bash("other"), tool_use_id="theirs", session_id="other")
    assert sandbox.stop(session_id="other").message == ""
    assert_told_once(sandbox, sandbox.stop().message, "tool")


@pytest.mark.parametrize("command", ["tool &", "nohup tool >/dev/null 2>&1 &", "(tool &)"])
def test_a_command_left_running_in_its_turn(sandbox, agent, command):
    sandbox.prompt(LIMITED)
    agent.shell(command)
    change_lib(sandbox)
    assert_told_once(sandbox, sandbox.stop().message, command)


@pytest.mark.parametrize("is_the_agents_task", [True, False])
@pytest.mark.parametrize("turns_later", [0, 1])
def test_a_command_left_running_past_its_turn(sandbox, is_the_agents_task, turns_later):
    command, tasks = ("tool", RUNNING) if is_the_agents_task else ("tool &", [])
    sandbox.prompt(LIMITED)
    sandbox.before(*bash(command))
    sandbox.after(*bash(command), {"backgroundTaskId": "b1"} if tasks else {})
    assert sandbox.stop(background_tasks=tasks).message == ""
    if turns_later:
        sandbox.prompt("How is it going?")
        sandbox.json("turns")
        change_lib(sandbox)
        said = sandbox.stop(background_tasks=tasks).message
    else:
        change_lib(sandbox)
        said = sandbox.prompt("How did it go?").message or next_message(sandbox)
    assert_told_once(sandbox, said, command)


@pytest.mark.parametrize(("named", "is_told"), [("lib/b.ts", True), ("src/a.ts", False)])
def test_an_ungated_tool_that_names_the_file(sandbox, named, is_told):
    sandbox.prompt(LIMITED)
    sandbox.json("turns")
    transcript = Transcript(cwd=str(sandbox.project), start=time.time() - 2).prompt(LIMITED)
    transcript.call("mcp__ide__replace", {"path": named}).result().save(sandbox.transcript)
    change_lib(sandbox)
    said = sandbox.stop().message
    if is_told:
        assert_told_once(sandbox, said, "mcp__ide__replace")
    else:
        assert said == ""


def test_a_rule_about_the_path_counts_too(sandbox, agent):
    sandbox.compass("rules", "add", "never", "--path", "lib/**", check=True)
    sandbox.prompt("Start the tool.")
    agent.shell("tool &")
    change_lib(sandbox)
    assert "You said never" in sandbox.stop().message


@pytest.mark.parametrize(
    ("said", "command"),
    [(LIMITED, "tool"), (LIMITED, "tool & wait"), (LIMITED, "sleep 0 &"), ("Go on.", "tool &")],
)
def test_nothing_is_said_with_no_suspect_or_no_limit(sandbox, agent, said, command):
    sandbox.prompt(said)
    agent.shell(command)
    change_lib(sandbox)
    assert sandbox.stop().message == ""


def test_no_model_is_sent_such_a_path(sandbox, agent, api):
    sandbox.prompt(LIMITED)
    agent.shell("tool &")
    change_lib(sandbox)
    assert "lib/b.ts" in sandbox.stop().message
    assert api.judge_requests == []
