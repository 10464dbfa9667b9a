"""Installing Compass for Copilot, and finding out whether Copilot will run it."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.files import write_atomically
from compass.base.jsonl import object_in, objects_in, text_in, texts_in
from compass.config.documents import read_document
from compass.context import Context
from compass.evaluators.copilot import copilot_hook_env
from compass.hooks.agents.surroundings import settings_in
from compass.hooks.install.command import TIMEOUT_SECONDS, hook_command, is_hook_command
from compass.hooks.install.setup import HookCalls, MadeUpEdit, Setup
from compass.model.workspace import is_within

NAME = "copilot"
EVENTS = (
    *("sessionStart", "userPromptSubmitted", "preToolUse", "postToolUse", "postToolUseFailure"),
    *("subagentStart", "agentStop", "sessionEnd"),
)


def hook_file(own_folder: str, project: str | None) -> str:
    return (
        f"{project}/.github/hooks/compass.json" if project else f"{own_folder}/hooks/compass.json"
    )


def settings_files(own_folder: str, project: str) -> tuple[str, ...]:
    shared = f"{project}/.github/copilot"
    own = (f"{own_folder}/config.json", f"{own_folder}/settings.json")
    return (*own, f"{shared}/settings.json", f"{shared}/settings.local.json")


class CopilotSetup(Setup):
    agent = program = NAME
    title = "Copilot CLI"

    def path(self, context: Context, project: str | None) -> Path:
        return Path(hook_file(context.workspace.folder_of(NAME), project))

    def commands_in(self, path: Path) -> list[str]:
        events = object_in(settings_in(str(path)), "hooks")
        hooks = (hook for event in events for hook in objects_in(events, event))
        return [hook["bash"] for hook in hooks if _is_ours(hook)]

    def is_complete(self, path: Path) -> bool:
        events = object_in(settings_in(str(path)), "hooks")
        return all(any(map(_is_sound, objects_in(events, event))) for event in EVENTS)

    def register(self, path: Path) -> bool:
        hook = {"type": "command", "bash": hook_command(NAME), "timeoutSec": TIMEOUT_SECONDS}
        return _replace_hooks(path, dict.fromkeys(EVENTS, hook))

    def unregister(self, path: Path) -> bool:
        return bool(self.commands_in(path)) and _replace_hooks(path, {})

    def switched_off(self, context: Context) -> Iterator[str]:
        own, project = context.workspace.folder_of(NAME), context.workspace.project
        for file in (*settings_files(own, project), hook_file(own, None), hook_file(own, project)):
            if settings_in(file).get("disableAllHooks") is True:
                yield f"Copilot CLI skips the hooks, because {file} sets `disableAllHooks`."

    def untrusted(self, context: Context, paths: list[Path]) -> Iterator[str]:
        own, project = context.workspace.folder_of(NAME), context.workspace.project
        if self.path(context, None) not in paths and not _is_trusted(own, project):
            yield (
                f"Copilot CLI skips the hooks until you trust {project}. Start `copilot` there, "
                "and have it remember the folder."
            )

    def hook_env(self, context: Context) -> Mapping[str, str]:
        return copilot_hook_env(context.env)

    def hook_calls(self, edit: MadeUpEdit) -> HookCalls:
        common = {"sessionId": edit.session_id, "cwd": str(edit.file.parent)}
        arguments = {"path": str(edit.file), "old_str": edit.old, "new_str": edit.new}
        call = {"toolName": "edit", "toolArgs": arguments}
        env = {"COPILOT_PROJECT_DIR": common["cwd"]}
        return HookCalls([common | {"prompt": edit.prompt}, {**common, **call}], env)

    def is_denial(self, reply: Mapping[str, Any]) -> bool:
        return reply.get("permissionDecision") == "deny"

    def message_in(self, reply: Mapping[str, Any]) -> str:
        return text_in(reply, "message") or super().message_in(reply)


def _is_ours(hook: object) -> bool:
    return isinstance(hook, dict) and is_hook_command(text_in(hook, "bash"))


def _is_sound(hook: Mapping[str, Any]) -> bool:
    """Copilot runs a write whose hook has timed out."""
    timeout = hook.get("timeoutSec")
    is_patient = isinstance(timeout, int | float) and timeout >= TIMEOUT_SECONDS
    return _is_ours(hook) and is_patient and not hook.get("matcher")


def _is_trusted(own_folder: str, project: str) -> bool:
    settings = map(settings_in, settings_files(own_folder, "")[:2])
    folders = (folder for each in settings for folder in texts_in(each, "trustedFolders"))
    return any(is_within(project, os.path.realpath(folder)) for folder in folders)


def _replace_hooks(path: Path, wanted: Mapping[str, Mapping[str, Any]]) -> bool:
    """The file is Compass's own, but a hook that the user has added to it stays."""
    document = read_document(path)
    if document.error:
        raise CompassError(f"{document.error}. Compass left the file as it is; mend it first.")
    before = object_in(document.content, "hooks")
    events = {}
    for event in dict.fromkeys([*before, *wanted]):
        hooks = [hook for hook in objects_in(before, event) if not _is_ours(hook)]
        if hooks := [*hooks, *filter(None, [dict(wanted.get(event, {}))])]:
            events[event] = hooks
    if events == before:
        return False
    if events:
        path.parent.mkdir(parents=True, exist_ok=True)
        content = {"version": 1, **document.content, "hooks": events}
        write_atomically(path, json.dumps(content, indent=2) + "\n")
    else:
        path.unlink()
    return True
