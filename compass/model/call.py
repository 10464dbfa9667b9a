"""One use of a tool, in terms that hold for every agent."""

import hashlib
import json
import posixpath
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from compass.model.effect import Target


@dataclass(frozen=True, slots=True)
class Replacement:
    old: str | None  # None where the call replaces a whole file or cell without quoting it
    new: str
    everywhere: bool = False


@dataclass(frozen=True, slots=True)
class FileEdit:
    path: str  # as the agent wrote it: from the call's folder, unless absolute
    # `write` creates the file or replaces it whole. A cell is a part of a notebook.
    kind: Literal["write", "edit", "delete", "edit cell", "delete cell"]
    replacements: tuple[Replacement, ...] = ()
    moved_to: str = ""


@dataclass(frozen=True, slots=True)
class RunShell:
    command: str
    dialect: Literal["posix", "powershell"] = "posix"
    description: str = ""  # the agent's own account of it
    type: Literal["shell"] = "shell"  # tells the actions apart in storage


@dataclass(frozen=True, slots=True)
class EditFiles:
    edits: tuple[FileEdit, ...]  # empty where the call's files can't be told
    type: Literal["edit"] = "edit"


@dataclass(frozen=True, slots=True)
class ReadFile:
    path: str
    type: Literal["read"] = "read"


@dataclass(frozen=True, slots=True)
class OtherAction:
    """Gated if the adapter knows what it changes, or the user lists the tool in `extra_tools`."""

    targets: tuple[Target, ...] = ()
    operation: str = ""
    type: Literal["other"] = "other"


Action = RunShell | EditFiles | ReadFile | OtherAction


@dataclass(frozen=True, slots=True)
class Call:
    """Guards and case files match `tool` and `arguments`. All else reads only `action`."""

    tool: str
    arguments: Mapping[str, Any]
    action: Action
    id: str = ""  # an adapter leaves it empty where the agent gives none: the core makes one
    cwd: str = ""
    subagent: str | None = None

    def digest(self) -> str:
        """Identifies the call where no id does, as in a dialog."""
        identity = json.dumps([self.subagent, self.tool, self.arguments], sort_keys=True)
        return hashlib.sha256(identity.encode()).hexdigest()[:24]

    def folder(self, project: str) -> str:
        """Where it runs."""
        return posixpath.join(project, self.cwd) if self.cwd else project

    @property
    def command(self) -> str:
        return self.action.command if isinstance(self.action, RunShell) else ""

    @property
    def edits(self) -> tuple[FileEdit, ...]:
        return self.action.edits if isinstance(self.action, EditFiles) else ()

    @property
    def path(self) -> str:
        """The file that the call reads, or the first that it edits."""
        if isinstance(self.action, ReadFile):
            return self.action.path
        return self.edits[0].path if self.edits else ""

    @property
    def replacements(self) -> tuple[Replacement, ...]:
        """The text that the call takes out and puts in, over all its files."""
        return tuple(part for edit in self.edits for part in edit.replacements)

    @property
    def writes_whole_files(self) -> bool:
        return bool(self.edits) and all(edit.kind == "write" for edit in self.edits)
