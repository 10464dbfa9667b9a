"""OpenAI's Codex CLI: its payloads as events, its replies and its files."""

import glob
import os
import re
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

from compass.base.jsonl import object_in, text_in, texts_in
from compass.base.state import per_worker
from compass.config.documents import read_document
from compass.config.environment import bears_on_sending, relevant
from compass.context import Context
from compass.hooks.agents.adapter import (
    UNKNOWN_SESSION,
    Adapter,
    Delivery,
    EventIdentity,
    nested_reply,
    text_of,
)
from compass.hooks.agents.codex.setup import NAME, CodexSetup
from compass.hooks.agents.codex.tools import PATCH_TOOL, answer_in, codex_call, reports_failure
from compass.hooks.agents.codex.transcript import CodexLog
from compass.hooks.agents.instructions import InstructionFiles, project_folders, within
from compass.hooks.agents.surroundings import (
    arguments_of,
    folder_in,
    project_at,
    running,
)
from compass.model import event as events
from compass.model.call import Call
from compass.model.conversation import Instructions
from compass.model.event import (
    AfterCall,
    CallEvent,
    CallResult,
    DialogClosed,
    Ended,
    Event,
    Reply,
    Session,
    Stopped,
    Transcribed,
)
from compass.model.workspace import Places, Workspace
from compass.session.transcript import (
    OPEN_CALLS_MAX,
    LogHeader,
    live_log,
    read_log,
    remember,
    words_in,
)

_BACKEND = "COMPASS_EVALUATOR__BACKEND"
_DISPUTED = "DISPUTED_BY_TERMINALS"
_NO_TERMINAL = frozenset(("app-server", "exec", "--no-daemon"))
_INSTRUCTION_FILES = ("AGENTS.override.md", "AGENTS.md")
# Where there is no transcript, these show that the usual provider may not be the one in use.
_OTHER_PROVIDER = re.compile(r" (?:--oss|--local-provider|--profile|-p)|model_provider")
_TELLING_FIELDS = ("turn_id", "source", "prompt", "last_assistant_message")
# After this long, a model that calls tools from a script is told that it still runs, and goes on.
SCRIPT_PATIENCE_SECONDS = 30


class Codex(Adapter):
    name = NAME
    title = "Codex CLI"
    abilities = frozenset(("add_context", "continue_turn"))
    log = CodexLog
    folder_variables = ("CODEX_HOME",)
    marks = (b'"turn_id"', b"/rollout-")
    naming_fields = (
        *("hook_event_name", "session_id", "turn_id", "agent_id", "transcript_path", "cwd"),
        *("model", "tool_name", "tool_use_id"),
    )

    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        session = _session_of(fields, delivery)
        event = _event_of(fields, session)
        if event is None:
            return []
        if isinstance(event, Ended):
            return [event]
        return _commands(session.id, session.subagent).with_silent_ends(event)

    def render(self, event: Event, reply: Reply) -> bytes:
        """Part of Claude Code's form. Codex rejects a reply with any more, and the write runs."""
        if isinstance(event, DialogClosed | Ended):
            return b""
        if reply.decision in ("ask", "deny"):
            reply = replace(reply, decision="deny", reason=reply.reason or "Compass held this.")
        for_agent = "" if isinstance(event, Stopped) else reply.for_agent
        return nested_reply(event, replace(reply, end_turn="", for_agent=for_agent))

    def takes_note(self, event: Event) -> bool:
        is_silent_end = isinstance(event, AfterCall) and "tool_response" not in event.original
        return super().takes_note(event) and not is_silent_end  # which has no reply of its own

    def claim(self, delivery: Delivery) -> Adapter | None:
        """Codex can import Claude Code's hooks."""
        fields = self._readable_fields(delivery)
        is_rollout = os.path.basename(text_in(fields, "transcript_path")).startswith("rollout-")
        return self if is_rollout or {"turn_id", "model"} <= fields.keys() else None

    def identity(self, event: Event, delivery: Delivery) -> EventIdentity | None:
        if isinstance(event, CallEvent):
            return EventIdentity((event.call.id, event.call.action)) if event.call.id else None
        told = (text_in(event.original, name) for name in _TELLING_FIELDS)
        return EventIdentity((*told, isinstance(event, Stopped) and event.continuing))

    def environment(self, event: Event, delivery: Delivery) -> Mapping[str, str]:
        """Its terminals share a daemon, whose hooks get the first one's variables.

        Any terminal can take up any session. So nothing is sent while they differ on what may be.
        """
        session, disputes = event.session, _disputes()
        if not (session.attended or "app-server" in arguments_of(session.pid, session.id)):
            return delivery.env
        if session.id not in disputes or isinstance(event, events.Started | events.Prompted):
            disputes[session.id] = _disputed_variable(delivery.env)
        if not disputes[session.id]:
            return delivery.env
        return {**delivery.env, _BACKEND: "local", _DISPUTED: disputes[session.id]}

    def notices(self, context: Context) -> Iterator[str]:
        if name := context.env.get(_DISPUTED):
            yield (
                f"The local evaluator judges, because your Codex terminals differ in {name}, and "
                "Codex doesn't say which one a session is in. Use a settings file for that."
            )

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        folder = _own_folder(env)
        names = ("hooks.json", "config.toml")
        return Places(
            self.name,
            folder,
            notes=(f"{folder}/memories",),
            settings=tuple(f"{f}/{name}" for f in (folder, f"{project}/.codex") for name in names),
            switches=(
                *("features.hooks", "features.codex_hooks"),
                *("hooks.state", "projects.*.trust_level"),
            ),
            trusts_by_position=True,
            variables=(("CODEX_HOME", folder),),
        )

    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]:
        files = InstructionFiles(workspace.home)
        own = workspace.folder_of(self.name)
        files.add_first(f"{own}/{name}" for name in _INSTRUCTION_FILES)
        fallbacks = _fallback_names(own, workspace.project)
        for folder in project_folders(workspace.project, cwd, paths):
            named = filter(within(workspace.project), (f"{folder}/{name}" for name in fallbacks))
            files.add_first([*(f"{folder}/{name}" for name in _INSTRUCTION_FILES), *named])
        return files.result()

    def setup(self) -> CodexSetup:
        return CodexSetup()

    def transcribed(self, session: Session, subagent: str | None = None) -> Transcribed:
        found = _transcribed(session, subagent)
        options = " ".join(arguments_of(session.pid, session.id))
        if found.conversation.provider or not _OTHER_PROVIDER.search(options):
            return found
        return found._replace(conversation=replace(found.conversation, provider="unknown"))


