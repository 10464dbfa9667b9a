import json
import re
import shutil
import threading

import pytest

from compass.session.review import LOST
from tests.support.holds import (
    FILES,
    REQUEST,
    bash,
    edit,
    kill_worker,
    logged,
    only_item,
    write,
)
from tests.support.sandbox import PATIENCE, wait_for
from tests.support.scripted_api import HANG, Error, score
from tests.support.turns import WorkingAgent

NO_WAITS = "max_checks_per_turn = 0\nevaluator.sample_timeout_seconds = 100\n"
STRAY = write("src/login_banner.py", "BANNER = 1\n")
RATIONALE = "Nobody wanted a banner."


def judge(request):
    if "targets: src/login_banner" in request.text:
        return score(0.2, "scope", RATIONALE)
    return score(0.98)


@pytest.fixture(autouse=True)
def project(sandbox, api):
    sandbox.commit(FILES)
    sandbox.configure(NO_WAITS)
    api.judge(judge)
    sandbox.prompt(REQUEST)


def held_back(api):
    """The model answers only once the returned event is set."""
    go = threading.Event()
    api.judge(lambda request: go.wait(PATIENCE) and judge(request))
    return go


def settled(sandbox):
    wait_for(lambda: "unchecked" not in logged(sandbox, "reason"), "the checks behind")


def event_names(sandbox):
    lines = (sandbox.home / ".onlooker/logs/onlooker-events.jsonl").read_text().splitlines()
    return [json.loads(line)["event_type"].rpartition(".")[2] for line in lines]


def test_the_write_goes_ahead_unchecked_until_the_model_answers(sandbox, api):
    go = held_back(api)
    assert sandbox.before(*edit()) == {}
    assert logged(sandbox, "outcome", "reason") == [("skip", "unchecked")]
    go.set()
    settled(sandbox)
    assert logged(sandbox, "outcome", "reason", "flagged") == [("pass", "confident", False)]
    assert len(api.judge_requests) == 1
    assert wait_for(lambda: event_names(sandbox)) == ["passed"]


def test_an_objection_holds_the_next_write_once_and_shows_the_earlier_one(sandbox):
    assert sandbox.before(*STRAY) == {}
    sandbox.write({"src/login_banner.py": "BANNER = 1\n"})
    settled(sandbox)
    assert sandbox.before(*bash("git status")) == {}
    assert sandbox.before(*write(f"{sandbox.env['TMPDIR']}/notes.txt")) == {}

    held = sandbox.before(*edit())
    assert held.decision == "ask"
    assert RATIONALE in held.reason
    assert "src/login_banner.py" in held.reason
    hold = only_item(sandbox)
    assert (hold.verdict.reason, hold.targets) == ("earlier_write", ["src/login.py"])
    assert "+BANNER = 1" in hold.earlier.diff
    assert sandbox.before(*write("src/login_form.py")) == {}
    assert logged(sandbox, "outcome", "flagged")[0] == ("hold", True)


def test_several_objections_make_one_hold_even_in_the_next_turn(sandbox, api):
    go = held_back(api)
    sandbox.before(*STRAY)
    sandbox.before(*write("src/login_banner_two.py"))
    go.set()
    settled(sandbox)
    sandbox.stop()
    sandbox.prompt(REQUEST)
    assert sandbox.before(*edit()).decision == "ask"
    assert sandbox.before(*write("src/login_form.py")) == {}
    hold = only_item(sandbox)
    assert "banner_two" in hold.earlier.description + str(hold.verdict.facts)


@pytest.mark.parametrize("failure", [Error(400), Error(401)], ids=["error", "login"])
def test_a_failed_check_stays_unchecked_and_holds_nothing(sandbox, api, failure):
    api.judge(failure)
    assert sandbox.before(*STRAY) == {}
    wait_for(lambda: (sandbox.home / ".onlooker/logs").exists(), "the check to end")
    assert logged(sandbox, "outcome", "reason") == [("skip", "unchecked")]
    assert sandbox.before(*edit()).decision is None


def test_a_failed_check_never_claims_that_the_local_evaluator_judged(sandbox, api):
    sandbox.configure(NO_WAITS + 'error_policy = "open"\nevaluator.backend = "anthropic"')
    api.judge(Error(401, "Bad key"))
    sandbox.before(*edit())
    wait_for(lambda: (sandbox.home / ".onlooker/logs").exists(), "the check to end")
    assert "Bad key" in logged(sandbox, "rationale")[0]
    assert "local one judged" not in sandbox.stop().message


@pytest.mark.processes
def test_a_check_that_is_lost_with_its_worker_is_never_a_pass(sandbox, api):
    api.judge(HANG)
    sandbox.before(*STRAY)
    wait_for(lambda: api.judge_requests)
    kill_worker(sandbox)
    assert logged(sandbox, "outcome", "reason") == [("skip", "unchecked")]
    assert f"1 write went unchecked. {LOST}" in sandbox.stop().message
    assert logged(sandbox, "reason", "rationale") == [("unchecked", LOST)]
    assert event_names(sandbox) == ["skipped"]
    assert sandbox.before(*edit()) == {}


