"""A write whose hook waits: beside the dialog, or for a dashboard."""

import pytest

from tests.support.holds import (
    FILES,
    REQUEST,
    bash,
    edit,
    logged,
    only_item,
    spool_of,
    watched_item,
)
from tests.support.sandbox import wait_for
from tests.support.scripted_api import score

ONE_SAMPLE = "evaluator.n = 1\n"
REFUSAL = "The user doesn't want to proceed with this tool use. To tell you how to proceed, "


@pytest.fixture(autouse=True)
def project(sandbox, api):
    sandbox.commit(FILES)
    sandbox.configure(ONE_SAMPLE)
    api.judge(score(0.3, "scope"), score(0.9))
    sandbox.prompt(REQUEST)


def permission_request(sandbox, call=None, **fields):
    return sandbox.start_hook(sandbox.tool_event("PermissionRequest", *(call or edit()), **fields))


def batch(sandbox, response):
    call = {"tool_use_id": sandbox.last_call_id, "tool_response": response}
    return sandbox.event("PostToolBatch", tool_calls=[call])


class TestDialog:
    @pytest.fixture
    def watcher(self, sandbox):
        assert sandbox.before(*edit()).decision == "ask"
        return permission_request(sandbox)

    def test_proceed_allows(self, sandbox, watcher):
        item = watched_item(sandbox)
        sandbox.compass("resolve", item.id, "proceed", check=True)
        assert watcher.reply().specific["decision"] == {"behavior": "allow"}
        assert only_item(sandbox).state.name == "sent_to_dialog"
        sandbox.after(*edit())
        assert spool_of(sandbox).get(item.id).is_closed

    def test_cancel_interrupts(self, sandbox, watcher):
        sandbox.compass("resolve", watched_item(sandbox).id, "cancel", check=True)
        decision = watcher.reply().specific["decision"]
        assert (decision["behavior"], decision["interrupt"]) == ("deny", True)
        assert sandbox.before(*edit()).decision == "deny"

    def test_redirect_denies_with_the_text(self, sandbox, watcher):
        sandbox.compass("resolve", watched_item(sandbox).id, "redirect", "header only", check=True)
        decision = watcher.reply().specific["decision"]
        assert "header only" in decision["message"] and "interrupt" not in decision
        batch(sandbox, decision["message"])
        assert sandbox.before(*edit()) == {}

    def test_the_recheck_uses_the_sessions_credentials(self, sandbox, watcher):
        item = watched_item(sandbox)
        no_key = {"ANTHROPIC_API_KEY": ""}
        done = sandbox.compass("resolve", item.id, "clarify", "it is wanted", env=no_key)
        assert "0.30 -> 0.90" in done.stdout
        assert watcher.reply().specific["decision"] == {"behavior": "allow"}
        assert "it is wanted" in sandbox.after(*edit()).context

    def test_yes_ends_the_wait_and_is_recorded(self, sandbox, watcher):
        watched_item(sandbox)
        sandbox.after(*edit())
        assert watcher.reply() == {}
        assert logged(sandbox, "resolution", "resolved_by") == [("proceed", "dialog")]

    def test_yes_beats_a_later_cancel(self, sandbox, watcher):
        item = watched_item(sandbox)
        sandbox.compass("resolve", item.id, "cancel", check=True)
        sandbox.after(*edit())
        assert spool_of(sandbox).get(item.id).state.overruled == "cancel"
        assert logged(sandbox, "resolution", "resolved_by") == [("proceed", "dialog")]

    def test_no_beats_a_later_proceed(self, sandbox, watcher):
        sandbox.compass("resolve", watched_item(sandbox).id, "proceed", check=True)
        sandbox.event("Interrupt", reason="permission_denied")
        assert sandbox.before(*edit()).decision == "deny"
        assert logged(sandbox, "resolution")[0] == "cancel"

    def test_no_with_a_note_is_a_redirect(self, sandbox, api, watcher):
        watched_item(sandbox)
        batch(sandbox, REFUSAL + "the user said:\nheader only")
        assert watcher.reply() == {}
        assert sandbox.before(*edit()) == {}
        wait_for(lambda: "header only" in api.judge_requests[-1].text, "the note to be sent")
        assert logged(sandbox, "resolution")[0] == "redirect"

    def test_the_next_call_of_the_message_is_not_sent_to_the_chat(self, sandbox, watcher):
        watched_item(sandbox)
        reply = sandbox.before(*edit(new="'second'"))
        assert reply.decision == "deny"
        assert "earlier call" in reply.reason and "compass: proceed" not in reply.reason

    def test_a_proceed_that_no_dialog_delivered_covers_one_retry(self, sandbox, api):
        api.judge(score(0.3, "scope"))
        push = bash("git push origin main")
        sandbox.before(*push)
        sandbox.compass("resolve", only_item(sandbox).id, "proceed", check=True)
        assert sandbox.before(*push) == {}
        assert sandbox.before(*push).decision == "ask"

    def test_it_offers_the_readings(self, sandbox, api):
        sandbox.configure("evaluator.n = 2")
        api.judge(*(score(0.5, "target", reading=text) for text in ("The page", "The API")))
        reason = sandbox.before(*edit()).reason
        assert "The page" in reason and "The API" in reason

    def test_another_calls_dialog_is_never_answered(self, sandbox, watcher):
        sandbox.compass("resolve", watched_item(sandbox).id, "proceed", check=True)
        assert permission_request(sandbox, edit(new="'other'")).reply() == {}
        assert permission_request(sandbox, agent_id="helper").reply() == {}

    def test_an_answer_before_the_hook_starts_is_delivered(self, sandbox):
        sandbox.before(*edit())
        sandbox.compass("resolve", only_item(sandbox).id, "proceed", check=True)
        assert permission_request(sandbox).reply().specific["decision"] == {"behavior": "allow"}

    def test_where_no_dialog_opened_the_write_stays_pending(self, sandbox):
        batch(sandbox, sandbox.before(*edit()).reason)
        sandbox.prompt("compass: proceed")
        assert sandbox.before(*edit()) == {}
        assert logged(sandbox, "reason")[-1] == "granted"

    def test_a_subagents_dialog_is_not_hidden_while_no_dashboard_is_open(self, sandbox):
        sandbox.before(*edit(), agent_id="helper")
        assert permission_request(sandbox, agent_id="helper").reply() == {}
        late = sandbox.compass("resolve", only_item(sandbox).id, "proceed")
        assert late.returncode == 1 and "Only the dialog" in late.stderr

    def test_a_subagents_dialog_can_be_answered_while_one_is_open(self, sandbox):
        sandbox.before(*edit(), agent_id="helper")
        with spool_of(sandbox).dashboard_presence():
            watcher = permission_request(sandbox, agent_id="helper")
            sandbox.compass("resolve", watched_item(sandbox).id, "proceed", check=True)
            assert watcher.reply().specific["decision"] == {"behavior": "allow"}


