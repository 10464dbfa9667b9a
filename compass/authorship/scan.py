"""Listing a project. Only files that changed since the last listing are read."""

import hashlib
import json
import marshal
import os
import stat
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress

from compass.authorship.repository import WorkingTree
from compass.authorship.watch import Folder, News, Watch
from compass.base.git import repository_of
from compass.context import Context
from compass.effects.places import is_built, is_cache, is_named_like_output
from compass.store.change_rows import LEFT_OUT, Listed, Listing, ProjectRow
from compass.store.versions import (
    ABSENT,
    Objects,
    Version,
    is_settled,
    object_id,
    on_disk,
    read_version,
    unread,
)

MAX_FILES = 300_000
MAX_SECONDS = 60
MAX_IGNORED_FILE_BYTES = 1 << 20
# An ignored folder is copied while it is small, and past that only listed.
MAX_COPIED_IN_IGNORED_FOLDER = 200
MAX_LISTED_IN_IGNORED_FOLDER = 10_000
MAX_ONLY_LISTED = 50_000
# Copies survive anything that happens to `.git`. Past this, committed content is left there.
COPY_FREELY_BYTES = 4 << 20
COPY_FREELY_NESTED_BYTES = 64 << 20  # a repository inside the project is deleted with its files
UNDO_PREFIX = ".compass-undo-"  # of the files that an undo writes aside
_LARGE_FILE_BYTES = 256 << 10
_UNSETTLED = -1


class NoSnapshot(Exception):
    """The message says why."""


class TooLarge(NoSnapshot):
    """The project is past a limit, so trying again soon would be in vain."""


def version_in(listings: Mapping[str, Listing], path: str) -> Version | None:
    """None where the listings don't reach."""
    folder, name = os.path.split(path)
    if listing := listings.get(folder):
        return listing.entries[name].version if name in listing.entries else ABSENT
    parent = version_in(listings, folder) if name else None
    return None if parent is None or parent.is_folder else ABSENT


def last_known(listings: Mapping[str, Listing], path: str, now: Version | None) -> Version | None:
    """A folder that is gone, and whose own files were never listed, counts as not saved."""
    known = version_in(listings, path)
    is_gone = known and known.is_folder and now and not now.is_folder
    return known.without_content() if known and is_gone and path not in listings else known


