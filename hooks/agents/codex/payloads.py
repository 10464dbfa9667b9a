"""Codex's hook payloads, as events."""

import glob
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from compass.base.fields import object_in, text_in
from compass.hooks.agents.actions import text_of
from compass.hooks.agents.adapter import Delivery
from compass.hooks.agents.codex.tools import PATCH_TOOL, answer_in, codex_call, reports_failure
from compass.hooks.agents.codex.transcript import CodexLog
from compass.hooks.agents.field_adapter import UNKNOWN_SESSION, project_at
from compass.hooks.agents.transcripts.log import LogHeader, read_log
from compass.hooks.agents.words import words_in
from compass.model import event as events
from compass.model.agent import Transcribed
from compass.model.call import Call
from compass.model.event import CallResult, Event, Session

NAME = "codex"
# After this long, a model that calls tools from a script is told that it still runs, and goes on.
SCRIPT_PATIENCE_SECONDS = 30


def events_of(fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
    session = _session_of(fields, delivery)
    common: dict[str, Any] = {"session": session, "original": fields}
    match fields.get("hook_event_name"):
        case "PreToolUse":
            return [events.BeforeCall(call=_call_of(fields, session), **common)]
        case "PostToolUse":
            return [_after_call(_call_of(fields, session), fields.get("tool_response"), common)]
        case "SubagentStart":
            return [events.SubagentStarted(**common)]
        case _ if session.subagent:
            return []
        case "SessionStart":
            return [events.Started(context_lost=fields.get("source") != "resume", **common)]
        case "UserPromptSubmit":
            prompt, turn = text_in(fields, "prompt"), text_in(fields, "turn_id") or None
            return [events.Prompted(text=prompt, words=words_in(prompt), turn=turn, **common)]
        case "Interrupt":
            return [events.DialogClosed(refused=False, **common)]
        case "Stop":
            text, again = text_in(fields, "last_assistant_message"), fields.get("stop_hook_active")
            return [events.Stopped(text=text, continuing=again is True, **common)]
        case "SessionEnd":
            return [events.Ended(**common)]
    return []


def transcribed(session: Session, subagent: str | None) -> Transcribed:
    path = _file_beside(session.transcript, subagent) if subagent else session.transcript
    return read_log(CodexLog, path, subagent, is_its_own=True)


def _session_of(fields: Mapping[str, Any], delivery: Delivery) -> Session:
    session_id = text_in(fields, "session_id") or UNKNOWN_SESSION
    subagent, transcript = text_in(fields, "agent_id") or None, text_in(fields, "transcript_path")
    if subagent:
        transcript = _file_beside(transcript, session_id)
    header = None
    with suppress(LookupError):
        header = _header(transcript)
    # A call's `cwd` is its command's folder, which may be anywhere.
    cwd = text_in(fields, "cwd")
    start = (header and header.cwd) or text_in(fields, "workspace_cwd") or cwd
    return Session(
        NAME,
        session_id,
        project=project_at(start, delivery.env),
        cwd=cwd,
        attended=bool(header and header.is_attended),
        pid=delivery.parent_pid,
        transcript=transcript,
        subagent=subagent,
        patience=SCRIPT_PATIENCE_SECONDS if _call_id(fields).startswith("exec-") else None,
    )


@lru_cache(maxsize=256)
def _header(transcript: str) -> LogHeader:
    """It raises where the file isn't written yet, so that this isn't cached."""
    if header := CodexLog.header(Path(transcript)):
        return header
    raise LookupError(transcript)


def _file_beside(transcript: str, thread_id: str) -> str:
    try:
        return _found_file(os.path.dirname(transcript), thread_id) if transcript else ""
    except (LookupError, ValueError):
        return ""


@lru_cache(maxsize=256)
def _found_file(day: str, thread_id: str) -> str:
    """Files lie in a folder for the day on which they began."""
    name = f"rollout-*{glob.escape(thread_id)}*.jsonl"
    days = os.path.join(glob.escape(os.path.normpath(f"{day}/../../..")), "*", "*", "*")
    return (glob.glob(f"{glob.escape(day)}/{name}") or glob.glob(f"{days}/{name}"))[0]


def _call_id(fields: Mapping[str, Any]) -> str:
    """A patch sent through the shell is announced twice, and ends under the second id."""
    is_patch = fields.get("tool_name") == PATCH_TOOL
    return (is_patch and text_in(fields, "parent_tool_use_id")) or text_in(fields, "tool_use_id")


def _call_of(fields: Mapping[str, Any], session: Session) -> Call:
    tool, arguments = text_in(fields, "tool_name"), object_in(fields, "tool_input")
    call = codex_call(tool, arguments, _call_id(fields), session.cwd)
    return replace(call, subagent=session.subagent)


def _after_call(call: Call, response: object, common: dict[str, Any]) -> Event:
    output = text_of(response)
    if call.command:
        # Only the transcript has a command's exit code.
        past = transcribed(common["session"], call.subagent).conversation.calls
        has_failed = any(each.call.id == call.id and each.succeeded is False for each in past)
        return events.AfterCall(call=call, succeeded=not has_failed, **common)
    if call.edits:
        return events.AfterCall(call=call, succeeded=not reports_failure(output), **common)
    if answer := None if call.subagent else answer_in(call, output):
        result = CallResult(question=answer.question, answer=answer.text)
        return events.AfterCall(call=call, words=answer, result=result, **common)
    is_error = isinstance(response, dict) and response.get("isError") is True
    return events.AfterCall(call=call, result=None if is_error else CallResult(output), **common)
