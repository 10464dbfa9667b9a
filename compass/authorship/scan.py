"""Listing a whole project. Only files that changed since the last listing are read."""

import hashlib
import json
import marshal
import os
import stat
import time
import zlib
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from compass.authorship.repository import WorkingTree
from compass.base.git import repository_of
from compass.context import Context
from compass.effects.places import is_built, is_cache, is_named_like_output
from compass.store.objects import Objects, object_id, on_disk
from compass.store.versions import ABSENT, Version, read_version, unread

MAX_FILES = 300_000
MAX_SECONDS = 60
MAX_IGNORED_FILE_BYTES = 1 << 20
MAX_IGNORED_FOLDER_FILES = 200
# Copies survive anything that happens to `.git`. Past this, committed content is left there.
COPY_FREELY_BYTES = 4 << 20
CLOCK_TICK = 0.005  # a file's times can lag behind the clock by this much
_LARGE_FILE_BYTES = 256 << 10
_LEFT_OUT = "-"


class NotRecorded(Exception):
    """The message says why."""


class TooLarge(NotRecorded):
    """The project is past a limit, so trying again soon would be in vain."""


class Listed(NamedTuple):
    mode: int
    size: int
    content: str
    changed_ns: int
    modified_ns: int
    borrowed: bool = False  # the content is in the user's last commit, and not in the store

    @property
    def version(self) -> Version | None:
        """None for a cache or for output, whose changes are not followed."""
        return None if self.content == _LEFT_OUT else Version(*self[:3])


@dataclass
class Listing:
    """Every name in one folder, so that a name that it lacks did not exist."""

    stamp: str
    borrows: bool
    packed: bytes

    @cached_property
    def entries(self) -> dict[str, Listed]:
        return self.unpack()

    def unpack(self) -> dict[str, Listed]:
        fields = json.loads(zlib.decompress(self.packed))
        return {name: Listed(*entry) for name, entry in fields.items()}


def version_in(listings: Mapping[str, Listing], path: str) -> Version | None:
    """None where the listings don't reach."""
    folder, name = os.path.split(path)
    if name == ".git":
        return None
    if listing := listings.get(folder):
        return listing.entries[name].version if name in listing.entries else ABSENT
    parent = version_in(listings, folder) if name else None
    return None if parent is None or parent.is_folder else ABSENT


def last_known(listings: Mapping[str, Listing], path: str, now: Version | None) -> Version | None:
    """A folder that is gone, and whose own files were never listed, counts as not saved."""
    known = version_in(listings, path)
    is_gone = known and known.is_folder and now and not now.is_folder
    return known.without_content() if known and is_gone and path not in listings else known


def latest_time(nanoseconds: int) -> float:
    """The latest moment that a file's time can stand for. Some file systems keep whole seconds."""
    return nanoseconds / 1e9 + (CLOCK_TICK if nanoseconds % 10**9 else 2)


class _Folder(NamedTuple):
    path: str
    tree: WorkingTree | None
    ignored: bool = False


