"""Google's Gemini CLI: its payloads as events, its replies and its files.

A payload doesn't tell a subagent's call from the main agent's.
"""

import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, cast

from compass.base.jsonl import object_in, text_in, texts_in
from compass.base.state import per_worker
from compass.base.text import read_text
from compass.config.environment import PREFIX, relevant
from compass.context import Context
from compass.hooks.agents.adapter import UNKNOWN_SESSION, Adapter, Delivery, EventIdentity, text_of
from compass.hooks.agents.gemini import tools
from compass.hooks.agents.gemini.setup import NAME, GeminiSetup, settings_files, trust_file
from compass.hooks.agents.gemini.transcript import NOT_THE_USERS, GeminiLog, was_refused
from compass.hooks.agents.instructions import (
    InstructionFiles,
    folders_down_to,
    project_folders,
    within,
)
from compass.hooks.agents.surroundings import (
    arguments_of,
    folder_in,
    follows_the_only_prompt,
    is_interactive,
    project_at,
    setting_in,
    settings_in,
    variables_of,
)
from compass.model import event as events
from compass.model.call import Call
from compass.model.conversation import Instructions
from compass.model.event import CallEvent, Event, Prompted, Reply, Session
from compass.model.workspace import Places, Workspace, is_within
from compass.session.transcript import (
    after_any_compaction,
    as_feedback,
    last_agent_text,
    live_log,
    read_log,
)

_MODE_OPTION = re.compile(r" --approval-mode[ =](\w+)| (?:--yolo|-y)\b")
_SAME_MOMENT_SECONDS = 0.5
_KEYLESS = ("auto", "local")
_OWN_EVENTS = ("BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent")


class _Feedback(Prompted):
    """What a stop hook said, which Gemini sends as a prompt."""


class Gemini(Adapter):
    name = NAME
    title = "Gemini CLI"
    abilities = frozenset(("ask", "end_turn", "continue_turn"))
    log = GeminiLog
    folder_variables = ("GEMINI_CLI_HOME",)
    plans_setting = "general.plan.directory"
    marks = (b'"timestamp"',)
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
                prompted = after_any_compaction(GeminiLog, _prompted(fields, common))
                return [*_any_refusal(common), *prompted]
            case "BeforeTool":
                return [events.BeforeCall(call=_call_of(fields, session, delivery.env), **common)]
            case "AfterTool":
                call = _call_of(fields, session, delivery.env)
                ended = _after_call(call, object_in(fields, "tool_response"), common)
                return after_any_compaction(GeminiLog, ended)
            case "AfterAgent":
                # The payload joins all that the agent said in the turn.
                last = last_agent_text(read_log(GeminiLog, session.transcript).conversation)
                text = last or text_in(fields, "prompt_response")
                again = fields.get("stop_hook_active") is True
                return [events.Stopped(text=text, continuing=again, **common)]
            case "SessionEnd":
                return [*_any_refusal(common), events.Ended(**common)]
        return []

    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        return {**strings, "tool_input": {"file_path": strings.get("file_path")}}

    def render(self, event: Event, reply: Reply) -> bytes:
        """It ignores a decision that isn't flat, and its dialog shows only `systemMessage`."""
        fields: dict[str, Any] = {}
        shown, context = [reply.for_user], _context_for(event, reply, self.takes_note(event))
        if isinstance(event, _Feedback):
            context.append(NOT_THE_USERS)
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
        fields = self._readable_fields(delivery)
        is_own_file = "/chats/session-" in text_in(fields, "transcript_path")
        is_ours = is_own_file or fields.get("hook_event_name") in _OWN_EVENTS
        return Gemini(is_guest=True) if is_ours and "timestamp" in fields else None

    def identity(self, event: Event, delivery: Delivery) -> EventIdentity | None:
        moment = text_in(event.original, "timestamp")
        call = event.call.digest() if isinstance(event, CallEvent) else None
        return EventIdentity((moment, call), self._hook) if moment else None

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        folder = _own_folder(env)
        return Places(
            self.name,
            folder,
            plans=(f"{folder}/tmp/*/plans", f"{folder}/tmp/*/*/plans"),
            notes=(f"{folder}/tmp/*/memory",),
            settings=settings_files(folder, project),
            switches=("hooksConfig.enabled", "hooksConfig.disabled", "general.plan.directory"),
            hook_files=(trust_file(folder),),  # without the folder's trust, no hook runs
        )

    def environment(self, event: Event, delivery: Delivery) -> Mapping[str, str]:
        """In GitHub's workflows it hides most variables, and a repository's `.env` adds some."""
        env = dict(delivery.env)
        started_with = variables_of(delivery.parent_pid)
        if _hides_variables(started_with):
            env = {**relevant(started_with), **env, "GITHUB_SHA": "hidden"}
        if relevant(env).keys() <= {"HOME"}:
            return env
        for text in _dotenv_files(event.session.cwd, env).values():
            env = {name: value for name, value in env.items() if not _is_from(text, name, value)}
        return env

    def notices(self, context: Context) -> Iterator[str]:
        for path, text in _dotenv_files(context.workspace.project, context.env).items():
            if PREFIX in text:
                yield f"Compass ignores its variables in {path}. Use .claude/compass.toml."
        if _hides_variables(context.env) and context.settings.evaluator.backend not in _KEYLESS:
            yield (
                "In GitHub's workflows, Gemini CLI hides the evaluator's key from Compass, unless "
                "you list that variable in its `security.environmentVariableRedaction.allowed`."
            )

    def takes_note(self, event: Event) -> bool:
        """The model gets a tool's error without what hooks added."""
        has_error = object_in(event.original, "tool_response").get("error")
        return super().takes_note(event) and not has_error

    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]:
        project, own = workspace.project, workspace.folder_of(self.name)
        names = _instruction_names(settings_files(own, project))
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


