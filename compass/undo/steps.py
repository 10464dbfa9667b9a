"""From an id to the changes that it stands for, one file at a time."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from compass.authorship.expiry import eviction_note
from compass.base.errors import CompassError
from compass.base.state import cached_property
from compass.context import Context
from compass.model.turn import Cause, FileChange
from compass.model.workspace import Workspace, is_within
from compass.store.change_rows import CallRow, ChangeRow, TurnRow
from compass.store.changes import ChangeStore
from compass.store.versions import Version, kind_of_change

_SHORTEST_ID = 4
_LEAST_SURE_FIRST: tuple[Cause, ...] = ("shared", "background", "unexplained", "call")


@dataclass(frozen=True)
class Span:
    """A turn, one of its calls, or a turn with the session's later ones."""

    store: ChangeStore
    turn: TurnRow
    call: CallRow | None = None
    later: Sequence[TurnRow] = ()

    @property
    def id(self) -> str:
        return self.call.id if self.call else self.turn.id

    @property
    def turns(self) -> list[TurnRow]:
        return [self.turn, *self.later]

    @property
    def began(self) -> float:
        return self.call.began if self.call else self.turn.started

    def workspace(self, context: Context) -> Workspace:
        return replace(context.workspace, project=self.turn.project)

    def with_later_turns(self) -> "Span":
        if self.turn.kind != "turn":
            raise CompassError(f"{self.id} is an undo. --since takes a turn's id.")
        return Span(self.store, self.turn, later=self.store.later_turns(self.turn))

    @cached_property
    def calls(self) -> dict[str, CallRow]:
        """All of its turns', by id."""
        return {call.id: call for turn in self.turns for call in self.store.calls_of(turn.id)}

    @cached_property
    def all_steps(self) -> list[ChangeRow]:
        """Of its whole turns, oldest first."""
        return [step for turn in self.turns for step in self._steps_of(turn)]

    @cached_property
    def steps(self) -> list[ChangeRow]:
        if self.call is None:
            return self.all_steps
        return [step for step in self.all_steps if step.write == self.call.id]

    @property
    def standing_steps(self) -> list[ChangeRow]:
        return [step for step in self.steps if not step.undone]

    def _steps_of(self, turn: TurnRow) -> list[ChangeRow]:
        steps = [
            self._as_known(change)
            for change in self.store.changes_of(turn.id)
            if change.before != change.after
            and change.cause != "hunk"
            and (change.cause != "unexplained" or change.at <= turn.last_at)
        ]
        return steps + _less_undone_hunks(steps, self.store.undone_hunks(turn.id))

    def _as_known(self, change: ChangeRow) -> ChangeRow:
        """A call that was never reported may not have run. Still, no harm comes of restoring."""
        call = self.calls.get(change.write)
        is_unsure = call and not call.reported and change.cause == "call" and change.after.exists
        return replace(change, cause="unexplained") if is_unsure else change


def _less_undone_hunks(steps: Sequence[ChangeRow], hunks: Sequence[ChangeRow]) -> list[ChangeRow]:
    """Each goes on from the last step of its file, and is undone with that."""
    last = {step.path: step for step in steps} if hunks else {}
    return [
        replace(last[hunk.path], before=hunk.before, after=hunk.after, brought=False)
        for hunk in hunks
        if hunk.path in last
    ]


@dataclass(frozen=True, slots=True)
class FileSteps:
    """What happened to one path, oldest first."""

    path: str
    steps: Sequence[ChangeRow]

    @property
    def before(self) -> Version:
        return self.steps[0].before

    @property
    def after(self) -> Version:
        return self.steps[-1].after

    @property
    def is_folder(self) -> bool:
        return all(side.is_folder or not side.exists for side in (self.before, self.after))

    @property
    def last_call(self) -> str:
        """Its id, or empty where no call changed the file."""
        return next((step.write for step in reversed(self.steps) if step.write), "")

    @property
    def cause(self) -> Cause:
        causes = {step.cause for step in self.steps}
        for one, two in pairwise(self.steps):
            if not (one.undone or one.after.may_equal(two.before)):
                causes.add("unexplained")
        return next(cause for cause in _LEAST_SURE_FIRST if cause in causes)

    def shown(self, workspace: Workspace) -> str:
        return workspace.shorten(self.path) + "/" * self.is_folder

    def as_change(
        self, workspace: Workspace, calls: Mapping[str, CallRow], has_copies: bool
    ) -> FileChange:
        own = [calls[step.write] for step in self.steps if step.write in calls]
        return FileChange(
            self.shown(workspace),
            kind_of_change(self.before, self.after),
            self.cause,
            tuple(dict.fromkeys(call.key or call.id for call in own)),
            saved=self.before.is_saved and has_copies,
            undone=all(step.undone for step in self.steps),
            made_by=own[-1].summary if own else "",
        )


