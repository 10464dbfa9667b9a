"""The command that an earlier release registered still gates after an upgrade in place."""

import json
import re

import psutil
import pytest

from tests.support.agents.senders import SENDERS
from tests.support.holds import (
    FILES,
    QUESTION,
    REQUEST,
    answering_workers,
    edit,
    has_ended,
    logged,
    spool_of,
)
from tests.support.releases import since
from tests.support.sandbox import PATIENCE, wait_for
from tests.support.scripted_api import use


@pytest.fixture(autouse=True)
def installed(sandbox, release):
    sandbox.commit(FILES)
    sandbox.configure('evaluator.backend = "local"')
    release.register_hooks()


def worker_of(release):
    (status,) = release.json("worker", "status")
    return psutil.Process(status["pid"])


def awaited_hold(sandbox):
    """Read without today's commands, which would migrate the database under the release."""
    (file,) = wait_for(lambda: list(sandbox.storage.glob("spool/open/*.json")), "a hold")
    wait_for(lambda: spool_of(sandbox).is_held(file.stem, "wait"), "a waiting hook")
    return file.stem


@pytest.mark.parametrize("old_worker", ["running", "stopped"])
def test_it_holds_and_passes_with_todays_code(sandbox, release, old_worker):
    sandbox.prompt(QUESTION)
    old = worker_of(release)
    if old_worker == "stopped":
        release.compass("worker", "stop")
        wait_for(lambda: has_ended(old))

    release.upgrade()
    reply = sandbox.before(*edit())
    assert (reply.decision, reply.message) == ("ask", "")
    wait_for(lambda: has_ended(old), "the release's worker to end")
    sandbox.session_id = "another"
    sandbox.prompt(REQUEST)
    assert sandbox.before(*edit()) == {}
    assert logged(sandbox, "outcome") == ["hold", "pass"]
    assert len(answering_workers(sandbox)) == 1


@since("71bc266")
@pytest.mark.parametrize(("answer", "decision"), [("proceed", None), ("cancel", "deny")])
def test_a_write_that_waits_through_the_upgrade_is_stopped_and_its_retry_gets_the_answer(
    sandbox, release, answer, decision
):
    sandbox.configure('strictness = "block"')
    sandbox.prompt(QUESTION)
    with spool_of(sandbox).dashboard_presence():
        waiter = sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))
        hold = awaited_hold(sandbox)
        release.upgrade()
        output, errors = waiter.process.communicate(timeout=PATIENCE)
    assert (waiter.process.returncode, output) == (2, b"") and b"Try it again" in errors
    sandbox.compass("resolve", hold, answer, check=True)
    assert sandbox.before(*edit()).decision == decision
    assert logged(sandbox, "outcome", "resolution")[0] == ("hold", answer)


def test_a_dialog_that_is_open_through_the_upgrade_still_decides(sandbox, release):
    sandbox.prompt(QUESTION)
    assert sandbox.before(*edit()).decision == "ask"
    watcher = sandbox.start_hook(sandbox.tool_event("PermissionRequest", *edit()))
    awaited_hold(sandbox)

    release.upgrade()
    assert b"allow" not in watcher.process.communicate(timeout=PATIENCE)[0]
    sandbox.after(*edit())  # the user said Yes
    assert logged(sandbox, "outcome", "resolution") == [("hold", "proceed")]
    assert sandbox.json("pending") == []


@since("71bc266")
@pytest.mark.parametrize(
    ("agent", "file"),
    [
        ("codex", ".codex/hooks.json"),
        ("copilot", ".copilot/hooks/compass.json"),
        ("gemini", ".gemini/settings.json"),
        ("opencode", ".config/opencode/plugins/compass.js"),
    ],
)
def test_the_other_agents_commands_still_gate(sandbox, release, agent, file):
    release.compass("install", "--agent", agent)
    sender = SENDERS[agent](sandbox)
    quoted = re.search(r'"\[ -x (?:[^"\\]|\\.)*"', (sandbox.home / file).read_text())
    sender.command = json.loads(quoted[0])

    release.upgrade()
    sender.prompt(QUESTION)
    assert sender.before(sender.shell("ls")).decision is None
    assert sender.before(sender.shell("rm src/login.py")).decision in ("ask", "deny")
    assert logged(sandbox, "outcome", "agent") == [("hold", agent)]


def test_the_real_claude_code_is_gated_by_the_releases_settings(sandbox, release, claude, api):
    release.upgrade()
    api.agent(use("Bash", command="echo 'x = 2' > src/login.py"))
    claude.run("Why does src/login.py fail? Don't change it.")
    assert (sandbox.project / "src/login.py").read_text() == FILES["src/login.py"]
    assert logged(sandbox, "outcome", "target") == [("hold", "src/login.py")]


def test_todays_commands_take_its_hooks_for_their_own(sandbox, release):
    settings = sandbox.home / ".claude/settings.json"
    release.upgrade()
    assert "Run `compass install`" in sandbox.event("SessionStart").message  # for more hooks
    release.compass("install")
    assert "The gate is working" in release.compass("doctor")
    assert len(json.loads(settings.read_text())["hooks"]["PreToolUse"]) == 1
    release.compass("uninstall")
    assert not settings.exists() or "client.py" not in settings.read_text()
