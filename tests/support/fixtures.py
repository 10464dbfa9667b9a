"""Fixtures for tests that need a model, a terminal or the real Claude Code."""

import pytest

from tests.support.claude_code import ClaudeCode
from tests.support.scripted_api import ScriptedAPI
from tests.support.terminal import Terminal


@pytest.fixture
def api(sandbox):
    """The scripted API. The sandbox gets its address and a dummy key, so `auto` is `anthropic`."""
    with ScriptedAPI() as api:
        sandbox.env.update(api.env)
        yield api


@pytest.fixture
def terminal(sandbox):
    terminal = Terminal(sandbox)
    yield terminal
    terminal.close()


@pytest.fixture
def claude(sandbox, api, terminal):
    return ClaudeCode(sandbox, terminal)
