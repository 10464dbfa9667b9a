"""Any agent's call, in the spelling that guards are written in."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from compass.guards.event import LinesRead
from compass.model.call import Call, FileEdit, ReadFile, RunShell
from compass.model.call_format import GATED_TOOLS

_NOT_SHOWN_WHOLE = re.compile(r"[|>`]|[$<]\(")
_LINES = {
    "cat": re.compile(r"()()(?:-[nbA] )?"),
    "head": re.compile(r"()(?:-n ?|-)(\d{1,9}) "),
    "sed": re.compile(r"-n (\d{1,9}),(?:(\d{1,9})|\$)p "),
}


@dataclass(frozen=True, slots=True)
class CallView:
    """What conditions are tried on: a call, or one file of a call that edits several."""

    tools: tuple[str, ...] = ()  # its own name, and the one that guards have for its kind
    searched: Mapping[str, Any] = field(default_factory=dict)  # the arguments that hold its text
    arguments: Mapping[str, Any] = field(default_factory=dict)  # those, and the agent's own
    paths: tuple[str, ...] = ()


def views_of(call: Call, cwd: str, written: tuple[str, ...]) -> list[CallView]:
    """`written` are the files that a command changes."""

    def view(kind: str, spelled: Mapping[str, Any], *names: str) -> CallView:
        paths = tuple(os.path.normpath(os.path.join(cwd, name)) for name in names if name)
        # A patch may go by the name `Edit`, without that tool's arguments.
        if call.tool in (*GATED_TOOLS, "Read") and _has_usual_arguments(call):
            kind, spelled = call.tool, call.arguments
        tools = tuple(dict.fromkeys([call.tool, kind]))
        return CallView(tools, spelled, {**call.arguments, **spelled}, paths or written)

    match call.action:
        case RunShell(command, dialect, description):
            kind = "Bash" if dialect == "posix" else "PowerShell"
            return [view(kind, {"command": command, "description": description})]
        case ReadFile(path):
            return [view("Read", {"file_path": path}, path)]
    views = [view(*_spelled(edit), edit.path, edit.moved_to) for edit in call.edits]
    return views or [view(call.tool, call.arguments)]


def _has_usual_arguments(call: Call) -> bool:
    names = ("command",) if isinstance(call.action, RunShell) else ("file_path", "notebook_path")
    return any(name in call.arguments for name in names)


def _spelled(edit: FileEdit) -> tuple[str, dict[str, Any]]:
    new = "\n".join(part.new for part in edit.replacements)
    if edit.kind == "write":
        return "Write", {"file_path": edit.path, "content": new}
    old = "\n".join(part.old or "" for part in edit.replacements)
    return "Edit", {"file_path": edit.path, "old_string": old, "new_string": new}


def files_printed(
    command: str, commands: Sequence[Sequence[str]], cwd: str
) -> list[tuple[str, LinesRead]]:
    """What a line shows that only prints files, for an agent that has no tool for reading."""
    printed = []
    for program, *words in filter(None, commands):
        if program == "cd" and words:
            cwd = os.path.join(cwd, words[0])
            continue
        line = " ".join(words)
        found = _LINES[program].match(line) if program in _LINES else None
        names = words[found[0].count(" ") :] if found else []
        if not found or not names or (names[1:] and program == "sed") or names[0].startswith("-"):
            return []
        first = int(found[1] or 1)
        lines = LinesRead(first, max(int(found[2]) - first + 1, 0) if found[2] else None)
        printed += [(os.path.realpath(os.path.join(cwd, name)), lines) for name in names]
    return [] if _NOT_SHOWN_WHOLE.search(command) else printed
