"""The test tools refuse an environment that isn't the sandbox's. Nothing is started here."""

import shutil
from functools import partial

import pytest

from tests.support.agents.clients import CLIENTS
from tests.support.claude_code import ClaudeCode, put_on_path
from tests.support.isolation import NotIsolated, path_without_agents, require_isolation


@pytest.mark.parametrize(
    "change",
    [
        {"HOME": "/home/someone"},
        {"HOME": ""},
        {"CLAUDE_CONFIG_DIR": "/home/someone/.claude"},
        {"ANTHROPIC_BASE_URL": "https://api.example.invalid"},
        {"ANTHROPIC_BASE_URL": "http://127.0.0.1@api.example.invalid"},
        {"ANTHROPIC_BASE_URL": ""},
        {"https_proxy": "http://proxy.example.invalid"},
        {"ANTHROPIC_API_KEY": "a-key-that-might-work"},
        {"CLAUDE_CODE_USE_BEDROCK": "1"},
        {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_VERTEX_BASE_URL": "http://127.0.0.1:9"},
        {"CLAUDE_CODE_USE_VERTEX": "1", "ANTHROPIC_VERTEX_BASE_URL": "https://example.invalid"},
        {"CODEX_HOME": "/home/someone/.codex"},
        {"COPILOT_HOME": "/home/someone/.copilot"},
        {"GEMINI_CLI_HOME": "/home/someone"},
        {"XDG_DATA_HOME": "/home/someone/.local/share"},
        {"XDG_RUNTIME_DIR": "/run/user/1000"},
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": ""},
    ],
    ids=str,
)
def test_an_environment_that_leads_outside_is_refused(sandbox, change):
    require_isolation(sandbox.root, sandbox.env)
    with pytest.raises(NotIsolated):
        require_isolation(sandbox.root, sandbox.env | change)


@pytest.mark.parametrize("provider", ["BEDROCK", "VERTEX", "FOUNDRY"])
def test_a_cloud_provider_is_allowed_only_on_loopback(sandbox, provider):
    env = sandbox.env | {f"CLAUDE_CODE_USE_{provider}": "1"}
    require_isolation(sandbox.root, env | {f"ANTHROPIC_{provider}_BASE_URL": "http://127.0.0.1:9"})
    with pytest.raises(NotIsolated):
        require_isolation(sandbox.root, env)


def test_an_agent_among_the_systems_programs_is_out_of_reach(sandbox):
    programs = ("claude", "codex", "sort")
    for name in programs:
        (sandbox.project / name).touch(0o755)
    path = path_without_agents([sandbox.project], sandbox.root / "links")
    assert [name for name in programs if shutil.which(name, path=path)] == ["sort"]


def test_every_tool_checks_before_it_starts_anything(sandbox, terminal, claude):
    sandbox.env["ANTHROPIC_API_KEY"] = "a-key-that-might-work"
    for start in (
        lambda: ClaudeCode(sandbox, terminal),
        lambda: claude.run("Hello"),
        claude.open,
        *(partial(client, sandbox, None) for client in CLIENTS.values()),
        lambda: terminal.open(["true"]),
        lambda: put_on_path(sandbox),
        lambda: sandbox.compass("--version"),
        lambda: sandbox.prompt("Hello"),
    ):
        with pytest.raises(NotIsolated):
            start()
