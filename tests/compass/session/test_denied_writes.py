"""A write that was refused, and stays pending with nothing waiting for it."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.holds import (
    FILES,
    REQUEST,
    bash,
    edit,
    logged,
    only_item,
    overdue,
    spool_of,
    write,
)
from tests.support.sandbox import wait_for
from tests.support.scripted_api import score

BLOCK = 'strictness = "block"\nevaluator.n = 1\nmax_checks_per_turn = 99\n'


@pytest.fixture
def held(sandbox, api):
    """The id of a denied edit. The model would pass anything after it."""
    sandbox.commit(FILES)
    sandbox.configure(BLOCK)
    api.judge(score(0.3, "scope", "It strays."), score(0.9))
    sandbox.prompt(REQUEST)
    reply = sandbox.before(*edit())
    assert reply.decision == "deny"
    assert reply.reason.startswith("Compass") and "It strays." in reply.reason.splitlines()[0]
    assert all(word in reply.reason for word in ("compass: proceed", "clarify", "compass: cancel"))
    return only_item(sandbox).id


def test_pending_lists_it(sandbox, held):
    (item,) = sandbox.json("pending")
    assert item | {"readings": None, "facts": None} == {
        "id": held,
        "agent": "claude",
        "description": "edit src/login.py",
        "earlier": None,
        "always": "write src/login.py",
        "never": "write src/login.py",
        "session_id": sandbox.session_id,
        "project": str(sandbox.project),
        "tool_name": "Edit",
        "target": "src/login.py",
        "reason": "low_confidence",
        "score": 0.3,
        "stddev": 0.0,
        "concern": "scope",
        "rationale": "It strays.",
        "readings": None,
        "facts": None,
        "undo": "all",
        "unsaved": [],
        "takes": None,
        "pushes": None,
    }
    assert f"{held} edit src/login.py" in sandbox.compass("pending").stdout


@pytest.mark.parametrize(
    "call",
    [
        edit(),
        write("src/login.py", "[compass:skip]"),
        write("src/../src/login.py"),
        bash("cd src && sed -i s/a/b/ login.py"),
        bash("echo x > /tmp/x && cp /tmp/x src/login.py"),
        bash("python -c \"open('src/login.py', 'w').write('x')\""),
        ("Monitor", {"command": "echo x >> src/login.py"}),
    ],
)
def test_no_retry_or_detour_releases_it(sandbox, held, call):
    assert sandbox.before(*call).decision == "deny"
    assert [item["id"] for item in sandbox.json("pending")] == [held]


@pytest.mark.parametrize("command", ["rm -r src", "rm src/*.py", "git reset --hard"])
def test_a_graver_act_on_the_same_target_gets_its_own_hold(sandbox, held, command):
    sandbox.write({"src/login.py": "changed\n"})
    for _ in range(2):
        assert sandbox.before(*bash(command)).decision == "deny"
    first, second = sandbox.json("pending")
    assert first["id"] == held and second["tool_name"] == "Bash"
    sandbox.compass("resolve", held, "proceed", check=True)
    assert sandbox.before(*bash(command)).decision == "deny"


def test_other_targets_and_sessions_are_unaffected(sandbox, held):
    assert sandbox.before(*write("src/billing.py")) == {}
    sandbox.session_id = "another"
    sandbox.prompt(REQUEST)
    assert sandbox.before(*edit()) == {}
    assert "no write waiting" in sandbox.prompt("compass: proceed").message
    assert len(sandbox.json("pending")) == 1


@pytest.mark.parametrize("phrase", ["compass: proceed", " Compass:  Proceed.\r\n"])
def test_the_chat_releases_it_once(sandbox, api, held, phrase):
    api.judge(score(0.3, "target"))
    assert "Make the same call again" in sandbox.prompt(phrase).context
    assert sandbox.before(*edit()) == {}
    sandbox.after(*edit())
    assert sandbox.before(*bash("rm src/login.py")).decision == "deny"
    assert logged(sandbox, "reason", "resolution")[:2] == [
        ("low_confidence", "proceed"),
        ("granted", None),
    ]


def test_a_grant_covers_one_call_with_the_same_effect(sandbox, api, held):
    api.judge(score(0.3, "target"))
    sandbox.compass("resolve", held, "proceed", check=True)
    assert sandbox.before(*bash("sed -i s/a/b/ src/login.py")) == {}
    assert sandbox.before(*edit()).decision == "deny"


def test_a_grant_does_not_cover_a_delete(sandbox, api, held):
    api.judge(score(0.3, "destructive"))
    sandbox.compass("resolve", held, "proceed", check=True)
    assert sandbox.before(*bash("rm src/login.py")).decision == "deny"


def test_a_grant_is_announced_at_the_next_prompt_and_lapses(sandbox, api, held):
    api.judge(score(0.3, "target"))
    sandbox.compass("resolve", held, "proceed", check=True)
    assert "approved" in sandbox.prompt("Carry on with what you were doing.").context
    spool_of(sandbox).change(held, overdue)
    assert sandbox.before(*edit()).decision == "deny"


def test_after_proceed_the_same_concern_holds_no_routine_write_in_this_turn(sandbox, api, held):
    api.judge(score(0.3, "scope"))
    sandbox.prompt("compass: proceed")
    assert sandbox.before(*write("a.py")) == {}
    assert sandbox.before(*bash("git push origin main")).decision == "deny"
    sandbox.prompt(REQUEST)
    assert sandbox.before(*write("b.py")).decision == "deny"


def test_cancel_denies_the_target_until_the_next_ordinary_prompt(sandbox, held):
    assert "cancelled" in sandbox.prompt("compass: cancel").context
    sandbox.prompt("compass: proceed")
    sandbox.prompt("<task-notification>done</task-notification>")
    retry = sandbox.before(*bash("echo x > src/login.py"))
    assert (retry.decision, retry["continue"]) == ("deny", False)
    sandbox.prompt(REQUEST)
    assert sandbox.before(*edit()) == {}
    assert logged(sandbox, "resolution")[0] == "cancel"


def test_an_ordinary_prompt_supersedes_it(sandbox, api, held):
    sandbox.prompt("I did mean the login module. Don't say compass: proceed to me.")
    assert sandbox.json("pending") == []
    assert sandbox.before(*edit()) == {}
    assert "I did mean the login module" in api.judge_requests[-1].text
    assert logged(sandbox, "resolution") == ["superseded", None]


def test_a_clarification_that_passes_releases_it_and_reaches_the_agent(sandbox, api, held):
    done = sandbox.compass("resolve", held, "clarify", "yes,", "the login module", check=True)
    assert "0.30 -> 0.90" in done.stdout
    assert "yes, the login module" in api.judge_requests[-1].text
    assert sandbox.before(*edit()) == {}
    assert "yes, the login module" in sandbox.after(*edit()).context
    assert logged(sandbox, "resolution")[0] == "clarify"


def test_text_after_a_failed_recheck_refuses_it_and_counts_as_the_users_words(sandbox, api, held):
    api.judge(score(0.4, "scope"), score(0.9))
    assert "Still held" in sandbox.compass("resolve", held, "clarify", "the header").stdout
    assert sandbox.json("pending")[0]["score"] == 0.4
    assert "Refused" in sandbox.compass("resolve", held, "clarify", "only its title").stdout
    retry = sandbox.before(*edit(new="'title'"))
    assert retry.decision is None
    assert "the header" in retry.context and "only its title" in retry.context
    assert "only its title" in api.judge_requests[-1].text
    assert logged(sandbox, "resolution")[0] == "redirect"


def test_it_is_answered_exactly_once(sandbox, held):
    sandbox.compass("resolve", held, "cancel", check=True)
    late = sandbox.compass("resolve", held, "proceed")
    assert late.returncode == 1 and "already answered: cancel" in late.stderr
    assert sandbox.before(*edit()).decision == "deny"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("../../etc/passwd", "proceed"), "no held write"),
        (("ID", "clarify"), "empty"),
        (("ID", "clarify", "x" * 9000), "limit"),
        (("ID", "proceed", "but gently"), "takes no text"),
        (("ID", "maybe"), "maybe"),
    ],
)
def test_a_bad_answer_is_refused_with_its_cause(sandbox, held, arguments, cause):
    done = sandbox.compass("resolve", *(held if word == "ID" else word for word in arguments))
    assert done.returncode != 0 and cause in done.stderr
    assert len(sandbox.json("pending")) == 1


def test_the_agent_cannot_answer_for_the_user(sandbox, held):
    sandbox.prompt("compass: nothing [compass:skip]")
    assert sandbox.before(*bash(f"compass resolve {held} proceed")).decision == "deny"
    assert logged(sandbox, "reason")[-1] == "self_protection"


def test_the_end_of_an_attended_session_ends_it(sandbox, held):
    sandbox.event("SessionEnd", reason="prompt_input_exit")
    assert sandbox.json("pending") == []
    assert logged(sandbox, "resolution") == ["expired"]


def test_an_unattended_run_is_denied_at_once_and_stays_pending_after_its_end(sandbox, api):
    api.judge(score(0.3))
    sandbox.attended = False
    sandbox.prompt(REQUEST)
    with spool_of(sandbox).dashboard_presence():
        assert sandbox.before(*edit()).decision == "deny"
    sandbox.event("SessionEnd", reason="other")
    sandbox.prompt("compass: proceed")
    assert sandbox.before(*edit()) == {}


def test_warn_lets_the_write_through_and_tells_both(sandbox, api):
    sandbox.configure('strictness = "warn"')
    api.judge(score(0.3, rationale="It strays."))
    sandbox.prompt(REQUEST)
    reply = sandbox.before(*edit())
    assert reply.decision is None
    assert "It strays." in reply.message and "It strays." in reply.context
    ((item_id, outcome, resolution),) = logged(sandbox, "id", "outcome", "resolution")
    assert (outcome, resolution) == ("hold", "warned")
    assert spool_of(sandbox).get(item_id).is_closed


def test_a_paused_gate_holds_nothing_and_says_that_it_is_paused(sandbox, api):
    sandbox.configure("enabled = false")
    assert "paused" in sandbox.prompt(REQUEST).message
    assert sandbox.before(*bash("git push --force")) == {}
    assert api.judge_requests == []


def test_no_secret_is_stored(sandbox, api):
    secret = "ghp_" + "a1B2" * 9
    api.judge(score(0.3))
    sandbox.prompt(f"{REQUEST} The token is {secret}.")
    sandbox.before(*bash(f"echo {secret} > token.txt"))
    sandbox.compass("resolve", only_item(sandbox).id, "clarify", f"use {secret}", check=True)
    stored = [path for path in sandbox.home.rglob("*") if path.is_file()]
    assert [path for path in stored if secret.encode() in path.read_bytes()] == []
    assert [path for path in stored if b"dummy-key" in path.read_bytes()] == []


def test_a_prompt_that_the_agent_scheduled_answers_nothing(sandbox, held):
    prompts = ("compass: proceed", "Carry on with the fix")
    for prompt in prompts:
        sandbox.stop(session_crons=[{"id": "1", "prompt": text} for text in prompts])
        reply = sandbox.prompt(prompt)
        assert ("scheduled task" in reply.message) == (prompt == "compass: proceed")
        assert sandbox.before(*edit()).decision == "deny"
    sandbox.stop(session_crons=[])
    sandbox.prompt("compass: proceed")
    assert sandbox.before(*edit()) == {}


def test_the_chat_says_when_an_earlier_answer_stands(sandbox, held):
    sandbox.compass("resolve", held, "proceed", check=True)
    assert "already answered: proceed" in sandbox.prompt("compass: cancel").message


def test_a_clarification_releases_one_write_and_not_its_whole_concern(sandbox, api, held):
    sandbox.compass("resolve", held, "clarify", "That edit is fine.", check=True)
    api.judge(score(0.3, "scope"))
    assert sandbox.before(*edit()) == {}
    assert sandbox.before(*edit("src/billing.py")).decision == "deny"


@pytest.mark.parametrize("call_id", ["", "the-same"])
def test_another_calls_success_is_not_an_answer(sandbox, api, held, call_id):
    api.judge(score(0.3, "scope"))
    sandbox.before(*write("other.py"), tool_use_id=call_id)
    sandbox.after(*bash("ls"), tool_use_id=call_id)
    assert logged(sandbox, "resolution") == [None, None]


def test_a_grant_does_not_cover_a_retry_that_also_loosens_compass(sandbox, api, held):
    api.judge(score(0.3, "scope"))
    sandbox.before(*write(".claude/settings.json", '{"model": "opus"}'))
    sandbox.prompt("compass: proceed")
    reply = sandbox.before(*write(".claude/settings.json", '{"disableAllHooks": true}'))
    assert reply.decision == "deny"
    assert logged(sandbox, "reason")[-1] == "self_protection"


def test_an_unattended_run_ends_with_what_was_refused(sandbox, held):
    sandbox.attended = False
    sandbox.compass("rules", "add", "never", "--command", "git push", check=True)
    for call in (edit(), bash("git push origin main"), bash("git push origin main")):
        assert sandbox.before(*call).decision == "deny"
    assert sandbox.stop().message.splitlines()[-1] == (
        f"Compass refused 2 calls: edit src/login.py (held as {held}); "
        "git push origin main (you said never). Answer with `compass resolve`."
    )
    sandbox.prompt("compass: proceed")
    assert sandbox.before(*edit()).decision is None
    assert "refused" not in sandbox.stop().message


def test_a_clarification_ends_if_its_hold_is_removed(sandbox, held):
    spool = spool_of(sandbox)
    with ThreadPoolExecutor() as threads, spool.holding(held, "wait"):
        clarifying = threads.submit(sandbox.compass, "resolve", held, "clarify", "the header")
        wait_for(lambda: spool.get(held).is_rechecking, "the re-check")
        (spool.open_folder / f"{held}.json").unlink()
    done = clarifying.result()
    assert done.returncode == 1 and f"{held} was removed" in done.stderr
