"""The effect of any tool call."""

import re
from collections.abc import Iterable
from dataclasses import replace
from fnmatch import fnmatchcase

from compass.config.schema import Settings
from compass.effects.paths import absolute, canonical, working_folder
from compass.model.call import FILE_TOOLS, OPAQUE_TOOLS, SHELL_TOOLS, ToolCall
from compass.model.effect import Effect, Target
from compass.model.workspace import Workspace
from compass.shell.analysis import analyse

_READ = Effect("read")
_RUN = Effect("run")
_OPERATIONS_SHOWN = 4


def effect_of(call: ToolCall, workspace: Workspace, settings: Settings) -> Effect:
    """What the call would do. A tool that isn't gated counts as `read`."""
    if call.tool_name in SHELL_TOOLS:
        return _shell_effect(call, workspace, settings)
    if call.tool_name in FILE_TOOLS and call.path:
        return _file_effect(call, workspace)
    if call.tool_name in (*FILE_TOOLS, *OPAQUE_TOOLS) or _is_extra(call.tool_name, settings):
        target = Target(f"tool:{call.tool_name}", "opaque", exact=False)
        return Effect("write", (target,), call.tool_name)
    return _READ


def _is_extra(tool_name: str, settings: Settings) -> bool:
    """An entry is a name or a glob. `.*`, as in Claude Code's matchers, works as `*`."""
    return any(
        fnmatchcase(tool_name.lower(), re.sub(r"\.\*", "*", entry.strip().lower()))
        for entry in settings.extra_tools
    )


def _file_effect(call: ToolCall, workspace: Workspace) -> Effect:
    path = canonical(absolute(call.path, working_folder(call, workspace), workspace), workspace)
    if call.tool_name == "Write":
        return Effect("write", (Target(path, "write"),), "write")
    removes_cell = call.tool_input.get("edit_mode") == "delete"
    return Effect("write", (Target(path, "edit"),), "delete cell" if removes_cell else "edit")


def _shell_effect(call: ToolCall, workspace: Workspace, settings: Settings) -> Effect:
    cwd = working_folder(call, workspace)
    analysis = analyse(call.command, cwd, workspace, settings.bash_write_patterns)
    changes = analysis.changes
    if not changes:
        return _RUN if analysis.runs else _READ
    targets = dict.fromkeys(change.target for change in changes)
    return Effect(
        "destroy" if any(change.destroys for change in changes) else "write",
        tuple(dict.fromkeys(_canonical_target(target, workspace) for target in targets)),
        _summary(change.operation for change in changes),
        analysis.bare_command,
        analysis.over_limit,
    )


def _canonical_target(target: Target, workspace: Workspace) -> Target:
    if target.is_path:
        follow_last = target.action not in ("delete", "move") or not target.exact
        return replace(target, name=canonical(target.name, workspace, follow_last=follow_last))
    return replace(target, folder=canonical(target.folder, workspace)) if target.folder else target


def _summary(operations: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(operations))
    if len(distinct) > _OPERATIONS_SHOWN:
        distinct[_OPERATIONS_SHOWN - 1 : -1] = ["…"]
    return ", ".join(distinct)
