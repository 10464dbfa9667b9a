"""How to start `claude` as a judge for a given caller."""

import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from compass.config import schema
from compass.evaluators.anthropic.endpoint import CREDENTIAL_VARIABLES
from compass.evaluators.rubric import RUBRIC

PROVIDERS = {
    "CLAUDE_CODE_USE_BEDROCK": "Amazon Bedrock",
    "CLAUDE_CODE_USE_MANTLE": "Amazon Bedrock",
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": "AWS",
    "CLAUDE_CODE_USE_VERTEX": "Google Vertex AI",
    "CLAUDE_CODE_USE_FOUNDRY": "Microsoft Foundry",
}

# Claude Code's variables tie a child to the caller's session, but for those about the account.
_OF_SESSION = re.compile(r"CLAUDE|COMPASS_|OTEL_|MAX_THINKING_TOKENS|PWD$|OLDPWD$")
_OF_ACCOUNT = re.compile(
    r"(?!.*_FILE_DESCRIPTOR$)(?:"
    r"CLAUDE\w*(?:CONFIG_DIR|TMPDIR|_USE_|AUTH|_KEY|CERT|PROXY|DISABLE_)"
    r"|(?:ANTHROPIC|AWS|AZURE|GOOGLE|GCLOUD|CLOUDSDK|CLOUD_ML|VERTEX|DISABLE|SSL_CERT|NODE)_"
    r"|(?i:(?:https?|all|no)_proxy)$|HOME$|USER$|XDG_CONFIG_HOME$)"
)

_OVERRIDES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or `@path` in the text sends that file
    "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": "0",  # its own retries would hide the cause behind a timeout
    "COMPASS_ENABLED": "false",  # for hooks in managed settings, which may outrank --safe-mode
}


@dataclass(frozen=True)
class Launch:
    """Equal launches can share processes: they have the same command and the same account."""

    argv: tuple[str, ...]
    identity: frozenset[tuple[str, str]] = field(repr=False)
    # All of the caller's environment goes along, since a credential helper may need any of it.
    env: Mapping[str, str] = field(repr=False, compare=False)


def find_claude(env: Mapping[str, str]) -> str | None:
    # A relative entry would run a program of the project's choosing.
    folders = [folder for folder in env.get("PATH", "").split(":") if folder.startswith("/")]
    return shutil.which("claude", path=":".join(folders))


def provider_of(env: Mapping[str, str]) -> str | None:
    for variable, provider in PROVIDERS.items():
        if env.get(variable, "").strip().lower() in ("1", "true", "yes", "on"):
            return provider
    return None


def launch_for(options: schema.EvaluatorSettings, env: Mapping[str, str]) -> Launch | None:
    """None if `claude` is not on the PATH."""
    program = find_claude(env)
    if program is None:
        return None
    # Cloud providers have model names of their own, which the alias resolves to.
    use_alias = provider_of(env) and options.model == schema.EvaluatorSettings().model
    argv = (
        program,
        "-p",
        "--safe-mode",  # no hooks, so Compass never judges its own judge; no CLAUDE.md or plugins
        f"--model={'haiku' if use_alias else options.model}",
        "--effort=low",
        "--tools=",
        "--max-turns=1",
        f"--system-prompt={RUBRIC}",
        "--no-session-persistence",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
    )
    own = _OVERRIDES | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(options.max_output_tokens)}
    account = {name: value for name, value in env.items() if _OF_ACCOUNT.match(name)}
    others = {name: value for name, value in env.items() if not _OF_SESSION.match(name)}
    return Launch(argv, frozenset((account | own).items()), others | account | own)


def preferring_login(env: Mapping[str, str]) -> Mapping[str, str]:
    """The environment without its key if there is a login too: `claude -p` would pick the key."""
    if not _has_login(env):
        return env
    return {name: value for name, value in env.items() if name not in CREDENTIAL_VARIABLES}


def _has_login(env: Mapping[str, str]) -> bool:
    if env.get("CLAUDE_CODE_OAUTH_TOKEN"):
        return True
    folder = env.get("CLAUDE_CONFIG_DIR") or env.get("HOME")
    try:
        return bool(folder) and b'"oauthAccount"' in Path(f"{folder}/.claude.json").read_bytes()
    except OSError:
        return False