def test_past_the_turns_checks_a_write_is_unchecked_and_names_the_limit(sandbox, api):
    sandbox.configure(NO_WAITS + "review.max_checks_per_turn = 1")
    sandbox.before(*edit())
    settled(sandbox)
    assert sandbox.before(*STRAY) == {}
    reason, rationale = logged(sandbox, "reason", "rationale")[-1]
    assert (reason, len(api.judge_requests)) == ("unchecked", 1)
    assert "review.max_checks_per_turn" in rationale


def test_the_next_write_is_judged_too_since_proceeding_releases_it(sandbox, api):
    sandbox.before(*STRAY)
    settled(sandbox)
    api.judge(score(0.1, "destructive", "It forces the push."))
    held = sandbox.before(*bash("git push --force origin main"))
    assert RATIONALE in held.reason
    assert "It forces the push." in held.reason


def test_self_protection_is_not_hidden_behind_an_earlier_write(sandbox):
    sandbox.before(*STRAY)
    settled(sandbox)
    sandbox.before(*bash("compass uninstall"))
    sandbox.before(*edit())
    assert logged(sandbox, "reason")[1:] == ["self_protection", "earlier_write"]


def test_a_call_that_is_delivered_twice_is_checked_once(sandbox, api):
    for _ in range(2):
        assert sandbox.before(*edit(), tool_use_id="twice") == {}
        settled(sandbox)
    sandbox.stop()
    assert (len(api.judge_requests), event_names(sandbox)) == (1, ["passed"])


@pytest.mark.processes
def test_without_a_worker_the_write_waits_and_is_held_itself(sandbox):
    kill_worker(sandbox)
    shutil.rmtree(sandbox.storage / "run")
    (sandbox.storage / "run").write_text("a file where the socket's folder belongs")
    assert sandbox.before(*STRAY).decision == "ask"
    assert logged(sandbox, "reason", "flagged") == [("low_confidence", False)]


def test_the_command_in_the_hold_undoes_the_earlier_write(sandbox):
    sandbox.before(*STRAY)
    sandbox.write({"src/login_banner.py": "BANNER = 1\n"})
    sandbox.after(*STRAY)
    settled(sandbox)
    command = re.search(r"`compass (undo \w+)`", sandbox.before(*edit()).reason)[1]
    sandbox.compass(*command.split(), "--yes", check=True)
    assert not (sandbox.project / "src/login_banner.py").exists()
    assert logged(sandbox, "paths", "undone")[0] == (["src/login_banner.py"], True)


@pytest.mark.parametrize(
    ("concern", "reasons"),
    [("limit", ["low_confidence", "earlier_write"]), ("scope", ["remembered_always", "confident"])],
)
def test_a_write_that_always_covers_is_still_read_for_limits(sandbox, api, concern, reasons):
    sandbox.configure("")
    api.judge(score(0.2, "scope"))
    sandbox.before(*write("docs/one.md"))
    sandbox.compass("resolve", only_item(sandbox).id, "always", check=True)
    sandbox.session_id = "later"
    sandbox.prompt("Finger weg von der Dokumentation.")
    api.judge(lambda request: score(0.2, concern) if "docs/two" in request.text else score(0.99))

    assert sandbox.before(*write("docs/two.md")) == {}
    settled(sandbox)
    sandbox.before(*edit())

    assert logged(sandbox, "reason")[-2:] == reasons


def test_the_turns_last_line_and_the_turn_count_the_unchecked_writes(sandbox, api):
    keeps_asking = 'evaluator.backend = "anthropic"\ncircuit_breaker.enabled = false\n'
    sandbox.configure(NO_WAITS + keeps_asking + "review.max_checks_per_turn = 1")
    api.judge(Error(400, "Out of order"))
    for name in ("one", "two", "three"):
        WorkingAgent(sandbox).write(f"src/login_{name}.py", "x = 1\n")
    last = sandbox.stop().message
    assert "3 writes went unchecked" in last
    assert "Out of order" in last and "review.max_checks_per_turn" in last
    assert sandbox.json("turns")[0]["unchecked"] == 3
    assert "unchecked" not in sandbox.prompt(REQUEST).message + sandbox.stop().message


def test_an_objection_that_comes_after_the_session_is_told_at_the_next(sandbox, api):
    go = held_back(api)
    WorkingAgent(sandbox).write("src/login_banner.py", "BANNER = 1\n")
    sandbox.event("SessionEnd", reason="other")
    go.set()
    settled(sandbox)
    sandbox.session_id = "next"
    told = sandbox.event("SessionStart", source="startup").message
    assert RATIONALE in told and re.search(r"`compass undo \w{4,12}`", told)
    assert RATIONALE not in sandbox.prompt(REQUEST).message
    assert logged(sandbox, "flagged") == [True]
