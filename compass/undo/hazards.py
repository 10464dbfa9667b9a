"""What is in use, or is of use only whole: databases and repositories."""

import fcntl
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache

import psutil

from compass.base.globs import walk
from compass.base.state import cached_property
from compass.store.versions import Version, latest_time
from compass.undo.steps import Span

_SIDE_FILES = ("-wal", "-shm", "-journal", ".wal")  # of SQLite and DuckDB
_SIDE_FILE = re.compile(rf"(?:{'|'.join(map(re.escape, _SIDE_FILES))})\Z")
# Each marks a folder that is one database: PostgreSQL, MySQL, MongoDB, LevelDB and LMDB.
_FOLDER_MARKS = (("PG_VERSION",), ("ibdata1",), ("WiredTiger",), ("CURRENT", "LOCK"), ("lock.mdb",))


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
