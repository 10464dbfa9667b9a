"""Which of a project's folders have changed, so that a snapshot needn't list the others.

Only Linux can say so at once and for certain. Elsewhere every snapshot lists the whole project.
"""

import os
import sys
import threading
from typing import NamedTuple

from compass.effects.places import is_cache

if sys.platform == "linux":
    from inotify_simple import INotify, flags

MOST_FOLDERS = 20_000  # the user's editor draws on the same allowance


class Folder(NamedTuple):
    """A listed folder, with what a scan knows of it from those above."""

    path: str
    repository: str = ""  # the folder in which git is asked about it
    is_ignored: bool = False
    names_only: bool = False  # it is too large for copies
    ignored_names: frozenset[str] = frozenset()


class News(NamedTuple):
    folders: dict[str, Folder]  # all that were listed last time
    changed: set[str]
    replaced: set[str]  # each may be another folder now, and so may all below it


class Watch:
    def __init__(self, project: str) -> None:
        self._project = project
        self._lock = threading.Lock()
        self._inotify = _new_inotify()
        self._paths: dict[int, str] = {}
        self._news = News({}, set(), set())  # with no folders while it can't be relied on
        self._inode = 0
        self._unexplained: set[str] = set()
        self._created: set[str] = set()

    @property
    def works(self) -> bool:
        return self._inotify is not None

    def add(self, folder: str) -> None:
        """Call it before listing the folder."""
        with self._lock:
            if self._inotify is None:
                return
            of_names = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO
            wanted = of_names | flags.MODIFY | flags.ATTRIB | flags.ONLYDIR | flags.DONT_FOLLOW
            try:
                self._paths[self._inotify.add_watch(folder, wanted)] = folder
            except (FileNotFoundError, NotADirectoryError, PermissionError):
                return  # nor can it be listed
            except OSError:  # the allowance is used up
                self._stop()
            if len(self._paths) > MOST_FOLDERS:
                self._stop()

    def take(self) -> News | None:
        """What has changed since the last scan. None where that isn't known."""
        with self._lock:
            self._read_events()
            news, self._news = self._news, News({}, set(), set())
            self._unexplained, self._created = set(), set()
            self._inode = _inode_of(self._project)
        return news if news.folders else None

    def scanned(self, folders: dict[str, Folder]) -> None:
        """The scan that `take` began is stored."""
        with self._lock:
            if self._inode:
                self._news = self._news._replace(folders=folders)

    def explain(self, paths: list[str]) -> None:
        """A call named these, so its own rows will say what became of them."""
        with self._lock:
            self._read_events()
            self._unexplained.difference_update(paths)

    def is_quiet(self) -> bool:
        """Whether all that has changed since the last scan is accounted for."""
        with self._lock:
            self._read_events()
            return bool(self._news.folders) and all(map(is_cache, self._unexplained))

    def close(self) -> None:
        with self._lock:
            self._stop()

    def _stop(self) -> None:
        if self._inotify is not None:
            self._inotify.close()
        self._inotify = None
        self._lose_track()

    def _lose_track(self) -> None:
        self._news, self._inode = News({}, set(), set()), 0

    def _read_events(self) -> None:
        if self._inotify is None or self._inode != _inode_of(self._project):
            self._lose_track()
        for event in self._inotify.read(timeout=0) if self._inotify else ():
            if event.mask & flags.Q_OVERFLOW or event.name == ".git":
                self._lose_track()
            elif event.mask & flags.IGNORED:
                self._paths.pop(event.wd, None)
            elif event.name and event.wd in self._paths:
                self._note(self._paths[event.wd], event.name, event.mask)

    def _note(self, folder: str, name: str, mask: int) -> None:
        path = f"{folder}/{name}"
        self._news.changed.add(folder)
        self._unexplained.add(path)
        if mask & flags.ISDIR:
            self._news.replaced.add(path)
        if mask & flags.CREATE:
            self._created.add(path)
        elif mask & (flags.DELETE | flags.MOVED_FROM) and path in self._created:
            self._unexplained.remove(path)  # a temporary file


def _new_inotify() -> "INotify | None":
    try:
        return INotify(nonblocking=True) if sys.platform == "linux" else None
    except OSError:  # the allowance is used up
        return None


def _inode_of(folder: str) -> int:
    try:
        return os.stat(folder).st_ino
    except OSError:
        return 0
