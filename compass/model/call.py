"""A tool call that the agent makes, with the parts of its input that Compass reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

FILE_TOOLS = ("Write", "Edit", "MultiEdit", "NotebookEdit")
SHELL_TOOLS = ("Bash", "Monitor")
OPAQUE_TOOLS = ("PowerShell",)
GATED_TOOLS = FILE_TOOLS + SHELL_TOOLS + OPAQUE_TOOLS


@dataclass(frozen=True, slots=True)
class Replacement:
    old: str | None  # None where the call replaces a whole file or cell without quoting it
    new: str


@dataclass(frozen=True, slots=True)
class ToolCall:
    tool_name: str
    tool_input: Mapping[str, Any]
    tool_use_id: str = ""
    cwd: str = ""
    agent_id: str | None = None  # set inside a subagent

    @property
    def command(self) -> str:
        return _text(self.tool_input, "command")

    @property
    def path(self) -> str:
        return _text(self.tool_input, "file_path") or _text(self.tool_input, "notebook_path")

    @property
    def replacements(self) -> tuple[Replacement, ...]:
        """The text that a file tool takes out and puts in. Empty for other tools."""
        match self.tool_name:
            case "Write":
                return (Replacement(None, _text(self.tool_input, "content")),)
            case "NotebookEdit":
                return (Replacement(None, _text(self.tool_input, "new_source")),)
            case "Edit":
                return (_replacement(self.tool_input),)
            case "MultiEdit" if isinstance(edits := self.tool_input.get("edits"), list):
                return tuple(_replacement(edit) for edit in edits if isinstance(edit, dict))
        return ()


def _replacement(edit: Mapping[str, Any]) -> Replacement:
    return Replacement(_text(edit, "old_string"), _text(edit, "new_string"))


def _text(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""
