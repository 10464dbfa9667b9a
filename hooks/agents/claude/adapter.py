"""Claude Code."""

import os
from collections.abc import Mapping, Sequence
from typing import get_args

from compass.config.environment import claude_folder
from compass.context import Context
from compass.hooks.agents.adapter import Adapter, Delivery
from compass.hooks.agents.claude import installer, payloads, replies
from compass.hooks.agents.claude.instructions import instructions_for
from compass.hooks.agents.claude.setup import ClaudeSetup
from compass.hooks.agents.claude.transcript.reader import has_started, read_transcript
from compass.measure.past import SessionArchive
from compass.model.agent import Ability, Transcribed
from compass.model.conversation import Instructions
from compass.model.default_agent import DEFAULT_AGENT, default_places
from compass.model.event import Event, Session, Started
from compass.model.reply import Reply
from compass.model.workspace import Places, Workspace


class ClaudeCode(Adapter):
    name = DEFAULT_AGENT
    title = "Claude Code"
    abilities = frozenset(get_args(Ability))
    dialog_hint = "Yes proceeds. No cancels. Tab on No lets you say what you meant."
    folder_variables = ("CLAUDE_CONFIG_DIR",)

    def parse(self, delivery: Delivery) -> Sequence[Event]:
        event = payloads.parse(delivery)
        return () if type(event) is Event else (*payloads.ended_tasks(event), event)

    def salvage(self, delivery: Delivery) -> Event:
        return payloads.salvage(delivery)

    def render(self, event: Event, reply: Reply) -> bytes:
        return replies.render(event, reply)

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        return default_places(project, os.path.realpath(claude_folder(env)))

    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]:
        return instructions_for(workspace, cwd, paths)

    def setup(self) -> ClaudeSetup:
        return ClaudeSetup()

    def transcribed(self, session: Session, subagent: str | None = None) -> Transcribed:
        return read_transcript(session.transcript, subagent)

    def has_started(self, session: Session, call_id: str) -> bool:
        return has_started(session.transcript, call_id)

    def archive(self) -> SessionArchive:
        # Imported here because the worker has no use for it.
        from compass.hooks.agents.claude.transcript.archive import TranscriptArchive

        return TranscriptArchive()

    def is_answered_elsewhere(self, event: Event, context: Context) -> bool:
        name, tool = event.original["hook_event_name"], event.original.get("tool_name")
        via_plugin = bool(context.env.get("COMPASS_VIA_PLUGIN"))
        return via_plugin and installer.registered_in_settings(context, name, tool or "")

    def notices(self, event: Event, context: Context) -> tuple[str, ...]:
        if not (isinstance(event, Started) and context.settings.enabled):
            return ()
        status = installer.status(context)
        return tuple(filter(None, [status.shortfall, status.outdated]))
