"""Calls as users write them in guards and case files, which borrow Claude Code's spelling."""

from collections.abc import Mapping
from typing import Any

from compass.base.jsonl import objects_in, text_in
from compass.model.call import (
    Action,
    Call,
    EditFiles,
    FileEdit,
    OtherAction,
    ReadFile,
    Replacement,
    RunShell,
)

FILE_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
SHELL_TOOLS = ("Bash", "Monitor")
GATED_TOOLS = (*FILE_TOOLS, *SHELL_TOOLS, "PowerShell")


def call_of(
    tool: str,
    arguments: Mapping[str, Any],
    id: str = "",
    cwd: str = "",
    subagent: str | None = None,
) -> Call:
    return Call(tool, arguments, _action_of(tool, arguments), id, cwd, subagent)


def stored_call(fields: Mapping[str, Any]) -> Call:
    """A call as spool 1 and the journal of database 3 kept it."""
    return call_of(
        fields["tool_name"],
        fields["tool_input"],
        fields.get("tool_use_id", ""),
        fields.get("cwd", ""),
        fields.get("agent_id"),
    )


def _action_of(tool: str, arguments: Mapping[str, Any]) -> Action:
    if tool in SHELL_TOOLS or tool == "PowerShell":
        command, description = text_in(arguments, "command"), text_in(arguments, "description")
        return RunShell(command, "posix" if tool in SHELL_TOOLS else "powershell", description)
    path = text_in(arguments, "file_path") or text_in(arguments, "notebook_path")
    if tool in FILE_TOOLS:
        return EditFiles((_edit_of(tool, path, arguments),) if path else ())
    return ReadFile(path) if tool == "Read" else OtherAction()


def _edit_of(tool: str, path: str, arguments: Mapping[str, Any]) -> FileEdit:
    if tool == "Write":
        return FileEdit(path, "write", (Replacement(None, text_in(arguments, "content")),))
    if tool == "NotebookEdit":
        cell = (Replacement(None, text_in(arguments, "new_source")),)
        removes = arguments.get("edit_mode") == "delete"
        return FileEdit(path, "delete cell" if removes else "edit cell", cell)
    parts = objects_in(arguments, "edits") if tool == "MultiEdit" else [arguments]
    return FileEdit(path, "edit", tuple(map(_replacement, parts)))


def _replacement(part: Mapping[str, Any]) -> Replacement:
    old, new = text_in(part, "old_string"), text_in(part, "new_string")
    return Replacement(old, new, bool(part.get("replace_all")))
