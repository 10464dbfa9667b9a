"""Between Claude Code and the guards: its payloads as their events, and the hooks they need."""

import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from compass.calls import FILE_TOOLS, SHELL_TOOLS, ToolCall
from compass.config.model import Config
from compass.context import Context
from compass.conversation import chat_answer
from compass.guards.conditions import PATH_TOOLS
from compass.guards.engine import apply_guards
from compass.guards.event import Event, GuardOutcome, LinesRead
from compass.guards.loading import rulebook
from compass.guards.policy import tool_for
from compass.guards.schema import CALL_EVENTS, Condition, EventName, Rule
from compass.hooks.transcript import words_of_prompt
from compass.text import printable

EVENTS: dict[str, EventName] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "Stop": "stop",
}
_HOOK_NAMES = {name: hook for hook, name in EVENTS.items()}
_SLASH_COMMAND = re.compile(r"/([\w:-]{1,100})(?!\S)")
# What means the same in a hook's matcher, which JavaScript reads.
_PORTABLE = re.compile(r"(?:[\w|.()-]|(?<=[\w.)])[*+?])+", re.ASCII)
_READ_DEFAULT_LINES = 2000

logger = logging.getLogger(__name__)


def run_guards(payload: Mapping[str, Any], context: Context) -> GuardOutcome:
    try:
        event = event_of(payload)
        return apply_guards(event, context) if event else GuardOutcome()
    except Exception:
        logger.exception("Guards failed on an event, and so passed it")
        return GuardOutcome()


def event_of(payload: Mapping[str, Any]) -> Event | None:
    """None for an event that guards have no part in."""
    name = EVENTS.get(_text(payload, "hook_event_name"))
    if name is None:
        return None
    fields: dict[str, Any] = {
        "session_id": printable(_text(payload, "session_id")),
        "cwd": _text(payload, "cwd"),
        "agent_id": printable(_text(payload, "agent_id")),
        "original": payload,
    }
    if name == "start":
        return Event(name, context_lost=payload.get("source") != "resume", **fields)
    if name == "prompt":
        prompt = _text(payload, "prompt").strip()
        if not chat_answer(prompt) and words_of_prompt(prompt) is None:
            return None
        command = _SLASH_COMMAND.match(prompt)
        return Event(name, text=prompt, skill=command[1] if command else "", **fields)
    if name == "stop":
        tasks = payload.get("background_tasks")
        return Event(
            name,
            text=_text(payload, "last_assistant_message"),
            continuing=payload.get("stop_hook_active") is True,
            background_work=isinstance(tasks, list) and any(map(_is_running, tasks)),
            **fields,
        )
    tool, arguments = _text(payload, "tool_name"), _table(payload, "tool_input")
    if not tool:
        raise ValueError(f"{payload['hook_event_name']} names no tool")
    call_id, agent = _text(payload, "tool_use_id"), fields["agent_id"] or None
    call = ToolCall(tool, arguments, call_id, fields["cwd"], agent)
    if name == "before":
        return Event(name, call=call, **fields)
    if _table(payload, "tool_response").get("isError") is True:
        return None  # only a call that succeeded is evidence
    return Event(name, call=call, **fields, **_outcome_of(call, payload))


def _is_running(task: object) -> bool:
    status = task.get("status") if isinstance(task, dict) else None
    return status not in ("completed", "failed", "killed", "stopped")


def _outcome_of(call: ToolCall, payload: Mapping[str, Any]) -> dict[str, Any]:
    response = _table(payload, "tool_response")
    match call.tool_name:
        case "Read":
            return {"lines_read": _lines_read(call, _table(response, "file"))}
        case "ExitPlanMode":
            return {"plan_approved": call.agent_id is None}
        case "AskUserQuestion":
            question, answer = next(iter(_table(response, "answers").items()), ("", ""))
            return {"question": question, "text": str(answer)}
        case "Skill":
            return {"skill": _text(call.tool_input, "skill").lstrip("/")}
        case "Bash":
            changed = _table(response, "bashEditDiff").get("changedFiles")
            paths = changed if isinstance(changed, list) else []
            return {"also_changed": tuple(path for path in paths if isinstance(path, str))}
    if call.tool_name.startswith("mcp__"):
        return {"response": "\n".join(_text_blocks(payload.get("tool_response")))}
    return {}


def _lines_read(call: ToolCall, file: Mapping[str, Any]) -> LinesRead:
    first = max(_number(file, "startLine") or _number(call.tool_input, "offset") or 1, 1)
    count = _number(file, "numLines")
    if count is None:
        count = _number(call.tool_input, "limit") or _READ_DEFAULT_LINES
    total = _number(file, "totalLines")
    return LinesRead(first, None if total and first <= total < first + count else count)


def _text_blocks(response: object) -> Iterator[str]:
    if isinstance(response, str):
        yield response
    elif isinstance(response, list):
        for block in response:
            yield from _text_blocks(block)
    elif isinstance(response, dict):
        yield from _text_blocks(response.get("content") or response.get("text"))


def _text(fields: Mapping[str, Any], name: str) -> str:
    return value if isinstance(value := fields.get(name), str) else ""


def _number(fields: Mapping[str, Any], name: str) -> int | None:
    return value if isinstance(value := fields.get(name), int) else None


def _table(fields: Mapping[str, Any], name: str) -> Mapping[str, Any]:
    return value if isinstance(value := fields.get(name), dict) else {}


def needed_hooks(config: Config) -> dict[str, set[str] | None]:
    """Each event that the guards need, with patterns for its tools. None stands for all."""
    book = rulebook(config)
    needs = [need for guard in book.guards.values() for need in _needs(guard.rule)]
    if book.guards:
        needs += [("start", None), ("prompt", None), ("after", FILE_TOOLS + SHELL_TOOLS)]
    if book.guards and book.sample:
        needs.append(("after", None))
    hooks: dict[str, set[str] | None] = {}
    for event, tools in needs:
        known = hooks.setdefault(_HOOK_NAMES[event], set())
        if known is None or tools is None or not all(map(_PORTABLE.fullmatch, tools)):
            hooks[_HOOK_NAMES[event]] = None
        else:
            known.update(tools)
    return {hook: tools for hook, tools in hooks.items() if tools != set()}


def _needs(rule: Rule) -> Iterator[tuple[EventName, tuple[str, ...] | None]]:
    if rule.kind == "check" and not rule.checks:
        return
    policy = rule.policy
    for event in rule.events:
        if event in CALL_EVENTS and policy:
            yield event, tuple(tool_for(policy.enforce_on, server) for server in policy.servers)
        elif event in CALL_EVENTS:
            yield from ((event, _tools_of(condition)) for condition in rule.when or [Condition()])
        elif event != "manual":
            yield event, None
    if policy:
        yield "after", tuple(tool_for(policy.fetch_with, server) for server in policy.servers)
    if any(condition.skill for condition in rule.conditions):
        yield "after", ("Skill",)
    for evidence in rule.any:
        if evidence.plan:
            yield "after", ("ExitPlanMode", "AskUserQuestion")
            yield "stop", None
        if evidence.read:
            yield "after", ("Read",)
        if evidence.called:
            yield "after", evidence.called.sources


def _tools_of(condition: Condition) -> tuple[str, ...] | None:
    if condition.tool:
        return condition.tool.sources
    if condition.command:
        return SHELL_TOOLS
    return PATH_TOOLS if condition.path else None
