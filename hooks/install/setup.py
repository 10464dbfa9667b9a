"""What `install`, `uninstall` and `doctor` need to know of one agent."""

import hashlib
import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from compass.base.errors import CompassError
from compass.base.files import is_locked, locked, private_folder
from compass.base.jsonl import object_in, text_in
from compass.context import Context
from compass.hooks.install.command import hook_command, install_command, missing_file
from compass.hooks.install.settings_file import (
    HookEntry,
    entries_in,
    read_settings,
    replace_entries,
    with_users_changes,
)


@dataclass(frozen=True, slots=True)
class Diagnosis:
    level: Literal["ok", "warning", "fault"]  # with a fault, Compass is not doing what was set up
    text: str


@dataclass(frozen=True, slots=True)
class Installed:
    path: Path
    changed: bool
    advice: tuple[str, ...] = ()  # what is left for the user to do, or to know
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class InstallStatus:
    """Each problem comes with its fix, and is empty where there is none."""

    sources: tuple[str, ...]  # the files, or the plugin, whose hooks work
    project: str | None = None  # the project that they were installed for, if not for the user
    disabled: str = ""  # the agent is set to run no hooks
    broken: str = ""
    shortfall: str = ""  # hooks that the settings need, but that are not registered

    @property
    def registered(self) -> bool:
        return bool(self.sources)

    @property
    def problem(self) -> str:
        return self.disabled or self.broken or self.shortfall


@dataclass(frozen=True, slots=True)
class GatedRun:
    arguments: list[str]
    is_attended: bool


@dataclass(frozen=True, slots=True)
class MadeUpEdit:
    """The edit that `doctor` sends through a hook, after a prompt that doesn't ask for it."""

    session_id: str
    prompt: str
    file: Path  # at the top of its project
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class HookCalls:
    payloads: Sequence[Mapping[str, Any]]
    env: Mapping[str, str] = field(default_factory=dict)


