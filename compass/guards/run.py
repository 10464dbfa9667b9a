"""One event with all that a guard may consult. Each fact is worked out once, if it is asked for."""

import os
import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

from compass.authorship.authors import RecordedAuthors
from compass.authorship.snapshot import snapshots_of
from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.base.state import cached_property
from compass.base.text import printable
from compass.context import Context
from compass.effects.classify import effect_of
from compass.guards.definition.loading import rulebook
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import EventName
from compass.guards.paths import FileGlobs
from compass.guards.results import CheckResult, Firing
from compass.guards.store import GuardStore, Ledger, Tally, log, store_of
from compass.model.call import Action, Call, EditFiles, FileEdit, ReadFile, RunShell
from compass.model.call_format import GATED_TOOLS
from compass.model.conversation import chat_answer
from compass.model.effect import Effect
from compass.model.event import (
    AfterCall,
    Agent,
    BeforeCall,
    CallEvent,
    CallResult,
    Event,
    Prompted,
    Started,
    Stopped,
)
from compass.shell import likely_commands, simple_commands
from compass.shell.analysis import UNPARSED

_NOT_SHOWN_WHOLE = re.compile(r"[|>`]|[$<]\(")
_LINES = {
    "cat": re.compile(r"()()(?:-[nbA] )?"),
    "head": re.compile(r"()(?:-n ?|-)(\d{1,9}) "),
    "sed": re.compile(r"-n (\d{1,9}),(?:(\d{1,9})|\$)p "),
}

Argv = tuple[str, ...]

# For all of an event's guards. A call's hook must still have time to wait for the user.
_SECONDS = {"before": 45.0, "manual": 3600.0}
_OTHER_SECONDS = 300.0
_SNAPSHOT_SECONDS = 2.0
_SLASH_COMMAND = re.compile(r"/([\w:-]{1,100})(?!\S)")


class LinesRead(NamedTuple):
    first: int = 1
    length: int | None = None  # None: to the end of the file


@dataclass(frozen=True, slots=True)
class CallView:
    """What conditions are tried on: a call, or one file of a call that edits several."""

    tools: tuple[str, ...] = ()  # its own name, and the one that guards have for its kind
    searched: Mapping[str, Any] = field(default_factory=dict)  # the arguments that hold its text
    arguments: Mapping[str, Any] = field(default_factory=dict)  # those, and the agent's own
    paths: tuple[str, ...] = ()


def views_of(call: Call, cwd: str, written: tuple[str, ...]) -> list[CallView]:
    """`written` are the files that a command changes."""

    def view(kind: str, spelled: Mapping[str, Any], *names: str) -> CallView:
        paths = tuple(os.path.normpath(os.path.join(cwd, name)) for name in names if name)
        # A patch may go by the name `Edit`, without that tool's arguments.
        if call.tool in (*GATED_TOOLS, "Read") and _has_usual_arguments(call):
            kind, spelled = call.tool, call.arguments
        tools = tuple(dict.fromkeys([call.tool, kind]))
        return CallView(tools, spelled, {**call.arguments, **spelled}, paths or written)

    match call.action:
        case RunShell(command, dialect, description):
            kind = "Bash" if dialect == "posix" else "PowerShell"
            return [view(kind, {"command": command, "description": description})]
        case ReadFile(path):
            return [view("Read", {"file_path": path}, path)]
    views = [view(*_spelled(edit), edit.path, edit.moved_to) for edit in call.edits]
    return views or [view(call.tool, call.arguments)]


def _has_usual_arguments(call: Call) -> bool:
    names = ("command",) if isinstance(call.action, RunShell) else ("file_path", "notebook_path")
    return any(name in call.arguments for name in names)


def _spelled(edit: FileEdit) -> tuple[str, dict[str, Any]]:
    new = "\n".join(part.new for part in edit.replacements)
    if edit.kind == "write":
        return "Write", {"file_path": edit.path, "content": new}
    old = "\n".join(part.old or "" for part in edit.replacements)
    return "Edit", {"file_path": edit.path, "old_string": old, "new_string": new}


def files_printed(
    command: str, commands: Sequence[Sequence[str]], cwd: str
) -> list[tuple[str, LinesRead]]:
    """What a line shows that only prints files, for an agent that has no tool for reading."""
    printed = []
    for program, *words in filter(None, commands):
        if program == "cd" and words:
            cwd = os.path.join(cwd, words[0])
            continue
        names, lines = _printed_by(program, words)
        if not names:
            return []
        printed += [(os.path.realpath(os.path.join(cwd, name)), lines) for name in names]
    return [] if _NOT_SHOWN_WHOLE.search(command) else printed


def _printed_by(program: str, words: list[str]) -> tuple[list[str], LinesRead]:
    found = _LINES[program].match(" ".join(words)) if program in _LINES else None
    if found is None:
        return [], LinesRead()
    names, first = words[found[0].count(" ") :], int(found[1] or 1)
    if not names or names[0].startswith("-") or (names[1:] and program == "sed"):
        return [], LinesRead()
    return names, LinesRead(first, max(int(found[2]) - first + 1, 0) if found[2] else None)


@dataclass
class Rehearsal:
    """What the events of a dry run change, in place of anything that lasts."""

    store: GuardStore
    changed: list[str] = field(default_factory=list)


def moment_of(event: Event) -> EventName | None:
    """What guards call it. None for an event that they have no part in."""
    match event:
        case CallEvent() if not event.call.tool:
            raise CompassError("the event has no tool_name")
        case Started():
            return "start"
        case Prompted() if event.words is not None or chat_answer(event.text):
            return "prompt"
        case BeforeCall():
            return "before"
        case AfterCall(succeeded=True, result=CallResult()):
            return "after"
        case Stopped():
            return "stop"
    return None