def _event_of(fields: Mapping[str, Any], session: Session) -> Event | None:
    common: dict[str, Any] = {"session": session, "original": fields}
    match fields.get("hook_event_name"):
        case "PreToolUse":
            return events.BeforeCall(call=_call_of(fields, session), **common)
        case "PostToolUse":
            return _after_call(_call_of(fields, session), fields.get("tool_response"), common)
        case "SubagentStart":
            return events.SubagentStarted(**common)
        case _ if session.subagent:
            return None
        case "SessionStart":
            return events.Started(context_lost=fields.get("source") != "resume", **common)
        case "UserPromptSubmit":
            prompt, turn = text_in(fields, "prompt"), text_in(fields, "turn_id") or None
            return events.Prompted(text=prompt, words=words_in(prompt), turn=turn, **common)
        case "Interrupt":
            return DialogClosed(refused=False, **common)
        case "Stop":
            text, again = text_in(fields, "last_assistant_message"), fields.get("stop_hook_active")
            return Stopped(text=text, continuing=again is True, **common)
        case "SessionEnd":
            return Ended(**common)
    return None


@per_worker
def _disputes() -> dict[str, str]:
    """By session. Looking through the processes is too slow for every call."""
    return {}


def _disputed_variable(env: Mapping[str, str]) -> str:
    """One on what is sent, in which a terminal of the same daemon differs from `env`."""
    for arguments, other in running(NAME):
        if _own_folder(other) != _own_folder(env) or not _NO_TERMINAL.isdisjoint(arguments):
            continue
        for name, _ in sorted(relevant(other).items() ^ relevant(env).items()):
            if bears_on_sending(name) or name == "COMPASS_ENABLED":
                return name
    return ""


def _own_folder(env: Mapping[str, str]) -> str:
    return folder_in(env, "CODEX_HOME", ".codex")


class _Commands:
    """Those of one agent. No hook tells of a long one's end unless the model waits for it."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open: dict[str, events.BeforeCall] = {}
        self._reported: dict[str, Call] = {}  # as having ended, before any hook said so

    def with_silent_ends(self, event: Event) -> list[Event]:
        """The event, after an end for each command that only the file shows to have ended."""
        with self._lock:
            if isinstance(event, AfterCall):
                self._open.pop(event.call.id, None)
                if event.call.id in self._reported:
                    return []
            ends = list(self._ends(event)) if self._open else []
            if isinstance(event, events.BeforeCall) and event.call.command:
                remember(self._open, event.call.id, event, OPEN_CALLS_MAX)
        return [*ends, event]

    def _ends(self, event: Event) -> Iterator[Event]:
        session = event.session
        log = live_log(CodexLog, _file_of(session, session.subagent), session.subagent).current()
        for id, code in cast(CodexLog, log).exit_codes.copy().items():
            if begun := self._open.pop(id, None):
                remember(self._reported, id, begun.call, OPEN_CALLS_MAX)
                fields = {**begun.original, "hook_event_name": "PostToolUse"}
                yield AfterCall(
                    session=session, original=fields, call=begun.call, succeeded=not code
                )


@per_worker
def _commands(session: str, subagent: str | None) -> _Commands:
    return _Commands()


def _fallback_names(own_folder: str, project: str) -> list[str]:
    """Of the files that it reads in a folder with no AGENTS.md."""
    for folder in (f"{project}/.codex", own_folder):
        settings = read_document(Path(folder, "config.toml")).content
        if "project_doc_fallback_filenames" in settings:
            return [name.strip() for name in texts_in(settings, "project_doc_fallback_filenames")]
    return []


def _file_of(session: Session, subagent: str | None) -> str:
    return _file_beside(session.transcript, subagent) if subagent else session.transcript


def _transcribed(session: Session, subagent: str | None) -> Transcribed:
    return read_log(CodexLog, _file_of(session, subagent), subagent, is_its_own=True)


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
        past = _transcribed(common["session"], call.subagent).conversation.calls
        has_failed = any(each.call.id == call.id and each.succeeded is False for each in past)
        return AfterCall(call=call, succeeded=not has_failed, **common)
    if call.edits:
        return AfterCall(call=call, succeeded=not reports_failure(output), **common)
    if answer := None if call.subagent else answer_in(call, output):
        result = CallResult(question=answer.question, answer=answer.text)
        return AfterCall(call=call, words=answer, result=result, **common)
    is_error = isinstance(response, dict) and response.get("isError") is True
    return AfterCall(call=call, result=None if is_error else CallResult(output), **common)
