"""The command that the first release registered still gates after an upgrade in place."""

import json

import pytest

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
from tests.support.sandbox import wait_for
from tests.support.scripted_api import use


@pytest.fixture(autouse=True)
def installed(sandbox, release):
    sandbox.commit(FILES)
    sandbox.configure('evaluator.backend = "local"')
    release.register_hooks()


def stop_worker(sandbox):
    (worker,) = answering_workers(sandbox)
    sandbox.compass("worker", "stop", check=True)
    wait_for(lambda: has_ended(worker))


def awaited_hold(sandbox):
    """Read without today's commands, which would migrate the database under the release."""
    (file,) = wait_for(lambda: list(sandbox.storage.glob("spool/open/*.json")), "a hold")
    wait_for(lambda: spool_of(sandbox).is_held(file.stem, "wait"), "a waiting hook")
    return file.stem


@pytest.mark.parametrize("old_worker", ["running", "stopped"])
def test_it_holds_and_passes_with_todays_code(sandbox, release, old_worker):
    sandbox.prompt(QUESTION)
    (old,) = answering_workers(sandbox)
    if old_worker == "stopped":
        stop_worker(sandbox)

    release.upgrade()
    reply = sandbox.before(*edit())
    assert (reply.decision, reply.message) == ("ask", "")
    wait_for(lambda: has_ended(old), "the release's worker to end")
    sandbox.session_id = "another"
    sandbox.prompt(REQUEST)
    assert sandbox.before(*edit()) == {}
    assert logged(sandbox, "outcome") == ["hold", "pass"]
    assert len(answering_workers(sandbox)) == 1


@pytest.mark.parametrize(
    ("answer", "decision", "starts_the_worker"),
    [("proceed", None, False), ("cancel", "deny", False), ("cancel", "deny", True)],
)
def test_a_write_that_waits_through_the_upgrade_gets_its_answer(
    sandbox, release, answer, decision, starts_the_worker
):
    sandbox.configure('strictness = "block"')
    sandbox.prompt(QUESTION)
    if starts_the_worker:  # and so has the release's launcher in memory
        stop_worker(sandbox)
    with spool_of(sandbox).dashboard_presence():
        waiter = sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))
        hold = awaited_hold(sandbox)
        (old,) = answering_workers(sandbox)
        release.upgrade()
        wait_for(lambda: has_ended(old), "the release's worker to end")
        sandbox.compass("resolve", hold, answer, check=True)
        reply = waiter.reply()
    assert reply.decision == decision and "not checking" not in reply.message
    assert logged(sandbox, "outcome", "resolution")[0] == ("hold", answer)


def test_an_open_dialog_can_still_be_answered_from_outside(sandbox, release):
    sandbox.prompt(QUESTION)
    assert sandbox.before(*edit()).decision == "ask"
    watcher = sandbox.start_hook(sandbox.tool_event("PermissionRequest", *edit()))
    hold = awaited_hold(sandbox)
    (old,) = answering_workers(sandbox)

    release.upgrade()
    wait_for(lambda: has_ended(old), "the release's worker to end")
    sandbox.compass("resolve", hold, "proceed", check=True)
    assert watcher.reply().specific["decision"] == {"behavior": "allow"}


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
