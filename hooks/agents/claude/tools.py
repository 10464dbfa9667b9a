"""Claude Code's tools: what a call must have, and what its result tells."""

from collections.abc import Iterator, Mapping
from typing import Any

from compass.base.fields import number_in, object_in, text_in
from compass.model.call import Call, EditFiles, RunShell
from compass.model.call_format import call_of
from compass.model.event import CallResult

_READ_DEFAULT_LINES = 2000


def call_in_session(
    tool: str, arguments: Mapping[str, Any], id: str, cwd: str, subagent: str | None
) -> Call:
    return call_of(tool, arguments, id, cwd, subagent)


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
            changed = object_in(fields, "bashEditDiff").get("changedFiles")
            paths = changed if isinstance(changed, list) else []
            return CallResult(also_changed=tuple(path for path in paths if isinstance(path, str)))
    if call.tool.startswith("mcp__"):
        return CallResult(response="\n".join(_text_blocks(response)))
    return CallResult()


def _lines_read(call: Call, file: Mapping[str, Any]) -> tuple[int, int | None]:
    first = max(number_in(file, "startLine") or number_in(call.arguments, "offset") or 1, 1)
    count = number_in(file, "numLines")
    if count is None:
        count = number_in(call.arguments, "limit") or _READ_DEFAULT_LINES
    total = number_in(file, "totalLines")
    return first, None if total and first <= total < first + count else count


def _text_blocks(response: object) -> Iterator[str]:
    if isinstance(response, str):
        yield response
    elif isinstance(response, list):
        for block in response:
            yield from _text_blocks(block)
    elif isinstance(response, dict):
        yield from _text_blocks(response.get("content") or response.get("text"))
