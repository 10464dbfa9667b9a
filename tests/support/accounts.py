"""The ways in which an agent's session can be logged in, all with dummies on loopback."""

import json
import re

from tests.support.sandbox import UNUSED_LOOPBACK

KEY = {"ANTHROPIC_API_KEY": "dummy-key"}
TOKEN = {"ANTHROPIC_AUTH_TOKEN": "dummy-token"}

# A client with a login or a provider also has addresses of its own, which no variable names.
OFFLINE = {"HTTPS_PROXY": UNUSED_LOOPBACK, "HTTP_PROXY": UNUSED_LOOPBACK, "NO_PROXY": "127.0.0.1"}


def provider(name, url):
    own_key = {
        "BEDROCK": {"AWS_BEARER_TOKEN_BEDROCK": "dummy-cloud", "AWS_EC2_METADATA_DISABLED": "true"},
        "VERTEX": {"CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "ANTHROPIC_VERTEX_PROJECT_ID": "shop"},
        "FOUNDRY": {"ANTHROPIC_FOUNDRY_API_KEY": "dummy-cloud"},
    }
    return {f"CLAUDE_CODE_USE_{name}": "1", f"ANTHROPIC_{name}_BASE_URL": url} | own_key[name]


def merge_json(path, **content):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps((json.loads(path.read_text()) if path.exists() else {}) | content))


def save_login(sandbox):
    """As `/login` leaves a subscription."""
    login = {
        "accessToken": "dummy-login",
        "expiresAt": 4_000_000_000_000,
        "scopes": ["user:inference"],
        "subscriptionType": "max",
    }
    merge_json(sandbox.home / ".claude/.credentials.json", claudeAiOauth=login)
    merge_json(sandbox.home / ".claude.json", oauthAccount={"emailAddress": "ada@example.com"})


def credentials_in(requests):
    """Each header that carries a dummy, as `name: value`."""
    lines = (f"{name}: {value}" for each in requests for name, value in each.headers.items())
    return {line for line in lines if re.search(r"\bdummy-", line)}


def model_of_plan(name, multiplier, state="enabled"):
    limits = {"max_prompt_tokens": 100_000, "max_context_window_tokens": 128_000}
    supports = {"streaming": True, "structured_outputs": True, "reasoning_effort": ["low", "high"]}
    return {
        "id": name,
        "name": name,
        "model_picker_enabled": True,
        "capabilities": {"type": "chat", "family": name, "limits": limits, "supports": supports},
        "supported_endpoints": ["/chat/completions"],
        "policy": {"state": state},
        "billing": {"is_premium": True, "multiplier": multiplier},
    }


def log_in_to_copilot(sandbox, url):
    """As `copilot login` leaves it. Returns the pages by which `url` stands in for GitHub."""
    user = {"host": "https://github.com", "login": "ada"}
    merge_json(
        sandbox.home / ".copilot/config.json",
        copilotTokens={"https://github.com:ada": "gho_dummy"},
        loggedInUsers=[user],
        lastLoggedInUser=user,
        storeTokenPlaintext=True,
    )
    for name in list(sandbox.env):
        if name.startswith(("COPILOT_PROVIDER", "COPILOT_OFFLINE", "COPILOT_MODEL")):
            del sandbox.env[name]
    sandbox.env["COPILOT_DEBUG_GITHUB_API_URL"] = url
    plan = {"login": "ada", "copilot_plan": "individual", "chat_enabled": True}
    return {
        "/copilot_internal/user": plan | {"endpoints": {"api": url}},
        "/models": {"data": [model_of_plan("gpt-5.6-luna", 0.1), model_of_plan("large", 1)]},
    }
