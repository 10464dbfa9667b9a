"""The version of the user's Claude Code, which decides the events that it can be given."""

import re
import subprocess
from collections.abc import Mapping
from contextlib import suppress

from compass.config.environment import claude_folder
from compass.evaluators.claude.launch import find_claude

Version = tuple[int, ...]

# The oldest release known to have each. Older ones warn of it, or drop the whole settings file.
NEWER_EVENTS: Mapping[str, Version] = {
    "SubagentStart": (2, 1, 19),
    "PermissionRequest": (2, 1, 19),
    "PostToolUseFailure": (2, 1, 19),
    "PostToolBatch": (2, 1, 145),
    "Interrupt": (2, 1, 358),
}
MINIMUM: Version = (2, 1, 326)
TIME_LIMIT_SECONDS = 15
TRANSCRIPT_TAIL_BYTES = 500_000

_NUMBER = r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})"


def claude_version(env: Mapping[str, str]) -> Version | None:
    """From the `claude` on the PATH, or else, for an editor's own copy, from its last session."""
    found = re.search(_NUMBER, _reported(env)) or re.search(
        rf'[{{,]"version":"{_NUMBER}"', _latest_transcript_tail(env)
    )
    return tuple(map(int, found.groups())) if found else None


def has_event(version: Version | None, event: str) -> bool:
    """With no trace of Claude Code, the one that the user gets will be a current one."""
    return version is None or version >= NEWER_EVENTS.get(event, ())


def too_old(version: Version | None) -> str:
    """A warning, or nothing."""
    if version is None or version >= MINIMUM:
        return ""
    return (
        f"Compass needs Claude Code {version_text(MINIMUM)} or later. In {version_text(version)} "
        "the dialog for a held edit doesn't say why it is held. Run `claude update`."
    )


def version_text(version: Version) -> str:
    return ".".join(map(str, version))


def _reported(env: Mapping[str, str]) -> str:
    if program := find_claude(env):
        with suppress(OSError, subprocess.SubprocessError):
            return subprocess.check_output(
                [program, "--version"],
                env=env,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                errors="replace",
                timeout=TIME_LIMIT_SECONDS,
            )
    return ""


def _latest_transcript_tail(env: Mapping[str, str]) -> str:
    with suppress(OSError, ValueError):
        transcripts = claude_folder(env).glob("projects/*/*.jsonl")
        latest = max(transcripts, key=lambda path: path.stat().st_mtime)
        with latest.open("rb") as file:
            file.seek(max(0, latest.stat().st_size - TRANSCRIPT_TAIL_BYTES))
            return file.read().decode(errors="replace")
    return ""