class Scan:
    def __init__(
        self,
        context: Context,
        objects: Objects,
        earlier: Mapping[str, Listing],
        earlier_heads: Mapping[str, str],
        turn_bytes: int,
    ) -> None:
        """`turn_bytes` is what the turn at hand has stored so far."""
        self.files = 0
        self.listings: dict[str, Listing] = {}
        self.heads: dict[str, str] = {}
        self.folder_times: dict[str, int] = {}
        self._workspace, self._objects = context.workspace, objects
        self._earlier, self._earlier_heads = earlier, earlier_heads
        self._max_file_bytes = context.settings.undo.max_file_mb << 20
        # Large files have a share of their own, so that data can't crowd out source.
        share = (context.settings.undo.max_mb << 20) // 4
        self._room = {
            True: min(share, 2 * share - turn_bytes),
            False: min(share, 5 * share - turn_bytes),
        }
        self._deadline = time.monotonic() + MAX_SECONDS

    def run(self) -> None:
        project = self._workspace.project
        tree = WorkingTree(project) if repository_of(project) else None
        if tree and tree.ignored is None:  # going on would copy all that is ignored
            raise NotRecorded("git gave no answer")
        waiting = [_Folder(project, tree)]
        while waiting:
            waiting += self._visit(waiting.pop())

    def _visit(self, folder: _Folder) -> list[_Folder]:
        began = time.time()
        try:
            self.folder_times[folder.path] = os.lstat(folder.path).st_ctime_ns
            statuses = self._statuses(folder.path)
        except OSError:
            if folder.path == self._workspace.project:
                raise
            return []  # with no listing, all that lies in it is unknown
        if statuses.pop(".git", None) and folder.path != self._workspace.project:
            folder = _Folder(folder.path, WorkingTree(folder.path))
        known = folder.tree.ignored if folder.tree else None
        ignored = set(statuses) if folder.ignored else (known or {}).get(folder.path, set())
        left_out = {
            name
            for name, status in statuses.items()
            if (name in ignored or stat.S_ISDIR(status.st_mode))
            and self._is_left_out(f"{folder.path}/{name}", name in ignored, known is not None)
        }
        self.listings[folder.path] = self._listing(folder, statuses, ignored, left_out, began)
        return [
            _Folder(f"{folder.path}/{name}", folder.tree, name in ignored)
            for name, status in statuses.items()
            if stat.S_ISDIR(status.st_mode)
            and name not in left_out
            and (folder.ignored or name not in ignored or _is_small(f"{folder.path}/{name}"))
        ]

    def _statuses(self, folder: str) -> dict[str, os.stat_result]:
        statuses = {}
        with os.scandir(folder) as entries:
            for entry in entries:
                self.files += 1
                if self.files > MAX_FILES:
                    raise TooLarge(f"it has more than {MAX_FILES:,} files")
                try:
                    statuses[entry.name] = entry.stat(follow_symlinks=False)
                except FileNotFoundError:
                    continue
        return statuses

    def _is_left_out(self, path: str, ignored: bool, has_git: bool) -> bool:
        if is_cache(path) or path in self._workspace.compass_paths:
            return True
        return ignored and is_named_like_output(path) if has_git else is_built(path)

    def _listing(
        self,
        folder: _Folder,
        statuses: Mapping[str, os.stat_result],
        ignored: set[str],
        left_out: set[str],
        began: float,
    ) -> Listing:
        facts = [
            (name, status.st_mode)
            if name in left_out or stat.S_ISDIR(status.st_mode)
            else (name, status.st_mode, status.st_size, status.st_ctime_ns, status.st_mtime_ns)
            for name, status in statuses.items()
        ]
        stamp = hashlib.sha256(marshal.dumps((facts, sorted(left_out)), 2)).hexdigest()[:24]
        earlier = self._earlier.get(folder.path)
        recalled = self._no_longer_committed(folder, earlier) if earlier else set()
        if earlier and earlier.stamp == stamp and not recalled:
            return earlier
        known = earlier.unpack() if earlier else {}
        entries = {}
        for name, status in statuses.items():
            entry = known.get(name)
            if name in left_out:
                entry = Listed(status.st_mode, 0, _LEFT_OUT, 0, 0)
            elif entry is None or name in recalled or not _is_current(entry, status):
                entry = self._read(folder, name, status, name in ignored, began)
            entries[name] = entry
        is_settled = all(entry.modified_ns != -1 for entry in entries.values())
        return Listing(
            stamp if is_settled else "",
            any(entry.borrowed for entry in entries.values()),
            zlib.compress(json.dumps(entries, separators=(",", ":")).encode(), 1),
        )

    def _no_longer_committed(self, folder: _Folder, listing: Listing) -> set[str]:
        """The names whose content the listing left in a commit, and the current one lacks."""
        if not listing.borrows:
            return set()
        if tree := folder.tree:
            self.heads[tree.folder] = tree.head
            if tree.head == self._earlier_heads.get(tree.folder):
                return set()
        committed = tree.committed if tree else frozenset()
        entries = listing.unpack().items()
        return {
            name for name, entry in entries if entry.borrowed and entry.content not in committed
        }

    def _read(
        self, folder: _Folder, name: str, status: os.stat_result, ignored: bool, began: float
    ) -> Listed:
        if time.monotonic() > self._deadline:
            raise TooLarge(f"reading it takes more than {MAX_SECONDS} s")
        size, borrowed, has_room = status.st_size, False, True

        def keep(content: bytes) -> str:
            nonlocal borrowed, has_room
            name, tree = object_id(content), folder.tree
            is_dear = self._objects.added_bytes + size > COPY_FREELY_BYTES
            if tree and is_dear and name in tree.committed:
                self.heads[tree.folder], borrowed = tree.head, True
            elif has_room := self._has_room_for(name, size):
                self._objects.put(content)
            return name

        limit = (
            min(self._max_file_bytes, MAX_IGNORED_FILE_BYTES) if ignored else self._max_file_bytes
        )
        version = read_version(f"{folder.path}/{name}", status, keep) if size <= limit else None
        if version is None or not has_room:
            version = unread(status)
        # A second change within the same tick would leave the same times, so read it again.
        is_fresh = latest_time(status.st_ctime_ns) + CLOCK_TICK > began and not version.is_folder
        return Listed(
            *version, status.st_ctime_ns, -1 if is_fresh else status.st_mtime_ns, borrowed
        )

    def _has_room_for(self, name: str, size: int) -> bool:
        is_large = size > _LARGE_FILE_BYTES
        if self._room[is_large] < on_disk(size):
            return self._objects.has(name)
        self._room[is_large] -= on_disk(size)
        return True


def _is_current(entry: Listed, status: os.stat_result) -> bool:
    seen = (entry.mode, entry.size, entry.changed_ns, entry.modified_ns)
    return seen == (status.st_mode, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


def _is_small(folder: str) -> bool:
    """A repository of its own, such as a worktree, counts as small: its own rules apply in it."""
    if os.path.lexists(f"{folder}/.git"):
        return True
    waiting, count = [folder], 0
    try:
        while waiting:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if (count := count + 1) > MAX_IGNORED_FOLDER_FILES:
                        return False
                    if entry.is_dir(follow_symlinks=False) and not _stands_apart(entry.path):
                        waiting.append(entry.path)
    except OSError:
        return False
    return True


def _stands_apart(folder: str) -> bool:
    return is_cache(folder) or os.path.lexists(f"{folder}/.git")
