"""Installing Compass for Claude Code, and finding out whether Claude Code will run it."""

import json
import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.files import locked, private_folder, write_atomically
from compass.base.jsonl import object_in
from compass.base.text import read_text
from compass.config.documents import read_document
from compass.config.environment import claude_settings_files
from compass.config.load import load_config
from compass.context import Context, open_context
from compass.evaluators.choice import session_env
from compass.hooks.agents.claude import matchers
from compass.hooks.agents.claude.installation import (
    PLUGIN_ID,
    WITH_NEWER_EVENTS,
    Installation,
    claude_version,
    has_event,
    hook_entry,
    hook_groups,
    hookless_variable,
    too_old,
    version_text,
)
from compass.hooks.install.command import CLIENT, install_command, missing_file
from compass.hooks.install.settings_file import entries_in, replace_entries, with_users_changes
from compass.hooks.install.setup import (
    Diagnosis,
    GatedRun,
    HookCalls,
    Installed,
    InstallStatus,
    MadeUpEdit,
    Setup,
)
from compass.model.workspace import DEFAULT_AGENT

PLUGIN_SCRIPT = CLIENT.with_name("plugin.sh")
FORMAT_VERSION = 1
HOOKLESS_FLAGS = ("--bare", "--safe-mode")
_UNATTENDED_FLAGS = ("-p", "--print", "-h", "--help", "-v", "--version")


class ClaudeSetup(Setup):
    agent = DEFAULT_AGENT
    program = "claude"
    title = "Claude Code"

    def install(self, context: Context, project: Path | None) -> Installed:
        path, version = _settings_path(context, project), claude_version(context.env)
        with locked(private_folder(context.config.state_folder) / "install.lock"):
            needed = _needs_for(context, project)
            usable = {event: tools for event, tools in needed.items() if has_event(version, event)}
            changed = replace_entries(path, hook_groups(usable))
        advice = ["Running sessions pick them up too."] if changed else []
        if project and path.name == "settings.json":
            advice.append(
                "They name local paths. If git tracks that file, move them to settings.local.json."
            )
        if left_out := ", ".join(event for event in needed if event not in usable):
            advice.append(
                f"Your Claude Code is too old for {left_out}. After you update it, run this again."
            )
        warnings = filter(None, [too_old(version), self.status(context).problem])
        return Installed(path, changed, tuple(advice), tuple(warnings))

    def uninstall(self, context: Context, project: Path | None) -> Installed:
        path = _settings_path(context, project)
        removed = Installed(path, replace_entries(path, {}))
        if Installation.of(context).has_plugin:
            advice = "`claude plugin uninstall compass` removes the plugin."
            return replace(removed, advice=(advice,))
        return removed

    def sources(self, context: Context) -> tuple[str, ...]:
        installation = Installation.of(context)
        files = dict.fromkeys(str(entry.path) for entry in installation.entries)
        return (*files, *["the plugin"] * installation.has_plugin)

    def status(self, context: Context) -> InstallStatus:
        installation = Installation.of(context)
        files = list(dict.fromkeys(entry.path for entry in installation.working_entries))
        sources = (*map(str, files), *["the plugin"] * installation.has_plugin)
        project = _project_of(context, files[0]) if files else None
        shortfall = ""
        if sources and (missing := "; ".join(_missing_hooks(context, installation))):
            fix = install_command(self.agent, project)
            shortfall = f"Your settings need more hooks: {missing}. Run `{fix}`."
        disabled = next(installation.switched_off(context.env), "")
        broken = _breakage(context, installation, is_covered=bool(sources))
        return InstallStatus(sources, project, disabled, broken, shortfall)

    def switched_off(self, context: Context) -> Iterator[str]:
        return Installation.of(context).switched_off(context.env)

    def diagnose(self, context: Context) -> Iterator[Diagnosis]:
        installation, status = Installation.of(context), self.status(context)
        if status.sources:
            yield Diagnosis("ok", f"The hooks are registered in {' and '.join(status.sources)}.")
        elif not status.broken:
            yield Diagnosis("fault", "The hooks are not installed. Run `compass install`.")
        for fault in filter(None, (status.disabled, status.broken, status.shortfall)):
            yield Diagnosis("fault", fault)
        yield from _rivals(context, installation)
        yield _client(context, installation, install_command(self.agent, status.project))

    def gated_run(self, context: Context, arguments: list[str]) -> GatedRun:
        """Claude Code reads only one `--settings`, so the user's own is merged into ours."""
        end = arguments.index("--") if "--" in arguments else len(arguments)
        kept, settings = _without_settings(arguments[:end])
        if disabled := next(self.switched_off(context), ""):
            raise CompassError(disabled)
        if settings.get("disableAllHooks"):
            raise CompassError("`disableAllHooks` in --settings turns all hooks off. Remove it.")
        if name := hookless_variable(object_in(settings, "env")):
            raise CompassError(f"`env.{name}` in --settings turns all hooks off. Remove it.")
        try:
            merged = _merged(settings, _hook_settings(context))
        except TypeError:
            raise CompassError(
                "--settings: `hooks` is not in the form that Claude Code reads."
            ) from None
        is_attended = set(arguments).isdisjoint(_UNATTENDED_FLAGS)
        return GatedRun(["--settings", json.dumps(merged), *kept, *arguments[end:]], is_attended)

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
        return object_in(reply, "hookSpecificOutput").get("permissionDecision") == "deny"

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


def _project_of(context: Context, settings_file: Path) -> str | None:
    """None for the user's own file."""
    is_users = settings_file.parent == Path(context.workspace.folder_of(DEFAULT_AGENT))
    return None if is_users else context.workspace.project


