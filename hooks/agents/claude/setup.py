"""Installing Compass for Claude Code, and finding out whether Claude Code will run it."""

import json
import os
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import starmap
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.files import locked, private_folder, write_atomically
from compass.base.jsonl import object_in
from compass.base.text import read_text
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
from compass.hooks.install.command import CLIENT, hook_command, install_command
from compass.hooks.install.settings_file import replace_entries, with_users_changes
from compass.hooks.install.setup import (
    Diagnosis,
    GatedRun,
    GroupSetup,
    HookCalls,
    Installed,
    InstallStatus,
    MadeUpEdit,
)
from compass.model.workspace import DEFAULT_AGENT

PLUGIN_SCRIPT = CLIENT.with_name("plugin.sh")
FORMAT_VERSION = 1
HOOKLESS_FLAGS = ("--bare", "--safe-mode")
_PLUGIN = "the plugin"
_UNATTENDED_FLAGS = ("-p", "--print", "-h", "--help", "-v", "--version")


class ClaudeSetup(GroupSetup):
    """Its hooks hear only of the tools that are needed, and may lie in any file or the plugin."""

    agent = DEFAULT_AGENT
    program = "claude"
    title = "Claude Code"

    def path(self, context: Context, project: str | None) -> Path:
        if project is None:
            return Path(context.workspace.folder_of(self.agent), "settings.json")
        shared, local = claude_settings_files(Path(project).resolve() / ".claude")
        # The user may have moved the hooks there, to keep them out of git.
        return local if self.entries(local) else shared

    def hooks(self) -> Mapping[str, Mapping[str, Any]]:
        return {event: hook_entry(event) for event in matchers.gate_needs()}

    def install(self, context: Context, project: Path | None) -> Installed:
        path = self.path(context, str(project) if project else None)
        version = claude_version(context.env)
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
        removed = super().uninstall(context, project)
        if Installation.of(context).has_plugin:
            advice = "`claude plugin uninstall compass` removes the plugin."
            return replace(removed, advice=(advice,))
        return removed

    def sources(self, context: Context) -> tuple[str, ...]:
        return (*super().sources(context), *[_PLUGIN] * Installation.of(context).has_plugin)

    def status(self, context: Context) -> InstallStatus:
        installation, registered = Installation.of(context), self._registered(context)
        files = list(dict.fromkeys(entry.path for entry in installation.working_entries))
        sources = (*map(str, files), *[_PLUGIN] * installation.has_plugin)
        project = registered.get(files[0]) if files else None
        shortfall = ""
        if sources and (missing := "; ".join(_missing_hooks(context, installation))):
            fix = install_command(self.agent, project)
            shortfall = f"Your settings need more hooks: {missing}. Run `{fix}`."
        disabled = next(installation.switched_off(context.env), "")
        broken = next(filter(None, starmap(self._gone, registered.items())), "")
        broken = broken or ("" if sources else installation.unreadable)
        return InstallStatus(sources, project, disabled, broken, shortfall)

    def switched_off(self, context: Context) -> Iterator[str]:
        return Installation.of(context).switched_off(context.env)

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

    def hook_env(self, context: Context) -> Mapping[str, str]:
        return session_env(context.env, context.workspace.project)

    def command_to_try(self, context: Context) -> str:
        installation = Installation.of(context)
        for entry in installation.working_entries:
            if entry.event == "PreToolUse" and entry.path == installation.user.path:
                return entry.command
        if installation.has_plugin and not installation.working_entries:
            return f"/bin/sh {shlex.quote(str(PLUGIN_SCRIPT))} PreToolUse"
        return hook_command()

    def _findings(self, context: Context, status: InstallStatus) -> Iterator[Diagnosis]:
        installation = Installation.of(context)
        for fault in filter(None, (status.disabled, status.broken, status.shortfall)):
            yield Diagnosis("fault", fault)
        yield from _rivals(installation, self._registered(context))
        yield _client(context, installation, install_command(self.agent, status.project))

    def _registered(self, context: Context) -> dict[Path, str | None]:
        own, project = self.path(context, None).parent, context.workspace.project
        files = (entry.path for entry in Installation.of(context).entries)
        return {file: None if file.parent == own else project for file in files}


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


def _rivals(installation: Installation, projects: Mapping[Path, str | None]) -> Iterator[Diagnosis]:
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
            f"Run `{install_command(DEFAULT_AGENT, projects.get(path))}` to use this one.",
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
