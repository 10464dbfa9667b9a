"""Between Claude Code and the guards: its payloads as their events."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.text import printable
from compass.context import Context
from compass.guards.definition.schema import EventName
from compass.guards.engine import apply_guards
from compass.guards.event import GuardEvent, GuardOutcome, LinesRead
from compass.guards.run import GuardRun
from compass.guards.state.log import log_crash
from compass.guards.state.store import STORAGE_FAILURES
from compass.hooks.agents.claude.transcript.reader import TranscriptReader, words_of_prompt
from compass.model.call import Call
from compass.model.call_format import call_of
from compass.model.conversation import AgentText, UserWords, chat_answer

__all__ = ["EVENTS", "GuardOutcome", "event_of", "run_guards"]

EVENTS: dict[str, EventName] = {
    "SessionStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before",
    "PostToolUse": "after",
    "Stop": "stop",
}
_SLASH_COMMAND = re.compile(r"/([\w:-]{1,100})(?!\S)")
_READ_DEFAULT_LINES = 2000


def run_guards(payload: Mapping[str, Any], context: Context) -> GuardOutcome:
    """A crash passes the event. Only a failure of the storage is left to the caller."""
    try:
        event = event_of(payload)
        return apply_guards(GuardRun(event, context)) if event else GuardOutcome()
    except STORAGE_FAILURES:
        raise
    except Exception as crash:
        log_crash(context, _text(payload, "session_id"), crash)
        return GuardOutcome()


def event_of(payload: Mapping[str, Any]) -> GuardEvent | None:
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
        return GuardEvent(name, context_lost=payload.get("source") != "resume", **fields)
    if name == "prompt":
        prompt = _text(payload, "prompt").strip()
        if not chat_answer(prompt) and words_of_prompt(prompt) is None:
            return None
        command = _SLASH_COMMAND.match(prompt)
        recall = partial(_last_agent_text, _text(payload, "transcript_path"))
        skill = command[1] if command else ""
        return GuardEvent(name, text=prompt, skill=skill, recall_agent_text=recall, **fields)
    if name == "stop":
        tasks = payload.get("background_tasks")
        return GuardEvent(
            name,
            text=_text(payload, "last_assistant_message"),
            continuing=payload.get("stop_hook_active") is True,
            background_work=isinstance(tasks, list) and any(map(_is_running, tasks)),
            **fields,
        )
    tool, arguments = _text(payload, "tool_name"), _table(payload, "tool_input")
    if not tool:
        raise CompassError("the event has no tool_name")
    call_id, agent = _text(payload, "tool_use_id"), fields["agent_id"] or None
    call = call_of(tool, arguments, call_id, fields["cwd"], agent)
    if name == "before":
        return GuardEvent(name, call=call, **fields)
    if _table(payload, "tool_response").get("isError") is True:
        return None  # only a call that succeeded is evidence
    return GuardEvent(name, call=call, **fields, **_outcome_of(call, payload))


def _last_agent_text(transcript_path: str) -> str:
    if not os.path.isfile(transcript_path):
        return ""
    reader = TranscriptReader(Path(transcript_path))
    reader.refresh()
    # Text that a call followed was the agent thinking aloud, and waited for no answer.
    own = (e for e in reversed(reader.conversation().entries) if not isinstance(e, UserWords))
    return last.text if isinstance(last := next(own, None), AgentText) else ""


def _is_running(task: object) -> bool:
    status = task.get("status") if isinstance(task, dict) else None
    return status not in ("completed", "failed", "killed", "stopped")


def _outcome_of(call: Call, payload: Mapping[str, Any]) -> dict[str, Any]:
    response = _table(payload, "tool_response")
    match call.tool:
        case "Read":
            return {"lines_read": _lines_read(call, _table(response, "file"))}
        case "ExitPlanMode":
            return {"plan_approved": call.subagent is None}
        case "AskUserQuestion":
            question, answer = next(iter(_table(response, "answers").items()), ("", ""))
            return {"question": question, "text": str(answer)}
        case "Skill":
            return {"skill": _text(call.arguments, "skill").lstrip("/")}
        case "Bash":
            changed = _table(response, "bashEditDiff").get("changedFiles")
            paths = changed if isinstance(changed, list) else []
            return {"also_changed": tuple(path for path in paths if isinstance(path, str))}
    if call.tool.startswith("mcp__"):
        return {"response": "\n".join(_text_blocks(payload.get("tool_response")))}
    return {}


def _lines_read(call: Call, file: Mapping[str, Any]) -> LinesRead:
    first = max(_number(file, "startLine") or _number(call.arguments, "offset") or 1, 1)
    count = _number(file, "numLines")
    if count is None:
        count = _number(call.arguments, "limit") or _READ_DEFAULT_LINES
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
