"""Google's Gemini CLI: its payloads as events, its replies and its files.

A payload doesn't tell a subagent's call from the main agent's.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from compass.base.fields import object_in, text_in
from compass.base.state import per_worker
from compass.hooks.agents.actions import text_of
from compass.hooks.agents.adapter import UNKNOWN_SESSION, Adapter, Delivery, EventIdentity
from compass.hooks.agents.gemini import tools
from compass.hooks.agents.gemini.setup import NAME, GeminiSetup, settings_files, trust_file
from compass.hooks.agents.gemini.transcript import GeminiLog
from compass.hooks.agents.instructions import InstructionFiles, project_folders, within
from compass.hooks.agents.surroundings import folder_in, is_interactive, project_at, settings_in
from compass.hooks.agents.transcript import (
    last_agent_text,
    read_log,
)
from compass.hooks.agents.words import as_feedback
from compass.model import event as events
from compass.model.call import Call
from compass.model.conversation import Instructions
from compass.model.event import AfterCall, CallEvent, Event, Prompted, Session, Started
from compass.model.reply import Reply
from compass.model.workspace import Places, Workspace

_OWN_EVENTS = ("BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent")


class Gemini(Adapter):
    name = NAME
    title = "Gemini CLI"
    abilities = frozenset(("ask", "end_turn", "continue_turn"))
    log = GeminiLog
    folder_variables = ("GEMINI_CLI_HOME",)
    naming_fields = (
        *("hook_event_name", "session_id", "transcript_path", "cwd", "timestamp"),
        *("tool_name", "file_path"),
    )

    def __init__(self, *, is_guest: bool = False) -> None:
        self._hook = "guest" if is_guest else "own"  # it runs the same command only once

    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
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
                text, again = (
                    last or text_in(fields, "prompt_response"),
                    fields.get("stop_hook_active"),
                )
                return [events.Stopped(text=text, continuing=again is True, **common)]
            case "SessionEnd":
                return [events.Ended(**common)]
        return []

    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        return {**strings, "tool_input": {"file_path": strings.get("file_path")}}

    def render(self, event: Event, reply: Reply) -> bytes:
        """It ignores a decision that isn't flat, and its dialog shows only `systemMessage`."""
        fields: dict[str, Any] = {}
        shown, context = [reply.for_user], _context_for(event, reply)
        if reply.decision == "deny":
            fields = {"decision": "deny", "reason": "\n\n".join([reply.reason, *context])}
        elif reply.decision == "ask":
            fields = {"decision": "ask", "reason": reply.reason}
            shown.insert(0, reply.reason)
        elif reply.continue_turn:
            fields = {"decision": "deny", "reason": as_feedback(reply.continue_turn)}
        elif context:
            name, text = event.original.get("hook_event_name"), "\n\n".join(context)
            fields = {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}
        if reply.end_turn:
            fields |= {"continue": False, "stopReason": reply.end_turn}
        if any(shown):
            fields["systemMessage"] = "\n".join(filter(None, shown))
        return json.dumps(fields).encode() if fields else b""

    def claim(self, delivery: Delivery) -> Adapter | None:
        """`gemini hooks migrate` copies Claude Code's hooks."""
        if b'"timestamp"' not in delivery.payload:
            return None
        fields = self._readable_fields(delivery)
        is_own_file = "/chats/session-" in text_in(fields, "transcript_path")
        is_ours = is_own_file or fields.get("hook_event_name") in _OWN_EVENTS
        return Gemini(is_guest=True) if is_ours and "timestamp" in fields else None

    def identity(self, event: Event, delivery: Delivery) -> EventIdentity | None:
        moment = text_in(event.original, "timestamp")
        call = event.call.digest() if isinstance(event, CallEvent) else None
        return EventIdentity((moment, call), self._hook) if moment else None

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        folder = f"{folder_in(env, 'GEMINI_CLI_HOME', '.')}/.gemini"
        return Places(
            self.name,
            folder,
            plans=(f"{folder}/tmp/*/plans", f"{folder}/tmp/*/*/plans"),
            notes=(f"{folder}/tmp/*/memory",),
            settings=settings_files(folder, project),
            switches=("hooksConfig.enabled", "hooksConfig.disabled"),
            hook_files=(trust_file(folder),),  # without the folder's trust, no hook runs
        )

    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]:
        project, own = workspace.project, workspace.folder_of(self.name)
        names = ["GEMINI.md"]
        for path in settings_files(own, project):
            chosen = object_in(settings_in(path), "context").get("fileName") or []
            names += map(str, chosen if isinstance(chosen, list) else [chosen])
        files, is_in_project = InstructionFiles(workspace.home), within(project)
        for name in (name for name in names if "/" not in name):
            files.add(f"{own}/{name}", within(own))
        for folder in project_folders(project, cwd, paths):
            for path in (f"{folder}/{name}" for name in names):
                if path.endswith("/GEMINI.md") or is_in_project(path):
                    files.add(path, is_in_project)
        return files.result()

    def setup(self) -> GeminiSetup:
        return GeminiSetup()


@per_worker
def _untold() -> dict[str, list[str]]:
    """By session: what waits for an event that can carry it."""
    return {}


def _context_for(event: Event, reply: Reply) -> list[str]:
    """Before a call, only a denial can carry text to the agent. The rest goes with its result."""
    untold = [*_untold().pop(event.session.id, ()), *filter(None, [reply.for_agent])]
    if reply.decision == "deny" or isinstance(event, Started | Prompted | AfterCall):
        return untold
    if untold:
        _untold()[event.session.id] = untold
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
