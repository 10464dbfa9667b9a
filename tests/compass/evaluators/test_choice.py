import sys

import pytest

from compass.config.schema import Settings
from compass.evaluators.choice import candidates, describe
from tests.support.claude_code import put_on_path

KEY = {"ANTHROPIC_API_KEY": "dummy"}


def names(env, **evaluator):
    return [each.name for each in candidates(Settings(evaluator=evaluator), env)]


def test_auto_takes_what_is_available_in_order(sandbox):
    assert names(sandbox.env) == names(sandbox.env | {"ANTHROPIC_API_KEY": " "}) == ["local"]
    assert names(sandbox.env | {"ANTHROPIC_AUTH_TOKEN": "dummy"}) == ["anthropic", "local"]
    put_on_path(sandbox)
    assert names(sandbox.env) == ["claude", "local"]
    assert names(sandbox.env | KEY) == ["anthropic", "claude", "local"]


@pytest.mark.parametrize("backend", ["anthropic", "claude", "local"])
def test_a_named_backend_has_no_fallback(sandbox, backend):
    assert names(sandbox.env | KEY, backend=backend) == [backend]


def test_a_projects_own_claude_is_never_run(sandbox):
    sandbox.write({"claude": "#!/bin/sh"})
    (sandbox.project / "claude").chmod(0o755)
    assert names({"PATH": ".::"}) == names({}) == ["local"]


def test_choosing_does_not_load_the_sdk(sandbox):
    program = (
        "import os, sys; from compass.config.schema import Settings;"
        "from compass.evaluators.choice import describe;"
        "print(describe(Settings(), os.environ)[0], 'anthropic' in sys.modules)"
    )
    output = sandbox.run([sys.executable, "-c", program], env=KEY, check=True).stdout
    assert output.startswith("Evaluator: anthropic")
    assert output.endswith("False\n")


@pytest.mark.parametrize(
    ("env", "payer"),
    [
        (KEY, "the owner of ANTHROPIC_API_KEY"),
        ({}, "your Claude Code login"),
        ({"CLAUDE_CODE_USE_VERTEX": "1"}, "your Google Vertex AI account"),
    ],
)
def test_the_description_says_who_pays(sandbox, env, payer):
    put_on_path(sandbox)
    assert describe(Settings(), sandbox.env | env)[1].startswith(f"Who pays: {payer},")


def test_the_description_follows_the_limits_and_shows_no_password():
    env = KEY | {"ANTHROPIC_BASE_URL": "http://ada:hunter2@127.0.0.1:9/v"}
    usual = "\n".join(describe(Settings(), env))
    changed = Settings(context_chars_max=0, data_egress={"include_file_contents": True})
    unusual = "\n".join(describe(changed, env))

    assert "at 127.0.0.1:9." in usual
    assert "your latest message" in usual
    assert "No file content" in usual
    assert "your latest message" not in unusual
    assert "File content too" in unusual
    assert "nothing leaves this machine" in describe(Settings(), {})[2]


def add_program(sandbox, name):
    sandbox.put_on_path(name, "/bin/false")


def test_auto_takes_only_the_model_of_the_sessions_own_agent(sandbox):
    for name in ("claude", "codex", "copilot"):
        add_program(sandbox, name)
    chosen = {
        agent: [each.name for each in candidates(Settings(), sandbox.env | KEY, agent=agent)]
        for agent in ("codex", "copilot", "gemini", "opencode")
    }
    assert chosen.pop("codex") == ["codex", "local"]
    assert list(chosen.values()) == [["local"]] * 3


@pytest.mark.parametrize(
    ("model", "asked"), [("claude-sonnet-5-5", ""), ("gpt-6-sol", "gpt-6-sol")]
)
def test_under_auto_a_claude_model_is_not_asked_of_codex(sandbox, model, asked):
    add_program(sandbox, "codex")
    settings = Settings(evaluator={"model": model})
    assert candidates(settings, sandbox.env, agent="codex")[0].launch.model == asked


@pytest.mark.parametrize(
    ("agent", "env", "words"),
    [
        ("claude", {}, "subscription login"),
        ("codex", {}, "Who pays: your Codex plan"),
        ("copilot", {}, "evaluator.backend copilot`"),
        ("copilot", {}, "premium request"),
        ("copilot", {"COPILOT_PROVIDER_BASE_URL": "http://127.0.0.1:9"}, "127.0.0.1:9 to judge"),
        ("gemini", {}, "evaluator.backend NAME`"),
        ("opencode", {}, "evaluator.backend NAME`"),
    ],
)
def test_install_says_who_judges_or_how_to_get_a_model(sandbox, agent, env, words):
    add_program(sandbox, agent)
    assert words in sandbox.compass("install", "--agent", agent, env=env, check=True).stdout


def test_a_key_has_no_word_about_subscriptions(sandbox):
    assert "subscription" not in " ".join(describe(Settings(), sandbox.env | KEY))


def test_a_key_that_copilot_hides_from_hooks_is_not_counted_on(sandbox):
    settings = Settings(evaluator={"backend": "anthropic"})
    lines = describe(settings, sandbox.env | KEY, agent="copilot")
    assert "can't be used" in lines[0]
    assert lines[-1] == "Copilot hides ANTHROPIC_API_KEY from hooks."
