"""Claude Code's hook payloads, as events."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, ValidationError

from compass.base.fields import number_in, text_in
from compass.hooks.agents.adapter import Delivery, MalformedPayload
from compass.hooks.agents.claude.tools import call_in_session, fault_of, result_of
from compass.hooks.agents.claude.transcript.words import (
    is_refusal,
    words_of_prompt,
    words_of_refusal,
)
from compass.hooks.agents.decoding import decode_payload, salvage_fields, size_complaint
from compass.model import event as events
from compass.model.default_agent import DEFAULT_AGENT
from compass.model.event import Event, Session
from compass.model.tool_words import words_of_result

_NAMING_FIELDS = (
    *("hook_event_name", "session_id", "transcript_path", "cwd", "agent_id"),
    *("tool_name", "tool_use_id"),
)
_PATH_FIELDS = ("file_path", "notebook_path")
_CALL_EVENTS = ("PreToolUse", "PermissionRequest", "PostToolUse", "PostToolUseFailure")
_FINISHED = ("completed", "failed", "killed", "stopped")
_TASK_FIELD = re.compile(r"<(tool-use-id|status)>([\w-]+)</\1>")


class _BatchedCall(BaseModel):
    tool_use_id: str = ""
    tool_response: Any = None


class _ScheduledTask(BaseModel):
    prompt: str = ""


class _Payload(BaseModel):
    hook_event_name: str
    session_id: str = "unknown"
    transcript_path: str = ""
    cwd: str = ""
    prompt_id: str | None = None
    agent_id: str | None = None
    prompt: str = ""
    tool_name: str = ""
    tool_input: dict[str, Any] = {}
    tool_use_id: str = ""
    tool_response: Any = None
    tool_calls: list[_BatchedCall] = []
    last_assistant_message: str = ""
    session_crons: list[_ScheduledTask] = []
    background_tasks: Any = None
    stop_hook_active: Any = None
    source: Any = None
    reason: Any = None


def parse(delivery: Delivery) -> Event:
    """A bare `Event` stands for one that Compass has no use for."""
    if delivery.is_whole:
        return event_of(decode_payload(delivery.payload), delivery.env)
    return event_of(_salvaged(delivery), delivery.env, size_complaint(delivery))


def ended_tasks(event: Event) -> list[Event]:
    """The calls whose end a notification tells of. One prompt may hold several."""
    if not (isinstance(event, events.Prompted) and event.text.startswith("<task-notification>")):
        return []
    ended: list[Event] = []
    for notification in event.text.split("</task-notification>"):
        told = dict(_TASK_FIELD.findall(notification.partition("<summary>")[0]))
        if told.get("status") in _FINISHED and "tool-use-id" in told:
            ended.append(
                events.BackgroundEnded(
                    session=event.session,
                    original=event.original,
                    call_id=told["tool-use-id"],
                    succeeded=told["status"] == "completed",
                )
            )
    return ended


def salvage(delivery: Delivery) -> Event:
    return event_of({"hook_event_name": ""} | _salvaged(delivery), delivery.env)


def event_of(fields: Mapping[str, Any], env: Mapping[str, str], over_limit: str = "") -> Event:
    payload = _validated(fields)
    common: dict[str, Any] = {"session": _session_of(payload, env), "original": fields}
    match payload.hook_event_name:
        case "SessionStart":
            return events.Started(context_lost=payload.source != "resume", **common)
        case "UserPromptSubmit":
            words = words_of_prompt(payload.prompt)
            return events.Prompted(
                text=payload.prompt, words=words, turn=payload.prompt_id, **common
            )
        case name if name in _CALL_EVENTS:
            return _call_event(payload, over_limit, common)
        case "PostToolBatch":
            refusals = {call.tool_use_id: _refusal(call) for call in payload.tool_calls}
            return events.CallsEnded(refusals=refusals, **common)
        case "Interrupt":
            return events.DialogClosed(refused=payload.reason == "permission_denied", **common)
        case "SubagentStart":
            return events.SubagentStarted(**common)
        case "Stop":
            return _stopped(payload, common)
        case "SessionEnd":
            return events.Ended(**common)
    return Event(**common)


def _salvaged(delivery: Delivery) -> dict[str, Any]:
    fields = salvage_fields(delivery.payload, (*_NAMING_FIELDS, *_PATH_FIELDS))
    paths = {name: fields.pop(name) for name in _PATH_FIELDS if name in fields}
    return {**fields, "tool_input": paths}


def _validated(fields: Mapping[str, Any]) -> _Payload:
    try:
        return _Payload.model_validate({k: v for k, v in fields.items() if v is not None})
    except ValidationError as error:
        where = ".".join(map(str, error.errors()[0]["loc"]))
        raise MalformedPayload(f"the hook's payload has no valid `{where}`") from error


def _session_of(payload: _Payload, env: Mapping[str, str]) -> Session:
    pid = env.get("CLAUDE_PID", "")
    return Session(
        DEFAULT_AGENT,
        payload.session_id,
        project=env.get("CLAUDE_PROJECT_DIR", ""),
        cwd=payload.cwd,
        attended=_is_attended(env),
        pid=int(pid) if pid.isdecimal() and 0 < int(pid) < 2**31 else None,
        transcript=payload.transcript_path,
        subagent=payload.agent_id,
    )


def _is_attended(env: Mapping[str, str]) -> bool:
    """Both variables are hints that may be absent."""
    if "CLAUDE_CODE_SESSION_ATTENDED" in env:
        return env["CLAUDE_CODE_SESSION_ATTENDED"] != "0"
    return not env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")


def _call_event(payload: _Payload, over_limit: str, common: dict[str, Any]) -> Event:
    call = call_in_session(
        payload.tool_name, payload.tool_input, payload.tool_use_id, payload.cwd, payload.agent_id
    )
    match payload.hook_event_name:
        case "PreToolUse":
            malformed = "" if over_limit else fault_of(call)
            return events.BeforeCall(
                call=call, malformed=malformed, over_limit=over_limit, **common
            )
        case "PermissionRequest":
            return events.DialogOpened(call=call, hidden=call.subagent is not None, **common)
    common |= {"duration_ms": number_in(common["original"], "duration_ms")}
    if payload.hook_event_name == "PostToolUseFailure":
        return events.AfterCall(call=call, succeeded=False, **common)
    words = None if call.subagent else words_of_result(call.tool, payload.tool_response)
    result = result_of(call, payload.tool_response)
    response = payload.tool_response if isinstance(payload.tool_response, dict) else {}
    goes_on = bool(call.command) and not {"backgroundTaskId", "taskId"}.isdisjoint(response)
    return events.AfterCall(call=call, words=words, result=result, still_running=goes_on, **common)


def _refusal(call: _BatchedCall) -> str | None:
    response = str(call.tool_response)
    return (words_of_refusal(response) or "") if is_refusal(response) else None


def _stopped(payload: _Payload, common: dict[str, Any]) -> Event:
    tasks = payload.background_tasks if isinstance(payload.background_tasks, list) else []
    statuses = (text_in(task, "status") if isinstance(task, dict) else "" for task in tasks)
    return events.Stopped(
        text=payload.last_assistant_message,
        scheduled_prompts=tuple(task.prompt for task in payload.session_crons),
        continuing=payload.stop_hook_active is True,
        background_work=any(status not in _FINISHED for status in statuses),
        **common,
    )
