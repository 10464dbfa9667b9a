"""The ways in which putting a file back could itself lose something."""

import fcntl
import json
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache, partial

import psutil

from compass.authorship.repository import GitContents
from compass.base.globs import walk
from compass.base.state import cached_property
from compass.context import Context
from compass.effects.places import is_cache
from compass.store.change_rows import ChangeRow
from compass.store.versions import Version, latest_time, peek
from compass.undo.steps import FileSteps, Span

_ONLY_COPY = "it came from elsewhere, and may be the only copy"
_OUT_OF_STASH = "it came out of a stash, and may be the only copy of that work"
_SIDE_FILES = ("-wal", "-shm", "-journal", ".wal")  # of SQLite and DuckDB
_SIDE_FILE = re.compile(rf"(?:{'|'.join(map(re.escape, _SIDE_FILES))})\Z")
# Each marks a folder that is one database: PostgreSQL, MySQL, MongoDB, LevelDB and LMDB.
_FOLDER_MARKS = (("PG_VERSION",), ("ibdata1",), ("WiredTiger",), ("CURRENT", "LOCK"), ("lock.mdb",))


class OnlyCopies:
    """Finds the files that an undo would take away, though they may exist nowhere else."""

    def __init__(self, context: Context, span: Span) -> None:
        self._span, self._workspace = span, span.workspace(context)
        self._objects = span.store.objects()

    def among(self, files: Sequence[FileSteps], coming: Mapping[str, Version]) -> dict[str, str]:
        """The reason for each. `coming` is what the undo puts at each path that it changes."""
        if self._span.turn.kind != "turn":
            return {}
        files = [file for file in files if file.after.exists and not file.is_folder]
        reasons = dict.fromkeys(self._from_elsewhere(files, coming), _ONLY_COPY)
        reasons |= dict.fromkeys(self._from_a_stash(files), _OUT_OF_STASH)
        gone_source = cache(partial(self._gone_source, coming))
        for file in files:
            sources = (gone_source(step.write) for step in file.steps)
            lost = self._lost or next(filter(None, sources), "")
            if lost and self._is_made_by_command(file):
                reasons.setdefault(file.path, f"it may be all that is left of {lost}")
        return reasons

    def _from_elsewhere(
        self, files: Sequence[FileSteps], coming: Mapping[str, Version]
    ) -> list[str]:
        coming_back = {version.content for version in coming.values()}
        foreign = {
            step.path: step.after
            for file in files
            for step in file.steps
            if step.after.content not in coming_back and self._is_foreign(step)
        }
        kept = self._kept_elsewhere(foreign, coming)
        return [path for path, version in foreign.items() if version.content not in kept]

    def _from_a_stash(self, files: Sequence[FileSteps]) -> Iterator[str]:
        """Not what the turn had stashed itself. Git soon forgets a stash that was popped."""
        git = GitContents(self._workspace, self._objects)
        for file in files:
            calls = (self._span.calls.get(step.write) for step in file.steps)
            brought = [call.brings for call in calls if call and call.brings]
            if brought[:1] == ["stash"] and not git.is_committed(file.path, file.after):
                yield file.path

    def _is_foreign(self, step: ChangeRow) -> bool:
        """Whether it put there a content that the turn didn't write, as a move or a copy does."""
        if not step.after.size:
            return False
        if step.brought and step.after.content not in self._written:
            return True
        return step.after.content in self._gone_elsewhere

    @cached_property
    def _written(self) -> set[str]:
        return {s.after.content for s in self._span.steps if s.write and not s.brought}

    @cached_property
    def _gone_elsewhere(self) -> set[str]:
        """The contents from before the turn that have been deleted or replaced since it began."""
        own = {(step.path, step.after.content) for step in self._span.all_steps if step.write}
        changes = self._span.store.changes_since(self._span.turn.started)
        replaced = (c for c in changes if c.before.content != c.after.content)
        return {c.before.content for c in replaced if (c.path, c.before.content) not in own}

    def _kept_elsewhere(self, files: Mapping[str, Version], changing: Collection[str]) -> set[str]:
        """The contents that git holds, or another file of the project does, as after `cp -p`."""
        kept = {files[p].content for p in GitContents(self._workspace, self._objects).held(files)}
        wanted = {version.object_id for version in files.values()} - kept - {""}
        listings = self._span.store.listings(self._workspace.project) if wanted else {}
        for folder, listing in listings.items():
            for name, entry in listing.unpack().items():
                is_twin = entry.content in wanted and f"{folder}/{name}" not in changing
                if is_twin and peek(f"{folder}/{name}", entry.size).content == entry.content:
                    kept.add(entry.content)
        return kept

    @cached_property
    def _lost(self) -> str:
        """Something that the turn lost, and of which there is no copy."""
        for step in self._span.all_steps:
            if not (step.before.is_saved or step.after.exists or is_cache(step.path)):
                return self._workspace.shorten(step.path)
        losers = (call for call in self._span.calls.values() if call.lost_work)
        return next((f"what `{call.summary}` removed" for call in losers), "")

    def _gone_source(self, coming: Mapping[str, Version], call_id: str) -> str:
        """Something that the call may have copied, which is gone and isn't coming back."""
        call = self._span.calls.get(call_id)
        sources = json.loads(call.sources) if call else ()
        gone = (path for path in sources if not (os.path.lexists(path) or path in coming))
        return next(map(self._workspace.shorten, gone), "")

    def _is_made_by_command(self, file: FileSteps) -> bool:
        calls = (self._span.calls.get(step.write) for step in file.steps)
        if not any(call and call.open_ended for call in calls):
            return False
        # An archive may have been written over an earlier one.
        content = self._objects.get(file.after.object_id) if file.after.object_id else None
        return not file.before.exists or b"\0" in (content or b"")


