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
