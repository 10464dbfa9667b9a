"""What Claude Code will really run in a project: its settings files, taken together."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compass.config.documents import Document, read_document
from compass.config.environment import claude_settings_files
from compass.context import Context
from compass.hooks.agents.claude import matchers
from compass.hooks.install.command import TIMEOUT_SECONDS, hook_command, missing_file
from compass.hooks.install.settings_file import HookEntry, entries_in, with_users_changes
from compass.model.default_agent import DEFAULT_AGENT

# A write goes through if its hook times out, so no limit may come before Compass's own.
TIMEOUTS = {"PermissionRequest": 86400, "SessionEnd": 10}
PLUGIN_ID = "compass@compass-gate"
MANAGED_SETTINGS = Path(
    "/Library/Application Support/ClaudeCode" if sys.platform == "darwin" else "/etc/claude-code",
    "managed-settings.json",
)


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
            if isinstance(listed := document.content.get("enabledPlugins"), dict):
                switches |= listed
        return [name for name, is_on in switches.items() if is_on]

    @property
    def has_plugin(self) -> bool:
        return PLUGIN_ID in self.plugins

    def switched_off(self) -> str | None:
        """Why Claude Code runs none of the user's hooks, and the fix."""
        if path := _turning_on("disableAllHooks", self.documents):
            return f"`disableAllHooks` in {path} turns all hooks off. Remove it."
        path = _turning_on("allowManagedHooksOnly", self.managed)
        if path and not any(any(entries_in(document)) for document in self.managed):
            return (
                f"`allowManagedHooksOnly` in {path} turns your own hooks off. "
                "Ask your administrator to register Compass there."
            )
        return None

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
    return entry | {"onFailure": "block"} if event == "PreToolUse" else entry


def hook_groups(needed: matchers.Needs) -> dict[str, Mapping[str, Any]]:
    return {
        event: ({"matcher": matchers.matcher_for(tools)} if tools else {})
        | {"hooks": [hook_entry(event)]}
        for event, tools in needed.items()
    }
