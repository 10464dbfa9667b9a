"""Google's Gemini CLI."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from compass.base.fields import object_in, text_in
from compass.base.state import per_worker
from compass.hooks.agents.adapter import Adapter, Delivery, Occasion
from compass.hooks.agents.field_adapter import FieldAdapter, folder_in
from compass.hooks.agents.gemini import payloads
from compass.hooks.agents.gemini.setup import GeminiSetup, settings_files, trust_file
from compass.hooks.agents.gemini.transcript import GeminiLog
from compass.hooks.agents.instructions import InstructionFiles, project_folders, within
from compass.hooks.agents.json_files import settings_in
from compass.hooks.agents.transcripts.archive import LogArchive
from compass.hooks.agents.transcripts.log import read_log
from compass.hooks.agents.words import as_feedback
from compass.model.agent import Transcribed
from compass.model.conversation import Instructions
from compass.model.event import AfterCall, CallEvent, Event, Prompted, Session, Started
from compass.model.reply import Reply
from compass.model.workspace import Places, Workspace

_OWN_EVENTS = ("BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent")


class Gemini(FieldAdapter):
    name = payloads.NAME
    title = "Gemini CLI"
    abilities = frozenset(("ask", "end_turn", "continue_turn"))
    folder_variables = ("GEMINI_CLI_HOME",)
    naming_fields = (
        *("hook_event_name", "session_id", "transcript_path", "cwd", "timestamp"),
        *("tool_name", "file_path"),
    )

    def __init__(self, *, is_guest: bool = False) -> None:
        self._hook = "guest" if is_guest else "own"  # it runs the same command only once

    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        return payloads.events_of(fields, delivery)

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

    def as_guest(self, delivery: Delivery) -> Adapter | None:
        """`gemini hooks migrate` copies Claude Code's hooks."""
        if b'"timestamp"' not in delivery.payload:
            return None
        fields = self.readable_fields(delivery)
        is_own_file = "/chats/session-" in text_in(fields, "transcript_path")
        is_ours = is_own_file or fields.get("hook_event_name") in _OWN_EVENTS
        return Gemini(is_guest=True) if is_ours and "timestamp" in fields else None

    def occasion(self, event: Event, delivery: Delivery) -> Occasion | None:
        moment = text_in(event.original, "timestamp")
        call = event.call.digest() if isinstance(event, CallEvent) else None
        return Occasion((moment, call), self._hook) if moment else None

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

    def transcribed(self, session: Session, subagent: str | None = None) -> Transcribed:
        return read_log(GeminiLog, session.transcript)

    def archive(self) -> LogArchive:
        return LogArchive(self, GeminiLog, "tmp/*/chats/**/*.jsonl")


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