class Scan:
    def __init__(
        self,
        context: Context,
        reader: "Reader",
        last: ProjectRow,
        earlier: Mapping[str, Listing],
        watch: Watch | None,
    ) -> None:
        self.files = 0
        self.listings: dict[str, Listing] = {}
        self.folders: dict[str, Folder] = {}
        self.folder_times: dict[str, int] = {}
        self.unlisted: set[str] = set()
        self._workspace, self._reader, self._watch = context.workspace, reader, watch
        self._last, self._earlier = last, earlier
        self._news = News({}, set(), set())
        self._names_left = MAX_ONLY_LISTED

    def whole(self) -> None:
        project = self._workspace.project
        self._walk([Folder(project, project if repository_of(project) else "")])

    def of_news(self, news: News) -> None:
        """A folder in which nothing has happened keeps its listing."""
        self._news = news
        self._reader.may_borrow = False
        self.unlisted = set(json.loads(self._last.unlisted)) - news.replaced
        waiting = [news.folders[self._workspace.project]]
        below: dict[str, list[Folder]] = {}
        for path, folder in news.folders.items():
            below.setdefault(os.path.dirname(path), []).append(folder)
        while waiting:
            folder = waiting.pop()
            if folder.path in news.changed or folder.path not in self._earlier:
                waiting += self._visit_again(folder)
            else:
                self.listings[folder.path] = self._earlier[folder.path]
                self.folders[folder.path] = folder
                waiting += below.get(folder.path, ())
        self.unlisted = set(filter(os.path.isdir, self.unlisted))
        self.files = self._last.files

    def _visit_again(self, folder: Folder) -> list[Folder]:
        """Walks the folders that are new in it, and gives the others."""
        inside = self._visit(folder)
        self._walk([each for each in inside if not self._is_known(each.path)])
        return [each for each in inside if self._is_known(each.path)]

    def _is_known(self, folder: str) -> bool:
        is_same = folder in self._news.folders and folder not in self._news.replaced
        return is_same and folder not in self.folder_times

    def _walk(self, waiting: list[Folder]) -> None:
        news, self._news = self._news, News({}, set(), set())
        while waiting:
            waiting += self._visit(waiting.pop())
        self._news = news

    def _visit(self, folder: Folder) -> list[Folder]:
        if self._watch:
            self._watch.add(folder.path)
        began = time.time()
        try:
            self.folder_times[folder.path] = os.lstat(folder.path).st_ctime_ns
            statuses = self._statuses(folder.path)
        except OSError:
            if folder.path == self._workspace.project:
                raise
            return []  # with no listing, all that lies in it is unknown
        if ".git" in statuses and folder.repository != folder.path:
            folder = Folder(folder.path, folder.path)
        folder = self._with_ignored_names(folder, statuses)
        left_out = set(self._left_out(folder, statuses))
        self.folders[folder.path] = folder
        self.listings[folder.path] = self._listing(folder, statuses, left_out, began)
        names = (name for name, status in statuses.items() if stat.S_ISDIR(status.st_mode))
        inside = (self._inner(folder, name) for name in set(names) - left_out - {".git"})
        return list(filter(None, inside))

    def _statuses(self, folder: str) -> dict[str, os.stat_result]:
        statuses = {}
        with os.scandir(folder) as entries:
            for entry in entries:
                self.files += 1
                if self.files > MAX_FILES:
                    raise TooLarge(f"it has more than {MAX_FILES:,} files")
                try:
                    if not entry.name.startswith(UNDO_PREFIX):
                        statuses[entry.name] = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
        return statuses

    def _with_ignored_names(self, folder: Folder, statuses: Mapping[str, object]) -> Folder:
        if folder.is_ignored or not folder.repository:
            return folder
        earlier = self._earlier.get(folder.path) if self._news.folders else None
        if earlier and statuses.keys() <= earlier.entries.keys():
            return folder  # asking git takes long in a large repository
        ignored = self._reader.tree(folder.repository).ignored
        if ignored is not None:
            return folder._replace(ignored_names=frozenset(ignored.get(folder.path, ())))
        if folder.repository == self._workspace.project:  # or all that is ignored would be copied
            raise NoSnapshot("git gave no answer")
        return Folder(folder.path)

    def _left_out(self, folder: Folder, statuses: Mapping[str, os.stat_result]) -> Iterator[str]:
        for name, status in statuses.items():
            is_ignored = folder.is_ignored or name in folder.ignored_names
            if not (is_ignored or stat.S_ISDIR(status.st_mode)):
                continue
            path = f"{folder.path}/{name}"
            if folder.repository:
                is_output = is_ignored and is_named_like_output(path)
            else:
                is_output = is_built(path)
            if is_output or is_cache(path) or path in self._workspace.compass_paths:
                yield name

    def _inner(self, folder: Folder, name: str) -> Folder | None:
        """None for an ignored folder that is too large to list."""
        path = f"{folder.path}/{name}"
        if self._is_known(path):
            return self._news.folders[path]
        if path in self.unlisted:
            return None
        if folder.is_ignored or name not in folder.ignored_names:
            return Folder(path, folder.repository, folder.is_ignored, folder.names_only)
        most = max(
            min(MAX_LISTED_IN_IGNORED_FOLDER, self._names_left), MAX_COPIED_IN_IGNORED_FOLDER
        )
        count = _count_names(path, most)
        if count > most:
            self.unlisted.add(path)
            return None
        self._names_left -= count
        return Folder(path, folder.repository, True, count > MAX_COPIED_IN_IGNORED_FOLDER)

    def _listing(
        self,
        folder: Folder,
        statuses: Mapping[str, os.stat_result],
        left_out: set[str],
        began: float,
    ) -> Listing:
        stamp = _stamp(statuses, left_out)
        earlier = self._earlier.get(folder.path) if self._reader.trusts_earlier else None
        recalled = self._reader.no_longer_committed(folder, earlier)
        if earlier and earlier.stamp == stamp and not recalled:
            return earlier
        known = earlier.unpack() if earlier else {}
        entries = {}
        for name, status in statuses.items():
            if name in left_out:
                entries[name] = Listed(status.st_mode, 0, LEFT_OUT, 0, 0)
            elif name not in recalled and _is_current(known.get(name), status):
                entries[name] = known[name]
            else:
                entries[name] = self._reader.read(folder, name, status, began)
        return _stamped(entries, stamp)