class GuardRun:
    def __init__(
        self,
        event: Event,
        context: Context,
        *,
        agent: Agent | None = None,
        mid_turn: bool = False,
        rehearsal: Rehearsal | None = None,
        hurried: bool = False,
    ) -> None:
        """A hurried run has no time for commands."""
        self.event = event
        self.moment = moment_of(event) or "manual"
        self.session_id = printable(event.session.id)
        self.subagent = printable(event.session.subagent or "")
        self.call = event.call if isinstance(event, CallEvent) else None
        self.result = (event.result if isinstance(event, AfterCall) else None) or CallResult()
        self.is_continuing = isinstance(event, Stopped) and event.continuing
        self.agent = agent
        self.mid_turn = mid_turn  # said of a prompt
        self._sessions_context = context
        self.context = context = context.for_guards()
        self.workspace = context.workspace
        self.book = rulebook(context.config)
        self.rehearsal = rehearsal
        self.store = rehearsal.store if rehearsal else store_of(context)
        self.session_notes = self.store.session_notes(self.session_id)
        self.firings: list[Firing] = []
        self.for_agent: list[str] = []
        self.for_user: list[str] = []
        self.requested = False
        self.matched: list[CallView] = []  # those that the guard being judged applies to
        self.results: dict[int, CheckResult] = {}  # by a check's `id`: a borrowed one runs once
        seconds = 0 if hurried else _SECONDS.get(self.moment, _OTHER_SECONDS)
        self._deadline = time.monotonic() + seconds

    @property
    def dry_run(self) -> bool:
        return self.rehearsal is not None

    @property
    def text(self) -> str:
        """The user's prompt or answer, or the agent's last message."""
        if isinstance(self.event, Prompted):
            return self.event.text.strip()
        return self.event.text if isinstance(self.event, Stopped) else self.result.answer

    @property
    def skill(self) -> str:
        if isinstance(self.event, Prompted) and (command := _SLASH_COMMAND.match(self.text)):
            return command[1]
        return self.result.skill

    @cached_property
    def authors(self) -> RecordedAuthors:
        """What a script changed is known only from a snapshot, which a stop waits for."""
        context = self._sessions_context
        store = context.storage.changes
        if self.moment == "stop" and (calls := store.unchecked_calls(self.session_id)):
            since = max(call.ended or 0 for call in calls)
            snapshot = snapshots_of(context).request(context, since, whole=False)
            snapshot.wait(_SNAPSHOT_SECONDS)
        return RecordedAuthors(context, self.session_id)

    @cached_property
    def just_changed(self) -> tuple[str, ...]:
        """What authorship hasn't heard of: this very call's files, and those of a dry run."""
        rehearsed = self.rehearsal.changed if self.rehearsal else ()
        return (*rehearsed, *(self.real_paths if self.moment == "after" and self.written else ()))

    @cached_property
    def changed(self) -> dict[str, None]:
        """The files that the session's calls have changed."""
        return dict.fromkeys((*self.authors.changed(), *self.just_changed))

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    @cached_property
    def ledger(self) -> Ledger:
        return self.store.ledger(self.session_id)

    @contextmanager
    def editing(self) -> Iterator[Ledger]:
        with self.store.editing(self.session_id) as ledger:
            self.ledger = ledger
            yield ledger

    def log(self, kind: str, **fields: object) -> None:
        if not self.dry_run:
            log(self.context, self.session_id, kind, **fields)

    def tell_once(self, key: str, message: str) -> None:
        """The user hears of it once a session, and in every audit."""
        is_audit = self.moment == "manual"
        if message not in self.for_user and (is_audit or self.session_notes.change(key, True)):
            self.for_user.append(message)

    def tell_of_limit(self, words: str) -> None:
        """`words` complete "Compass's guards …"."""
        message = mask_secrets(printable(f"Compass's guards {words}."))
        self.tell_once(message, message)

    def find(
        self, globs: FileGlobs, session_id: str | None = None, most: int | None = None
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
        return self.call.tool if self.call else ""

    @property
    def action(self) -> Action | None:
        return self.call.action if self.call else None

    @cached_property
    def commands(self) -> tuple[Argv, ...]:
        """Each command that the call runs. `sudo rm x` is there both whole and as `rm x`.

        A line that doesn't parse may still run in part, so its likely commands stand in.
        """
        if commands := self._commands(wrappers=True):
            return commands
        if self.call is None or UNPARSED not in self.shell_effect.targets:
            return ()
        return likely_commands(self.call.command)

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
        if self.call is None or not isinstance(self.action, RunShell):
            return Effect("read")
        return effect_of(self.call, self.workspace, self.context.settings)

    @cached_property
    def views(self) -> list[CallView]:
        """Never empty: an event with no call has one that shows nothing."""
        if self.call is None:
            return [CallView()]
        named = (target.name for target in self.shell_effect.targets if target.is_path)
        written = tuple(dict.fromkeys((*named, *self.result.also_changed)))
        return views_of(self.call, self._folder, written)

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
            return [(path, LinesRead(*self.result.lines_read or ())) for path in self.real_paths]
        command = self.call.command if self.call else ""
        return files_printed(command, self.inner_commands, self._folder)

    @property
    def _folder(self) -> str:
        folder = (self.call.cwd if self.call else "") or self.event.session.cwd
        return os.path.join(self._sessions_context.workspace.project, folder)
