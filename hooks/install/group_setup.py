"""The setup of an agent whose hooks file has Claude Code's shape: events, groups, hooks."""

from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from compass.hooks.install.file_setup import FileSetup
from compass.hooks.install.settings_file import (
    HookEntry,
    entries_in,
    read_settings,
    replace_entries,
    with_users_changes,
)


class GroupSetup(FileSetup):
    """Its hooks hear of every tool, so a new guard needs no new hook, and no new trust."""

    allows_comments = False

    @abstractmethod
    def hooks(self) -> Mapping[str, Mapping[str, Any]]:
        """Compass's hook for each event."""

    def entries(self, path: Path) -> list[HookEntry]:
        return list(entries_in(read_settings(path, self.allows_comments)))

    def commands_in(self, path: Path) -> list[str]:
        return [entry.command for entry in self.entries(path)]

    def is_complete(self, path: Path) -> bool:
        wanted = self.hooks()
        sound = {
            entry.event
            for entry in self.entries(path)
            if entry.event in wanted
            and entry.matcher in ("", "*")
            and entry.hook
            == with_users_changes({**wanted[entry.event], "command": entry.command}, entry.hook)
        }
        return sound == wanted.keys()

    def register(self, path: Path) -> bool:
        groups = {event: {"hooks": [hook]} for event, hook in self.hooks().items()}
        return replace_entries(path, groups, self.allows_comments)

    def unregister(self, path: Path) -> bool:
        return replace_entries(path, {}, self.allows_comments)
