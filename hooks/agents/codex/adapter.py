"""OpenAI's Codex CLI."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from compass.base.fields import text_in
from compass.hooks.agents.adapter import Adapter, Delivery, Occasion
from compass.hooks.agents.claude import replies
from compass.hooks.agents.codex import payloads
from compass.hooks.agents.codex.setup import CodexSetup
from compass.hooks.agents.codex.transcript import CodexLog
from compass.hooks.agents.field_adapter import FieldAdapter, folder_in
from compass.hooks.agents.instructions import InstructionFiles, project_folders
from compass.hooks.agents.transcripts.archive import LogArchive
from compass.model.agent import Transcribed
from compass.model.conversation import Instructions
from compass.model.event import CallEvent, DialogClosed, Ended, Event, Session, Stopped
from compass.model.reply import Reply
from compass.model.workspace import Places, Workspace

_TELLING_FIELDS = ("turn_id", "source", "prompt", "last_assistant_message")


class Codex(FieldAdapter):
    name = payloads.NAME
    title = "Codex CLI"
    abilities = frozenset(("add_context", "continue_turn"))
    folder_variables = ("CODEX_HOME",)
    naming_fields = (
        *("hook_event_name", "session_id", "turn_id", "agent_id", "transcript_path", "cwd"),
        *("model", "tool_name", "tool_use_id"),
    )

    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        return payloads.events_of(fields, delivery)

    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        return dict(strings)

    def render(self, event: Event, reply: Reply) -> bytes:
        """Part of Claude Code's form. Codex rejects a reply with any more, and the write runs."""
        if isinstance(event, DialogClosed | Ended):
            return b""
        if reply.decision in ("ask", "deny"):
            reply = replace(reply, decision="deny", reason=reply.reason or "Compass held this.")
        for_agent = "" if isinstance(event, Stopped) else reply.for_agent
        return replies.render(event, replace(reply, end_turn="", for_agent=for_agent))

    def as_guest(self, delivery: Delivery) -> Adapter | None:
        """Codex can import Claude Code's hooks."""
        if b'"turn_id"' not in delivery.payload and b"/rollout-" not in delivery.payload:
            return None
        fields = self.readable_fields(delivery)
        is_rollout = os.path.basename(text_in(fields, "transcript_path")).startswith("rollout-")
        return self if is_rollout or {"turn_id", "model"} <= fields.keys() else None

    def occasion(self, event: Event, delivery: Delivery) -> Occasion | None:
        if isinstance(event, CallEvent):
            return Occasion((event.call.id, event.call.action)) if event.call.id else None
        told = (text_in(event.original, name) for name in _TELLING_FIELDS)
        return Occasion((*told, isinstance(event, Stopped) and event.continuing))

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        folder = folder_in(env, "CODEX_HOME", ".codex")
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
        for folder in (own, *project_folders(workspace.project, cwd, paths)):
            if not files.add(f"{folder}/AGENTS.override.md"):
                files.add(f"{folder}/AGENTS.md")
        return files.result()

    def setup(self) -> CodexSetup:
        return CodexSetup()

    def transcribed(self, session: Session, subagent: str | None = None) -> Transcribed:
        return payloads.transcribed(session, subagent)

    def archive(self) -> LogArchive:
        return LogArchive(self, CodexLog, "*sessions/**/rollout-*.jsonl")
