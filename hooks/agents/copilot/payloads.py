"""Copilot's hook payloads, as events: its own, and those that it sends to Claude Code's hooks."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from compass.base.fields import object_in, text_in
from compass.base.state import per_worker
from compass.hooks.agents.adapter import Delivery
from compass.hooks.agents.attendance import is_interactive
from compass.hooks.agents.copilot.tools import answer_in, copilot_call, has_failed, result_of
from compass.hooks.agents.copilot.transcript import CopilotLog, was_refused
from compass.hooks.agents.field_adapter import UNKNOWN_SESSION, folder_in, project_at
from compass.hooks.agents.json_files import settings_in
from compass.hooks.agents.transcripts.log import last_agent_text, read_log
from compass.hooks.agents.words import words_in
from compass.model import event as events
from compass.model.event import Event, Session

NAME = "copilot"
SUBAGENTS_KEPT = 1000

_SNAKE_CASE = re.compile(r"_([a-z])")
# Its own payloads don't name their event. The first of these fields that one has tells it.
_EVENT_BY_FIELD = {
    "toolResult": "PostToolUse",
    "error": "PostToolUseFailure",
    "toolName": "PreToolUse",
    "toolArgs": "PreToolUse",
    "prompt": "UserPromptSubmit",
    "stopReason": "Stop",
    "agentName": "SubagentStart",
    "source": "SessionStart",
    "reason": "SessionEnd",
}


def own_folder(env: Mapping[str, str]) -> str:
    return folder_in(env, "COPILOT_HOME", ".copilot")


def events_of(original: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
    fields = _in_own_spelling(original) if "hook_event_name" in original else original
    guessed = next((name for field, name in _EVENT_BY_FIELD.items() if field in fields), "")
    name = text_in(fields, "hookEventName") or text_in(fields, "hookName") or guessed
    session = _session_of(fields, delivery)
    common: dict[str, Any] = {"session": session, "original": original}
    match name:
        case "PreToolUse" | "PostToolUse" | "PostToolUseFailure":
            return [_call_event(name, fields, delivery.env, common)]
        case "SubagentStart":
            return [events.SubagentStarted(**common)] if session.subagent else []
        case "Stop":
            return _stop_events(bool(original.get("stop_hook_active")), common)
        case _ if session.subagent:  # its prompt is an agent's brief
            return []
        case "SessionStart":
            return [events.Started(context_lost=fields.get("source") != "resume", **common)]
        case "UserPromptSubmit":
            prompt = text_in(fields, "prompt")
            return [events.Prompted(text=prompt, words=words_in(prompt), **common)]
        case "SessionEnd":
            return [events.Ended(**common)]
    return []


def _in_own_spelling(fields: Mapping[str, Any]) -> dict[str, Any]:
    spelled = {_SNAKE_CASE.sub(lambda found: found[1].upper(), k): v for k, v in fields.items()}
    output = object_in(spelled, "toolResult").get("text_result_for_llm")
    return spelled | {
        "toolArgs": fields.get("tool_input"),
        "toolResult": {"textResultForLlm": output},
    }


def _session_of(fields: Mapping[str, Any], delivery: Delivery) -> Session:
    env, cwd = delivery.env, text_in(fields, "cwd")
    session_id, subagent = text_in(fields, "sessionId") or UNKNOWN_SESSION, None
    if parent := text_in(fields, "parentAgentId"):
        subagent = text_in(fields, "agentId") or session_id
        sessions = _session_of_subagent()
        session_id = sessions.get(parent, parent)
        if len(sessions) >= SUBAGENTS_KEPT:
            sessions.clear()
        sessions[subagent] = session_id
    # The plugin's script stands between Copilot and the hook, and ends with it.
    pid = None if env.get("COMPASS_VIA_PLUGIN") else delivery.parent_pid
    return Session(
        NAME,
        session_id,
        project=env.get("COPILOT_PROJECT_DIR") or project_at(cwd, env),
        cwd=cwd,
        attended=is_interactive(pid, session_id),
        pid=pid,
        transcript=f"{own_folder(env)}/session-state/{os.path.basename(session_id)}/events.jsonl",
        subagent=subagent,
    )


def _call_event(
    name: str, fields: Mapping[str, Any], env: Mapping[str, str], common: dict[str, Any]
) -> Event:
    session, tool = common["session"], text_in(fields, "toolName")
    servers = _servers(session.project, env) if "-" in tool else ()
    call = copilot_call(tool, fields.get("toolArgs"), session.cwd, servers)
    call = replace(call, subagent=session.subagent)
    if name == "PreToolUse":
        return events.BeforeCall(call=call, **common)
    output = text_in(object_in(fields, "toolResult"), "textResultForLlm")
    if name == "PostToolUseFailure" or has_failed(call, output):
        return events.AfterCall(call=call, succeeded=False, **common)
    words = None if session.subagent else answer_in(call, output)
    result = result_of(call, output)
    goes_on = bool(call.command) and result is None
    return events.AfterCall(call=call, words=words, result=result, still_running=goes_on, **common)


def _servers(project: str, env: Mapping[str, str]) -> list[str]:
    """A hyphen joins an MCP server's name to its tool's, and either may hold more."""
    files = (f"{project}/.mcp.json", f"{project}/.github/mcp.json")
    files_with_own = (*files, f"{own_folder(env)}/mcp-config.json")
    return [name for path in files_with_own for name in object_in(settings_in(path), "mcpServers")]


def _stop_events(is_continuing: bool, common: dict[str, Any]) -> list[Event]:
    session, ending = common["session"], list[Event]()
    conversation = read_log(CopilotLog, session.transcript, session.subagent).conversation
    if was_refused(conversation):
        ending.append(events.DialogClosed(refused=True, **common))
    if session.subagent is None:  # a subagent's stop ends no turn
        text = last_agent_text(conversation)
        ending.append(events.Stopped(text=text, continuing=is_continuing, **common))
    return ending


@per_worker
def _session_of_subagent() -> dict[str, str]:
    """A payload names only its parent, which may be a subagent too."""
    return {}
