"""The `openai` evaluator: when it is used, and which key its endpoint gets."""

import pytest

from tests.support.holds import FILES, REQUEST, edit, logged
from tests.support.sandbox import PATIENCE, UNUSED_LOOPBACK
from tests.support.scripted_api import Error, as_json, say, score

OWN = {"COMPASS_OPENAI_API_KEY": "dummy-own"}
SHARED = {"OPENAI_API_KEY": "dummy-shared"}


@pytest.fixture
def use(sandbox, api):
    sandbox.commit(FILES)

    def use(**options):
        defaults = {"backend": "openai", "model": "small", "base_url": f"{api.url}/v1", "n": 1}
        lines = [f"evaluator.{key} = {value!r}" for key, value in (defaults | options).items()]
        sandbox.configure("\n".join([*lines, f"evaluator.sample_timeout_seconds = {PATIENCE}"]))

    use()
    return use


def write(sandbox):
    sandbox.prompt(REQUEST)
    return sandbox.before(*edit())


def test_an_endpoint_gets_only_the_key_that_is_meant_for_it(sandbox, api, use):
    original = sandbox.env
    for env, expected in [
        ({}, None),
        (SHARED, None),
        (SHARED | {"OPENAI_BASE_URL": UNUSED_LOOPBACK}, None),
        (SHARED | {"OPENAI_BASE_URL": api.url}, "Bearer dummy-shared"),
        (SHARED | OWN, "Bearer dummy-own"),
    ]:
        sandbox.env = original | env
        assert write(sandbox) == {}
        headers = api.judge_requests[-1].headers
        assert (headers.get("authorization"), headers.get("x-api-key")) == (expected, None)
    assert logged(sandbox, "backend") == ["openai"] * 5


def test_auto_never_chooses_it(sandbox, api, use):
    del sandbox.env["ANTHROPIC_API_KEY"]
    sandbox.env |= SHARED | OWN | {"OPENAI_BASE_URL": api.url}
    use(backend="auto")
    write(sandbox)
    assert (logged(sandbox, "backend"), api.judge_requests) == (["local"], [])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"model": "claude-haiku-5-5"}, "Set evaluator.model"),
        ({"base_url": "localhost:11434"}, "should look like"),
    ],
)
def test_a_missing_setting_is_named_and_nothing_is_sent(sandbox, api, use, options, cause):
    use(**options)
    assert cause in write(sandbox).reason
    assert api.judge_requests == []


def test_a_part_that_the_server_refuses_is_left_out(sandbox, api, use):
    api.judge(Error(400, "Unsupported value: reasoning_effort"), score(0.95))
    assert write(sandbox) == {}
    assert ["reasoning_effort" in request.body for request in api.judge_requests] == [True, False]


DRAFT, ANSWER = '{"objection_percent": 1}', '{"objection_percent": 90}'


def completion(content, **usage):
    choice = {"message": {"role": "assistant", "content": content}, "finish_reason": "stop"}
    return as_json({"choices": [choice], "usage": {"completion_tokens": 20, **usage}})


@pytest.mark.parametrize(
    "content",
    [
        f"<think>{DRAFT}</think>{ANSWER}",
        f"Perhaps {DRAFT}. No.\n</think>\n\n{ANSWER}",
        f"{DRAFT}</thinking>{ANSWER}",
        '{"reading": "Strip </think> tags", "objection_percent": 90}',
        [
            {"type": "thinking", "thinking": [{"type": "text", "text": DRAFT}]},
            {"type": "text", "text": ANSWER},
        ],
    ],
)
def test_a_draft_in_the_models_thinking_is_not_its_answer(sandbox, api, use, content):
    api.judge(completion(content))
    assert (write(sandbox).decision, logged(sandbox, "score")) == ("ask", [0.1])


def test_thinking_that_was_cut_off_is_no_answer(sandbox, api, use):
    api.judge(say(f"<think>{DRAFT}", "max_tokens"))
    assert "cut off" in write(sandbox).reason


