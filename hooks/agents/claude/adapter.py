"""Claude Code: its payloads as events, its replies and its files."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args
from urllib.parse import quote

from compass.base.jsonl import number_in, object_in, objects_in, text_in, texts_in
from compass.config.environment import claude_folder
from compass.context import Context
from compass.hooks.agents.adapter import (
    UNKNOWN_SESSION,
    Adapter,
    Delivery,
    MalformedPayload,
    nested_reply,
)
from compass.hooks.agents.claude import transcript
from compass.hooks.agents.claude.installation import Installation
from compass.hooks.agents.claude.matchers import SKILL_EVENT, TOOL_EVENTS
from compass.hooks.agents.claude.setup import ClaudeSetup
from compass.hooks.agents.claude.tools import (
    claude_call,
    fault_of,
    is_refusal,
    result_of,
    words_of_prompt,
    words_of_refusal,
)
from compass.hooks.agents.claude.transcript import ClaudeLog
from compass.hooks.agents.instructions import (
    InstructionFiles,
    folders_below,
    folders_down_to,
    matches,
    within,
)
from compass.hooks.agents.surroundings import settings_in
from compass.model import event as events
from compass.model.call import Call
from compass.model.conversation import Instructions, words_of_result
from compass.model.event import Ability, Event, Reply, Session, Transcribed
from compass.model.workspace import DEFAULT_AGENT, Places, Workspace, default_places, is_within
from compass.session.transcript import read_log

_PATH_FIELDS = ("file_path", "notebook_path")
_TEXT_FIELDS = (
    *("hook_event_name", "session_id", "transcript_path", "cwd", "agent_id"),
    *("tool_name", "tool_use_id"),
)
_FIELD_TYPES = dict.fromkeys((*_TEXT_FIELDS, "prompt"), str) | {"tool_input": dict}
_FINISHED = ("completed", "failed", "killed", "stopped")
_TASK_FIELD = re.compile(r"<(tool-use-id|status)>([\w-]+)</\1>")


class ClaudeCode(Adapter):
    name = DEFAULT_AGENT
    title = "Claude Code"
    abilities = frozenset(get_args(Ability))
    log = ClaudeLog
    hears_every_tool = False
    dialog_hint = "Yes proceeds. No cancels. Tab on No lets you say what you meant."
    folder_variables = ("CLAUDE_CONFIG_DIR",)
    plans_setting = "plansDirectory"
    memory_setting = "autoMemoryDirectory"
    marks = (SKILL_EVENT.encode(),)
    naming_fields = (*_TEXT_FIELDS, *_PATH_FIELDS)

    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        _require_types(fields)
        session, name = _session_of(fields, delivery.env), fields["hook_event_name"]
        common: dict[str, Any] = {"session": session, "original": fields}
        if name in (*TOOL_EVENTS, SKILL_EVENT):
            return [_call_event(name, fields, common)]
        match name:
            case "SessionStart":
                return [events.Started(context_lost=fields.get("source") != "resume", **common)]
            case "UserPromptSubmit":
                return list(_prompt_events(fields, common))
            case "PostToolBatch":
                return [events.CallsEnded(refusals=_refusals(fields), **common)]
            case "Interrupt":
                refused = fields.get("reason") == "permission_denied"
                return [events.DialogClosed(refused=refused, **common)]
            case "SubagentStart":
                return [events.SubagentStarted(**common)]
            case "Stop":
                return [_stopped(fields, common)]
            case "SessionEnd":
                return [events.Ended(**common)]
        return []

    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        paths = {name: strings[name] for name in _PATH_FIELDS if name in strings}
        return {**strings, "tool_input": paths}

    def fault_of(self, call: Call) -> str:
        return fault_of(call)

    def claim(self, delivery: Delivery) -> Adapter | None:
        is_skills = self._readable_fields(delivery).get("hook_event_name") == SKILL_EVENT
        return _SkillCommands() if is_skills else None

    def render(self, event: Event, reply: Reply) -> bytes:
        return nested_reply(event, reply)

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        return default_places(project, os.path.realpath(claude_folder(env)))

    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]:
        return instructions_for(workspace, cwd, paths)

    def setup(self) -> ClaudeSetup:
        return ClaudeSetup()

    def transcribed(self, session: Session, subagent: str | None = None) -> Transcribed:
        path = session.transcript
        if path and subagent:
            path = f"{path.removesuffix('.jsonl')}/subagents/agent-{quote(subagent, safe='')}.jsonl"
        return read_log(ClaudeLog, path, subagent, is_its_own=True)

    def has_started(self, session: Session, call_id: str) -> bool:
        return transcript.has_started(session.transcript, call_id)

    def is_answered_elsewhere(self, event: Event, context: Context) -> bool:
        if not context.env.get("COMPASS_VIA_PLUGIN"):
            return False
        name, tool = event.original["hook_event_name"], text_in(event.original, "tool_name")
        return Installation.of(context).runs_for(name, tool)

    def notices(self, context: Context) -> Iterable[str]:
        return filter(None, [self.setup().status(context).shortfall])


class _SkillCommands(ClaudeCode):
    """For the commands that a skill's text embeds. They can only be refused or let through."""

    abilities = frozenset(("list_background",))


