"""The actions that every agent has a tool for, under its own names."""

from collections.abc import Iterable, Mapping
from typing import Any

from compass.base.fields import text_in
from compass.model.call import EditFiles, FileEdit, Replacement, RunShell


def shell_action(arguments: Mapping[str, Any]) -> RunShell:
    return RunShell(text_in(arguments, "command"), description=text_in(arguments, "description"))


def writing(path: str, content: str) -> EditFiles:
    return EditFiles((FileEdit(path, "write", (Replacement(None, content),)),) if path else ())


def editing(path: str, old: str, new: str, everywhere: bool = False) -> EditFiles:
    edit = FileEdit(path, "edit", (Replacement(old, new, everywhere),))
    return EditFiles((edit,) if path else ())


def lines_between(first: object, last: object) -> tuple[int, int | None]:
    """The lines that a call read, as a result gives them. Either end may be missing."""
    start = max(first, 1) if isinstance(first, int) else 1
    return start, max(last - start + 1, 0) if isinstance(last, int) and last >= 0 else None


def mcp_name(tool: str, servers: Iterable[str], separator: str) -> str:
    """An MCP tool's name as guards and `extra_tools` spell it. Any other name stays as it is."""
    fitting = [server for server in servers if tool.startswith(server + separator)]
    if not fitting:
        return tool
    server = max(fitting, key=len)
    return f"mcp__{server}__{tool[len(server + separator) :]}"


def text_of(response: object) -> str:
    """A tool's answer, which is text or MCP's blocks of text."""
    if isinstance(response, list):
        return "\n".join(filter(None, map(text_of, response)))
    if isinstance(response, dict):
        return text_of(response.get("content") or response.get("text"))
    return response if isinstance(response, str) else ""
