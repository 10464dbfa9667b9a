"""GitHub Copilot CLI: its payloads as events, its replies and its files.

It also sends payloads, in another spelling, to a project's hooks for Claude Code.
"""

import json
import os
import re
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any, cast

from compass.base.jsonl import object_in, text_in
from compass.base.state import per_worker
from compass.hooks.agents.adapter import UNKNOWN_SESSION, Adapter, Delivery, EventIdentity
from compass.hooks.agents.copilot.setup import NAME, CopilotSetup, hook_file, settings_files
from compass.hooks.agents.copilot.tools import answer_in, copilot_call, has_failed, result_of
from compass.hooks.agents.copilot.transcript import CopilotLog, was_refused
from compass.hooks.agents.instructions import InstructionFiles, project_folders, within
from compass.hooks.agents.surroundings import (
    folder_in,
    follows_the_only_prompt,
    is_interactive,
    project_at,
    settings_in,
)
from compass.model import event as events
from compass.model.conversation import Instructions
from compass.model.event import CallEvent, Event, Reply, Session
from compass.model.workspace import Places, Workspace
from compass.session.transcript import (
    after_any_compaction,
    as_feedback,
    last_agent_text,
    live_log,
    remember,
    words_in,
)

_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")
_ONLY_FROM_OTHERS = frozenset(("tool_use_id", "permission_mode"))
SESSIONS_KEPT = 1000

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
_LOG_DELAY_SECONDS = 1.0
_LOG_RESOLUTION_SECONDS = 0.001


class Copilot(Adapter):
    name = NAME
    title = "Copilot CLI"
    abilities = frozenset(("ask", "add_context", "continue_turn"))
    dialog_hint = "Yes proceeds. No cancels."
    log = CopilotLog
    folder_variables = ("COPILOT_HOME",)
    marks = (b'"timestamp"',)
    naming_fields = (
        *("sessionId", "cwd", "agentId", "parentAgentId", "toolName", "resultType", "path"),
        *("hook_event_name", "session_id", "agent_id", "parent_agent_id", "tool_name"),
        *("timestamp", "transcript_path", *_ONLY_FROM_OTHERS),
    )

    def events_of(self, original: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        fields = _in_own_spelling(original) if "hook_event_name" in original else original
        name, session = _event_name(fields), _session_of(fields, delivery)
        common: dict[str, Any] = {"session": session, "original": original}
        match name:
            case "PreToolUse":
                return [_call_event(name, fields, delivery.env, common)]
            case "PostToolUse" | "PostToolUseFailure":
                ended = _call_event(name, fields, delivery.env, common)
                return after_any_compaction(CopilotLog, ended)
            case "SubagentStart":
                return [events.SubagentStarted(**common)] if session.subagent else []
            case "Stop":
                return _stop_events(bool(original.get("stop_hook_active")), common)
            case _ if session.subagent:  # its prompt is an agent's brief
                return []
            case "SessionStart":
                return [events.Started(context_lost=fields.get("source") != "resume", **common)]
            case "UserPromptSubmit":
                prompt = _users_prompt(text_in(fields, "prompt"), session)
                prompted = events.Prompted(text=prompt, words=words_in(prompt), **common)
                return after_any_compaction(CopilotLog, prompted)
            case "SessionEnd":
                return [events.Ended(**common)]
        return []

    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        arguments = "tool_input" if "hook_event_name" in strings else "toolArgs"
        result: dict[str, Any] = {"toolResult": {}} if "resultType" in strings else {}
        call = {arguments: {"path": strings["path"]}} if "path" in strings else {}
        return {**strings, **call, **result}

    def render(self, event: Event, reply: Reply) -> bytes:
        """It shows the user only lines of progress, and ignores a decision that isn't flat."""
        fields: dict[str, Any] = {}
        if reply.decision == "deny":  # the model gets only the reason
            reason = f"{reply.reason}\n\n{reply.for_agent}".strip()
            reply = replace(reply, reason=reason, for_agent="")
        if reply.decision in ("ask", "deny"):
            fields = {
                "permissionDecision": reply.decision,
                "permissionDecisionReason": reply.reason,
            }
        if reply.for_agent:
            fields["additionalContext"] = reply.for_agent
        if fields and (name := event.original.get("hook_event_name")):
            fields["hookSpecificOutput"] = {"hookEventName": name, **fields}
        if reply.continue_turn:
            fields |= {"decision": "block", "reason": as_feedback(reply.continue_turn)}
        progress = reply.for_user and {"type": "progress", "message": reply.for_user}
        return "".join(f"{json.dumps(line)}\n" for line in (progress, fields) if line).encode()

    def claim(self, delivery: Delivery) -> Adapter | None:
        fields = self._readable_fields(delivery)
        if "timestamp" not in fields or not _ONLY_FROM_OTHERS.isdisjoint(fields):
            return None
        # Its variables prove nothing: an agent that it started has them too.
        path = fields.get("transcript_path")
        return self if path is None or str(path).endswith("/events.jsonl") else None

    def identity(self, event: Event, delivery: Delivery) -> EventIdentity | None:
        """Each hook is given the same moment, in milliseconds or as text."""
        moment = event.original.get("timestamp")
        if isinstance(moment, str):
            with suppress(ValueError):
                moment = round(datetime.fromisoformat(moment).timestamp() * 1000)
        if not isinstance(moment, int):
            return None
        call = event.call.digest() if isinstance(event, CallEvent) else None
        is_guest = "hook_event_name" in event.original
        hook = "guest" if is_guest else delivery.env.get("COPILOT_HOOK_DIR", "")
        return EventIdentity((moment, call), hook)

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        folder = _own_folder(env)
        sessions = f"{folder}/session-state/*"
        return Places(
            self.name,
            folder,
            plans=(f"{sessions}/plan.md",),
            notes=(f"{sessions}/files", f"{sessions}/research"),
            settings=settings_files(folder, project),
            switches=("disableAllHooks", "disabledHooks", "trustedFolders"),
            hook_files=(hook_file(folder, None), hook_file(folder, project)),
            variables=(("COPILOT_HOME", folder),),
        )

    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]:
        project, own = workspace.project, workspace.folder_of(self.name)
        files = InstructionFiles(workspace.home)
        files.add(f"{own}/copilot-instructions.md")
        files.add_rules(f"{own}/instructions", project, paths)
        for folder in project_folders(project, cwd, paths):
            for name in _INSTRUCTION_FILES:
                files.add(f"{folder}/{name}", within(project))
        files.add_rules(f"{project}/.github/instructions", project, paths)
        return files.result()

    def setup(self) -> CopilotSetup:
        return CopilotSetup()


