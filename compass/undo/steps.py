"""From an id to the changes that it stands for, one file at a time."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from compass.base.errors import CompassError
from compass.context import Context, open_context
from compass.model.turn import Cause, FileChange
from compass.model.workspace import Workspace, is_within
from compass.store.changes import ChangeRow, SnapshotStore, TurnRow, WriteRow, store_in
from compass.store.history.table import History
from compass.store.versions import Version, kind_of_change

_SHORTEST_ID = 4
_LEAST_SURE_FIRST: tuple[Cause, ...] = ("shared", "background", "unexplained", "call")


@dataclass(frozen=True, slots=True)
class TurnSpan:
    """A whole turn, or one of its writes."""

    turn: TurnRow
    write: WriteRow | None = None

    @property
    def id(self) -> str:
        return self.write.id if self.write else self.turn.id

    def workspace(self, context: Context) -> Workspace:
        return replace(context.workspace, project=self.turn.project)

    def steps(self, store: SnapshotStore) -> list[ChangeRow]:
        rows = store.changes(
            "turn = ?1 AND before != after AND (cause != 'unexplained' OR at <= ?2)",
            *(self.turn.id, self.turn.last_at),
        )
        silent = {write.id for write in store.writes("turn = ? AND NOT reported", self.turn.id)}
        return [
            # The call may never have run.
            replace(row, cause="unexplained")
            if row.write in silent and row.cause == "call"
            else row
            for row in rows
            if self.write is None or row.write == self.write.id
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
    def cause(self) -> Cause:
        causes = {step.cause for step in self.steps}
        pairs = zip(self.steps, self.steps[1:], strict=False)
        if any(not (one.undone or one.after.may_equal(two.before)) for one, two in pairs):
            causes.add("unexplained")
        return next(cause for cause in _LEAST_SURE_FIRST if cause in causes)

    def shown(self, workspace: Workspace) -> str:
        return workspace.shorten(self.path) + "/" * self.is_folder

    def as_change(self, workspace: Workspace, keys: dict[str, str]) -> FileChange:
        writes = dict.fromkeys(keys[step.write] for step in self.steps if step.write in keys)
        return FileChange(
            self.shown(workspace),
            kind_of_change(self.before, self.after),
            self.cause,
            tuple(writes),
            saved=self.before.is_saved,
            undone=all(step.undone for step in self.steps),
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
    wanted = {path: _absolute(path, workspace) for path in paths}
    for path, absolute in wanted.items():
        if not any(is_within(file.path, absolute) for file in files):
            raise CompassError(f"{path} isn't among its changes. `compass turns` lists them.")
    return [f for f in files if not paths or any(is_within(f.path, p) for p in wanted.values())]


def in_project(context: Context, project: str) -> Context:
    """With that project's settings, and the same store."""
    if project == context.workspace.project:
        return context
    return replace(open_context(context.env, project, remember=False), storage=context.storage)


def latest_spans(context: Context, paths: Collection[str]) -> Iterator[TurnSpan]:
    """This project's turns that changed a file, or all of these paths, newest first."""
    store, workspace = store_in(context.storage.path), context.workspace
    wanted = [_absolute(path, workspace) for path in paths]
    for turn in store.turns(
        "project = ? AND kind = 'turn' ORDER BY started DESC", workspace.project
    ):
        files = by_file((span := TurnSpan(turn)).steps(store))
        if files and all(any(is_within(file.path, path) for file in files) for path in wanted):
            yield span


def no_such_turn(context: Context, paths: Collection[str]) -> CompassError:
    names = " and ".join(map(context.workspace.shorten, paths))
    return CompassError(f"No turn in {context.workspace.project} has changed {names or 'a file'}.")


def find_span(context: Context, id: str) -> TurnSpan | None:
    """By a turn's or a write's id, the start of one, or a record's key."""
    store, id = store_in(context.storage.path), id.strip().lower()
    if len(id) < _SHORTEST_ID or not id.isalnum():
        return None
    starts = "id >= ?1 AND id < ?1 || 'g'"
    spans, writes = [TurnSpan(turn) for turn in store.turns(starts, id)], store.writes(starts, id)
    if not (spans or writes) and (record := History(context.storage.database).by_key(id)):
        writes = store.writes("turn = ? AND call_id = ?", record.turn, record.tool_use_id)
        writes = [write for write in writes if write.began >= record.at - 1][:1] or writes[-1:]
    spans += [
        TurnSpan(turn, write) for write in writes for turn in store.turns("id = ?", write.turn)
    ]
    if len(spans) > 1:
        raise CompassError(f"More than one id starts with {id}. Give more of it.")
    return spans[0] if spans else None


def span_of(context: Context, id: str) -> TurnSpan:
    if span := find_span(context, id):
        return span
    raise CompassError(
        f"Nothing is saved under the id {id}. It may have expired, or be a write that never ran. "
        "`compass turns` lists the ids."
    )


def _absolute(path: str, workspace: Workspace) -> str:
    if path == "~" or path.startswith("~/"):
        path = workspace.home + path[1:]
    return os.path.normpath(os.path.join(workspace.project, path))