def ollama(window):
    """It keeps what fits of a prompt, and reports only that."""
    return lambda request: completion(DRAFT, prompt_tokens=min(len(request.text) // 4, window))


@pytest.mark.parametrize("window", [4096, 2050, 3000])
def test_a_prompt_that_the_server_cut_fails_the_check(sandbox, api, use, window):
    sandbox.write({"CLAUDE.md": "Widgets are blue.\n" * 1000})
    api.judge(ollama(window))
    assert f"cut the prompt to {window:,} tokens" in write(sandbox).reason


def test_a_whole_prompt_that_is_as_long_as_a_window_is_judged(sandbox, api, use):
    def count(request):
        growth = len(request.text) - len(api.judge_requests[0].text)
        return completion(DRAFT, prompt_tokens=4096 + growth // 4)

    api.judge(count)
    assert (write(sandbox), logged(sandbox, "score")) == ({}, [0.99])


CHECK_BILLING = "You exceeded your current quota, please check your plan and billing details."
GROQ = (
    "Rate limit reached for model `small` on tokens per minute (TPM). Please try again in 0.01s. "
    "Need more tokens? Upgrade at https://console.groq.com/settings/billing"
)
GEMINI = {"code": 429, "status": "RESOURCE_EXHAUSTED"}


@pytest.mark.parametrize(
    "error",
    [
        as_json({"error": {"message": GROQ, "code": "rate_limit_exceeded"}}, 429),
        as_json([{"error": GEMINI | {"message": f"{CHECK_BILLING} Please retry in 0.01s."}}], 429),
        as_json({"error": {"code": 502, "message": "Provider returned error"}}, retry_after_ms="1"),
        as_json({"choices": [{"error": {"code": 429}, "message": {}}]}, retry_after_ms="1"),
        as_json({"error": {"message": "Warming up"}}, 400, x_should_retry="true"),
    ],
    ids=["groq", "gemini", "in a 200", "in a choice", "told to"],
)
def test_a_passing_error_is_retried(sandbox, api, use, error):
    api.judge(error, score(0.95))
    assert (write(sandbox), len(api.judge_requests)) == ({}, 2)


@pytest.mark.parametrize(
    ("error", "cause"),
    [
        (
            as_json({"error": {"message": CHECK_BILLING, "code": "insufficient_quota"}}, 429),
            "billing",
        ),
        (as_json({"error": {"code": 402, "message": "Add credits"}}), "billing problem"),
        (as_json({"error": {"message": GROQ.replace("0.01s", "1m3.5s")}}, 429), "rate limit"),
        (as_json({"error": {"message": "Down"}}, 503, x_should_retry="false"), "is down"),
    ],
    ids=["no credit", "in a 200", "a long wait", "told not to"],
)
def test_an_error_that_a_retry_would_not_mend_is_named_at_once(sandbox, api, use, error, cause):
    api.judge(error, score(0.95))
    assert (cause in write(sandbox).reason, len(api.judge_requests)) == (True, 1)


@pytest.mark.parametrize(
    ("usage", "cost"),
    [
        ({"prompt_tokens": 1000}, None),
        ({"prompt_tokens": 1000, "cost": 0.25}, 0.25),
        ({"prompt_tokens": 1000, "prompt_tokens_details": {"cached_tokens": 900}}, 0.000029),
    ],
)
def test_a_cost_is_the_services_own_where_it_gives_one(sandbox, api, use, usage, cost):
    api.judge(completion(DRAFT, **usage))
    write(sandbox)
    assert logged(sandbox, "cost") == [pytest.approx(cost)]


def test_doctor_tries_it_with_the_key_that_sessions_use(sandbox, api, use):
    sandbox.env |= OWN
    sandbox.compass("install", check=True)
    assert "The openai evaluator answered" in sandbox.compass("doctor", check=True).stdout
    assert api.judge_requests[0].headers["authorization"] == "Bearer dummy-own"