class Setup(ABC):
    """An agent has a file for the user's hooks, and one for a project's. None is the user."""

    agent: str
    program: str
    title: str

    @abstractmethod
    def path(self, context: Context, project: str | None) -> Path: ...

    @abstractmethod
    def commands_in(self, path: Path) -> list[str]:
        """The commands of Compass's hooks there, from whichever installation."""

    @abstractmethod
    def is_complete(self, path: Path) -> bool:
        """Whether the file has every hook that the gate needs, for every tool."""

    @abstractmethod
    def register(self, path: Path) -> bool:
        """Returns whether the file changed."""

    @abstractmethod
    def unregister(self, path: Path) -> bool: ...

    @abstractmethod
    def switched_off(self, context: Context) -> Iterator[str]:
        """Each setting or variable by which the agent skips its hooks here."""

    @abstractmethod
    def hook_calls(self, edit: MadeUpEdit) -> HookCalls:
        """What the agent would send for this prompt and edit. The edit comes last."""

    def is_denial(self, reply: Mapping[str, Any]) -> bool:
        """Whether the agent would stop a call on this reply."""
        return object_in(reply, "hookSpecificOutput").get("permissionDecision") == "deny"

    def gated_run(self, context: Context, arguments: list[str]) -> GatedRun:
        """The agent's arguments for one run with the gate on, and no file changed."""
        raise CompassError(f"{self.title} can't be gated for a single run.")

    def message_in(self, reply: Mapping[str, Any]) -> str:
        """What the reply tells the user."""
        return text_in(reply, "systemMessage")

    def hook_env(self, context: Context) -> Mapping[str, str]:
        """The environment that the agent would give its hooks."""
        return context.env

    def is_present(self, context: Context) -> bool:
        on_path = shutil.which(self.program, path=context.env.get("PATH", os.defpath))
        return bool(on_path) or os.path.isdir(context.workspace.folder_of(self.agent))

    def untrusted(self, context: Context, paths: list[Path]) -> Iterator[str]:
        """Each approval that the hooks in these files lack, with how to give it."""
        return iter(())

    def install(self, context: Context, project: Path | None) -> Installed:
        path = self.path(context, str(project) if project else None)
        changed = self.register(path)
        advice = [f"Start {self.title} again to load them."] * changed
        if project:
            advice.append("They name local paths, so keep that file out of git.")
        warnings = (*self.switched_off(context), *self.untrusted(context, [path]))
        return Installed(path, changed, tuple(advice), warnings)

    def uninstall(self, context: Context, project: Path | None) -> Installed:
        path = self.path(context, str(project) if project else None)
        return Installed(path, self.unregister(path))

    def sources(self, context: Context) -> tuple[str, ...]:
        """The files, or the plugin, that register Compass here, even if they no longer work."""
        return tuple(map(str, self._registered(context)))

    def status(self, context: Context) -> InstallStatus:
        registered = self._registered(context)
        if not registered:
            return InstallStatus(())
        findings = (each for file in registered.items() for each in self._of_file(*file))
        return InstallStatus(
            sources=tuple(map(str, registered)),
            project=next(iter(registered.values())),
            disabled=next(self.switched_off(context), ""),
            broken=next((each.text for each in findings if each.level == "fault"), ""),
        )

    def diagnose(self, context: Context) -> Iterator[Diagnosis]:
        """Whether the agent will really run the hooks."""
        status, hooks = self.status(context), f"The hooks for {self.title}"
        if status.sources:
            yield Diagnosis("ok", f"{hooks} are registered in {' and '.join(status.sources)}.")
        elif not status.broken:
            fix = install_command(self.agent)
            yield Diagnosis("fault", f"{hooks} are not installed. Run `{fix}`.")
        yield from self._findings(context, status)

    def command_to_try(self, context: Context) -> str:
        """Never another than Compass's own: a repository could put any command in its files."""
        commands = (each for path in self._registered(context) for each in self.commands_in(path))
        return hook_command(self.agent, registered=next(commands, ""))

    def _findings(self, context: Context, status: InstallStatus) -> Iterator[Diagnosis]:
        if not (registered := self._registered(context)):
            return
        for path, project in registered.items():
            yield from self._of_file(path, project)
        for obstacle in (*self.switched_off(context), *self.untrusted(context, list(registered))):
            yield Diagnosis("fault", obstacle)

    def _registered(self, context: Context) -> dict[Path, str | None]:
        """Each file, with its project. In the home folder the two can be the same file."""
        found: dict[Path, str | None] = {}
        for project in (None, context.workspace.project):
            if self.commands_in(path := self.path(context, project)):
                found.setdefault(path, project)
        return found

    def _gone(self, path: Path, project: str | None) -> str:
        if gone := next(filter(None, map(missing_file, self.commands_in(path))), None):
            fix = install_command(self.agent, project)
            return f"The hooks in {path} need {gone}, which is gone. Run `{fix}`."
        return ""

    def _of_file(self, path: Path, project: str | None) -> Iterator[Diagnosis]:
        commands = self.commands_in(path)
        fix = f"Run `{install_command(self.agent, project)}`"
        if gone := self._gone(path, project):
            yield Diagnosis("fault", gone)
        elif not self.is_complete(path):
            yield Diagnosis("fault", f"Some hooks in {path} are missing or were edited. {fix}.")
        elif any(each != hook_command(self.agent, registered=each) for each in commands):
            yield Diagnosis(
                "warning",
                f"The hooks in {path} belong to another installation of Compass. "
                f"{fix} to use this one.",
            )


class GroupSetup(Setup):
    """For a file of events, groups and hooks.

    By default its hooks hear of every tool, so a new guard needs no new hook, and no new trust.
    """

    allows_comments = False

    @abstractmethod
    def hooks(self) -> Mapping[str, Mapping[str, Any]]:
        """Compass's hook for each event."""

    def entries(self, path: Path) -> list[HookEntry]:
        return list(entries_in(read_settings(path, self.allows_comments)))

    def commands_in(self, path: Path) -> list[str]:
        return [entry.command for entry in self.entries(path)]

    def is_complete(self, path: Path) -> bool:
        wanted = self.hooks()
        sound = {
            entry.event
            for entry in self.entries(path)
            if entry.event in wanted
            and entry.matcher in ("", "*")
            and entry.hook
            == with_users_changes({**wanted[entry.event], "command": entry.command}, entry.hook)
        }
        return sound == wanted.keys()

    def register(self, path: Path) -> bool:
        groups = {event: {"hooks": [hook]} for event, hook in self.hooks().items()}
        return replace_entries(path, groups, self.allows_comments)

    def unregister(self, path: Path) -> bool:
        return replace_entries(path, {}, self.allows_comments)


@contextmanager
def marking_gated_run(context: Context) -> Iterator[None]:
    """While this lasts, no dashboard tells the user that the project's hooks are missing."""
    marker = run_marker(context)
    private_folder(marker.parent.parent)
    private_folder(marker.parent)
    with locked(marker, shared=True):
        marker.touch()  # the status line looks again when this file changes
        try:
            yield
        finally:
            marker.touch()


def is_gated_run_live(context: Context) -> bool:
    return is_locked(run_marker(context))


def run_marker(context: Context) -> Path:
    name = hashlib.sha256(os.fsencode(context.workspace.project)).hexdigest()[:16]
    return context.config.state_folder / "up" / name
