"""The ways in which a Claude Code session can be logged in, all with dummies on loopback."""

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