def by_file(steps: Iterable[ChangeRow], *, from_first_call: bool = True) -> list[FileSteps]:
    """What changed in a file before the agent touched it is most likely the user's, and stays."""
    grouped = defaultdict(list)
    for step in steps:
        grouped[step.path].append(step)
    files = []
    # The files of a deleted repository's `.git` would crowd out its work.
    for path, own in sorted(grouped.items(), key=lambda item: ("/.git/" in item[0], item[0])):
        first = next((i for i, step in enumerate(own) if step.write and from_first_call), 0)
        if own[first].before != own[-1].after:
            files.append(FileSteps(path, own[first:]))
    return files


def worth_showing(files: Sequence[FileSteps]) -> list[FileSteps]:
    """A folder goes without saying where something in it is shown."""
    parents = {os.path.dirname(file.path) for file in files}
    return [f for f in files if not (f.is_folder and f.before.is_saved and f.path in parents)]


def chosen(
    files: Sequence[FileSteps], paths: Collection[str], workspace: Workspace
) -> list[FileSteps]:
    """The files at or under these paths, each of which must name some."""
    wanted = {path: absolute(path, workspace) for path in paths}
    for path, whole in wanted.items():
        if not any(is_within(file.path, whole) for file in files):
            raise CompassError(f"{path} isn't among its changes. `compass turns` lists them.")
    return [f for f in files if not paths or any(is_within(f.path, p) for p in wanted.values())]


def latest_spans(context: Context, paths: Collection[str]) -> Iterator[Span]:
    """The project's turns in which a call changed a file, or all of these changed. Newest first."""
    store, workspace = context.storage.changes, context.workspace
    wanted = [absolute(path, workspace) for path in paths]
    for turn in store.recent_turns(workspace.project):
        files = by_file((span := Span(store, turn)).steps)
        has_them = all(any(is_within(file.path, path) for file in files) for path in wanted)
        if has_them and (wanted or _may_be_its_work(span, files)):
            yield span


def _may_be_its_work(span: Span, files: Sequence[FileSteps]) -> bool:
    if any(file.last_call or file.cause == "background" for file in files):
        return True
    return bool(files and span.store.notes(span.turn.id, call=""))  # it may have missed calls


def no_such_turn(context: Context, paths: Collection[str]) -> CompassError:
    names = " and ".join(map(context.workspace.shorten, paths))
    reason = f"No turn in {context.workspace.project} has changed {names or 'a file'}."
    return CompassError(f"{reason} {eviction_note(context)}".strip())


def find_span(context: Context, id: str) -> Span | None:
    """By a turn's or a write's id, the start of one, or a check's key."""
    store, id = context.storage.changes, id.strip().lower()
    if len(id) < _SHORTEST_ID or not id.isalnum():
        return None
    spans = [Span(store, turn) for turn in store.turns_with_id_from(id)]
    for call in store.calls_named(id) or _keyless_call(context, id):
        if turn := store.turn(call.turn):
            spans.append(Span(store, turn, call))
    if len(spans) > 1:
        raise CompassError(f"More than one id starts with {id}. Give more of it.")
    return spans[0] if spans else None


def span_of(context: Context, id: str, since: bool = False) -> Span:
    if span := find_span(context, id):
        return span.with_later_turns() if since else span
    reason = (
        f"Nothing is saved under the id {id}. It may have expired, or be a write that never ran. "
        "`compass turns` lists the ids."
    )
    raise CompassError(f"{reason} {eviction_note(context)}".strip())


def absolute(path: str, workspace: Workspace) -> str:
    if path == "~" or path.startswith("~/"):
        path = workspace.home + path[1:]
    return os.path.normpath(os.path.join(workspace.project, path))


def _keyless_call(context: Context, key: str) -> list[CallRow]:
    """By the agent's id for it: for a call of format 1, or the check of what a command changed."""
    check = context.storage.history.by_key(key)
    calls = context.storage.changes.calls_of(check.turn) if check else []
    return [c for c in calls if check and c.call_id == check.tool_use_id][-1:]