class Databases:
    """A database goes back whole or not at all, and never while it is open."""

    def __init__(self, paths: Collection[str], project: str) -> None:
        """`paths` are all that changed, whether or not they are to go back."""
        self._paths, self._project = paths, project
        self._marked_folder = cache(self._find_marked_folder)

    def changed_parts(self) -> dict[str, list[str]]:
        """By each database's main file or folder. Any other file stands for itself."""
        parts = defaultdict(list)
        for path in self._paths:
            parts[self._database_of(path)].append(path)
        return parts

    def _database_of(self, path: str) -> str:
        if folder := self._marked_folder(os.path.dirname(path)):
            return folder
        main = _SIDE_FILE.sub("", path)
        return main if main in self._paths or os.path.lexists(main) else path

    def in_use(self, database: str) -> str:
        """What to stop. Any open file would go on being written, unseen, once it is replaced."""
        for part in self.parts(database):
            if not os.path.isfile(part):
                continue
            if program := self._writers.get(part):
                return f"{program} has it open: stop that first"
            if _is_locked(part):  # as by a program in a container
                return "a program has it open: stop that first"
        return ""

    def has_part_left(self, database: str, going_back: Collection[str], since: float) -> bool:
        """Whether a part that has changed would stay as it is."""
        for part in set(self.parts(database)).difference(going_back):
            with suppress(OSError):
                if latest_time(os.lstat(part).st_ctime_ns) >= since:
                    return True
        return False

    def parts(self, database: str) -> Iterator[str]:
        if self._marked_folder(database):
            yield from files_in(database)
        else:
            yield from (database + ending for ending in ("", *_SIDE_FILES))

    def _find_marked_folder(self, folder: str) -> str:
        if folder in ("/", self._project):
            return ""
        if outer := self._marked_folder(os.path.dirname(folder)):
            return outer
        for names in _FOLDER_MARKS:
            marks = [f"{folder}/{name}" for name in names]
            if all(mark in self._paths or os.path.lexists(mark) for mark in marks):
                return folder
        return ""

    @cached_property
    def _writers(self) -> Mapping[str, str]:
        writers = {}
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                for file in process.open_files():
                    if getattr(file, "mode", "") != "r":  # only Linux tells
                        writers[file.path] = f"{process.name()} (process {process.pid})"
        return writers


def repository_as_saved(span: Span, top: str) -> dict[str, Version]:
    """All of a `.git` that one of the span's calls was about to delete. Empty where none was."""
    calls = dict.fromkeys(step.write for step in span.steps if step.path.startswith(f"{top}/"))
    for call in calls:
        targets = span.store.targets_of(call)
        saved = {t.path: t.before for t in targets if f"{t.path}/".startswith(f"{top}/")}
        if top in saved and saved[top].is_folder:
            return saved
    return {}


def is_used_since(top: str, moment: float) -> bool:
    """Whether a repository has new commits, refs or settings. Reading it refreshes its index."""
    for path in files_in(top):
        with suppress(OSError):
            if path != f"{top}/index" and os.lstat(path).st_ctime_ns / 1e9 > moment:
                return True
    return False


def files_in(folder: str) -> Iterator[str]:
    return (entry.path for entry in walk(folder) if not entry.is_dir(follow_symlinks=False))


def _is_locked(path: str) -> bool:
    try:
        descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW | os.O_NONBLOCK)
    except OSError:
        return False
    try:
        fcntl.lockf(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError | PermissionError)
    finally:
        os.close(descriptor)
    return False
