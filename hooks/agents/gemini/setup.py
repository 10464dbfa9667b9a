"""Installing Compass for Gemini, and finding out whether Gemini will run it."""

import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from compass.base.jsonl import object_in, texts_in
from compass.context import Context
from compass.hooks.agents.surroundings import settings_in
from compass.hooks.install.command import TIMEOUT_SECONDS, hook_command
from compass.hooks.install.setup import GroupSetup, HookCalls, MadeUpEdit
from compass.model.workspace import is_within

NAME = "gemini"
_EVENTS = ("SessionStart", "BeforeAgent", "BeforeTool", "AfterTool", "AfterAgent", "SessionEnd")
_HOOK_NAME = "compass"


def settings_files(own_folder: str, project: str) -> tuple[str, str]:
    return f"{own_folder}/settings.json", f"{project}/.gemini/settings.json"


def trust_file(own_folder: str) -> str:
    return f"{own_folder}/trustedFolders.json"


class GeminiSetup(GroupSetup):
    agent = program = NAME
    title = "Gemini CLI"
    allows_comments = True

    def path(self, context: Context, project: str | None) -> Path:
        own, projects = settings_files(context.workspace.folder_of(NAME), project or "")
        return Path(projects if project else own)

    def hooks(self) -> Mapping[str, Mapping[str, Any]]:
        hook = {"type": "command", "name": _HOOK_NAME, "command": hook_command(NAME)}
        return dict.fromkeys(_EVENTS, hook | {"timeout": TIMEOUT_SECONDS * 1000})

    def switched_off(self, context: Context) -> Iterator[str]:
        own, project = context.workspace.folder_of(NAME), context.workspace.project
        for file in settings_files(own, project):
            switches = object_in(settings_in(file), "hooksConfig")
            if switches.get("enabled") is False:
                yield f"Gemini CLI skips all hooks, because {file} sets `hooksConfig.enabled`."
            elif _HOOK_NAME in texts_in(switches, "disabled"):
                yield f"Gemini CLI skips the hooks, which {file} lists in `hooksConfig.disabled`."

    def untrusted(self, context: Context, paths: list[Path]) -> Iterator[str]:
        own, project = context.workspace.folder_of(NAME), context.workspace.project
        if not _is_trusted(own, project, context.env):
            yield (
                f"Gemini CLI runs no hooks in {project}, not even your own, until you trust that "
                "folder. Start `gemini` there and answer its question, or use `/permissions`."
            )

    def hook_calls(self, edit: MadeUpEdit) -> HookCalls:
        common = {"session_id": edit.session_id, "cwd": str(edit.file.parent)}
        arguments = {"file_path": edit.file.name, "old_string": edit.old, "new_string": edit.new}
        call = {"tool_name": "replace", "tool_input": arguments}
        return HookCalls(
            [
                {"hook_event_name": "BeforeAgent", **common, "prompt": edit.prompt},
                {"hook_event_name": "BeforeTool", **common, **call},
            ]
        )

    def is_denial(self, reply: Mapping[str, Any]) -> bool:
        return reply.get("decision") == "deny"


def _is_trusted(own_folder: str, project: str, env: Mapping[str, str]) -> bool:
    if (forced := env.get("GEMINI_CLI_TRUST_WORKSPACE")) in ("true", "false"):
        return forced == "true"
    security = object_in(settings_in(settings_files(own_folder, project)[0]), "security")
    if object_in(security, "folderTrust").get("enabled") is False:
        return True
    rules = settings_in(env.get("GEMINI_CLI_TRUSTED_FOLDERS_PATH") or trust_file(own_folder))
    for name in sorted(rules, key=len, reverse=True):  # the longest that fits decides
        folder = os.path.dirname(name) if rules[name] == "TRUST_PARENT" else name
        if is_within(project, os.path.realpath(folder)):
            return rules[name] in ("TRUST_FOLDER", "TRUST_PARENT")
    return False
