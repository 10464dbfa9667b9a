"""Deciding, file by file, what an undo may put back."""

import os
import stat
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from compass.context import Context
from compass.snapshots.restore import CHANGED_SINCE, peek
from compass.snapshots.steps import FileSteps, TurnSpan, by_file, chosen, worth_showing
from compass.snapshots.store import store_in
from compass.snapshots.values import CAUSE_NOTES, LeftAlone, Restore
from compass.snapshots.versions import ABSENT, Version, status_of, unread

_NEW_FOLDER = Version(stat.S_IFDIR | 0o755)


class Swap(NamedTuple):
    now: Version
    wanted: Version


class _Refusal(NamedTuple):
    reason: str
    forcible: bool = False


class Planner:
    def __init__(
        self, context: Context, span: TurnSpan, paths: Collection[str], force: bool
    ) -> None:
        self.swaps: dict[str, Swap] = {}
        self.in_place: list[str] = []  # already as they were
        self.restores: dict[str, Restore] = {}  # the swaps that are worth showing
        self.left: list[LeftAlone] = []
        self._store, self._span, self._force = store_in(context.storage.path), span, force
        self._undo, self._workspace = context.settings.undo, span.workspace(context)
        self._room = (self._undo.max_mb << 20) // 2
        self._steps = span.steps(self._store)
        self._deleted_tops = {  # and whether an interrupted undo has begun on each
            step.path: bool(step.undone)
            for step in self._steps
            if step.path.endswith("/.git") and not step.after.exists
        }
        self._by_others = self._changes_of_other_sessions()
        picked = chosen(by_file(self._steps, from_first_call=False), paths, self._workspace)
        reach = {path for file in picked for path in (file.path, *_parents(file.path))}
        live = (step for step in self._steps if not step.undone and step.path in reach)
        self._decide(by_file(live, from_first_call=not force))

    def _decide(self, files: list[FileSteps]) -> None:
        shown = {file.path for file in worth_showing(files)}
        refusals = {}
        for file in sorted(files, key=lambda file: file.path.split("/")):
            now = peek(file.path, self._undo.max_file_mb << 20)
            is_remade = now.is_folder and file.before.is_folder and not file.after.is_folder
            if now == file.before or is_remade:
                self.in_place.append(file.path)
            elif refusal := self._refusal(file, now):
                refusals[file.path] = refusal
            else:
                self.swaps |= dict.fromkeys(self._missing(file), Swap(ABSENT, _NEW_FOLDER))
                self.swaps[file.path] = Swap(now, file.before)
        for path in sorted(self.swaps, reverse=True):
            if self._holds_other_files(path):
                del self.swaps[path]
                refusals[path] = _Refusal("the folder holds other files")
        for file in (file for file in files if file.path in shown):
            if swap := self.swaps.get(file.path):
                self.restores[file.path] = self._restore(file, swap)
            elif refusal := refusals.get(file.path):
                self.left.append(LeftAlone(file.shown(self._workspace), *refusal))

    def _refusal(self, file: FileSteps, now: Version) -> _Refusal | None:
        is_unchanged = _is_unchanged(file, now)
        if reason := self._obstacle(file, now):
            return _Refusal(reason)
        for at, turn in self._by_others.get(file.path, ()):
            if file.steps[0].at < at and (at < file.steps[-1].at or not is_unchanged):
                return _Refusal(f"another session has changed it too: undo its turn {turn} first")
        if not self._force and file.cause in ("shared", "background"):
            return _Refusal(CAUSE_NOTES[file.cause], forcible=True)
        if not self._force and not is_unchanged:
            return _Refusal(CHANGED_SINCE, forcible=True)
        if now.size > self._room:
            return _Refusal(f"a copy of it wouldn't fit in undo.max_mb, {self._undo.max_mb:,} MB")
        self._room -= now.size
        return None

    def _obstacle(self, file: FileSteps, now: Version) -> str:
        wanted = file.before
        if not wanted.is_saved:
            return "its earlier content wasn't saved"
        if wanted.object_id and not self._store.objects().has(wanted.object_id):
            return "its saved copy is gone"
        if not now.is_saved:
            limit = self._undo.max_file_mb
            is_large = now.size > limit << 20
            cause = f"is over undo.max_file_mb, {limit} MB" if is_large else "can't be read"
            return f"what is there now {cause}, so it couldn't be had back"
        if "/.git/" in f"{file.path}/" and (now.exists or not self._lost_repository(file.path)):
            return "undo changes nothing in .git"
        for parent in _parents(file.path) if wanted.exists else ():
            if parent in self.swaps:
                return "" if self.swaps[parent].wanted.is_folder else "its folder is to be removed"
            if os.path.lexists(parent) and (os.path.islink(parent) or not os.path.isdir(parent)):
                return "a link or a file has taken its folder's place"
        return ""

    def _lost_repository(self, path: str) -> bool:
        """A `.git` that was deleted whole may come back, but none that is in use is touched."""
        top = f"{path}/".partition("/.git/")[0] + "/.git"
        if top not in self._deleted_tops:
            return False
        return self._deleted_tops[top] or not os.path.lexists(top)

    def _missing(self, file: FileSteps) -> Iterator[str]:
        for parent in _parents(file.path) if file.before.exists else ():
            if parent in self.swaps or os.path.lexists(parent):
                return
            yield parent

    def _holds_other_files(self, path: str) -> bool:
        now, wanted = self.swaps[path]
        if not now.is_folder or wanted.is_folder:
            return False
        try:
            inside = [self.swaps.get(f"{path}/{name}") for name in os.listdir(path)]
        except OSError:
            return True
        return any(swap is None or swap.wanted.exists for swap in inside)

    def _restore(self, file: FileSteps, swap: Swap) -> Restore:
        note = CAUSE_NOTES[file.cause] if _is_unchanged(file, swap.now) else CHANGED_SINCE
        if not swap.wanted.exists:
            return Restore(file.shown(self._workspace), "remove", note)
        return Restore(
            file.shown(self._workspace), "revert" if swap.now.exists else "restore", note
        )

    def _changes_of_other_sessions(self) -> Mapping[str, list[tuple[float, str]]]:
        turn, found = self._span.turn, dict[str, list[tuple[float, str]]]()
        others = "SELECT id FROM turns WHERE kind = 'turn' AND session != ?1 AND last_at >= ?2"
        for change in self._store.changes(
            f"turn IN ({others}) AND cause = 'call' AND undone = '' AND before != after",
            *(turn.session, turn.started),
        ):
            found.setdefault(change.path, []).insert(0, (change.at, change.turn))
        return found


def _is_unchanged(file: FileSteps, now: Version) -> bool:
    if now == file.after or (now.is_folder and file.after.is_folder):
        return True
    status = None if file.after.is_saved else status_of(file.path)
    return status is not None and unread(status) == file.after


def _parents(path: str) -> Iterator[str]:
    while (path := os.path.dirname(path)) != "/":
        yield path
