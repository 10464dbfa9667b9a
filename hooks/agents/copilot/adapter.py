"""GitHub Copilot CLI."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any

from compass.hooks.agents.adapter import Adapter, Delivery, Occasion
from compass.hooks.agents.copilot import payloads
from compass.hooks.agents.copilot.setup import CopilotSetup, hook_file, settings_files
from compass.hooks.agents.copilot.transcript import CopilotLog
from compass.hooks.agents.field_adapter import FieldAdapter
from compass.hooks.agents.instructions import InstructionFiles, project_folders, within
from compass.hooks.agents.transcripts.archive import LogArchive
from compass.hooks.agents.transcripts.log import read_log
from compass.hooks.agents.words import as_feedback
from compass.model.agent import Transcribed
from compass.model.conversation import Instructions
from compass.model.event import CallEvent, Event, Session
from compass.model.reply import Reply
from compass.model.workspace import Places, Workspace

_INSTRUCTION_FILES = ("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md")
_ONLY_FROM_OTHERS = frozenset(("tool_use_id", "permission_mode"))


class Copilot(FieldAdapter):
    name = payloads.NAME
    title = "Copilot CLI"
    abilities = frozenset(("ask", "add_context", "continue_turn"))
    dialog_hint = "Yes proceeds. No cancels."
    folder_variables = ("COPILOT_HOME",)
    naming_fields = (
        *("sessionId", "cwd", "agentId", "parentAgentId", "toolName", "resultType", "path"),
        *("hook_event_name", "session_id", "agent_id", "parent_agent_id", "tool_name"),
        *("timestamp", "transcript_path", *_ONLY_FROM_OTHERS),
    )

    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        return payloads.events_of(fields, delivery)

    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        arguments = "tool_input" if "hook_event_name" in strings else "toolArgs"
        result: dict[str, Any] = {"toolResult": {}} if "resultType" in strings else {}
        call = {arguments: {"path": strings["path"]}} if "path" in strings else {}
        return {**strings, **call, **result}

    def render(self, event: Event, reply: Reply) -> bytes:
        """It shows the user only lines of progress, and ignores a decision that isn't flat."""
        fields: dict[str, Any] = {}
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

    def as_guest(self, delivery: Delivery) -> Adapter | None:
        if b'"timestamp"' not in delivery.payload:
            return None
        fields = self.readable_fields(delivery)
        if "timestamp" not in fields or not _ONLY_FROM_OTHERS.isdisjoint(fields):
            return None
        # Its variables prove nothing: an agent that it started has them too.
        path = fields.get("transcript_path")
        return self if path is None or str(path).endswith("/events.jsonl") else None

    def occasion(self, event: Event, delivery: Delivery) -> Occasion | None:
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
        return Occasion((moment, call), hook)

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        folder = payloads.own_folder(env)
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

    def transcribed(self, session: Session, subagent: str | None = None) -> Transcribed:
        return read_log(CopilotLog, session.transcript, subagent)

    def archive(self) -> LogArchive:
        return LogArchive(self, CopilotLog, "session-state/*/events.jsonl")
