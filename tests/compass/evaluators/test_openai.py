"""The `openai` evaluator: when it is used, and which key its endpoint gets."""

import pytest

from tests.support.holds import FILES, REQUEST, edit, logged
from tests.support.sandbox import PATIENCE, UNUSED_LOOPBACK
from tests.support.scripted_api import Error, say, score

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


def test_a_draft_in_the_models_thinking_is_not_its_answer(sandbox, api, use):
    api.judge(say('<think>{"objection_percent": 1}</think>{"objection_percent": 90}'))
    assert write(sandbox).decision == "ask"


def test_doctor_tries_it_with_the_key_that_sessions_use(sandbox, api, use):
    sandbox.env |= OWN
    sandbox.compass("install", check=True)
    assert "The openai evaluator answered" in sandbox.compass("doctor", check=True).stdout
    assert api.judge_requests[0].headers["authorization"] == "Bearer dummy-own"