class Reader:
    """Reads the files of one scan, and copies those that it has room for and git doesn't hold."""

    def __init__(
        self, context: Context, objects: Objects, last: ProjectRow, turn_bytes: int
    ) -> None:
        """`turn_bytes` is what the turn at hand has stored so far."""
        undo = context.settings.undo
        self.may_borrow = undo.enabled
        self.trusts_earlier = last.has_copies or not undo.enabled
        self.heads: dict[str, str] = {}  # the commits that hold what wasn't copied
        self._workspace, self._objects = context.workspace, objects
        self._earlier_heads: dict[str, str] = json.loads(last.heads)
        self._trees: dict[str, WorkingTree] = {}
        self._max_file_bytes = undo.max_file_mb << 20
        # Large files have a share of their own, so that data can't crowd out source.
        share = (undo.max_mb << 20) // 4
        self._room = {
            True: min(share, 2 * share - turn_bytes),
            False: min(share, 5 * share - turn_bytes),
        }
        self._makes_copies = undo.enabled
        self._deadline = time.monotonic() + MAX_SECONDS

    def tree(self, repository: str) -> WorkingTree:
        if repository not in self._trees:
            self._trees[repository] = WorkingTree(self._workspace, repository)
        return self._trees[repository]

    def no_longer_committed(self, folder: Folder, listing: Listing | None) -> set[str]:
        """The names whose content the listing left in a commit, and the current one lacks."""
        if not (listing and listing.borrows and self.may_borrow):
            return set()
        committed: frozenset[str] = frozenset()
        if folder.repository:
            tree = self.tree(folder.repository)
            self.heads[folder.repository] = tree.head
            if tree.head == self._earlier_heads.get(folder.repository):
                return set()
            committed = tree.committed
        entries = listing.unpack().items()
        return {
            name for name, entry in entries if entry.borrowed and entry.content not in committed
        }

    def read(self, folder: Folder, name: str, status: os.stat_result, began: float) -> Listed:
        if time.monotonic() > self._deadline:
            raise TooLarge(f"reading it takes more than {MAX_SECONDS} s")
        borrowed, has_room = False, True

        def keep(content: bytes) -> str:
            nonlocal borrowed, has_room
            content_id = object_id(content)
            borrowed = self._borrows(folder, content_id, len(content))
            if not borrowed and (has_room := self._has_room_for(content_id, len(content))):
                self._objects.put(content)
            return content_id

        version = unread(status)
        if status.st_size <= self._size_limit(folder, name):
            read = read_version(f"{folder.path}/{name}", status, keep)
            version = read if has_room else version
        is_final = version.is_folder or is_settled(status, began)
        modified_ns = status.st_mtime_ns if is_final else _UNSETTLED
        return Listed(*version, status.st_ctime_ns, modified_ns, borrowed)

    def _size_limit(self, folder: Folder, name: str) -> int:
        if folder.names_only:
            return -1
        if folder.is_ignored or name in folder.ignored_names:
            return min(self._max_file_bytes, MAX_IGNORED_FILE_BYTES)
        return self._max_file_bytes

    def _borrows(self, folder: Folder, content_id: str, size: int) -> bool:
        if not (self.may_borrow and folder.repository):
            return False
        is_nested = folder.repository != self._workspace.project
        freely = COPY_FREELY_NESTED_BYTES if is_nested else COPY_FREELY_BYTES
        tree = self.tree(folder.repository)
        if self._objects.added_bytes + size <= freely or content_id not in tree.committed:
            return False
        self.heads[folder.repository] = tree.head
        return True

    def _has_room_for(self, content_id: str, size: int) -> bool:
        if not self._makes_copies:
            return True
        is_large = size > _LARGE_FILE_BYTES
        if self._room[is_large] < on_disk(size):
            return self._objects.has(content_id)
        self._room[is_large] -= on_disk(size)
        return True


def _stamped(entries: dict[str, Listed], stamp: str) -> Listing:
    is_unsettled = any(entry.modified_ns == _UNSETTLED for entry in entries.values())
    return Listing.of("" if is_unsettled else stamp, entries)


def _stamp(statuses: Mapping[str, os.stat_result], left_out: set[str]) -> str:
    facts = [
        (name, status.st_mode)
        if name in left_out or stat.S_ISDIR(status.st_mode)
        else (name, status.st_mode, status.st_size, status.st_ctime_ns, status.st_mtime_ns)
        for name, status in statuses.items()
    ]
    return hashlib.sha256(marshal.dumps((facts, sorted(left_out)), 2)).hexdigest()[:24]


def _is_current(entry: Listed | None, status: os.stat_result) -> bool:
    if entry is None:
        return False
    seen = (entry.mode, entry.size, entry.changed_ns, entry.modified_ns)
    return seen == (status.st_mode, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


def _count_names(folder: str, most: int) -> int:
    """It stops past `most`. A repository of its own has its own rules, and counts for nothing."""
    waiting, count = [folder], 0
    while waiting and count <= most:
        folder = waiting.pop()
        if is_cache(folder) or os.path.lexists(f"{folder}/.git"):
            continue
        with suppress(OSError), os.scandir(folder) as entries:
            for entry in entries:
                if (count := count + 1) > most:
                    break
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(entry.path)
    return count
