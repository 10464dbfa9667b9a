"""Installing Compass for Codex, and finding out whether Codex trusts the hooks."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from compass.base.jsonl import object_in
from compass.config.documents import read_document
from compass.context import Context
from compass.hooks.install.command import TIMEOUT_SECONDS, hook_command
from compass.hooks.install.settings_file import HookEntry
from compass.hooks.install.setup import GroupSetup, HookCalls, Installed, MadeUpEdit

NAME = "codex"
_EVENTS = ("SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "SubagentStart", "Stop")
_BRIEF_EVENTS = ("Interrupt", "SessionEnd")
_BRIEF_SECONDS = 3  # Codex allows those no longer


class CodexSetup(GroupSetup):
    agent = program = NAME
    title = "Codex CLI"

    def path(self, context: Context, project: str | None) -> Path:
        folder = f"{project}/.codex" if project else context.workspace.folder_of(NAME)
        return Path(folder, "hooks.json")

    def hooks(self) -> Mapping[str, Mapping[str, Any]]:
        hook = {"type": "command", "command": hook_command(NAME), "timeout": TIMEOUT_SECONDS}
        return {
            **dict.fromkeys(_EVENTS, hook),
            **dict.fromkeys(_BRIEF_EVENTS, hook | {"timeout": _BRIEF_SECONDS}),
            "PreToolUse": hook | {"onFailure": "block"},  # or a killed hook would let its call run
        }

    def install(self, context: Context, project: Path | None) -> Installed:
        installed = super().install(context, project)
        advice = "A run with `--ignore-user-config` goes unchecked: it trusts no hook."
        return replace(installed, advice=(*installed.advice, advice))

    def uninstall(self, context: Context, project: Path | None) -> Installed:
        removed = super().uninstall(context, project)
        if removed.changed and read_document(removed.path).content.get("hooks"):
            advice = "Codex CLI trusts a hook by its place in that file. Check yours with `/hooks`."
            return replace(removed, advice=(advice,))
        return removed

    def switched_off(self, context: Context) -> Iterator[str]:
        for project in (None, context.workspace.project):
            file = self.path(context, project).with_name("config.toml")
            features = object_in(read_document(file).content, "features")
            if features.get("hooks", features.get("codex_hooks")) is False:
                yield f"Codex CLI skips all hooks, because {file} sets `features.hooks` to false."

    def untrusted(self, context: Context, paths: list[Path]) -> Iterator[str]:
        own, project = self.path(context, None), context.workspace.project
        config = read_document(own.with_name("config.toml")).content
        if own not in paths and not _trusts_project(config, project):
            yield f"Codex CLI skips the hooks until you trust {project}. Start `codex` there."
        entries = [entry for path in paths for entry in self.entries(path)]
        if which := _skipped_hooks(entries, object_in(object_in(config, "hooks"), "state")):
            yield (
                f"Codex CLI skips {which} until you trust them, and `codex exec` doesn't say so. "
                "Start `codex`, and review them when it asks, or with `/hooks`."
            )

    def hook_calls(self, edit: MadeUpEdit) -> HookCalls:
        common = {"session_id": edit.session_id, "turn_id": "1", "cwd": str(edit.file.parent)}
        change = f"*** Update File: {edit.file}\n@@\n-{edit.old}\n+{edit.new}\n"
        patch = {"command": f"*** Begin Patch\n{change}*** End Patch\n"}
        call = {"tool_name": "apply_patch", "tool_input": patch, "tool_use_id": edit.session_id}
        return HookCalls(
            [
                {"hook_event_name": "UserPromptSubmit", **common, "prompt": edit.prompt},
                {"hook_event_name": "PreToolUse", **common, **call},
            ]
        )


def _trusts_project(config: Mapping[str, Any], project: str) -> bool:
    projects = object_in(config, "projects")
    trusted = (
        name for name in projects if object_in(projects, name).get("trust_level") == "trusted"
    )
    return project in map(os.path.realpath, trusted)


def _skipped_hooks(entries: list[HookEntry], states: Mapping[str, Any]) -> str:
    trusted = {entry.event for entry in entries if _is_trusted(entry, states)}
    skipped = dict.fromkeys(entry.event for entry in entries if entry.event not in trusted)
    if not skipped:
        return ""
    return f"Compass's hooks for {', '.join(skipped)}" if trusted else "Compass's hooks"


def _is_trusted(entry: HookEntry, states: Mapping[str, Any]) -> bool:
    """Codex saves a hash of each hook that the user has reviewed, under the hook's place."""
    event = re.sub(r"\B[A-Z]", r"_\g<0>", entry.event).lower()
    hook = {"async": False, "timeout": TIMEOUT_SECONDS, **entry.hook}
    if entry.event in _BRIEF_EVENTS:
        hook["timeout"] = _BRIEF_SECONDS
    identity = {"event_name": event, "hooks": [hook]} | (
        {"matcher": entry.matcher} if entry.matcher else {}
    )
    text = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    digest = f"sha256:{hashlib.sha256(text.encode(errors='replace')).hexdigest()}"
    place = ":{}:{}:{}".format(event, *entry.position)
    for key in states:
        file, state = key.removesuffix(place), object_in(states, key)
        if file != key and os.path.realpath(file) == os.path.realpath(entry.path):
            return state.get("trusted_hash") == digest and state.get("enabled") is not False
    return False
