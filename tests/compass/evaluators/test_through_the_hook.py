"""The model evaluators as the worker runs them."""

import threading

import psutil
import pytest

from compass.hooks.worker.launcher import worker_statuses
from tests.support.claude_code import judges_of, put_on_path
from tests.support.sandbox import PATIENCE, wait_for
from tests.support.scripted_api import HANG, Error, say, score
from tests.support.terminal import is_running

REQUEST = "Add a changelog for the next release, and list in it the two fixes that we made today."


def use_backend(sandbox, backend, timeout=PATIENCE):
    put_on_path(sandbox)
    endpoint = f'model = "small", base_url = "{sandbox.env["ANTHROPIC_BASE_URL"]}/v1", '
    sandbox.configure(
        "circuit_breaker.enabled = false\n"
        f"evaluator = {{ {endpoint if backend == 'openai' else ''}"
        f'backend = "{backend}", n = 2, sample_timeout_seconds = {timeout} }}'
    )


def write(sandbox, name):
    sandbox.prompt(REQUEST)
    return sandbox.before("Write", {"file_path": name, "content": "text"})


def worker_of(sandbox):
    [status] = worker_statuses(sandbox.env)
    return psutil.Process(status["pid"])


@pytest.mark.parametrize(
    "backend", ["anthropic", pytest.param("claude", marks=pytest.mark.e2e), "openai"]
)
def test_a_failing_api_holds_the_write_and_names_the_cause(sandbox, api, backend):
    use_backend(sandbox, backend)
    for number, (reply, cause) in enumerate(
        [
            (Error(401), "login was refused"),
            (Error(429), "rate limit"),
            (say("I think it is fine."), "not JSON"),
            (say('{"reading": "Add a', "max_tokens"), "cut off"),
        ]
    ):
        api.judge(reply)
        held = write(sandbox, f"{number}.md")
        assert (held.decision, cause in held.reason) == ("ask", True), held

    api.judge(Error(529), score(0.9))
    assert write(sandbox, "retried.md") == {}

    use_backend(sandbox, backend, timeout=0.3)
    api.judge(HANG)
    assert "timed out" in write(sandbox, "hung.md").reason

    use_backend(sandbox, backend)
    api.close()
    assert "can't be reached" in write(sandbox, "refused.md").reason


def test_one_worker_serves_two_sessions_at_once_each_with_its_own_key(sandbox, api):
    use_backend(sandbox, "anthropic")
    all_arrived = threading.Barrier(2, timeout=PATIENCE)

    def pass_together(_):
        all_arrived.wait()
        return score(0.9)

    api.judge(pass_together)

    hooks = []
    for name in ("one", "two"):
        sandbox.session_id = name
        sandbox.env["ANTHROPIC_API_KEY"] = f"dummy-{name}"
        sandbox.prompt(REQUEST)
        payload = sandbox.tool_event("PreToolUse", "Write", {"file_path": name, "content": ""})
        hooks.append(sandbox.start_hook(payload))

    assert [hook.reply() for hook in hooks] == [{}, {}]
    assert {
        (request.body["metadata"]["user_id"], request.headers["x-api-key"])
        for request in api.judge_requests
    } == {("one", "dummy-one"), ("two", "dummy-two")}


@pytest.mark.e2e
def test_killing_the_worker_ends_its_claude_processes_in_mid_request(sandbox, api):
    use_backend(sandbox, "claude")
    sandbox.event("SessionStart", source="startup")
    worker = worker_of(sandbox)
    wait_for(lambda: len(judges_of(worker)) == 2, "the session's start to warm them")
    api.judge(HANG, score(0.9))
    sandbox.prompt(REQUEST)
    payload = sandbox.tool_event("PreToolUse", "Write", {"file_path": "a.md", "content": ""})
    hook = sandbox.start_hook(payload)
    wait_for(lambda: api.judge_requests, "the request")
    children = worker.children(recursive=True)

    worker.kill()

    wait_for(lambda: not any(map(is_running, children)), "the worker's children to end")
    assert hook.reply() == {}  # the next worker judges it
