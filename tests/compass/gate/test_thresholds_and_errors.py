import pytest

from tests.support.holds import FILES, REQUEST, edit, logged, write
from tests.support.scripted_api import Error, score

BASE = 'max_checks_per_turn = 99\nevaluator.n = 1\nevaluator.backend = "anthropic"\n'
OUTAGE = [Error(500)] * 3  # one failed check: a request and its two retries


@pytest.fixture(autouse=True)
def project(sandbox, api):
    sandbox.commit(FILES)
    sandbox.prompt(REQUEST)


def attempts(sandbox, count, start=0):
    return [sandbox.before(*write(f"src/login_{start + n}.py")) for n in range(count)]


@pytest.mark.parametrize(
    ("scores", "expected"),
    [
        ([0.65] * 5, ("confident", 0.65, 0.0)),
        ([0.64] * 5, ("low_confidence", 0.64, 0.0)),
        ([0.5, 1, 1, 1, 1], ("confident", 0.9, 0.2)),
        ([0.25, 1, 1, 1, 1], ("high_stddev", 0.85, 0.3)),
        ([0, 0, 0, 0, 1], ("low_confidence_and_high_stddev", 0.2, 0.4)),
    ],
)
def test_mean_and_population_spread_decide(sandbox, api, scores, expected):
    api.judge(*map(score, scores))
    reply = sandbox.before(*edit())
    assert logged(sandbox, "reason", "score", "stddev") == [expected]
    assert (reply == {}) is (expected[0] == "confident")


def test_a_hold_shows_the_commonest_concern_the_central_rationale_and_each_reading(sandbox, api):
    api.judge(
        score(0.1, "scope", "Lowest.", "Edit the header"),
        score(0.2, "target", "Low.", "edit the header."),
        score(0.4, "target", "Central.", "Edit the footer"),
        score(0.6, "target", "High.", "Edit the footer"),
        score(0.7, "none", "Highest.", "Edit the footer"),
    )
    reply = sandbox.before(*edit())
    (item,) = sandbox.json("pending")
    assert (item["concern"], item["rationale"]) == ("target", "Central.")
    readings = sorted(reading.lower().rstrip(".") for reading in item["readings"])
    assert readings == ["edit the footer", "edit the header"]
    assert reply.reason.startswith("Compass") and "Central." in reply.reason


def test_closed_policy_holds_and_names_the_cause(sandbox, api):
    sandbox.configure(BASE)
    api.judge(Error(401, "invalid x-api-key"))
    reply = sandbox.before(*edit())
    assert reply.decision == "ask"
    assert "evaluator failed" in reply.reason and "key" in reply.reason.lower()
    assert logged(sandbox, "reason", "score", "stddev") == [("sampler_error", None, None)]


def test_open_policy_lets_writes_through_and_says_so_once(sandbox, api):
    sandbox.configure(BASE + 'error_policy = "open"')
    api.judge(Error(500))
    first, second = attempts(sandbox, 2)
    assert first.decision is None and "evaluator failed" in first.message
    assert second == {}
    assert logged(sandbox, "outcome", "reason") == [("skip", "sampler_error")] * 2


def test_the_circuit_opens_after_consecutive_failures_and_the_user_is_told_once(sandbox, api):
    sandbox.configure(BASE)
    api.judge(*OUTAGE, *OUTAGE, score(0.9), Error(500))
    replies = attempts(sandbox, 8)
    failed = "sampler_error"
    assert logged(sandbox, "reason") == [
        *[failed, failed, "confident", failed, failed, failed],
        *["circuit_open"] * 2,
    ]
    assert ["keeps failing" in reply.message for reply in replies].count(True) == 1
    assert len(api.judge_requests) == 5 * len(OUTAGE) + 1


def test_a_failed_probe_holds_nothing_and_a_good_one_closes_the_circuit(sandbox, api):
    breaker = "circuit_breaker = { consecutive_failures_to_open = 1, open_duration_seconds = 0 }"
    sandbox.configure(BASE + breaker)
    api.judge(*OUTAGE, *OUTAGE, score(0.9), Error(500))
    replies = attempts(sandbox, 4)
    assert [reply.decision for reply in replies] == ["ask", None, None, "ask"]
    assert logged(sandbox, "reason")[1:3] == ["circuit_open", "confident"]


def test_the_circuit_is_per_session_and_can_be_switched_off(sandbox, api):
    sandbox.configure(BASE + "circuit_breaker.consecutive_failures_to_open = 1")
    api.judge(Error(500))
    attempts(sandbox, 1)
    sandbox.session_id = "another"
    sandbox.prompt(REQUEST)
    attempts(sandbox, 1)
    sandbox.configure(BASE + "circuit_breaker.enabled = false")
    attempts(sandbox, 1, start=1)
    assert logged(sandbox, "reason") == ["sampler_error"] * 3


def test_auto_moves_on_after_a_login_error_and_says_so_once(sandbox, api):
    sandbox.configure("evaluator.n = 1")
    api.judge(Error(401, "invalid x-api-key"))
    first, second = sandbox.before(*edit()), sandbox.before(*edit())
    assert first.decision is None and "now uses the local evaluator" in first.message
    assert second == {}
    assert len(api.judge_requests) == 1
