"""What `install`, `uninstall` and `doctor` need to know of one agent."""

import os
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

from compass.base.fields import text_in
from compass.context import Context
from compass.hooks.install.command import hook_command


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
    """A `project` of None stands for the user's own files."""

    agent: str
    program: str

    @abstractmethod
    def install(self, context: Context, project: Path | None) -> Installed: ...

    @abstractmethod
    def uninstall(self, context: Context, project: Path | None) -> Installed: ...

    @abstractmethod
    def sources(self, context: Context) -> tuple[str, ...]:
        """The files, or the plugin, that register Compass here, even if they no longer work."""

    @abstractmethod
    def diagnose(self, context: Context) -> Iterator[Diagnosis]:
        """Whether the agent will really run the hooks."""

    @abstractmethod
    def hook_calls(self, edit: MadeUpEdit) -> HookCalls:
        """What the agent would send for this prompt and edit. The edit comes last."""

    @abstractmethod
    def is_denial(self, reply: Mapping[str, Any]) -> bool:
        """Whether the agent would stop a call on this reply."""

    def message_in(self, reply: Mapping[str, Any]) -> str:
        """What the reply tells the user."""
        return text_in(reply, "systemMessage")

    def command_to_try(self, context: Context) -> str:
        """Never one from the project's files: a repository could put any command there."""
        return hook_command(self.agent)

    def hook_env(self, context: Context) -> Mapping[str, str]:
        """The environment that the agent would give its hooks."""
        return context.env

    def is_present(self, context: Context) -> bool:
        on_path = shutil.which(self.program, path=context.env.get("PATH", os.defpath))
        return bool(on_path) or os.path.isdir(context.workspace.folder_of(self.agent))