def _require_types(fields: Mapping[str, Any]) -> None:
    given = {"hook_event_name": None} | {k: v for k, v in fields.items() if v is not None}
    for name, kind in _FIELD_TYPES.items():
        if name in given and not isinstance(given[name], kind):
            raise MalformedPayload(f"the hook's payload has no valid `{name}`")


def _session_of(fields: Mapping[str, Any], env: Mapping[str, str]) -> Session:
    pid = env.get("CLAUDE_PID", "")
    return Session(
        DEFAULT_AGENT,
        text_in(fields, "session_id") or UNKNOWN_SESSION,
        project=env.get("CLAUDE_PROJECT_DIR", ""),
        cwd=text_in(fields, "cwd"),
        attended=_is_attended(env),
        pid=int(pid) if pid.isdecimal() and 0 < int(pid) < 2**31 else None,
        transcript=text_in(fields, "transcript_path"),
        subagent=text_in(fields, "agent_id") or None,
    )


def _is_attended(env: Mapping[str, str]) -> bool:
    """Both variables are hints that may be absent."""
    if "CLAUDE_CODE_SESSION_ATTENDED" in env:
        return env["CLAUDE_CODE_SESSION_ATTENDED"] != "0"
    return not env.get("CLAUDE_CODE_ENTRYPOINT", "").startswith("sdk")


def _prompt_events(fields: Mapping[str, Any], common: dict[str, Any]) -> Iterator[Event]:
    """A prompt may be no user's, and tell of several calls that have ended."""
    prompt, turn = text_in(fields, "prompt"), text_in(fields, "prompt_id") or None
    is_notification = prompt.startswith("<task-notification>")
    for notification in prompt.split("</task-notification>") if is_notification else ():
        told = dict(_TASK_FIELD.findall(notification.partition("<summary>")[0]))
        # Not one that was stopped: a server would be blamed for all that the user saved meanwhile.
        if told.get("status") in ("completed", "failed") and "tool-use-id" in told:
            succeeded = told["status"] == "completed"
            yield events.BackgroundEnded(call_id=told["tool-use-id"], succeeded=succeeded, **common)
    yield events.Prompted(text=prompt, words=words_of_prompt(prompt), turn=turn, **common)


def _call_event(name: str, fields: Mapping[str, Any], common: dict[str, Any]) -> Event:
    session, tool = common["session"], text_in(fields, "tool_name")
    arguments, call_id = object_in(fields, "tool_input"), text_in(fields, "tool_use_id")
    if name == SKILL_EVENT:
        arguments = {**arguments, "description": f"Part of /{text_in(fields, 'command_name')}"}
    call = claude_call(tool, arguments, call_id, session.cwd, session.subagent)
    if name in ("PreToolUse", SKILL_EVENT):
        return events.BeforeCall(call=call, ends_silently=name == SKILL_EVENT, **common)
    if name == "PermissionRequest":
        return events.DialogOpened(call=call, hidden=call.subagent is not None, **common)
    ended = events.AfterCall(call=call, duration_ms=number_in(fields, "duration_ms"), **common)
    if name == "PostToolUseFailure":
        return replace(ended, succeeded=False)
    response = fields.get("tool_response")
    has_task = not {"backgroundTaskId", "taskId"}.isdisjoint(object_in(fields, "tool_response"))
    return replace(
        ended,
        words=None if call.subagent else words_of_result(call.tool, response),
        result=result_of(call, response),
        still_running=has_task and bool(call.command),
    )


