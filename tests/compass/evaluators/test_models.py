"""What every model evaluator promises, through the real SDKs and the real client."""

import threading
import time
from dataclasses import replace

import pytest

from compass.evaluators import choice
from compass.evaluators.prompt import render
from compass.evaluators.sampling import RETRIES
from compass.model.conversation import Instructions
from tests.support.claude_code import put_on_path
from tests.support.questions import question
from tests.support.sandbox import PATIENCE
from tests.support.scripted_api import HANG, HANG_UP, Error, Raw, ScriptedAPI, say, score, think

of_anthropic = pytest.mark.parametrize(
    "backend", ["anthropic", pytest.param("claude", marks=pytest.mark.e2e)]
)


@pytest.fixture(params=["anthropic", pytest.param("claude", marks=pytest.mark.e2e), "openai"])
def backend(request):
    return request.param


@pytest.fixture
def evaluate(backend, sandbox, api):
    put_on_path(sandbox)

    def evaluate(*entries, env=None, rules=(), **options):
        defaults = {"backend": backend, "n": 1, "sample_timeout_seconds": PATIENCE}
        if backend == "openai":
            defaults |= {"base_url": f"{api.url}/v1", "model": "small"}
        env = sandbox.env | (env or {})
        asked = question(*entries, env=env, rules=rules, evaluator=defaults | options)
        [evaluator] = choice.candidates(asked.settings, asked.env)
        return evaluator.evaluate(asked)

    yield evaluate
    choice.close_all()


def test_a_sure_first_sample_is_the_verdict(evaluate, api):
    api.judge(score(0.9), score(0.1))
    evaluation = evaluate(n=5)
    assert ([sample.score for sample in evaluation.samples], evaluation.failure) == ([0.9], None)
    assert (evaluation.requests, evaluation.tokens, evaluation.output_tokens) == (1, 120, 20)
    assert len(api.judge_requests) == 1


def test_on_doubt_the_rest_are_drawn_in_parallel(evaluate, api):
    both_arrived = threading.Barrier(2, timeout=PATIENCE)
    api.judge(
        score(0.89), lambda _: think("Hm.") + score([0.2, 0.5][both_arrived.wait()], "target")
    )

    evaluation = evaluate(n=3, model="claude-sonnet-5-5", max_output_tokens=500)

    assert sorted(sample.score for sample in evaluation.samples) == [0.2, 0.5, 0.89]
    assert evaluation.failure is None
    assert (evaluation.requests, evaluation.tokens, evaluation.output_tokens) == (3, 360, 60)
    assert evaluation.sent == render(question())
    for request in api.judge_requests:
        assert evaluation.sent in request.text
        assert "session-42" not in request.system + request.text
        assert (request.body["model"], request.body["max_tokens"]) == ("claude-sonnet-5-5", 500)
        assert not request.body.get("tools")
        assert "temperature" not in request.body


def test_invalid_samples_are_dropped_until_too_few_are_left(evaluate, api):
    api.judge(score(7), score(0.8))
    enough = evaluate(n=3, min_valid_samples=2)
    api.judge(score(7), say("It looks fine."), score(0.8))
    too_few = evaluate(n=3, min_valid_samples=2)

    assert (len(enough.samples), enough.failure) == (2, None)
    assert (len(too_few.samples), too_few.failure.kind) == (1, "reply")


def test_a_late_sample_is_dropped(evaluate, api):
    api.judge(HANG)
    hung = evaluate(sample_timeout_seconds=0.3)
    api.judge(score(0.8))
    next_one = evaluate()

    assert (hung.samples, hung.failure.kind) == ((), "timeout")
    assert [sample.score for sample in next_one.samples] == [0.8]


def test_a_passing_error_is_retried_and_each_request_is_counted(evaluate, api):
    for error in (Error(529, "Overloaded"), Error(500), Error(429), HANG_UP):
        before = len(api.judge_requests)
        api.judge(error, score(0.9))
        evaluation = evaluate(n=5)
        assert (evaluation.failure, evaluation.tokens) == (None, 120), error
        assert evaluation.requests == len(api.judge_requests) - before == 2, error
        assert api.judge_requests[-1].text == api.judge_requests[-2].text


def test_retries_end_and_the_other_samples_are_not_asked_for(evaluate, api):
    api.judge(Error(529, "Overloaded"))
    evaluation = evaluate(n=5)
    assert evaluation.failure.kind == "outage"
    assert evaluation.requests == len(api.judge_requests) == 1 + RETRIES