def _own_folder(env: Mapping[str, str]) -> str:
    return folder_in(env, "COPILOT_HOME", ".copilot")


def _event_name(fields: Mapping[str, Any]) -> str:
    guessed = next((name for field, name in _EVENT_BY_FIELD.items() if field in fields), "")
    return text_in(fields, "hookEventName") or text_in(fields, "hookName") or guessed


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
        remember(sessions, subagent, session_id, SESSIONS_KEPT)
    # The plugin's script stands between Copilot and the hook, and ends with it.
    pid = None if env.get("COMPASS_VIA_PLUGIN") else delivery.parent_pid
    return Session(
        NAME,
        session_id,
        project=env.get("COPILOT_PROJECT_DIR") or project_at(cwd, env),
        cwd=cwd,
        attended=is_interactive(pid, session_id),
        pid=pid,
        transcript=f"{_own_folder(env)}/session-state/{os.path.basename(session_id)}/events.jsonl",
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
    files_with_own = (*files, f"{_own_folder(env)}/mcp-config.json")
    return [name for path in files_with_own for name in object_in(settings_in(path), "mcpServers")]


def _users_prompt(prompt: str, session: Session) -> str:
    """Empty for a stop hook's feedback, which comes as a prompt too."""
    if follows_the_only_prompt(session, prompt):  # such a run may have no log yet
        return ""
    stop = _stops().get(session.id, 0)

    def has_the_stop(log: CopilotLog) -> bool:
        # A short first turn can end before the log is made, so only an overdue one is given up.
        is_overdue = time.time() > stop + _LOG_DELAY_SECONDS
        return log.stopped_at >= stop or (is_overdue and not os.path.exists(session.transcript))

    return "" if prompt.strip() == _log_when(session, has_the_stop).feedback else prompt


def _stop_events(is_continuing: bool, common: dict[str, Any]) -> list[Event]:
    session, ending = common["session"], list[Event]()

    def has_last_message(log: CopilotLog) -> bool:
        conversation = log.conversation(session.subagent)
        return not conversation.entries or bool(last_agent_text(conversation))

    if session.subagent is None:
        remember(_stops(), session.id, time.time() - _LOG_RESOLUTION_SECONDS, SESSIONS_KEPT)
    conversation = _log_when(session, has_last_message).conversation(session.subagent)
    if was_refused(conversation):
        ending.append(events.DialogClosed(refused=True, **common))
    if session.subagent is None:  # a subagent's stop ends no turn
        text = last_agent_text(conversation)
        ending.append(events.Stopped(text=text, continuing=is_continuing, **common))
    return ending


def _log_when(session: Session, is_current: Callable[[CopilotLog], bool]) -> CopilotLog:
    """Copilot writes its log a moment late."""
    give_up = time.monotonic() + _LOG_DELAY_SECONDS
    while True:
        log = cast(CopilotLog, live_log(CopilotLog, session.transcript, None).current())
        if is_current(log) or time.monotonic() > give_up:
            return log
        time.sleep(0.02)


@per_worker
def _stops() -> dict[str, float]:
    """By session: when its agent last stopped."""
    return {}


@per_worker
def _session_of_subagent() -> dict[str, str]:
    """A payload names only its parent, which may be a subagent too."""
    return {}
