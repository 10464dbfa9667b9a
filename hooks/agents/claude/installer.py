"""Registering Compass's hooks with Claude Code, and telling whether they are."""

import json
import os
from collections import defaultdict
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from compass.base.files import locked, private_folder, write_atomically
from compass.config.documents import read_document
from compass.config.environment import claude_settings_files
from compass.config.load import load_config
from compass.context import Context, open_context
from compass.hooks.agents.claude import matchers
from compass.hooks.agents.claude.installation import PLUGIN_ID, Installation, hook_groups
from compass.hooks.agents.claude.tools import OTHER_GATED_TOOLS
from compass.hooks.agents.claude.version import NEWER_EVENTS, claude_version, has_event, too_old
from compass.hooks.install.command import install_command, missing_file
from compass.hooks.install.settings_file import entries_in, replace_entries
from compass.hooks.install.setup import Installed
from compass.model.default_agent import DEFAULT_AGENT

FORMAT_VERSION = 1


@dataclass(frozen=True, slots=True)
class InstallStatus:
    files: tuple[Path, ...]  # the settings files with working entries
    by_plugin: bool
    disabled: str | None  # why Claude Code runs no hooks at all, and the fix
    broken: str | None  # why entries or settings files don't work, and the fix
    missing: tuple[str, ...]  # needed, but not registered
    fix: str  # the command that registers it
    is_outdated: bool = False  # an earlier release registered the hooks, for fewer tools

    @property
    def sources(self) -> tuple[str, ...]:
        return (*map(str, self.files), *["the plugin"] * self.by_plugin)

    @property
    def registered(self) -> bool:
        return bool(self.files) or self.by_plugin

    @property
    def shortfall(self) -> str:
        if not (self.registered and self.missing):
            return ""
        return f"Your settings need more hooks: {'; '.join(self.missing)}. Run `{self.fix}`."

    @property
    def outdated(self) -> str:
        if not (self.registered and self.is_outdated):
            return ""
        return f"Compass can also gate {', '.join(OTHER_GATED_TOOLS)}. Run `{self.fix}` for that."

    @property
    def problem(self) -> str:
        """The worst that is wrong, with its fix. Empty if nothing is, or nothing is installed."""
        return self.disabled or self.broken or self.shortfall


def install(context: Context, project: str | Path | None = None) -> Installed:
    """Register in the project's settings.json, or else in the user's."""
    path = settings_path(context, project)
    version = claude_version(context.env)
    with locked(private_folder(context.config.state_folder) / "install.lock"):
        if project is None:
            needed = _needs_everywhere(context)
        else:
            needed = matchers.needs_of(open_context(context.env, project).config)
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
    return Installed(path, changed, tuple(advice), tuple(filter(None, [too_old(version)])))


def uninstall(context: Context, project: str | Path | None = None) -> Installed:
    path = settings_path(context, project)
    return Installed(path, replace_entries(path, {}))


def settings_path(context: Context, project: str | Path | None) -> Path:
    if project is None:
        return Path(context.workspace.folder_of(DEFAULT_AGENT), "settings.json")
    shared, local = claude_settings_files(Path(project).resolve() / ".claude")
    # The user may have moved the hooks there, to keep them out of git.
    return local if any(entries_in(read_document(local))) else shared


def status(context: Context) -> InstallStatus:
    installation = Installation.of(context)
    working = installation.working_entries
    by_plugin = installation.has_plugin
    registered = defaultdict(list)
    for entry in working:
        registered[entry.event].append(entry.matcher)
    for event, tools in matchers.plugin_needs().items() if by_plugin else ():
        registered[event].append(matchers.matcher_for(tools))
    # Leaving out a newer event is no fault. Only `compass doctor` asks Claude Code its version.
    needed = {
        event: tools
        for event, tools in matchers.needs_of(context.config).items()
        if event in registered or event not in NEWER_EVENTS
    }
    files = tuple(dict.fromkeys(entry.path for entry in working))
    missing = tuple(matchers.unmet(matchers.without_other_tools(needed), registered))
    return InstallStatus(
        files=files,
        by_plugin=by_plugin,
        disabled=installation.switched_off(),
        broken=_breakage(context, installation, is_covered=bool(files) or by_plugin),
        missing=missing,
        is_outdated=not missing and bool(matchers.unmet(needed, registered)),
        fix=mending_command(context, files[0] if files else None),
    )


def hook_settings(context: Context) -> dict[str, Any]:
    """For `claude --settings`: the gate, on for one run."""
    version = claude_version(context.env)
    groups = hook_groups(matchers.needs_of(context.config))
    hooks = {event: [group] for event, group in groups.items() if has_event(version, event)}
    # The plugin can't see these settings, and would check each write a second time.
    no_plugin = {"enabledPlugins": {PLUGIN_ID: False}}
    return {"hooks": hooks} | (no_plugin if Installation.of(context).has_plugin else {})


def registered_in_settings(context: Context, event: str, tool: str | None = None) -> bool:
    """Whether the plugin's hook can leave this event to one from a settings file."""
    return Installation.of(context).runs_for(event, tool)


def mending_command(context: Context, path: Path | None) -> str:
    """The command that writes the settings file in the same folder as this one."""
    if path is None or path.parent == Path(context.workspace.folder_of(DEFAULT_AGENT)):
        return install_command(DEFAULT_AGENT)
    return install_command(DEFAULT_AGENT, context.workspace.project)


def _breakage(context: Context, installation: Installation, *, is_covered: bool) -> str | None:
    for entry in installation.entries:
        if gone := missing_file(entry.command):
            fix = mending_command(context, entry.path)
            return f"The hooks in {entry.path} need {gone}, which is gone. Run `{fix}`."
    errors = [document.error for document in installation.documents if document.error]
    if errors and not is_covered:
        return f"{errors[0]}. Claude Code ignores that file until you mend it."
    return None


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