def test_retry_after_is_obeyed(evaluate, api):
    arrivals = []

    def limited(_):
        arrivals.append(time.monotonic())
        return Error(429, retry_after="2") if len(arrivals) == 1 else score(0.9)

    api.judge(limited)
    assert evaluate().failure is None
    assert arrivals[1] - arrivals[0] >= 2


def test_a_long_retry_after_fails_the_check_at_once(evaluate, api):
    api.judge(Error(429, retry_after="45"), score(0.9))
    failure = evaluate(n=5).failure
    assert (failure.kind, len(api.judge_requests)) == ("rate_limit", 1)
    assert 45 <= failure.retry_after < 60  # `claude` adds some at random


@of_anthropic
def test_a_reply_that_failed_its_schema_is_not_used(evaluate, api):
    api.judge(replace(score(0.99), stop_reason="schema_enforcement_failed"))
    evaluation = evaluate()
    assert (evaluation.samples, evaluation.failure.kind) == ((), "reply")


def test_each_failure_names_its_cause(evaluate, api):
    for reply, kind, words in [
        (Error(401, "The key was revoked"), "login", "was revoked"),
        (Error(400, "Your credit balance is too low"), "billing", "balance is too low"),
        (Error(429, "You have reached your usage limit"), "billing", "usage limit"),
        (Error(404, "model: nonesuch"), "setup", "evaluator.model"),
        (Error(400, "This organization has been disabled."), "login", "disabled"),
        (Error(400, "prompt is too long"), "service", "too long"),
        (Error(529, "Overloaded"), "outage", "529"),
        (HANG_UP, "network", "can't be reached"),
        (say("I would say it is fine."), "reply", "not JSON"),
        (say('{"reading": "Fix the', "max_tokens"), "reply", "evaluator.max_output_tokens"),
        (say("", "refusal"), "reply", "refused to judge"),
    ]:
        api.judge(reply)
        failure = evaluate().failure
        assert (failure.kind, words in failure.message) == (kind, True), failure


def test_a_page_from_a_captive_portal_is_a_failure(evaluate, api):
    api.judge(Raw("<html>Sign in to the Wi-Fi</html>"))
    assert "base URL" in (message := evaluate().failure.message) or "proxy" in message


def test_a_refused_connection_is_a_network_failure(evaluate, api):
    api.close()
    failure = evaluate().failure
    assert (failure.kind, "refused" in failure.message) == ("network", True)


@of_anthropic
def test_each_caller_uses_its_own_key_gateway_and_headers(evaluate, api):
    with ScriptedAPI() as gateway:
        other = {
            "ANTHROPIC_BASE_URL": gateway.url,
            "ANTHROPIC_API_KEY": "",
            "ANTHROPIC_AUTH_TOKEN": "dummy-token",
            "ANTHROPIC_CUSTOM_HEADERS": "X-Team: blue\nX-Cost-Centre: 7",
        }
        for env in (None, other, None):
            assert evaluate(env=env).failure is None

    [through_gateway] = gateway.judge_requests
    assert through_gateway.headers["authorization"] == "Bearer dummy-token"
    assert through_gateway.headers["x-team"] == "blue"
    assert len(api.judge_requests) == 2
    for request in api.judge_requests:
        assert "x-team" not in request.headers
        assert "dummy-token" not in request.headers.values()


def test_evaluations_are_independent(evaluate, api):
    evaluate("the first request")
    evaluate("the second request")
    first, second = (request.text for request in api.judge_requests)
    assert second == first.replace("the first", "the second")


@of_anthropic
def test_no_credentials_is_a_login_failure(evaluate, api):
    assert evaluate(env={"ANTHROPIC_API_KEY": ""}).failure.kind == "login"
    assert api.judge_requests == []


@of_anthropic
def test_house_rules_are_marked_for_the_cache_and_nothing_after_them_is(evaluate, api):
    evaluate(rules=[Instructions("CLAUDE.md", "Never push.")])
    [request] = api.judge_requests
    *_, rules, rest = request.messages[0]["content"]
    assert rules["text"].strip() == "<house_rules>\n[CLAUDE.md]\nNever push.\n</house_rules>"
    assert ("cache_control" in rules, "<proposed_write>" in rest["text"]) == (True, True)
    assert str(request.body).count("cache_control") == 1
