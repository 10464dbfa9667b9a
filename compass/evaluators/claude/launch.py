"""How to start `claude` as a judge for a given account."""

import json
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass, field

from compass.config.schema import EvaluatorSettings
from compass.evaluators.account import OF_ACCOUNT, Account
from compass.evaluators.rubric import RUBRIC
from compass.evaluators.sampling import RETRY_PAUSES

# Claude Code's variables tie a child to the caller's session, but for those about the account.
_OF_SESSION = re.compile(r"CLAUDE|COMPASS_|OTEL_|MAX_THINKING_TOKENS|PWD$|OLDPWD$")
_OF_USER = re.compile(r"CLAUDE\w*(?:TMPDIR|DISABLE_)|DISABLE_|NODE_|HOME$|USER$|XDG_CONFIG_HOME$")

_OVERRIDES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or `@path` in the text sends that file
    "CLAUDE_CODE_DISABLE_ENVIRONMENT_INFO": "1",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "CLAUDE_CODE_MAX_RETRIES": str(len(RETRY_PAUSES)),  # only it sees `retry-after`
    "COMPASS_ENABLED": "false",  # for hooks in managed settings, which may outrank --safe-mode
}


@dataclass(frozen=True)
class Launch:
    """Equal launches can share processes: they have the same command and the same account."""

    argv: tuple[str, ...] = field(repr=False)
    identity: frozenset[tuple[str, str]] = field(repr=False)
    # All of the caller's environment goes along, since a credential helper may need any of it.
    env: Mapping[str, str] = field(repr=False, compare=False)


def find_claude(env: Mapping[str, str]) -> str | None:
    # A relative entry would run a program of the project's choosing.
    folders = [folder for folder in env.get("PATH", "").split(":") if folder.startswith("/")]
    return shutil.which("claude", path=":".join(folders))


def launch_for(program: str, options: EvaluatorSettings, account: Account) -> Launch:
    argv = [
        program,
        "-p",
        "--safe-mode",  # no hooks, so Compass never judges its own judge; no CLAUDE.md or plugins
        f"--model={account.model(options)}",
        "--effort=low",
        "--tools=",
        "--max-turns=1",
        f"--system-prompt={RUBRIC}",
        "--no-session-persistence",
        "--input-format=stream-json",
        "--output-format=stream-json",
        "--verbose",
    ]
    if account.login_settings is not None:
        argv += ["--setting-sources=", f"--settings={json.dumps(account.login_settings)}"]
    own = _OVERRIDES | {"CLAUDE_CODE_MAX_OUTPUT_TOKENS": str(options.max_output_tokens)}
    env = account.env
    kept = {name: env[name] for name in env if OF_ACCOUNT.match(name) or _OF_USER.match(name)}
    others = {name: env[name] for name in env if not _OF_SESSION.match(name)}
    return Launch(tuple(argv), frozenset((kept | own).items()), others | kept | own)
