"""Claude Code's tools: what a call does and must have, and what its result tells."""

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

from compass.base.fields import number_in, object_in, text_in, texts_in
from compass.hooks.agents.actions import text_of
from compass.model.call import Call, EditFiles, OtherAction, RunShell
from compass.model.call_format import call_of
from compass.model.effect import Target
from compass.model.event import CallResult


class _RemoteTool(NamedTuple):
    noun: str
    verb_field: str
    subject_field: str
    default_verb: str = "change"


_REMOTE_TOOLS = {
    "Artifact": _RemoteTool("artifact", "action", "file_path", "publish"),
    "Projects": _RemoteTool("shared project", "method", "path"),
    "RemoteTrigger": _RemoteTool("remote trigger", "action", "trigger_id"),
}
# Besides those that edit files and run commands.
OTHER_GATED_TOOLS = ("ExitWorktree", *_REMOTE_TOOLS)

_ONLY_READS = re.compile(r"(?:^|_)(?:list|get|read|search|info|status|(?:un)?(?:watch|pin))(?:_|$)")
_WORKTREE = re.compile(r"/.*/\.claude/worktrees/[^/]+")
_READ_DEFAULT_LINES = 2000


def claude_call(
    tool: str, arguments: Mapping[str, Any], id: str, cwd: str, subagent: str | None = None
) -> Call:
    call = call_of(tool, arguments, id, cwd, subagent)
    if tool == "ExitWorktree":
        return replace(call, action=_leaving_worktree(call))
    return replace(call, action=_remote_act(call)) if tool in _REMOTE_TOOLS else call


def _leaving_worktree(call: Call) -> OtherAction:
    """Without `discard_changes`, the tool itself refuses to remove a worktree with work in it."""
    if call.arguments.get("action") != "remove" or not call.arguments.get("discard_changes"):
        return OtherAction()
    act = "git worktree remove --force"
    targets = [Target("git:worktree:remove", "delete", act=act, destroys=True)]  # with its branch
    if worktree := _WORKTREE.match(call.cwd):
        targets.append(Target(worktree[0], "delete"))
    return OtherAction(tuple(targets), "remove the worktree and discard its changes")


def _remote_act(call: Call) -> OtherAction:
    tool = _REMOTE_TOOLS[call.tool]
    verb = text_in(call.arguments, tool.verb_field) or tool.default_verb
    if _ONLY_READS.search(verb):
        return OtherAction()
    subjects = tuple(filter(None, [text_in(call.arguments, tool.subject_field)]))
    act = f"{tool.noun} {verb.removeprefix('project_').replace('_', ' ')}"
    name = ":".join([*act.split(), *subjects])
    target = Target(name, "publish", act=act, subjects=subjects, destroys="delete" in verb)
    return OtherAction((target,), act)


def fault_of(call: Call) -> str:
    """Why the call can't be judged. Empty if it can."""
    if not call.tool:
        return "the hook's payload has no valid `tool_name`"
    if isinstance(call.action, EditFiles) and (not call.path or "\0" in call.path):
        return f"the {call.tool} call has no valid `file_path`"
    # Monitor can also watch something that is not a command.
    needs_command = call.tool == "Bash" or "command" in call.arguments
    is_shell = isinstance(call.action, RunShell)
    if is_shell and needs_command and not isinstance(call.arguments.get("command"), str):
        return f"the {call.tool} call has no valid `command`"
    return ""


def result_of(call: Call, response: object) -> CallResult | None:
    fields = response if isinstance(response, dict) else {}
    if fields.get("isError") is True:
        return None
    match call.tool:
        case "Read":
            return CallResult(lines_read=_lines_read(call, object_in(fields, "file")))
        case "ExitPlanMode":
            return CallResult(plan_approved=call.subagent is None)
        case "AskUserQuestion":
            question, answer = next(iter(object_in(fields, "answers").items()), ("", ""))
            return CallResult(question=question, answer=str(answer))
        case "Skill":
            return CallResult(skill=text_in(call.arguments, "skill").lstrip("/"))
        case "Bash":
            changed = texts_in(object_in(fields, "bashEditDiff"), "changedFiles")
            return CallResult(also_changed=tuple(changed))
    return CallResult(response=text_of(response) if call.tool.startswith("mcp__") else "")


def _lines_read(call: Call, file: Mapping[str, Any]) -> tuple[int, int | None]:
    first = max(number_in(file, "startLine") or number_in(call.arguments, "offset") or 1, 1)
    count = number_in(file, "numLines")
    if count is None:
        count = number_in(call.arguments, "limit") or _READ_DEFAULT_LINES
    total = number_in(file, "totalLines")
    return first, None if total and first <= total < first + count else count
