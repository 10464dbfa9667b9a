"""The core with agents that have no dialog, no transcript, and no ids for calls or turns."""

import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from compass.context import open_context
from compass.model import event as events
from compass.model.call import Call, EditFiles, FileEdit, Replacement, RunShell
from compass.model.conversation import Conversation, PastCall, UserWords, chat_answer
from compass.model.event import Reply, Transcribed
from compass.session.dispatch import respond
from compass.session.hook import Caller
from tests.support.holds import FILES, QUESTION, REQUEST, logged, only_item, spool_of, watched_item
from tests.support.sandbox import PATIENCE
from tests.support.scripted_api import score


def edit(path="src/login.py"):
    change = FileEdit(path, "edit", (Replacement("'unknown error'", "'invalid credentials'"),))
    return Call("replace", {"path": path}, EditFiles((change,)))


def shell(command):
    return Call("run", {"command": command}, RunShell(command))


class BareAgent:
    name, title = "bare", "Bare"
    abilities = frozenset()
    dialog_hint = ""

    def __init__(self, sandbox, threads):
        self.session = events.Session(self.name, "session", str(sandbox.project))
        self.transcript = Conversation()
        self._sandbox = sandbox
        self._threads = threads

    def transcribed(self, session, subagent=None):
        return Transcribed(self.transcript)

    def instructions(self, workspace, cwd, paths):
        return ()

    def has_started(self, session, call_id):
        return False

    def send(self, kind, started=None, **fields):
        if "call" in fields:
            fields["call"] = replace(fields["call"], cwd=self.session.project)
        caller = Caller(started or time.time(), lambda: True, has_worker=False)
        context = open_context(self._sandbox.env, self._sandbox.project)
        reply = respond(kind(session=self.session, **fields), self, caller, context)
        for work in caller.follow_ups:
            work()
        return reply

    def prompt(self, text):
        return self.send(events.Prompted, text=text, words=None if chat_answer(text) else text)

    def before(self, call, **fields):
        return self.send(events.BeforeCall, call=call, **fields)

    def after(self, call, **fields):
        return self.send(events.AfterCall, call=call, **fields)

    def start(self, call):
        return self._threads.submit(self.before, call)


@pytest.fixture
def agent(sandbox):
    sandbox.commit(FILES)
    with ThreadPoolExecutor() as threads:
        agent = BareAgent(sandbox, threads)
        agent.prompt(QUESTION)
        yield agent
    open_context(sandbox.env, sandbox.project).storage.database.close()


@pytest.fixture
def waiter(sandbox, agent):
    with spool_of(sandbox).dashboard_presence():
        waiter = agent.start(edit())
        watched_item(sandbox)
        yield waiter


def resolve(sandbox, *answer):
    return sandbox.compass("resolve", only_item(sandbox).id, *answer, check=True)


def test_with_no_dashboard_a_hold_is_denied_and_stays_pending(sandbox, agent):
    assert [agent.before(edit()).decision for _ in range(2)] == ["deny", "deny"]
    agent.send(events.Stopped)
    assert [hold["agent"] for hold in sandbox.json("pending")] == ["bare"]

    agent.prompt("compass: proceed")
    assert agent.before(edit()) == Reply()
    agent.after(edit())

    assert spool_of(sandbox).scan() == ([], [])
    assert logged(sandbox, "reason")[1:] == ["pending", "granted"]


def test_a_grant_covers_one_of_two_identical_calls(sandbox, agent):
    push = shell("git push --force origin main")
    agent.before(push)
    resolve(sandbox, "proceed")
    assert [agent.before(push).decision for _ in range(2)] == [None, "deny"]


def test_an_open_dashboard_is_waited_for(sandbox, agent, waiter):
    resolve(sandbox, "proceed")
    assert waiter.result(PATIENCE) == Reply()
    assert agent.after(edit()) == Reply()
    assert spool_of(sandbox).scan() == ([], [])


@pytest.mark.parametrize(
    ("ending", "fields"), [(events.Stopped, {}), (events.DialogClosed, {"refused": False})]
)
def test_the_end_of_the_turn_ends_the_wait_with_a_denial(sandbox, agent, waiter, ending, fields):
    agent.send(ending, **fields)
    assert waiter.result(PATIENCE).decision == "deny"
    assert "retries" in resolve(sandbox, "proceed").stdout


def test_a_new_request_ends_the_wait_and_the_hold(sandbox, agent, waiter):
    agent.prompt(REQUEST)
    assert waiter.result(PATIENCE).decision == "deny"
    assert logged(sandbox, "resolution") == ["superseded"]


def test_the_wait_ends_before_the_agent_would_go_on(sandbox, agent):
    agent.session = replace(agent.session, patience=30)
    with spool_of(sandbox).dashboard_presence():
        assert agent.before(edit(), started=time.time() - 24).decision == "deny"
    assert len(sandbox.json("pending")) == 1


def test_a_denied_write_that_ran_is_told_and_is_no_proceed(sandbox, agent):
    agent.before(edit())
    assert agent.after(edit(), succeeded=False) == Reply()
    assert "Bare ran it anyway: edit src/login.py" in agent.after(edit()).for_user
    assert logged(sandbox, "resolution", "resolved_by") == [("warned", None)]


def test_a_yes_in_its_own_dialog_is_found_without_an_id(sandbox, agent):
    agent.abilities = frozenset({"ask"})
    assert agent.before(edit()).decision == "ask"
    agent.after(shell("ls"))
    assert logged(sandbox, "resolution") == [None]
    agent.after(edit())
    assert logged(sandbox, "resolution", "resolved_by") == [("proceed", "dialog")]


def test_the_users_text_waits_for_an_event_that_can_carry_it(sandbox, agent):
    agent.before(edit())
    resolve(sandbox, "redirect", "Change src/billing.py instead.")
    assert agent.before(edit("src/billing.py")).for_agent == ""
    assert "src/billing.py instead" in agent.after(edit("src/billing.py")).for_agent


def test_each_call_is_logged_once_however_often_it_is_delivered(sandbox, agent):
    agent.prompt(REQUEST)
    first = time.time()
    for started in (first, first, first + 0.01):
        agent.before(edit(), started=started)
    assert len(set(logged(sandbox, "tool_use_id"))) == len(sandbox.json("log")) == 2


def test_a_call_that_the_transcript_has_under_its_own_id_counts_once(sandbox, api, agent):
    sandbox.configure('evaluator.backend = "anthropic"')
    api.judge(score(0.99))
    commit = shell("git commit -m x")
    agent.before(commit)
    agent.after(commit)
    past = PastCall(replace(commit, id="its-own"), succeeded=True)
    agent.transcript = Conversation((UserWords(QUESTION, id="first"), past))
    agent.before(edit())
    assert api.judge_requests[-1].text.count("git commit") == 1


def test_a_limit_outlasts_500_messages_with_no_transcript(sandbox, agent):
    sandbox.configure("undo.enabled = false")
    agent.prompt("Don't touch src/billing.py.")
    for number in range(500):
        agent.prompt(f"Rename the helper number {number}.")
    agent.prompt("Replace every deprecated call in the project.")
    assert agent.before(edit()).decision is None
    assert "src/billing.py" in agent.before(edit("src/billing.py")).reason
    assert "Don't touch" in str(only_item(sandbox).conversation.entries[:2])


def test_auto_sends_its_words_to_no_other_agents_service(sandbox, api, agent):
    assert agent.before(edit()).decision == "deny"
    sandbox.compass("resolve", only_item(sandbox).id, "clarify", REQUEST)
    assert logged(sandbox, "backend") == ["local"]
    assert api.judge_requests == []
