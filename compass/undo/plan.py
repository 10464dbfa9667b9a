"""Deciding, file by file, what an undo may put back."""

import os
import stat
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from compass.context import Context
from compass.effects.paths import as_on_disk
from compass.model.turn import CAUSE_NOTES, NOT_SAVED, LeftAlone, Restore
from compass.store.changes import ChangeRow, store_in
from compass.store.versions import ABSENT, Version, status_of, unread
from compass.undo.restore import CHANGED_SINCE, peek
from compass.undo.steps import FileSteps, TurnSpan, by_file, chosen, worth_showing

_NEW_FOLDER = Version(stat.S_IFDIR | 0o755)
_OTHERS = """
    SELECT path, changes.turn, at AS began, IIF(targeted, COALESCE(writes.ended, at), at) AS ended
    FROM turns JOIN changes ON changes.turn = turns.id JOIN writes ON writes.id = write
    WHERE kind = 'turn' AND session != ? AND last_at >= ?
    AND cause = 'call' AND undone = '' AND before != after ORDER BY at DESC"""


class Swap(NamedTuple):
    now: Version
    wanted: Version


class _Refusal(NamedTuple):
    reason: str
    forcible: bool = False


class _OtherChange(NamedTuple):
    turn: str
    began: float
    ended: float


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
        self._ends = {
            w.id: w.ended or time.time() for w in self._store.writes("turn = ?", span.turn.id)
        }
        self._lost_by = {
            step.write: step.path
            for step in self._steps
            if step.write and not (step.before.is_saved or step.after.exists)
        }
        picked = chosen(_whole_span(self._steps), paths, self._workspace)
        reach = {path for file in picked for path in (file.path, *_parents(file.path))}
        live = [step for step in self._steps if not step.undone and step.path in reach]
        self._decide(_whole_span(live) if force else by_file(live))

    def _decide(self, files: list[FileSteps]) -> None:
        shown = {file.path for file in worth_showing(files)}
        refusals, spellings = {}, Counter(file.path.casefold() for file in files)
        for file in sorted(files, key=lambda file: file.path.split("/")):
            now = peek(file.path, self._undo.max_file_mb << 20)
            # After `mv Notes notes`, a file system that ignores case finds both.
            is_twin = spellings[file.path.casefold()] > 1
            if is_twin and as_on_disk(file.path, self._workspace) != file.path:
                now = ABSENT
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
        doubt = self._doubt(file, is_unchanged)
        for other in self._by_others.get(file.path, ()):
            if any(self._overlaps(step, other) for step in file.steps):
                doubt = CAUSE_NOTES["shared"]
            elif file.steps[0].at < other.began and (
                other.began < file.steps[-1].at or not is_unchanged
            ):
                reason = f"another session has changed it too: undo its turn {other.turn} first"
                return _Refusal(reason)
        if doubt and not self._force:
            return _Refusal(doubt, forcible=True)
        if now.size > self._room:
            return _Refusal(f"a copy of it wouldn't fit in undo.max_mb, {self._undo.max_mb:,} MB")
        self._room -= now.size
        return None

    def _doubt(self, file: FileSteps, is_unchanged: bool) -> str:
        if file.cause in ("shared", "background"):
            return CAUSE_NOTES[file.cause]
        if not is_unchanged:
            return CHANGED_SINCE
        lost = self._lost_by.get(file.steps[0].write)
        if lost and not (file.before.exists or file.is_folder):  # as after a move, or gzip
            return f"it may be all that is left of {self._workspace.shorten(lost)}"
        return ""

    def _overlaps(self, step: ChangeRow, other: _OtherChange) -> bool:
        """A target is compared before and after its call, which can't tell who changed it."""
        ended = self._ends.get(step.write, step.at) if step.targeted else step.at
        return step.at < other.ended and other.began < ended

    def _obstacle(self, file: FileSteps, now: Version) -> str:
        wanted = file.before
        if not wanted.is_saved:
            return NOT_SAVED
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

    def _changes_of_other_sessions(self) -> Mapping[str, list[_OtherChange]]:
        """By path, newest first."""
        found = defaultdict(list)
        for row in self._store.query(_OTHERS, self._span.turn.session, self._span.turn.started):
            found[row.pop("path")].append(_OtherChange(**row))
        return found


def _whole_span(steps: Sequence[ChangeRow]) -> list[FileSteps]:
    """From each file's first change, unless a call only wiped out what the user did before it."""
    files = (*by_file(steps), *by_file(steps, from_first_call=False))
    return list({file.path: file for file in files}.values())


def _is_unchanged(file: FileSteps, now: Version) -> bool:
    if now == file.after or (now.is_folder and file.after.is_folder):
        return True
    status = None if file.after.is_saved else status_of(file.path)
    return status is not None and unread(status) == file.after


def _parents(path: str) -> Iterator[str]:
    while (path := os.path.dirname(path)) != "/":
        yield path
