"""Which service gets which credential, through the real hook and the real client."""

import pytest

from compass.config.schema import Settings
from compass.evaluators import account, choice
from tests.support.accounts import (
    KEY,
    OFFLINE,
    TOKEN,
    credentials_in,
    merge_json,
    provider,
    save_login,
)
from tests.support.claude_code import put_on_path
from tests.support.questions import question
from tests.support.sandbox import PATIENCE
from tests.support.scripted_api import Error, ScriptedAPI, score, use

REQUEST = "Add a changelog for the next release."
AS_KEY, AS_TOKEN = "x-api-key: dummy-key", "authorization: Bearer dummy-token"
AS_LOGIN = "authorization: Bearer dummy-login"


@pytest.fixture(autouse=True)
def logged_in(sandbox, api):
    """A subscriber with `claude` on the PATH, and `api` as the base URL."""
    del sandbox.env["ANTHROPIC_API_KEY"]
    sandbox.env |= OFFLINE
    put_on_path(sandbox)
    save_login(sandbox)
    choose(sandbox, "auto")
    yield
    choice.close_all()


@pytest.fixture
def other():
    with ScriptedAPI() as other:
        yield other


def choose(sandbox, backend):
    sandbox.configure(
        f'evaluator = {{ backend = "{backend}", n = 1, sample_timeout_seconds = {PATIENCE} }}'
    )


def write(sandbox, name="CHANGELOG.md"):
    sandbox.prompt(REQUEST)
    return sandbox.before("Write", {"file_path": name, "content": "text"})


def backends(sandbox):
    return [record["backend"] for record in sandbox.json("log")]


@pytest.mark.parametrize(
    ("env", "backend", "headers"),
    [
        (KEY, "anthropic", {AS_KEY}),
        (TOKEN, "anthropic", {AS_TOKEN}),
        (KEY | TOKEN, "anthropic", {AS_KEY, AS_TOKEN}),
        (
            KEY | {"ANTHROPIC_CUSTOM_HEADERS": "X-Gate: dummy-pass"},
            "anthropic",
            {AS_KEY, "x-gate: dummy-pass"},
        ),
        ({}, "claude", {AS_LOGIN}),
    ],
    ids=["key", "token", "both", "custom header", "login"],
)
def test_the_judge_sends_the_headers_that_the_agent_sends(
    sandbox, api, claude, env, backend, headers
):
    sandbox.env |= env
    sandbox.compass("install", check=True)
    api.agent(use("Write", file_path=str(sandbox.project / "CHANGELOG.md"), content="text"))

    claude.run(REQUEST)

    assert credentials_in(api.judge_requests) == credentials_in(api.agent_requests) == headers
    assert backends(sandbox) == [backend]


@pytest.mark.parametrize("name", ["BEDROCK", "VERTEX", "FOUNDRY"])
@pytest.mark.e2e
def test_with_a_provider_only_the_provider_is_asked(sandbox, api, other, name):
    sandbox.env |= provider(name, other.url) | KEY | TOKEN

    assert write(sandbox).decision is None

    assert other.arrivals
    assert AS_LOGIN not in credentials_in(other.arrivals)
    assert credentials_in(api.arrivals) == set()
    assert api.judge_requests == []


def test_a_providers_token_is_not_for_the_anthropic_evaluator(sandbox, api, other):
    sandbox.env |= provider("BEDROCK", other.url) | TOKEN
    choose(sandbox, "anthropic")
    assert "Amazon Bedrock" in write(sandbox).reason
    assert api.arrivals == other.arrivals == []


@pytest.mark.parametrize(("env", "header"), [(TOKEN, AS_TOKEN), (KEY, AS_KEY)])
def test_a_gateway_that_refuses_its_credential_never_gets_the_login(sandbox, api, env, header):
    sandbox.env |= env
    api.judge(Error(401, "The token has expired"))

    first, second = write(sandbox, "a.md"), write(sandbox, "b.md")

    assert credentials_in(api.arrivals) == {header}
    assert first.decision is None
    assert "has expired" in first.message
    assert "local evaluator" in first.message
    assert second == {}


@pytest.mark.e2e
def test_at_anthropic_itself_the_login_stands_in_for_a_refused_key(sandbox, api, monkeypatch):
    monkeypatch.setattr(account, "ANTHROPIC_URL", api.url)
    asked = question(env=sandbox.env | KEY, evaluator={"sample_timeout_seconds": PATIENCE})
    _, stand_in, _ = choice.candidates(asked.settings, asked.env)

    assert stand_in.evaluate(asked).failure is None

    assert credentials_in(api.arrivals) == {AS_LOGIN}


