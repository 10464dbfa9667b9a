import json

import psutil
import pytest

from compass.evaluators import choice
from compass.evaluators.pool import the_pool
from tests.support.accounts import OFFLINE, merge_json, provider, save_login
from tests.support.claude_code import judges_of, put_on_path
from tests.support.holds import FILES, REQUEST, edit, logged
from tests.support.questions import evaluate, question
from tests.support.sandbox import PATIENCE, wait_for
from tests.support.scripted_api import as_json, score

pytestmark = pytest.mark.e2e


@pytest.fixture
def ask(sandbox, api):
    put_on_path(sandbox)

    def ask(*entries, env=None, **options):
        options = {"backend": "claude", "n": 1, "sample_timeout_seconds": PATIENCE} | options
        return question(*entries, env=sandbox.env | (env or {}), evaluator=options)

    yield ask
    choice.close_all()
    wait_for(lambda: not judges(), "the processes to end")


def judges():
    return set(judges_of(psutil.Process()))


def test_warm_processes_serve_every_session_and_end_when_idle(ask, api):
    first = ask(n=2, env={"CLAUDE_CODE_SESSION_ID": "one", "CLAUDE_PID": "1", "TMUX_PANE": "%1"})
    choice.warm_up(first.settings, first.env)
    wait_for(lambda: len(judges()) == 2, "two warm processes")
    warm = judges()
    assert api.judge_requests == []
    api.judge(score(0.8))

    assert evaluate(first).failure is None
    assert evaluate(ask(n=2, env={"CLAUDE_CODE_SESSION_ID": "two"})).failure is None
    choice.close_idle()
    assert judges() == warm

    the_pool().close_idle(seconds=0)
    wait_for(lambda: not judges(), "the idle processes to end")


def test_a_process_that_died_is_replaced(ask):
    evaluate(ask())
    [process] = judges()
    process.kill()
    wait_for(lambda: not process.is_running())
    assert evaluate(ask()).failure is None