class TestBlock:
    @pytest.fixture
    def waiter(self, sandbox):
        sandbox.configure(ONE_SAMPLE + 'strictness = "block"')
        with spool_of(sandbox).dashboard_presence():
            yield sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))

    def test_proceed_prints_nothing(self, sandbox, waiter):
        sandbox.compass("resolve", watched_item(sandbox).id, "proceed", check=True)
        assert waiter.reply() == {}
        sandbox.after(*edit())
        assert spool_of(sandbox).scan() == ([], [])

    def test_cancel_denies_and_ends_the_turn(self, sandbox, waiter):
        sandbox.compass("resolve", watched_item(sandbox).id, "cancel", check=True)
        reply = waiter.reply()
        assert (reply.decision, reply["continue"]) == ("deny", False)

    def test_redirect_denies_with_the_text(self, sandbox, waiter):
        sandbox.compass("resolve", watched_item(sandbox).id, "redirect", "header only", check=True)
        reply = waiter.reply()
        assert reply.decision == "deny" and "header only" in reply.reason
        assert "continue" not in reply

    def test_the_chat_answers_it_mid_turn(self, sandbox, waiter):
        watched_item(sandbox)
        sandbox.prompt("compass: proceed")
        assert waiter.reply() == {}

    def test_closing_the_dashboard_denies_and_decides_nothing(self, sandbox):
        sandbox.configure(ONE_SAMPLE + 'strictness = "block"')
        with spool_of(sandbox).dashboard_presence():
            waiter = sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))
            watched_item(sandbox)
        assert waiter.reply().decision == "deny"
        assert len(sandbox.json("pending")) == 1

    def test_a_fault_during_the_wait_releases_nothing_under_an_open_policy(self, sandbox):
        sandbox.configure(ONE_SAMPLE + 'strictness = "block"\nerror_policy = "open"')
        with spool_of(sandbox).dashboard_presence():
            waiter = sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))
            (spool_of(sandbox).open_folder / f"{watched_item(sandbox).id}.json").unlink()
            assert waiter.reply().decision == "deny"

    def test_the_wait_ends_with_a_denial(self, sandbox):
        sandbox.configure(ONE_SAMPLE + 'strictness = "block"\nintervention.wait_seconds = 0.2')
        with spool_of(sandbox).dashboard_presence():
            assert sandbox.before(*edit()).decision == "deny"
        assert len(sandbox.json("pending")) == 1

    def test_an_unattended_run_waits_when_told_to(self, sandbox):
        sandbox.configure(ONE_SAMPLE + "intervention.wait_unattended = true")
        sandbox.attended = False
        with spool_of(sandbox).dashboard_presence():
            waiter = sandbox.start_hook(sandbox.tool_event("PreToolUse", *edit()))
            sandbox.compass("resolve", watched_item(sandbox).id, "proceed", check=True)
            assert waiter.reply() == {}