@pytest.mark.e2e
def test_a_projects_gateway_outranks_the_users_for_the_judge_too(sandbox, api, other):
    of_user = {"ANTHROPIC_BASE_URL": api.url} | TOKEN
    of_project = {"ANTHROPIC_BASE_URL": other.url, "ANTHROPIC_AUTH_TOKEN": "dummy-project"}
    merge_json(sandbox.home / ".claude/settings.json", env=of_user)
    merge_json(sandbox.project / ".claude/settings.json", env=of_project)
    sandbox.env |= of_project
    choose(sandbox, "claude")

    assert write(sandbox) == {}

    assert credentials_in(other.arrivals) == {"authorization: Bearer dummy-project"}
    assert api.arrivals == []


@pytest.mark.parametrize(
    ("settings", "env", "cause"),
    [
        ({"apiKeyHelper": "echo dummy-helper"}, {}, "apiKeyHelper"),
        ({}, {"CLAUDE_CODE_SUBPROCESS_ENV_SCRUB": "1"}, "SUBPROCESS_ENV_SCRUB"),
        ({}, {"CLAUDE_CODE_API_KEY_FILE_DESCRIPTOR": "dummy"}, "FILE_DESCRIPTOR"),
    ],
)
def test_a_credential_hidden_from_hooks_is_not_replaced_by_the_login(
    sandbox, api, settings, env, cause
):
    merge_json(sandbox.project / ".claude/settings.json", **settings)
    sandbox.env |= env
    reply = write(sandbox)
    assert (reply.decision, cause in reply.message) == (None, True), reply
    assert api.arrivals == []


@pytest.mark.e2e
def test_a_key_that_the_user_declined_is_not_used(sandbox, api):
    sandbox.env |= KEY
    merge_json(sandbox.home / ".claude.json", customApiKeyResponses={"rejected": ["dummy-key"]})
    assert write(sandbox) == {}
    assert credentials_in(api.arrivals) == {AS_LOGIN}


def test_auto_sends_another_agents_session_nowhere(sandbox):
    [only] = choice.candidates(Settings(), sandbox.env | KEY, agent="codex")
    assert only.name == "local"


@pytest.mark.parametrize(
    "env", [KEY, pytest.param({}, marks=pytest.mark.e2e)], ids=["anthropic", "claude"]
)
def test_a_gateways_own_name_for_haiku_is_used(sandbox, api, env):
    sandbox.env |= env | {"ANTHROPIC_DEFAULT_HAIKU_MODEL": "team-small"}
    assert write(sandbox) == {}
    assert [request.body["model"] for request in api.judge_requests] == ["team-small"]


@pytest.mark.parametrize(
    "error",
    [Error(400, "This organization has been disabled."), Error(404, "No such model"), None],
    ids=["disabled", "unknown model", "old client"],
)
def test_a_lasting_error_holds_nothing_and_is_told_once(sandbox, api, error):
    if error:
        sandbox.env |= KEY
        api.judge(error)
    else:
        old = sandbox.root / "bin/claude"
        old.unlink()
        old.write_text("#!/bin/sh\necho \"error: unknown option '--safe-mode'\" >&2; exit 1")
        old.chmod(0o755)

    first = write(sandbox, "a.md")
    asked = len(api.judge_requests)

    assert first.decision is None
    assert (error.message.rstrip(".") if error else "--safe-mode") in first.message
    assert write(sandbox, "b.md") == {}
    assert len(api.judge_requests) == asked
    assert backends(sandbox) == ["local", "local"]


def test_a_named_evaluator_holds_once_and_is_not_failing_after_a_switch(sandbox, api):
    sandbox.env |= KEY
    sandbox.compass("install", check=True)
    choose(sandbox, "anthropic")
    api.judge(Error(404, "No such model"), score(0.9))

    assert [write(sandbox, name).decision for name in ("a.md", "b.md")] == ["ask", None]
    assert len(api.judge_requests) == 1
    assert "The last model check in a session failed" in sandbox.compass("doctor").stdout

    choose(sandbox, "local")
    assert "failed" not in sandbox.compass("doctor").stdout


@pytest.mark.e2e
def test_doctor_does_not_count_on_a_token_that_hooks_are_not_given(sandbox, api):
    (sandbox.home / ".claude/.credentials.json").unlink()
    token = {"CLAUDE_CODE_OAUTH_TOKEN": "dummy-login"}

    in_the_shell = sandbox.compass("doctor", env=token).stdout
    assert "keeps CLAUDE_CODE_OAUTH_TOKEN from hooks" in in_the_shell
    assert "The model didn't answer" in in_the_shell
    assert api.judge_requests == []

    merge_json(sandbox.home / ".claude/settings.json", env=token)
    assert "The claude evaluator answered" in sandbox.compass("doctor").stdout
