"""OpenCode. It keeps its sessions in a database, so Compass knows them only from the events."""

import glob
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from compass.hooks.agents.adapter import Delivery
from compass.hooks.agents.field_adapter import FieldAdapter, folder_in
from compass.hooks.agents.instructions import (
    MOST_FILES,
    InstructionFiles,
    project_folders,
    within,
)
from compass.hooks.agents.json_files import settings_in
from compass.hooks.agents.opencode import payloads
from compass.hooks.agents.opencode.setup import OpenCodeSetup, plugin_file
from compass.hooks.agents.words import as_feedback
from compass.model.conversation import Instructions
from compass.model.event import Event
from compass.model.reply import Reply
from compass.model.workspace import Places, Workspace

_CALL_FIELDS = ("tool", "sessionID", "callID")


class OpenCode(FieldAdapter):
    name = payloads.NAME
    title = "OpenCode"
    # The plugin keeps what is said before a call, and adds it to the call's result.
    abilities = frozenset(("add_context", "end_turn", "continue_turn"))
    folder_variables = ("XDG_CONFIG_HOME", "XDG_DATA_HOME")
    naming_fields = ("hook", "root", "directory", "filePath", *_CALL_FIELDS)

    def events_of(self, fields: Mapping[str, Any], delivery: Delivery) -> Sequence[Event]:
        return payloads.events_of(fields, delivery)

    def reassembled(self, strings: Mapping[str, str]) -> dict[str, Any]:
        call = {name: strings.get(name) for name in _CALL_FIELDS}
        arguments = {"args": {"filePath": strings.get("filePath")}}
        return {**strings, "input": call | arguments, "output": arguments}

    def render(self, event: Event, reply: Reply) -> bytes:
        """For the plugin."""
        is_held = reply.decision in ("ask", "deny")
        fields = {
            "deny": is_held and (reply.reason or "Compass held this."),
            "abort": bool(reply.end_turn),
            "goOn": reply.continue_turn and as_feedback(reply.continue_turn),
            "context": reply.for_agent,
            "systemMessage": reply.for_user,
        }
        said = {name: value for name, value in fields.items() if value}
        return json.dumps(said).encode() if said else b""

    def places(self, project: str, env: Mapping[str, str]) -> Places:
        folder = f"{folder_in(env, 'XDG_CONFIG_HOME', '.config')}/opencode"
        data = f"{folder_in(env, 'XDG_DATA_HOME', '.local/share')}/opencode"
        return Places(
            self.name,
            folder,
            plans=(f"{data}/plans", f"{project}/.opencode/plans"),
            hook_files=(plugin_file(folder, None), plugin_file(folder, project)),
        )

    def instructions(
        self, workspace: Workspace, cwd: str, paths: tuple[str, ...]
    ) -> tuple[Instructions, ...]:
        project, own = workspace.project, workspace.folder_of(self.name)
        files = InstructionFiles(workspace.home)
        if not files.add(f"{own}/AGENTS.md"):
            files.add(f"{workspace.home}/.claude/CLAUDE.md")
        for folder in project_folders(project, cwd, paths):
            if not files.add(f"{folder}/AGENTS.md"):
                files.add(f"{folder}/CLAUDE.md")
        for path in (
            *_listed(own, workspace),
            *filter(within(project), _listed(project, workspace)),
        ):
            files.add(path)
        return files.result()

    def setup(self) -> OpenCodeSetup:
        return OpenCodeSetup()


def _listed(folder: str, workspace: Workspace) -> Iterator[str]:
    """The files under `instructions` in the settings of that folder."""
    for name in ("opencode.json", "opencode.jsonc"):
        patterns = settings_in(f"{folder}/{name}").get("instructions")
        for pattern in map(str, patterns) if isinstance(patterns, list) else ():
            pattern = workspace.home + pattern[1:] if pattern.startswith("~/") else pattern
            found = glob.iglob(pattern, root_dir=workspace.project, recursive=True)
            for path in sorted(islice(found, MOST_FILES + 1)):
                yield os.path.join(workspace.project, path)
