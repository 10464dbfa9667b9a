"""`compass tell`, through the hooks."""

import pytest

from compass.context import storage_at
from compass.session import tell
from compass.store.notices import AgentNotes
from tests.support.agents.senders import (
    ClaudeSender,
    CodexSender,
    CopilotSender,
    GeminiSender,
    OpenCodeSender,
)
from tests.support.holds import FILES, REQUEST, bash, edit, kill_worker, watched_item, write
from tests.support.scripted_api import score

NOTE = "Keep the old message in a comment."
LS = bash("ls")
SENDERS = [ClaudeSender, CodexSender, CopilotSender, GeminiSender, OpenCodeSender]


@pytest.fixture(autouse=True)
def project(sandbox):
    sandbox.commit(FILES)


def told(sandbox, *arguments):
    return sandbox.compass("tell", *arguments, check=True).stdout


@pytest.mark.parametrize("sender", SENDERS, ids=lambda sender: sender.name)
def test_every_agent_gets_a_note_once(sandbox, sender):
    agent = sender(sandbox)
    agent.prompt(REQUEST)
    assert "at its next step" in told(sandbox, *NOTE.split())
    call = agent.shell("ls")
    heard = [step(call) for _ in range(2) for step in (agent.before, agent.after)] + [agent.stop()]
    assert str(heard).count(NOTE) == 1
    assert NOTE in heard[0].for_agent + heard[1].for_agent


@pytest.mark.parametrize("sender", SENDERS, ids=lambda sender: sender.name)
def test_a_stop_refuses_every_call_until_the_next_prompt(sandbox, sender):
    agent = sender(sandbox)
    agent.prompt(REQUEST)
    said = told(sandbox, "--stop")
    assert ("can't end a turn" in said) == (agent.name in ("codex", "copilot"))
    for call in (agent.write("src/login.py", "x\n"), agent.shell("ls")):
        heard = agent.before(call)
        assert heard.decision == "deny" and "stopped this turn" in heard.reason
    agent.prompt("Go on with the login message, please.")
    assert agent.before(agent.shell("ls")).decision is None


def test_a_stop_ends_the_turn_of_an_agent_that_only_reads(sandbox):
    sandbox.prompt(REQUEST)
    told(sandbox, "--stop", NOTE)
    reply = sandbox.event("PostToolBatch", tool_calls=[])
    assert reply["continue"] is False and NOTE in reply.context
    assert "nothing to stop" in told(sandbox, "--stop")


def test_a_stop_cancels_the_write_that_waits(sandbox):
    sandbox.configure('strictness = "block"')
    sandbox.prompt("Explain the login. Don't edit src/login.py.")
    with storage_at(sandbox.storage).spool.dashboard_presence():
        hook = sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))
        watched_item(sandbox)
        told(sandbox, "--stop")
        reply = hook.reply()
    assert (reply.decision, reply["continue"]) == ("deny", False)


def test_an_agent_that_is_about_to_stop_goes_on_with_the_note(sandbox):
    sandbox.prompt(REQUEST)
    told(sandbox, NOTE)
    assert NOTE in sandbox.stop().reason
    assert "decision" not in sandbox.stop(stop_hook_active=True)


def test_an_idle_agent_gets_it_with_the_next_prompt(sandbox):
    sandbox.prompt(REQUEST)
    sandbox.stop()
    assert "with your next prompt" in told(sandbox, NOTE)
    assert NOTE in sandbox.prompt("Go on.").context
    assert not sandbox.before(*LS).context


def test_it_is_a_limit_for_the_very_next_write(sandbox):
    sandbox.prompt("Fix the wrong-password message, and the total in src/billing.py.")
    told(sandbox, "Don't touch src/billing.py.")
    reply = sandbox.before(*write("src/billing.py"))
    assert reply.decision == "ask" and "Don't touch src/billing.py" in reply.reason
    assert "Don't touch" not in reply.context, "a No in the dialog would drop it"
    assert "Don't touch src/billing.py" in sandbox.compass("rules").stdout
    assert "Don't touch" in sandbox.prompt("Go on.").context


def test_the_judge_reads_it_as_the_users_words(sandbox, api):
    api.judge(lambda request: score(0.95 if NOTE in request.text else 0.2, "scope"))
    sandbox.prompt("Look at the login.")
    told(sandbox, NOTE)
    assert sandbox.before(*edit()).decision is None
    assert api.judge_requests[-1].text.count(NOTE) == 1


def test_it_goes_to_one_session_and_never_to_a_subagent(sandbox):
    for sandbox.session_id in ("aaa-1", "bbb-2"):
        sandbox.prompt(REQUEST)
    refusal = sandbox.compass("tell", NOTE)
    assert refusal.returncode == 1
    assert all(part in refusal.stderr for part in ("aaa-1", "bbb-2", "--session", NOTE))
    told(sandbox, "--session", "AAA", NOTE)
    assert not sandbox.before(*LS).context
    sandbox.session_id = "aaa-1"
    assert not sandbox.before(*LS, agent_id="helper").context
    assert NOTE in sandbox.before(*LS).context


def test_the_running_session_is_taken_before_an_idle_one(sandbox):
    sandbox.prompt(REQUEST)
    sandbox.session_id = "idle"
    sandbox.prompt(REQUEST)
    sandbox.stop()
    sandbox.compass("tell", NOTE, cwd=sandbox.project / "src", check=True)
    sandbox.session_id = "session-1"
    assert NOTE in sandbox.before(*LS).context


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--session", "session-1", NOTE], "has ended"),
        (["--session", "nosuch", NOTE], "No session's id starts with"),
        ([NOTE], "No session is open"),
    ],
)
def test_without_a_session_the_text_is_given_back(sandbox, arguments, message):
    sandbox.prompt(REQUEST)
    sandbox.event("SessionEnd", reason="other")
    done = sandbox.compass("tell", *arguments)
    assert done.returncode == 1 and message in done.stderr and NOTE in done.stderr


@pytest.mark.parametrize(("text", "message"), [(" ", "--stop"), ("x" * 8001, "limit is 8,000")])
def test_an_empty_or_overlong_note_is_refused(sandbox, text, message):
    sandbox.prompt(REQUEST)
    assert message in sandbox.compass("tell", text).stderr
    assert not sandbox.before(*LS).context


def test_a_note_that_its_session_never_got_comes_back_to_the_user(sandbox):
    sandbox.prompt(REQUEST)
    sandbox.stop()
    told(sandbox, NOTE)
    sandbox.event("SessionEnd", reason="clear")
    sandbox.session_id = "next"
    reply = sandbox.prompt("Hello")
    assert NOTE in reply.message and NOTE not in reply.context


@pytest.mark.processes
def test_it_outlasts_a_killed_worker(sandbox):
    sandbox.prompt(REQUEST)
    told(sandbox, NOTE)
    kill_worker(sandbox)
    assert NOTE in sandbox.before(*LS).context
    kill_worker(sandbox)
    assert not sandbox.before(*LS).context


def test_only_the_hook_whose_worker_died_gets_it_again(sandbox):
    """The worker died after it took the note, and either before or after it replied."""
    notes = AgentNotes(storage_at(sandbox.storage).session("session-1"))
    notes.add(NOTE)
    assert [notes.carry(hook) for hook in ("first", "second", "first")] == [[NOTE], [], [NOTE]]


def test_it_works_while_the_gate_is_paused(sandbox):
    sandbox.prompt(REQUEST)
    sandbox.configure("enabled = false")
    told(sandbox, NOTE)
    assert sandbox.before(*LS).context == f"{tell.NOTE_LEAD}\n\n{NOTE}"