def _refusals(fields: Mapping[str, Any]) -> dict[str, str | None]:
    refusals = {}
    for call in objects_in(fields, "tool_calls"):
        response = str(call.get("tool_response"))
        note = (words_of_refusal(response) or "") if is_refusal(response) else None
        refusals[text_in(call, "tool_use_id")] = note
    return refusals


def _stopped(fields: Mapping[str, Any], common: dict[str, Any]) -> Event:
    tasks, scheduled = objects_in(fields, "background_tasks"), objects_in(fields, "session_crons")
    return events.Stopped(
        text=text_in(fields, "last_assistant_message"),
        scheduled_prompts=tuple(text_in(task, "prompt") for task in scheduled),
        continuing=fields.get("stop_hook_active") is True,
        background_work=any(task.get("status") not in _FINISHED for task in tasks),
        **common,
    )


MANAGED_FOLDERS = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")
_FALLBACK_NAMES = ("AGENTS.md", ".claude/AGENTS.md")  # for a project that has none of those


def instructions_for(
    workspace: Workspace, cwd: str = "", paths: tuple[str, ...] = ()
) -> tuple[Instructions, ...]:
    """The widest come first: the machine's, the user's, the project's, and its subfolders'."""
    project, own = workspace.project, workspace.folder_of(DEFAULT_AGENT)
    files = InstructionFiles(workspace.home, _exclusion(workspace))
    for folder in filter(os.path.isdir, MANAGED_FOLDERS):
        files.add(f"{folder}/CLAUDE.md", _anywhere)
        files.add_rules(f"{folder}/.claude/rules", project, paths, _anywhere)
    files.add(f"{own}/CLAUDE.md", _anywhere)
    files.add_rules(f"{own}/rules", project, paths, _anywhere)

    def add_folder(folder: str, names: tuple[str, ...]) -> bool:
        may_import = _importable(workspace, project if is_within(folder, project) else folder)
        inner = os.path.join(folder, ".claude")
        has_inner = os.path.isdir(inner) and os.path.realpath(inner) != own
        wanted = (name for name in names if has_inner or "/" not in name)
        found = [files.add(os.path.join(folder, name), may_import) for name in wanted]
        if has_inner and names is _NAMES:
            files.add_rules(f"{inner}/rules", folder, paths, may_import)
        return any(found)

    above = folders_down_to(project)
    below = list(filter(os.path.isdir, folders_below(project, (cwd, *paths))))
    with_own_file = {folder for folder in (*above, *below) if add_folder(folder, _NAMES)}
    if with_own_file.isdisjoint(above):
        for folder in (*above, *below):
            if folder not in with_own_file:
                add_folder(folder, _FALLBACK_NAMES)
    return files.result()


def _anywhere(_: str) -> bool:
    return True


def _importable(workspace: Workspace, folder: str) -> Callable[[str], bool]:
    return lambda path: within(folder)(path) or _may_import_all(workspace)


def _may_import_all(workspace: Workspace) -> bool:
    """Whether the user allowed external imports when Claude Code asked."""
    for folder in (workspace.folder_of(DEFAULT_AGENT), workspace.home):
        projects = object_in(settings_in(f"{folder}/.claude.json"), "projects")
        if object_in(projects, workspace.project).get("hasClaudeMdExternalIncludesApproved"):
            return True
    return False


def _exclusion(workspace: Workspace) -> Callable[[str], bool]:
    places = next(each for each in workspace.agents if each.agent == DEFAULT_AGENT)
    globs = (g for path in places.settings for g in texts_in(settings_in(path), "claudeMdExcludes"))
    # An absolute path is matched by `**/name` only without its first slash.
    relative = [each.lstrip("/") for each in globs]
    return lambda path: bool(relative) and matches(path.lstrip("/"), relative)