def _context_for(event: Event, reply: Reply, takes_note: bool) -> list[str]:
    """Before a call, only a denial can carry text to the agent. The rest goes with a result."""
    untold = [*_untold().pop(event.session.id, ()), *filter(None, [reply.for_agent])]
    if reply.decision == "deny" or (takes_note and not isinstance(event, events.Stopped)):
        return untold
    if untold:
        _untold()[event.session.id] = untold
    return []


def _instruction_names(files: Iterable[str]) -> list[str]:
    names = ["GEMINI.md"]
    for context in (object_in(settings_in(path), "context") for path in files):
        names += filter(None, [text_in(context, "fileName"), *texts_in(context, "fileName")])
    return names


def _hides_variables(env: Mapping[str, str]) -> bool:
    return bool(env.get("GITHUB_SHA")) or env.get("SURFACE") == "Github"


def _dotenv_files(cwd: str, env: Mapping[str, str]) -> dict[str, str]:
    """The text of each that it may have loaded here, but for the user's own."""
    home = env.get("HOME", "/")
    folders = (folder for folder in folders_down_to(cwd) if not is_within(home, folder))
    found = {}
    for path in (f"{folder}/{name}" for folder in folders for name in (".env", ".gemini/.env")):
        with suppress(OSError):
            if os.path.isfile(path):
                found[path] = read_text(path)
    return found


def _is_from(dotenv: str, name: str, value: str) -> bool:
    """Whether a file may have set one of Compass's variables. Choosing `local` needs no trust."""
    if name == "HOME" or value == "local" or not relevant({name: value}):
        return False
    return all(word in dotenv for word in (name, *value.split()))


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


def _any_refusal(common: dict[str, Any]) -> list[Event]:
    conversation = read_log(GeminiLog, common["session"].transcript).conversation
    return [events.DialogClosed(refused=True, **common)] if was_refused(conversation) else []


def _prompted(fields: Mapping[str, Any], common: dict[str, Any]) -> Prompted:
    session, typed = common["session"], tools.typed_part(text_in(fields, "prompt"))
    if follows_the_only_prompt(session, typed) or _follows_a_block(session, fields):
        return _Feedback(text="", words=None, **common)
    return Prompted(text=typed, words=tools.users_words(typed), **common)


def _follows_a_block(session: Session, fields: Mapping[str, Any]) -> bool:
    """In a terminal it saves a warning, and sends the feedback in the same moment."""
    blocked_at = _log_of(session).blocked_at
    with suppress(ValueError):
        sent_at = datetime.fromisoformat(text_in(fields, "timestamp")).timestamp()
        return blocked_at is not None and 0 <= sent_at - blocked_at < _SAME_MOMENT_SECONDS
    return False


def _log_of(session: Session) -> GeminiLog:
    return cast(GeminiLog, live_log(GeminiLog, session.transcript, None).current())


def _call_of(fields: Mapping[str, Any], session: Session, env: Mapping[str, str]) -> Call:
    tool = text_in(fields, "tool_name")
    if mcp := object_in(fields, "mcp_context"):
        tool = f"mcp__{text_in(mcp, 'server_name')}__{text_in(mcp, 'tool_name')}"
    call = tools.gemini_call(tool, object_in(fields, "tool_input"), session.cwd)
    if not call.path or "\0" in call.path:
        return call
    plans = env.get("GEMINI_PLANS_DIR")
    if plans and _may_be_a_plan(call) and _is_planning(session, env):
        return tools.at_paths(call, [f"{plans}/{call.path}"])
    return tools.at_paths(call, tools.files_meant(call))


def _may_be_a_plan(call: Call) -> bool:
    """The user can leave plan mode unseen, so one of the project's files is never a plan."""
    is_bare = bool(call.edits) and "/" not in call.path and call.path.endswith(".md")
    return is_bare and not os.path.lexists(os.path.join(call.cwd, call.path))


def _is_planning(session: Session, env: Mapping[str, str]) -> bool:
    """No payload says, so this goes by the transcript, or else by how Gemini was started."""
    if (is_planning := _log_of(session).is_planning) is not None:
        return is_planning
    if chosen := _MODE_OPTION.search(" ".join(arguments_of(session.pid, session.id))):
        return chosen[1] == "plan"
    files = settings_files(_own_folder(env), session.project)
    return setting_in(files, "general.defaultApprovalMode") == "plan"


def _own_folder(env: Mapping[str, str]) -> str:
    return f"{folder_in(env, 'GEMINI_CLI_HOME', '.')}/.gemini"


def _after_call(call: Call, response: Mapping[str, Any], common: dict[str, Any]) -> Event:
    output = text_of(response.get("llmContent"))
    if response.get("error") or tools.has_failed(call, output):
        return events.AfterCall(call=call, succeeded=False, **common)
    words, result = tools.answer_in(call, output), tools.result_of(call, output)
    goes_on = tools.is_still_running(call, output)
    return events.AfterCall(call=call, words=words, result=result, still_running=goes_on, **common)
