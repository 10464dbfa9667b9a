"""What Claude Code will really run in a project: its version, and its settings taken together."""

import re
import subprocess
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compass.base.jsonl import object_in
from compass.base.text import decoded
from compass.config.documents import Document, read_document
from compass.config.environment import claude_folder, claude_settings_files, find_program
from compass.context import Context
from compass.hooks.agents.claude import matchers
from compass.hooks.install.command import TIMEOUT_SECONDS, hook_command, missing_file
from compass.hooks.install.settings_file import HookEntry, entries_in, with_users_changes
from compass.model.workspace import DEFAULT_AGENT

# A write goes through if its hook times out, so no limit may come before Compass's own.
TIMEOUTS = {"PermissionRequest": 86400, "SessionEnd": 10}
PLUGIN_ID = "compass@compass-gate"
MANAGED_SETTINGS = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code",
    "managed-settings.json",
)
Version = tuple[int, ...]

MINIMUM: Version = (2, 1, 326)
WITH_NEWER_EVENTS: Version = (2, 1, 358)  # older ones warn of those, or drop the settings file
HOOKLESS_VARIABLES = ("CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE")
TIME_LIMIT_SECONDS = 15
TRANSCRIPT_TAIL_BYTES = 500_000

_NUMBER = r"(\d{1,9})\.(\d{1,9})\.(\d{1,9})"


@dataclass(frozen=True, slots=True)
class Installation:
    user: Document
    project: tuple[Document, ...]
    managed: tuple[Document, ...]

    @classmethod
    def of(cls, context: Context) -> "Installation":
        user = Path(context.workspace.folder_of(DEFAULT_AGENT), "settings.json")
        project = claude_settings_files(Path(context.workspace.project, ".claude"))
        return cls(
            read_document(user),
            tuple(read_document(path) for path in project if path != user),
            tuple(map(read_document, _managed_files())),
        )

    @property
    def documents(self) -> tuple[Document, ...]:
        """Lowest first."""
        return (self.user, *self.project, *self.managed)

    @property
    def entries(self) -> list[HookEntry]:
        return [entry for document in self.documents for entry in entries_in(document)]

    @property
    def working_entries(self) -> list[HookEntry]:
        return [entry for entry in self.entries if not missing_file(entry.command)]

    @property
    def plugins(self) -> list[str]:
        """Those that are enabled."""
        switches: dict[str, Any] = {}
        for document in self.documents:
            switches |= object_in(document.content, "enabledPlugins")
        return [name for name, is_on in switches.items() if is_on]

    @property
    def has_plugin(self) -> bool:
        return PLUGIN_ID in self.plugins

    @property
    def unreadable(self) -> str:
        errors = [document.error for document in self.documents if document.error]
        return f"{errors[0]}. Claude Code ignores that file until you mend it." if errors else ""

    def switched_off(self, env: Mapping[str, str]) -> Iterator[str]:
        """Why Claude Code runs none of the user's hooks, and the fix."""
        if path := _turning_on("disableAllHooks", self.documents):
            yield f"`disableAllHooks` in {path} turns all hooks off. Remove it."
        if any(any(entries_in(document)) for document in self.managed):
            return
        if path := _turning_on("allowManagedHooksOnly", self.managed):
            yield (
                f"`allowManagedHooksOnly` in {path} turns your own hooks off. "
                "Ask your administrator to register Compass there."
            )
        # It ignores these variables in a project's settings.
        for document in (self.user, *self.managed):
            if name := hookless_variable(object_in(document.content, "env")):
                yield f"`env.{name}` in {document.path} turns all hooks off. Remove it."
        if name := hookless_variable(env):
            yield f"The variable {name} turns all hooks off. Unset it."

    def runs_for(self, event: str, tool: str | None) -> bool:
        """Whether a settings file has Compass judge this event.

        A repository could pass off another command as ours, so its entries must be exact.
        """
        project_files = [document.path for document in self.project]
        return any(
            entry.event == event
            and (entry.path not in project_files or _is_exact(entry))
            and (not tool or matchers.matches(entry.matcher, tool))
            for entry in self.working_entries
        )


def hookless_variable(variables: Mapping[str, Any]) -> str:
    """The name of one that is set, if any is."""
    for name in HOOKLESS_VARIABLES:
        if str(variables.get(name)).strip().lower() in ("1", "true", "yes", "on"):
            return name
    return ""


def _managed_files() -> list[Path]:
    """Lowest first."""
    drop_ins = MANAGED_SETTINGS.with_suffix(".d").glob("[!.]*.json")
    return [MANAGED_SETTINGS, *sorted(drop_ins)]


def _turning_on(key: str, documents: tuple[Document, ...]) -> Path | None:
    """The file with the last word on a switch, if that word is `true`."""
    setting = [document for document in documents if document.content.get(key) is not None]
    return setting[-1].path if setting and setting[-1].content[key] is True else None


def _is_exact(entry: HookEntry) -> bool:
    wanted = hook_entry(entry.event, entry.command)
    is_plain = entry.hook.keys() <= {*wanted, "statusMessage"}
    return is_plain and entry.hook == with_users_changes(wanted, entry.hook)


def hook_entry(event: str, registered: str = "") -> dict[str, Any]:
    timeout = TIMEOUTS.get(event, TIMEOUT_SECONDS)
    entry = {"type": "command", "command": hook_command(registered=registered), "timeout": timeout}
    is_gate = event in ("PreToolUse", matchers.SKILL_EVENT)
    return entry | {"onFailure": "block"} if is_gate else entry


def hook_groups(needed: matchers.Needs) -> dict[str, Mapping[str, Any]]:
    return {
        event: ({"matcher": matchers.matcher_for(tools)} if tools else {})
        | {"hooks": [hook_entry(event)]}
        for event, tools in needed.items()
    }


def claude_version(env: Mapping[str, str]) -> Version | None:
    """From the `claude` on the PATH, or else, for an editor's own copy, from its last session."""
    found = re.search(_NUMBER, _reported(env)) or re.search(
        rf'[{{,]"version":"{_NUMBER}"', _latest_transcript_tail(env)
    )
    return tuple(map(int, found.groups())) if found else None


def has_event(version: Version | None, event: str) -> bool:
    """With no trace of Claude Code, the one that the user gets will be a current one."""
    return version is None or version >= WITH_NEWER_EVENTS or event not in matchers.NEWER_EVENTS


def too_old(version: Version | None) -> str:
    """A warning, or nothing."""
    if version is None or version >= MINIMUM:
        return ""
    return (
        f"Compass needs Claude Code {version_text(MINIMUM)} or later. {version_text(version)} "
        "doesn't say why an edit is held, and may not load the hooks. Run `claude update`."
    )


def version_text(version: Version) -> str:
    return ".".join(map(str, version))


def _reported(env: Mapping[str, str]) -> str:
    if program := find_program("claude", env):
        with suppress(OSError, subprocess.SubprocessError):
            output = subprocess.check_output(
                [program, "--version"],
                env=env,
                stdin=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                timeout=TIME_LIMIT_SECONDS,
            )
            return decoded(output)
    return ""


def _latest_transcript_tail(env: Mapping[str, str]) -> str:
    with suppress(OSError, ValueError):
        transcripts = claude_folder(env).glob("projects/*/*.jsonl")
        latest = max(transcripts, key=lambda path: path.stat().st_mtime)
        with latest.open("rb") as file:
            file.seek(max(0, latest.stat().st_size - TRANSCRIPT_TAIL_BYTES))
            return decoded(file.read())
    return ""
