"""`intervention.notify_command`."""

import json
import os

import pytest

from compass.holds import notify_runner
from tests.support.holds import FILES, QUESTION, REQUEST, bash, edit, spool_of
from tests.support.sandbox import wait_for


@pytest.fixture
def told(sandbox):
    sandbox.commit(FILES)
    return sandbox.home / "told"


def notify_with(sandbox, command, more=""):
    sandbox.configure(f"{more}\nintervention.notify_command = '{command}'\n")


def lines_of(file, count):
    wait_for(lambda: file.exists() and file.read_text().count("\n") >= count, "a notification")
    return [json.loads(line) for line in file.read_text().splitlines()]


def test_each_hold_is_sent_once_as_json_and_its_text_is_never_run(sandbox, told):
    notify_with(sandbox, "cat >> ~/told", 'strictness = "block"')
    sandbox.prompt(REQUEST)
    assert sandbox.before(*edit()) == {}
    sandbox.prompt(QUESTION)
    odd = edit("src/$(touch ran); `touch ran`.py")
    for call in (odd, odd):
        assert sandbox.before(*call).decision == "deny"
    lines_of(told, 1)
    assert sandbox.before(*bash("rm src/billing.py")).decision == "deny"
    assert lines_of(told, 2) == sandbox.json("pending")
    assert not (sandbox.project / "ran").exists()


def test_the_hook_answers_while_the_command_still_runs(sandbox, told):
    os.mkfifo(sandbox.home / "gate")
    notify_with(sandbox, "cat ~/gate > /dev/null; cat > ~/told")
    sandbox.prompt(QUESTION)
    assert sandbox.before(*edit()).decision == "ask"
    assert not told.exists()
    (sandbox.home / "gate").write_text("go")
    assert lines_of(told, 1)[0]["description"] == "edit src/login.py"


def test_a_hook_that_waits_for_the_dashboard_notifies_first(sandbox, told):
    notify_with(sandbox, "cat > ~/told", 'strictness = "block"')
    sandbox.prompt(QUESTION)
    with spool_of(sandbox).dashboard_presence():
        hook = sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))
        sandbox.compass("resolve", lines_of(told, 1)[0]["id"], "proceed", check=True)
        assert hook.reply().decision is None


def test_a_failure_is_told_once(sandbox, told):
    notify_with(sandbox, "echo no network >&2; exit 7")
    messages = []
    for path in FILES:
        sandbox.prompt(QUESTION)
        assert sandbox.before(*edit(path)).decision == "ask"
        wait_for(lambda: list(sandbox.storage.glob("notify/" + "[0-9a-f]" * 16)), "the failure")
        messages.append(sandbox.stop().message)
    assert "notify_command failed" in messages[0] and "status 7. no network" in messages[0]
    assert "notify_command" not in messages[1]


def test_a_projects_command_waits_for_trust(sandbox, told):
    sandbox.write({".claude/compass.toml": "intervention.notify_command = 'cat >> ~/told'\n"})
    assert "compass trust" in sandbox.prompt(QUESTION).message
    assert sandbox.before(*edit()).decision == "ask"
    sandbox.compass("trust", "--yes", check=True)
    assert sandbox.before(*edit("src/billing.py")).decision == "ask"
    assert [line["target"] for line in lines_of(told, 1)] == ["src/billing.py"]


def test_a_command_that_hangs_is_stopped(tmp_path):
    notify_runner.run("sleep 60", tmp_path / "report", time_limit=0.01)
    assert "stopped after 0.01 seconds" in (tmp_path / "report").read_text()