def test_the_judge_runs_no_hooks_and_reads_no_instructions(ask, sandbox, api):
    marker = sandbox.root / "hook-ran"
    hook = [{"hooks": [{"type": "command", "command": f"touch {marker}"}]}]
    hooks = dict.fromkeys(["SessionStart", "UserPromptSubmit", "Stop"], hook)
    (sandbox.home / ".claude").mkdir()
    (sandbox.home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    (sandbox.home / ".claude/CLAUDE.md").write_text("PRIVATE")

    assert evaluate(ask()).failure is None

    assert not marker.exists()
    assert "PRIVATE" not in json.dumps(api.judge_requests[0].body)
    assert list(sandbox.home.rglob("*.jsonl")) == []


@pytest.mark.parametrize("settings_env", [{}, {"CLAUDE_CODE_DISABLE_ATTACHMENTS": "0"}])
def test_a_mentioned_file_is_not_attached(ask, sandbox, api, settings_env):
    sandbox.write({"notes.txt": "PRIVATE"})
    (sandbox.home / ".claude").mkdir()
    (sandbox.home / ".claude/settings.json").write_text(json.dumps({"env": settings_env}))
    path = sandbox.project / "notes.txt"

    evaluation = evaluate(ask(f'@{path} and @"{path}"、@{path} for ada@example.com'))

    [request] = api.judge_requests
    assert "PRIVATE" not in json.dumps(request.body)
    assert evaluation.sent in request.text
    assert "ada@example.com" in evaluation.sent


def test_a_temperature_is_dropped_with_a_warning(ask):
    assert "evaluator.temperature" in evaluate(ask(temperature=0.3)).warnings[0]


def test_a_cloud_provider_gets_the_models_alias(ask):
    asked = ask(env={"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_REGION": "eu-west-1"})
    launch = choice.candidates(asked.settings, asked.env)[0].launch
    assert "--model=haiku" in launch.argv
    assert {("CLAUDE_CODE_USE_BEDROCK", "1"), ("AWS_REGION", "eu-west-1")} <= launch.identity


@pytest.mark.parametrize(
    ("program", "words"),
    [
        ("#!/bin/sh\necho \"error: unknown option '--safe-mode'\" >&2; exit 1", "--safe-mode"),
        ("not a program", "can't be started"),
        (None, "can't find `claude`"),
    ],
)
def test_a_missing_old_or_broken_client_is_named(ask, sandbox, program, words):
    path = sandbox.root / "bin/claude"
    path.unlink()
    if program:
        path.write_text(program)
        path.chmod(0o755)
    assert words in evaluate(ask(n=2)).failure.message


def test_the_users_effort_limit_style_and_language_do_not_reach_the_judge(ask, sandbox, api):
    evaluate(ask())
    choice.close_all()
    merge_json(
        sandbox.home / ".claude/settings.json",
        effortLevel="high",
        outputStyle="Explanatory",
        language="french",
        env={"CLAUDE_CODE_MAX_OUTPUT_TOKENS": "30000", "CLAUDE_CODE_EFFORT_LEVEL": "max"},
    )
    evaluate(ask())
    plain, tuned = (request.body | {"metadata": None} for request in api.judge_requests)
    assert tuned == plain
    assert (tuned["max_tokens"], tuned["output_config"]) == (1024, {"effort": "low"})


def test_a_dearer_model_is_not_asked_and_the_user_is_told_once(ask, sandbox, api):
    del sandbox.env["ANTHROPIC_API_KEY"]
    sandbox.env |= OFFLINE
    save_login(sandbox)
    sandbox.commit(FILES)
    merge_json(sandbox.home / ".claude/settings.json", availableModels=["opus", "sonnet"])
    sandbox.configure(f"evaluator = {{ n = 1, sample_timeout_seconds = {PATIENCE} }}")

    def write():
        return sandbox.prompt(REQUEST).message + sandbox.before(*edit()).message

    assert ["costs more than" in write() for _ in range(2)] == [True, False]
    assert (logged(sandbox, "backend"), api.judge_requests) == (["local", "local"], [])


def test_a_dearer_model_that_the_user_names_is_asked_at_its_real_cost(ask, sandbox):
    merge_json(sandbox.home / ".claude/settings.json", availableModels=["opus"])
    costs = [evaluate(ask(model="opus")).cost for _ in range(2)]
    assert costs == [pytest.approx(0.0008)] * 2


def test_a_model_that_the_client_does_not_know_is_priced_by_the_settings(ask):
    evaluation = evaluate(ask(model="team-small"))
    assert (evaluation.failure, evaluation.cost) == (None, None)


def test_a_plans_limit_is_lasting(ask, sandbox, api):
    sandbox.env |= OFFLINE
    save_login(sandbox)
    limit = {
        "anthropic_ratelimit_unified_status": "rejected",
        "anthropic_ratelimit_unified_reset": "4000000000",
        "anthropic_ratelimit_unified_representative_claim": "five_hour",
    }
    api.judge(as_json({"error": {"type": "rate_limit_error", "message": "Error"}}, 429, **limit))
    failure = evaluate(ask(env={"ANTHROPIC_API_KEY": ""})).failure
    assert (failure.is_lasting, "limit" in failure.message) == (True, True), failure


def test_missing_cloud_credentials_are_lasting(ask, api):
    cloud = provider("BEDROCK", api.url) | OFFLINE | {"AWS_BEARER_TOKEN_BEDROCK": ""}
    failure = evaluate(ask(env=cloud | {"AWS_REGION": "eu-west-1"})).failure
    assert (failure.kind, api.judge_requests) == ("login", []), failure


def test_an_account_on_hold_is_lasting(ask, sandbox):
    """The events are those of the client's own types. No reply of an API is known to cause them."""
    events = [
        {"type": "assistant", "error": "account_on_hold"},
        {"type": "result", "is_error": True, "result": "Your account is on hold"},
    ]
    replies = "; ".join(f"echo '{json.dumps(event)}'" for event in events)
    path = sandbox.root / "bin/claude"
    path.unlink()
    path.write_text(f"#!/bin/sh\nwhile read line; do {replies}; done")
    path.chmod(0o755)
    failure = evaluate(ask()).failure
    assert (failure.is_lasting, "on hold" in failure.message) == (True, True)
