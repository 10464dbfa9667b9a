"""Gemini's hook payloads, as events. They don't tell a subagent's calls from the main agent's."""

from collections.abc import Mapping, Sequence
from typing import Any

from compass.base.fields import object_in, text_in
from compass.hooks.agents.actions import text_of
from compass.hooks.agents.adapter import Delivery
from compass.hooks.agents.attendance import is_interactive
from compass.hooks.agents.field_adapter import UNKNOWN_SESSION, project_at
from compass.hooks.agents.gemini import tools
from compass.hooks.agents.gemini.transcript import GeminiLog
from compass.hooks.agents.transcripts.log import last_agent_text, read_log
from compass.model import event as events
from compass.model.call import Call
from compass.model.event import Event, Session

NAME = "gemini"


def events_of(fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
    session = _session_of(fields, delivery)
    common: dict[str, Any] = {"session": session, "original": fields}
    match fields.get("hook_event_name"):
        case "SessionStart":
            return [events.Started(context_lost=fields.get("source") != "resume", **common)]
        case "BeforeAgent":
            typed = tools.typed_part(text_in(fields, "prompt"))
            return [events.Prompted(text=typed, words=tools.users_words(typed), **common)]
        case "BeforeTool":
            return [events.BeforeCall(call=_call_of(fields), **common)]
        case "AfterTool":
            return [_after_call(_call_of(fields), object_in(fields, "tool_response"), common)]
        case "AfterAgent":
            # The payload joins all that the agent said in the turn.
            last = last_agent_text(read_log(GeminiLog, session.transcript).conversation)
            text, again = last or text_in(fields, "prompt_response"), fields.get("stop_hook_active")
            return [events.Stopped(text=text, continuing=again is True, **common)]
        case "SessionEnd":
            return [events.Ended(**common)]
    return []


def _session_of(fields: Mapping[str, Any], delivery: Delivery) -> Session:
    env, cwd = delivery.env, text_in(fields, "cwd")
    session_id = text_in(fields, "session_id") or UNKNOWN_SESSION
    # A run with nobody at it would wait for its dialog for ever.
    is_in_ci = "true" in (env.get("CI"), env.get("GITHUB_ACTIONS"))
    return Session(
        NAME,
        session_id,
        project=project_at(cwd, env),
        cwd=cwd,
        attended=not is_in_ci and is_interactive(delivery.parent_pid, session_id),
        pid=delivery.parent_pid,
        transcript=text_in(fields, "transcript_path"),
    )


def _call_of(fields: Mapping[str, Any]) -> Call:
    tool = text_in(fields, "tool_name")
    if mcp := object_in(fields, "mcp_context"):
        tool = f"mcp__{text_in(mcp, 'server_name')}__{text_in(mcp, 'tool_name')}"
    return tools.gemini_call(tool, object_in(fields, "tool_input"), text_in(fields, "cwd"))


def _after_call(call: Call, response: Mapping[str, Any], common: dict[str, Any]) -> Event:
    output = text_of(response.get("llmContent"))
    if response.get("error") or tools.has_failed(call, output):
        return events.AfterCall(call=call, succeeded=False, **common)
    words, result = tools.answer_in(call, output), tools.result_of(call, output)
    goes_on = tools.is_still_running(call, output)
    return events.AfterCall(call=call, words=words, result=result, still_running=goes_on, **common)
