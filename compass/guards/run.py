"""One event with all that a guard may consult. Each fact is worked out once, if it is asked for."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from itertools import islice

from compass.base.secrets import mask_secrets
from compass.base.text import printable
from compass.context import Context
from compass.effects.classify import effect_of
from compass.guards.definition.loading import rulebook
from compass.guards.definition.rulebook import Guard
from compass.guards.event import Firing, GuardEvent, LinesRead
from compass.guards.kinds.results import CheckResult
from compass.guards.paths import Globs
from compass.guards.state.ledger import Ledger, Tally
from compass.guards.state.log import log
from compass.guards.state.store import GuardStore, store_of
from compass.guards.views import CallView, files_printed, views_of
from compass.model.call import Action, EditFiles, ReadFile, RunShell
from compass.model.effect import Effect
from compass.shell import likely_commands, simple_commands
from compass.shell.analysis import UNPARSED

Argv = tuple[str, ...]

# For all of an event's guards. A call's hook must still have time to wait for the user.
_SECONDS = {"before": 45.0, "manual": 3600.0}
_OTHER_SECONDS = 300.0


class GuardRun:
    def __init__(
        self,
        event: GuardEvent,
        context: Context,
        *,
        copy: GuardStore | None = None,
        hurried: bool = False,
    ) -> None:
        """With a copy of the store it is a dry run. A hurried run has no time for commands."""
        self.event = event
        self.context = context
        self.workspace = context.workspace
        self.book = rulebook(context.config)
        self.dry_run = copy is not None
        self.store = copy or store_of(context)
        self.session_notes = self.store.session_notes(event.session_id)
        self.firings: list[Firing] = []
        self.for_agent: list[str] = []
        self.for_user: list[str] = []
        self.requested = False
        self.matched: list[CallView] = []  # those that the guard being judged applies to
        self.results: dict[int, CheckResult] = {}  # by a check's `id`: a borrowed one runs once
        seconds = 0 if hurried else _SECONDS.get(event.name, _OTHER_SECONDS)
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @cached_property
    def ledger(self) -> Ledger:
        return self.store.ledger(self.event.session_id)

    @contextmanager
    def editing(self) -> Iterator[Ledger]:
        with self.store.editing(self.event.session_id) as ledger:
            self.ledger = ledger
            yield ledger

    def log(self, kind: str, **fields: object) -> None:
        if not self.dry_run:
            log(self.context, self.event.session_id, kind, **fields)

    def tell_once(self, key: str, message: str) -> None:
        """The user hears of it once a session, and in every audit."""
        is_audit = self.event.name == "manual"
        if message not in self.for_user and (is_audit or self.session_notes.change(key, True)):
            self.for_user.append(message)

    def tell_of_limit(self, words: str) -> None:
        """`words` complete "Compass's guards …"."""
        message = mask_secrets(printable(f"Compass's guards {words}."))
        self.tell_once(message, message)

    def find(
        self, globs: Globs, session_id: str | None = None, most: int | None = None
    ) -> Iterator[str]:
        found = globs.find(self.workspace, session_id, self.tell_of_limit)
        yield from islice(found, most)
        if next(found, None):
            names = ", ".join(globs.sources)
            self.tell_of_limit(f"use only the first {most:,} files that match {names}")

    def tally(self, guard: Guard) -> Tally:
        return self.ledger.tally(guard.id)

    @cached_property
    def tool(self) -> str:
        return self.event.call.tool if self.event.call else ""

    @property
    def action(self) -> Action | None:
        return self.event.call.action if self.event.call else None

    @cached_property
    def commands(self) -> tuple[Argv, ...]:
        """Each command that the call runs. `sudo rm x` is there both whole and as `rm x`.

        A line that doesn't parse may still run in part, so its likely commands stand in.
        """
        if commands := self._commands(wrappers=True):
            return commands
        if self.event.call is None or UNPARSED not in self.shell_effect.targets:
            return ()
        return likely_commands(self.event.call.command)

    @cached_property
    def inner_commands(self) -> tuple[Argv, ...]:
        return self._commands(wrappers=False)

    def _commands(self, *, wrappers: bool) -> tuple[Argv, ...]:
        if not isinstance(action := self.action, RunShell):
            return ()
        return simple_commands(
            action.command, wrappers=wrappers, is_posix=action.dialect == "posix"
        )

    @cached_property
    def shell_effect(self) -> Effect:
        if self.event.call is None or not isinstance(self.action, RunShell):
            return Effect("read")
        return effect_of(self.event.call, self.workspace, self.context.settings)

    @cached_property
    def views(self) -> list[CallView]:
        """Never empty: an event with no call has one that shows nothing."""
        if self.event.call is None:
            return [CallView()]
        named = (target.name for target in self.shell_effect.targets if target.is_path)
        written = tuple(dict.fromkeys((*named, *self.event.also_changed)))
        return views_of(self.event.call, self._folder, written)

    @cached_property
    def tools(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for view in self.views for name in view.tools))

    @cached_property
    def paths(self) -> tuple[str, ...]:
        """The files that the call names, or those that its command writes."""
        return tuple(dict.fromkeys(path for view in self.views for path in view.paths))

    @cached_property
    def real_paths(self) -> tuple[str, ...]:
        return tuple(map(os.path.realpath, self.paths))

    @property
    def written(self) -> tuple[str, ...]:
        return self.paths if isinstance(self.action, EditFiles | RunShell) else ()

    @cached_property
    def files_read(self) -> list[tuple[str, LinesRead]]:
        """By their real paths. Empty for a call that does anything else besides."""
        if isinstance(self.action, ReadFile):
            return [(path, self.event.lines_read or LinesRead()) for path in self.real_paths]
        command = self.event.call.command if self.event.call else ""
        return files_printed(command, self.inner_commands, self._folder)

    @property
    def _folder(self) -> str:
        call_folder = self.event.call.cwd if self.event.call else ""
        return os.path.join(self.workspace.project, call_folder or self.event.cwd)