class TestAnotherHookRewritesTheInput:
    @pytest.mark.parametrize(
        ("held", "rewritten"),
        [
            (edit(), edit(new="'reformatted'")),
            (bash("git push origin main"), bash("timeout 60 git push origin main")),
            (bash("rm src/login.py"), bash("rm -v ./src/login.py")),
        ],
    )
    def test_an_answer_still_reaches_the_dialog(self, sandbox, held, rewritten):
        assert sandbox.before(*held).decision == "ask"
        watcher = permission_request(sandbox, rewritten)
        sandbox.compass("resolve", watched_item(sandbox).id, "proceed", check=True)
        assert watcher.reply().specific["decision"]["behavior"] == "allow"

    def test_no_answer_releases_a_call_that_now_does_something_else(self, sandbox):
        sandbox.before(*bash("git push origin main"))
        assert permission_request(sandbox, bash("git push -f origin main")).reply() == {}
        done = sandbox.compass("resolve", only_item(sandbox).id, "proceed")
        assert done.returncode and "Only the dialog" in done.stderr

    def test_the_dialog_of_a_call_beside_it_leaves_it_answerable(self, sandbox):
        sandbox.before(*bash("git push origin main"))
        assert permission_request(sandbox, bash("curl example.com")).reply() == {}
        watcher = permission_request(sandbox, bash("git push origin main"))
        wait_for(lambda: watched_item(sandbox).state.until is None)
        sandbox.compass("resolve", only_item(sandbox).id, "proceed", check=True)
        assert watcher.reply().specific["decision"]["behavior"] == "allow"

    def test_resolve_claims_no_release_while_no_hook_can_deliver_it(self, sandbox):
        sandbox.before(*edit())
        said = sandbox.compass("resolve", only_item(sandbox).id, "proceed", check=True).stdout
        assert "Released" not in said and "answer there" in said
