"""Deciding, file by file, what an undo may put back."""

import os
import stat
import time
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from compass.base.git import repository_of
from compass.base.state import cached_property
from compass.context import Context
from compass.effects.paths import as_on_disk
from compass.model.turn import CAUSE_NOTES, MIXED, NOT_SAVED, LeftAlone, Restore
from compass.store.change_rows import ChangeRow
from compass.store.versions import ABSENT, Version, is_still, peek
from compass.undo.hazards import Databases, files_in, is_used_since, repository_as_saved
from compass.undo.only_copies import OnlyCopies
from compass.undo.restore import CHANGED_SINCE
from compass.undo.steps import FileSteps, Span, absolute, by_file, chosen, worth_showing

_NEW_FOLDER = Version(stat.S_IFDIR | 0o755)
_UNREPORTED = "its call may never have run, so it may be your own change"
_PART_OF_DATABASE = "it is part of a database, and the rest of that can't go back with it"


class Swap(NamedTuple):
    now: Version
    wanted: Version


class _Refusal(NamedTuple):
    reason: str
    forcible: bool = False


class Swaps:
    """What an undo is to do, by absolute path."""

    def __init__(self) -> None:
        self.swaps: dict[str, Swap] = {}
        self.in_place: set[str] = set()  # already as they were
        self.restores: dict[str, Restore] = {}  # the swaps that are worth showing
        self.left: list[LeftAlone] = []
        self.hunk: Swap | None = None  # the turn's version of a file, and that less one hunk
        self.wholes: list[Sequence[str]] = []  # the parts of each go back together, or not at all

    def bound_to(self, failures: Collection[str]) -> dict[str, str]:
        """The files that must stay because these do."""
        torn = (parts for parts in self.wholes if any(part in failures for part in parts))
        return {part: _PART_OF_DATABASE for parts in torn for part in parts if part not in failures}