def _missing_hooks(context: Context, installation: Installation) -> list[str]:
    registered = defaultdict(list)
    for entry in installation.working_entries:
        registered[entry.event].append(entry.matcher)
    for event, tools in matchers.gate_needs().items() if installation.has_plugin else ():
        registered[event].append(matchers.matcher_for(tools))
    needed = matchers.needs_of(context.config)
    # A client that was given one newer event has them all. Only `doctor` asks for its version.
    if registered.keys().isdisjoint(matchers.NEWER_EVENTS):
        needed = {e: tools for e, tools in needed.items() if e not in matchers.NEWER_EVENTS}
    return matchers.unmet(needed, registered)


def _breakage(context: Context, installation: Installation, *, is_covered: bool) -> str:
    for entry in installation.entries:
        if gone := missing_file(entry.command):
            fix = install_command(DEFAULT_AGENT, _project_of(context, entry.path))
            return f"The hooks in {entry.path} need {gone}, which is gone. Run `{fix}`."
    errors = [document.error for document in installation.documents if document.error]
    if errors and not is_covered:
        return f"{errors[0]}. Claude Code ignores that file until you mend it."
    return ""


def _rivals(context: Context, installation: Installation) -> Iterator[Diagnosis]:
    """Hooks and plugins that may belong to another Compass."""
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
            f"Run `{install_command(DEFAULT_AGENT, _project_of(context, path))}` to use this one.",
        )
    for name in installation.plugins:
        if name.startswith("compass@") and name != PLUGIN_ID:
            yield Diagnosis(
                "warning",
                f"The plugin {name} is enabled too. If that is the bash Compass, it checks each "
                f"write a second time. Run `claude plugin uninstall {shlex.quote(name)}`.",
            )


def _client(context: Context, installation: Installation, fix: str) -> Diagnosis:
    version = claude_version(context.env)
    if version is None:
        return Diagnosis(
            "warning", "Claude Code's version is unknown: `claude` is not on the PATH."
        )
    if fault := too_old(version):
        return Diagnosis("fault", fault)
    name = f"Claude Code {version_text(version)}"
    registered = {entry.event for entry in installation.working_entries}
    if unknown := sorted(event for event in registered if not has_event(version, event)):
        return Diagnosis(
            "fault",
            f"{name} doesn't know {', '.join(unknown)}, and may ignore the whole settings file. "
            f"Update it, or run `{fix}`.",
        )
    newer = matchers.NEWER_EVENTS
    if registered and registered.isdisjoint(newer) and version >= WITH_NEWER_EVENTS:
        return Diagnosis("warning", f"{name} also has {', '.join(newer)}. Run `{fix}` to use that.")
    return Diagnosis("ok", f"Found {name}.")


def _settings_path(context: Context, project: str | Path | None) -> Path:
    if project is None:
        return Path(context.workspace.folder_of(DEFAULT_AGENT), "settings.json")
    shared, local = claude_settings_files(Path(project).resolve() / ".claude")
    # The user may have moved the hooks there, to keep them out of git.
    return local if any(entries_in(read_document(local))) else shared


def _needs_for(context: Context, project: Path | None) -> matchers.Needs:
    if project is None:
        return _needs_everywhere(context)
    return matchers.needs_of(open_context(context.env, project).config)


def _needs_everywhere(context: Context) -> matchers.Needs:
    """The user's hooks serve every project, so installing from one keeps what others need."""
    record = context.config.state_folder / "installed.json"
    projects = [context.workspace.project]
    with suppress(OSError, ValueError, LookupError, TypeError):
        projects += filter(os.path.isdir, json.loads(record.read_bytes())["projects"])

    needed: matchers.Needs = {}
    demanding = []
    for project in dict.fromkeys(projects):
        config = load_config(context.env, project)
        needed = matchers.combined(needed, matchers.needs_of(config))
        if any(layer.from_project for layer in config.layers):
            demanding.append(project)
    write_atomically(record, json.dumps({"version": FORMAT_VERSION, "projects": demanding}))
    return needed


def _hook_settings(context: Context) -> dict[str, Any]:
    version = claude_version(context.env)
    groups = hook_groups(matchers.needs_of(context.config))
    hooks = {event: [group] for event, group in groups.items() if has_event(version, event)}
    # The plugin can't see these settings, and would check each write a second time.
    no_plugin = {"enabledPlugins": {PLUGIN_ID: False}}
    return {"hooks": hooks} | (no_plugin if Installation.of(context).has_plugin else {})


def _without_settings(arguments: list[str]) -> tuple[list[str], dict[str, Any]]:
    """The other options, and what `--settings` holds."""
    options, kept, settings = iter(arguments), [], {}
    for option in options:
        name, equals, value = option.partition("=")
        if name in HOOKLESS_FLAGS:
            raise CompassError(f"{name} turns off all hooks, so nothing would be checked.")
        if name == "--settings":
            settings = _read_settings(value if equals else next(options, ""))
        else:
            kept.append(option)
    return kept, settings


def _read_settings(value: str) -> dict[str, Any]:
    try:
        is_inline = value.lstrip().startswith("{")
        settings = json.loads(value if is_inline else read_text(value))
    except (OSError, ValueError) as error:
        raise CompassError(f"--settings needs JSON, or a file of it: {error}") from None
    if not isinstance(settings, dict):
        raise CompassError("--settings needs a JSON object.")
    return settings


def _merged(theirs: Any, ours: Any) -> Any:
    if isinstance(ours, dict):
        return {
            **theirs,
            **{k: _merged(theirs[k], v) if k in theirs else v for k, v in ours.items()},
        }
    return theirs + ours if isinstance(ours, list) else ours
