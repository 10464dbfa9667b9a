"""The files that a call's known targets reach, within limits on their number, size and time."""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice

from compass.authorship.outside import left_in_temp
from compass.authorship.repository import uncommitted
from compass.base.globs import fixed_part, is_pattern, tree
from compass.context import Context
from compass.effects.paths import covers, may_reach_below
from compass.effects.places import is_cache, is_named_like_output, is_scratch
from compass.model.effect import Target
from compass.model.workspace import is_within
from compass.store.versions import (
    ABSENT,
    Objects,
    Version,
    is_settled,
    on_disk,
    read_version,
    status_of,
    unread,
)

MAX_FILES = 20_000
MAX_SECONDS = 5.0
MAX_CACHE_FILES = 1_000  # half a cache is of no use, so a larger one is not begun
MAX_CACHE_BYTES = 16 << 20
_CHANGES_FILES = ("write", "edit", "move", "delete", "discard", "opaque", "publish")
_NOT_FILES = ("/proc", "/sys", "/dev")
_MOST_NOTES = 20

Copies = dict[tuple[str, int, int], Version]  # by path, inode and time of change


class Reached:
    """Looks, but reads no file before `save`."""

    def __init__(
        self, context: Context, room: int, seconds: float = MAX_SECONDS, *, session: str = ""
    ) -> None:
        """With a `session`, what others left in a temp folder is saved as any work is."""
        self._context, self._session = context, session
        self.found: dict[str, os.stat_result | None] = {}  # None where nothing is there yet
        self.watched: list[str] = []  # under these, whatever wasn't found did not exist
        self._unsaved: dict[str, str] = {}
        self._workspace, self._undo = context.workspace, context.settings.undo
        self._store = context.storage.changes
        self._room, self._seconds = room, seconds
        self._deadline = time.monotonic() + seconds
        self._later: list[str] = []  # caches and output, which must not use up the limits

    @property
    def files(self) -> list[str]:
        """Without folders, and with caches last."""
        return [
            path
            for path, status in self.found.items()
            if status is None or not stat.S_ISDIR(status.st_mode)
        ]

    @property
    def unsaved(self) -> list[str]:
        """A short phrase for each file or folder that can't be put back."""
        return self._phrases(self._unsaved)

    @property
    def unsaved_work(self) -> list[str]:
        """Without caches, whose loss is not worth a message."""
        return self._phrases([path for path in self._unsaved if path not in self._later])

    def by(self, targets: Sequence[Target]) -> "Reached":
        for target in targets:
            if target.is_path and target.action in _CHANGES_FILES and self._is_ours(target.name):
                with suppress(ValueError):  # a NUL: no file has such a name
                    self._add_target(target)
        self._add_what_was_put_off()
        return self

    def save(self, objects: Objects, copies: Copies | None = None) -> dict[str, Version]:
        """A file that is among the `copies`, and unchanged, isn't read again. They are added to."""
        copies = {} if copies is None else copies
        return {
            path: self._save(path, status, objects, copies) if status else ABSENT
            for path, status in self.found.items()
        }

    def _save(self, path: str, status: os.stat_result, objects: Objects, copies: Copies) -> Version:
        key = (path, status.st_ino, status.st_ctime_ns)
        if (copy := copies.get(key)) and objects.keep(copy.object_id):
            return copy
        if not stat.S_ISDIR(status.st_mode) and time.monotonic() > self._deadline:
            self._unsaved.setdefault(path, f"saving took over {self._seconds:g} s")
        if path in self._unsaved:
            return unread(status).without_content()
        can_be_reused = is_settled(status, time.time())
        version = self._save_file(path, status, objects)
        if version.object_id and can_be_reused:
            copies[key] = version
        return version

    def _phrases(self, paths: Iterable[str]) -> list[str]:
        phrases = [f"{self._workspace.shorten(path)} ({self._unsaved[path]})" for path in paths]
        if len(phrases) > _MOST_NOTES:
            phrases[_MOST_NOTES - 1 :] = [f"{len(phrases) - _MOST_NOTES + 1:,} more"]
        return phrases

    def _save_file(self, path: str, status: os.stat_result, objects: Objects) -> Version:
        try:
            version, reason = read_version(path, status, objects.put), "it can't be read"
        except OSError as error:
            version, reason = unread(status), f"the copy failed: {error.strerror}"
        if not version.is_saved:
            self._unsaved[path] = reason
        return version

    def _is_ours(self, path: str) -> bool:
        """Never the store itself, even where it lies in the project."""
        project = self._workspace.project
        return not any(
            is_within(path, folder)
            and not (is_within(project, folder) and is_within(path, project))
            for folder in (*_NOT_FILES, *self._workspace.compass_paths[:1])
        )

    def _add_target(self, target: Target) -> None:
        name = _real(target.name)
        if is_pattern(name) and not os.path.lexists(name):
            if target.action == "write":
                self._add_single(name, None)  # a new file's name can look so: `[id].tsx`
            if _status(root := fixed_part(name)):
                self._add_folder(target, name, root)
        elif (status := _status(name)) and stat.S_ISDIR(status.st_mode):
            self._add_folder(target, name, name)
        else:
            self._add_single(name, status)

    def _add_folder(self, target: Target, name: str, root: str) -> None:
        """`name` is the folder `root`, or a pattern in it."""
        if self._is_left_to_the_snapshot(target, root):
            return
        only = target.only if "committed" not in target.only else ()
        starts = uncommitted(self._workspace, root, only) if only else None
        for start in [root] if starts is None else starts:
            self._add_tree(start, name, keeps_git=not target.only and target.exact)
        if starts is None and target.action == "write" and not self._unsaved:
            self.watched.append(name)

    def _is_left_to_the_snapshot(self, target: Target, root: str) -> bool:
        """Such as a formatter's folder: few of its files change, and it may be huge."""
        if target.action in ("delete", "discard", "move") or root != target.name:
            return False
        if is_within(root, project := self._workspace.project):
            return root == project or self._store.is_listed(project, root)
        if is_within(self._workspace.home, root) or root in self._workspace.temp_folders:
            if not is_scratch(f"{root}/any", self._workspace):
                self._unsaved[root] = "the command doesn't show which files it changes there"
            return True
        return False

    def _add_single(self, path: str, status: os.stat_result | None) -> None:
        self._add(path, status)
        if status is None:
            self.watched.append(path)
            while not os.path.lexists(path := os.path.dirname(path)):
                self._add(path, None)

    def _add(self, path: str, status: os.stat_result | None) -> None:
        if path in self.found:
            return
        if status and not stat.S_ISDIR(status.st_mode):
            if not (stat.S_ISREG(status.st_mode) or stat.S_ISLNK(status.st_mode)):
                return
            if status.st_size > self._undo.max_file_mb << 20:
                self._unsaved[path] = f"over undo.max_file_mb, {self._undo.max_file_mb} MB"
            elif on_disk(status.st_size) > self._room:
                self._unsaved[path] = f"the turn is over undo.max_mb, {self._undo.max_mb:,} MB"
            else:
                self._room -= on_disk(status.st_size)
        self.found[path] = status

    def _add_tree(self, start: str, pattern: str, keeps_git: bool) -> None:
        for path, status in self._walk(start, pattern, keeps_git):
            if len(self.found) >= MAX_FILES:
                self._unsaved[start] = f"only its first {MAX_FILES:,} files are saved"
                return
            self._add(path, status)

    def _walk(
        self, start: str, pattern: str, keeps_git: bool, puts_off: bool = True
    ) -> Iterator[tuple[str, os.stat_result]]:
        is_passed_over = cache(
            lambda path: self._is_passed_over(path, pattern, keeps_git, puts_off)
        )
        for path in tree(
            start,
            lambda folder: not is_passed_over(folder) and may_reach_below(pattern, folder),
            on_error=self._note_unreadable,
            comes_last=_is_no_work,
            most_names=10 * MAX_FILES,
        ):
            if time.monotonic() > self._deadline:
                self._unsaved[start] = f"listing it took over {self._seconds:g} s"
                return
            if not covers(pattern, path):
                continue
            try:
                status = os.lstat(path)
            except OSError as error:
                self._note_unreadable(path, error)
                continue
            if not (stat.S_ISDIR(status.st_mode) and is_passed_over(path)):
                yield path, status

    def _note_unreadable(self, path: str, error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            self._unsaved[path] = error.strerror or "it can't be read"

    def _is_passed_over(self, folder: str, pattern: str, keeps_git: bool, puts_off: bool) -> bool:
        is_reached = covers(pattern, folder)
        if folder.endswith("/.git") and not (keeps_git and is_reached):
            return True
        if not self._is_ours(folder):
            return True
        return puts_off and self._is_put_off(folder, pattern, is_reached)

    def _is_put_off(self, folder: str, pattern: str, is_reached: bool) -> bool:
        if not (is_cache(folder) or (folder == pattern and self._is_own_scratch(folder))):
            return False
        if is_reached:
            self._later.append(folder)
        return is_reached or "**" in pattern

    def _is_own_scratch(self, folder: str) -> bool:
        if not is_scratch(folder, self._workspace):
            return False
        return not (self._session and left_in_temp(self._context, self._session, folder))

    def _add_what_was_put_off(self) -> None:
        files, size = MAX_CACHE_FILES, MAX_CACHE_BYTES
        for folder in self._later:
            inside = dict(islice(self._walk(folder, folder, True, puts_off=False), files + 1))
            needed = sum(status.st_size for status in inside.values())
            if len(inside) > files or needed > size:
                limit = f"{MAX_CACHE_FILES:,} files or {MAX_CACHE_BYTES >> 20} MB"
                self._unsaved[folder] = f"a cache or temporary folder, over {limit}"
                continue
            files, size = files - len(inside), size - needed
            for path, status in inside.items():
                self._add(path, status)


def _is_no_work(path: str) -> bool:
    return path.endswith("/.git") or is_named_like_output(path)


def _status(path: str) -> os.stat_result | None:
    return status_of(path) if os.access(os.path.dirname(path), os.X_OK) else None


def _real(path: str) -> str:
    folder, name = os.path.split(path)
    return os.path.join(os.path.realpath(folder), name)