class Planner(Swaps):
    def __init__(self, context: Context, span: Span, paths: Collection[str], force: bool) -> None:
        super().__init__()
        self._context, self._span, self._force = context, span, force
        self._undo, self._workspace = context.settings.undo, span.workspace(context)
        self._objects, self._room = span.store.objects(), (self._undo.max_mb << 20) // 2
        self._named = {absolute(path, self._workspace) for path in paths}
        self._refusals: dict[str, _Refusal] = {}
        self._branch_in = cache(self._ask_for_branch)
        self._git_obstacle = cache(self._find_git_obstacle)
        picked = chosen(_whole_span(span.steps), paths, self._workspace)
        reach = {path for file in picked for path in (file.path, *_parents(file.path))}
        live = [step for step in span.standing_steps if step.path in reach]
        self._decide(_whole_span(live) if force else by_file(live))

    def _decide(self, files: list[FileSteps]) -> None:
        spellings = Counter(file.path.casefold() for file in files)
        for file in sorted(files, key=lambda file: file.path.split("/")):
            now = peek(file.path, self._undo.max_file_mb << 20)
            # After `mv Notes notes`, a file system that ignores case finds both.
            is_twin = spellings[file.path.casefold()] > 1
            if is_twin and as_on_disk(file.path, self._workspace) != file.path:
                now = ABSENT
            self._decide_file(file, now)
        self._keep_databases_whole()
        self._keep_only_copies(files)
        self._keep_databases_whole()  # again, since a part may just have been left
        self._clear_remade_repositories()
        for path in sorted(self.swaps, reverse=True):
            if self._holds_other_files(path):
                self._leave(path, _Refusal("the folder holds other files"))
        for file in worth_showing(files):
            if swap := self.swaps.get(file.path):
                self.restores[file.path] = self._restore(file, swap)
            elif refusal := self._refusals.get(file.path):
                self.left.append(LeftAlone(file.shown(self._workspace), *refusal))

    def _decide_file(self, file: FileSteps, now: Version) -> None:
        is_remade = now.is_folder and file.before.is_folder and not file.after.is_folder
        is_half_made = is_remade and now != file.before and now.mode == file.before.mode | 0o700
        if is_half_made:  # by an interrupted undo, which closes a read-only folder last
            self.swaps[file.path] = Swap(now, file.before)
            return
        if now == file.before or is_remade:
            self.in_place.add(file.path)
            return
        file, switch = self._since_the_switch(file)
        if refusal := switch or self._refusal(file, now):
            self._refusals[file.path] = refusal
            return
        self._room -= now.size
        self.swaps |= dict.fromkeys(self._missing(file), Swap(ABSENT, _NEW_FOLDER))
        self.swaps[file.path] = Swap(now, file.before)

    def _leave(self, path: str, refusal: _Refusal) -> None:
        self.swaps.pop(path, None)
        self._refusals[path] = refusal

    # One file

    def _refusal(self, file: FileSteps, now: Version) -> _Refusal | None:
        if reason := self._missing_copy(file.before, now) or self._obstacle(file):
            return _Refusal(reason)
        is_unchanged = is_still(file.after, file.path, now)
        if turn := self._other_sessions_turn(file, is_unchanged):
            return _Refusal(f"another session has changed it too: undo its turn {turn} first")
        if not self._force and (doubt := self._doubt(file, is_unchanged)):
            return _Refusal(doubt, forcible=True)
        if now.size > self._room:
            return _Refusal(f"a copy of it wouldn't fit in undo.max_mb, {self._undo.max_mb:,} MB")
        return None

    def _missing_copy(self, wanted: Version, now: Version) -> str:
        if not wanted.is_saved:
            return NOT_SAVED
        if not all(turn.has_copies for turn in self._span.turns):
            return "undo.enabled was false, so no copies were made"
        if wanted.object_id and not self._objects.has(wanted.object_id):
            return "its saved copy is gone"
        if now.is_saved:
            return ""
        limit = self._undo.max_file_mb
        is_large = now.size > limit << 20
        cause = f"is over undo.max_file_mb, {limit} MB" if is_large else "can't be read"
        return f"what is there now {cause}, so it couldn't be had back"

    def _obstacle(self, file: FileSteps) -> str:
        if (top := _git_folder_of(file.path)) and (reason := self._git_obstacle(top)):
            return reason
        for parent in _parents(file.path) if file.before.exists else ():
            if parent in self.swaps:
                return "" if self.swaps[parent].wanted.is_folder else "its folder is to be removed"
            if os.path.lexists(parent) and (os.path.islink(parent) or not os.path.isdir(parent)):
                return "a link or a file has taken its folder's place"
        return ""

    def _doubt(self, file: FileSteps, is_unchanged: bool) -> str:
        if _git_folder_of(file.path):  # a repository is judged whole
            return ""
        if any(self._overlaps(file, *other) for other in self._by_others.get(file.path, ())):
            return CAUSE_NOTES["shared"]
        if file.cause in ("shared", "background"):
            return CAUSE_NOTES[file.cause]
        if not is_unchanged:
            return CHANGED_SINCE
        return "" if file.path in self._named else _cause_note(file)

    def _since_the_switch(self, file: FileSteps) -> tuple[FileSteps, _Refusal | None]:
        """What git changed in leaving a branch belongs to the branch that is now checked out."""
        calls = [self._span.calls.get(step.write) for step in file.steps]
        switches = [
            (i, call.left_branch) for i, call in enumerate(calls) if call and call.left_branch
        ]
        if self._force or not switches:
            return file, None
        branch = switches[0][1]
        if self._branch_in(repository_of(os.path.dirname(file.path))) == branch:
            return file, None
        if later := file.steps[switches[-1][0] + 1 :]:
            return FileSteps(file.path, later), None
        return file, _Refusal(f"git changed it in leaving the branch {branch}", forcible=True)

    def _ask_for_branch(self, repository: str | None) -> str | None:
        git = self._workspace.git(repository) if repository else None
        return git.branch() if git else None

    # Other sessions

    @cached_property
    def _by_others(self) -> dict[str, list[tuple[ChangeRow, float]]]:
        """By path, newest first: each change, and the latest that it can have come."""
        found = defaultdict(list)
        for change, until in self._span.store.changes_of_others(self._span.turn):
            found[change.path].append((change, until))
        return found

    def _other_sessions_turn(self, file: FileSteps, is_unchanged: bool) -> str:
        for other, until in self._by_others.get(file.path, ()):
            is_later = file.steps[0].at < other.at and not self._overlaps(file, other, until)
            if is_later and (other.at < file.steps[-1].at or not is_unchanged):
                return other.turn
        return ""

    def _overlaps(self, file: FileSteps, other: ChangeRow, until: float) -> bool:
        """A target is compared before and after its call, which can't tell who changed it."""
        for step in file.steps:
            call = self._span.calls.get(step.write) if step.targeted else None
            ended = (call.ended or time.time()) if call else step.at
            if step.at < until and other.at < ended:
                return True
        return False

    # Files that belong together

    def _keep_only_copies(self, files: Sequence[FileSteps]) -> None:
        if self._force:
            return
        only_copies = OnlyCopies(self._context, self._span)
        while True:  # a file that stays may be where another's content came from
            going = [f for f in files if f.path in self.swaps and not _git_folder_of(f.path)]
            coming = {path: swap.wanted for path, swap in self.swaps.items()}
            if not (reasons := only_copies.among(going, coming)):
                return
            for path, reason in reasons.items():
                self._leave(path, _Refusal(reason, forcible=True))

    @cached_property
    def _databases(self) -> Databases:
        changed = by_file(step for step in self._span.all_steps if not step.undone)
        files = [file for file in changed if not (file.is_folder or _git_folder_of(file.path))]
        return Databases({file.path for file in files}, self._workspace.project)

    def _keep_databases_whole(self) -> None:
        for database, parts in self._databases.changed_parts().items():
            if any(map(self._may_go, parts)):
                self._keep_whole(database, parts)

    def _may_go(self, path: str) -> bool:
        return path in self.swaps or (path in self._refusals and self._refusals[path].forcible)

    def _keep_whole(self, database: str, parts: Sequence[str]) -> None:
        going = [part for part in parts if part in self.swaps]
        if reason := self._databases.in_use(database):
            for part in {*going, *filter(self._refusals.get, parts)}:
                self._leave(part, _Refusal(reason))
        elif going and self._would_be_torn(database, parts):
            for part in going:
                self._leave(part, _Refusal(_PART_OF_DATABASE, forcible=not self._force))
        elif len(going) > 1:
            self.wholes.append(going)

    def _would_be_torn(self, database: str, changed_parts: Sequence[str]) -> bool:
        as_before = {part for part in changed_parts if part in self.swaps or part in self.in_place}
        if len(as_before) < len(changed_parts):
            return True
        return self._databases.has_part_left(database, as_before, self._span.began)

    def _clear_remade_repositories(self) -> None:
        """A new `.git` gives way to the deleted one. Its objects do no harm, and stay."""
        for top in {_git_folder_of(path) for path in self.swaps} - {""}:
            saved = repository_as_saved(self._span, top) if os.path.isdir(top) else {}
            for path in {*saved, *files_in(top)} - self.swaps.keys() if saved else ():
                now, wanted = peek(path, self._undo.max_file_mb << 20), saved.get(path, ABSENT)
                is_needed = wanted.exists or not path.startswith(f"{top}/objects/")
                if now != wanted and now.is_saved and is_needed:
                    self.swaps[path] = Swap(now, wanted)

    def _find_git_obstacle(self, top: str) -> str:
        """A `.git` that was deleted whole may come back, but none that is in use is touched."""
        own = [step for step in self._span.steps if _git_folder_of(step.path) == top]
        was_deleted = (top, ABSENT) in {(step.path, step.after) for step in own}
        if was_deleted and not os.path.lexists(top):
            return ""
        if not repository_as_saved(self._span, top):
            return "undo changes nothing in .git"
        is_half_restored = any(step.undone for step in own)
        if is_half_restored or not is_used_since(top, self._span.turns[-1].last_at):
            return ""
        return "the .git that is there now has been used since: move it away first"

    # Folders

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
        is_unchanged = is_still(file.after, file.path, swap.now)
        note = _cause_note(file) if is_unchanged else CHANGED_SINCE
        unnamed = [self._span.calls.get(step.write) for step in file.steps if not step.targeted]
        command = next((call.summary for call in reversed(unnamed) if call), "")
        path = file.shown(self._workspace)
        if not swap.wanted.exists:
            return Restore(path, "remove", note, command)
        return Restore(path, "revert" if swap.now.exists else "restore", note, command)


def _cause_note(file: FileSteps) -> str:
    if file.cause != "unexplained" or not file.last_call:
        return CAUSE_NOTES[file.cause]
    return MIXED if any(step.cause == "call" for step in file.steps) else _UNREPORTED


def _whole_span(steps: Sequence[ChangeRow]) -> list[FileSteps]:
    """From each file's first change, unless a call only wiped out what the user did before it."""
    files = (*by_file(steps), *by_file(steps, from_first_call=False))
    return list({file.path: file for file in files}.values())


def _git_folder_of(path: str) -> str:
    """The `.git` that the path is, or lies in. Otherwise empty."""
    top, found, _ = f"{path}/".partition("/.git/")
    return f"{top}/.git" if found else ""


def _parents(path: str) -> Iterator[str]:
    while (path := os.path.dirname(path)) != "/":
        yield path
