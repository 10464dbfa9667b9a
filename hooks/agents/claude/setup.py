"""Installing Compass for Claude Code, and finding out whether Claude Code will run it."""

import shlex
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from compass.context import Context
from compass.evaluators.choice import session_env
from compass.hooks.agents.claude import installer
from compass.hooks.agents.claude.installation import PLUGIN_ID, Installation, hook_entry
from compass.hooks.agents.claude.matchers import plugin_needs
from compass.hooks.agents.claude.version import (
    NEWER_EVENTS,
    claude_version,
    has_event,
    too_old,
    version_text,
)
from compass.hooks.install.command import CLIENT
from compass.hooks.install.settings_file import with_users_changes
from compass.hooks.install.setup import Diagnosis, HookCalls, Installed, MadeUpEdit, Setup
from compass.model.default_agent import DEFAULT_AGENT

PLUGIN_SCRIPT = CLIENT.with_name("plugin.sh")


class ClaudeSetup(Setup):
    agent = DEFAULT_AGENT
    program = "claude"

    def install(self, context: Context, project: Path | None) -> Installed:
        installed = installer.install(context, project)
        problem = installer.status(context).problem
        return replace(installed, warnings=(*installed.warnings, *filter(None, [problem])))

    def uninstall(self, context: Context, project: Path | None) -> Installed:
        removed = installer.uninstall(context, project)
        if Installation.of(context).has_plugin:
            advice = "`claude plugin uninstall compass` removes the plugin."
            return replace(removed, advice=(advice,))
        return removed

    def sources(self, context: Context) -> tuple[str, ...]:
        installation = Installation.of(context)
        files = dict.fromkeys(str(entry.path) for entry in installation.entries)
        return (*files, *["the plugin"] * installation.has_plugin)

    def diagnose(self, context: Context) -> Iterator[Diagnosis]:
        installation = Installation.of(context)
        yield from _registration(context, installation)
        yield from _client(context, installation)

    def hook_calls(self, edit: MadeUpEdit) -> HookCalls:
        project = str(edit.file.parent)
        common = {"session_id": edit.session_id, "cwd": project}
        arguments = {"file_path": str(edit.file), "old_string": edit.old, "new_string": edit.new}
        call = {"tool_name": "Edit", "tool_input": arguments, "tool_use_id": edit.session_id}
        return HookCalls(
            [
                {"hook_event_name": "UserPromptSubmit", **common, "prompt": edit.prompt},
                {"hook_event_name": "PreToolUse", **common, **call},
            ],
            {"CLAUDE_PROJECT_DIR": project, "CLAUDE_CODE_SESSION_ATTENDED": "0"},
        )

    def is_denial(self, reply: Mapping[str, Any]) -> bool:
        return bool(reply.get("hookSpecificOutput", {}).get("permissionDecision") == "deny")

    def hook_env(self, context: Context) -> Mapping[str, str]:
        return session_env(context.env, context.workspace.project)

    def command_to_try(self, context: Context) -> str:
        installation = Installation.of(context)
        for entry in installation.working_entries:
            if entry.event == "PreToolUse" and entry.path == installation.user.path:
                return entry.command
        if installation.has_plugin and not installation.working_entries:
            return f"/bin/sh {shlex.quote(str(PLUGIN_SCRIPT))} PreToolUse"
        return super().command_to_try(context)


def _registration(context: Context, installation: Installation) -> Iterator[Diagnosis]:
    status = installer.status(context)
    if status.sources:
        yield Diagnosis("ok", f"The hooks are registered in {' and '.join(status.sources)}.")
    elif not status.broken:
        yield Diagnosis("fault", "The hooks are not installed. Run `compass install`.")
    for fault in filter(None, (status.disabled, status.broken, status.shortfall)):
        yield Diagnosis("fault", fault)
    if status.outdated:
        yield Diagnosis("warning", status.outdated)

    entries = installation.working_entries
    edited = (
        e.path
        for e in entries
        if e.hook != with_users_changes(hook_entry(e.event, e.command), e.hook)
    )
    for path in dict.fromkeys(edited):
        yield Diagnosis(
            "warning",
            f"The hooks in {path} were edited, or belong to another installation of Compass. "
            f"Run `{installer.mending_command(context, path)}` to use this one.",
        )
    for name in installation.plugins:
        if name.startswith("compass@") and name != PLUGIN_ID:
            yield Diagnosis(
                "warning",
                f"The plugin {name} is enabled too. If that is the bash Compass, it checks each "
                f"write a second time. Run `claude plugin uninstall {shlex.quote(name)}`.",
            )


def _client(context: Context, installation: Installation) -> Iterator[Diagnosis]:
    version = claude_version(context.env)
    if version is None:
        yield Diagnosis("warning", "Claude Code's version is unknown: `claude` is not on the PATH.")
        return
    name = f"Claude Code {version_text(version)}"
    entries = installation.working_entries
    fix = installer.mending_command(context, entries[0].path if entries else None)
    registered = {entry.event for entry in entries}
    if warning := too_old(version):
        yield Diagnosis("warning", warning)
    if installation.has_plugin and not all(has_event(version, e) for e in plugin_needs()):
        advice = (
            "The hooks in your settings do the work." if entries else f"Update it, or run `{fix}`."
        )
        yield Diagnosis(
            "warning" if entries else "fault",
            f"{name} is too old to load the plugin's hooks. {advice}",
        )
    unknown = sorted(event for event in registered if not has_event(version, event))
    unused = [e for e in NEWER_EVENTS if entries and has_event(version, e) and e not in registered]
    if unknown:
        yield Diagnosis(
            "fault",
            f"{name} doesn't know {', '.join(unknown)}, and may ignore the whole settings file. "
            f"Update it, or run `{fix}`.",
        )
    elif unused:
        yield Diagnosis("warning", f"{name} also has {', '.join(unused)}. Run `{fix}` to use that.")
    else:
        yield Diagnosis("ok", f"Found {name}.")
