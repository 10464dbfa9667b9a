"""What is at a path at one moment: a file, a link, a folder or nothing."""

import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from compass.model.turn import ChangeKind
from compass.store.objects import object_id

CLOCK_TICK = 0.005  # a file's times can lag behind the clock by this much
_UNSAVED = "?"


class Version(NamedTuple):
    mode: int = 0
    size: int = 0
    content: str = ""  # an object's id, or `?` and a time where the content wasn't kept

    def encode(self) -> str:
        return f"{self.mode:o} {self.size} {self.content}"

    @classmethod
    def decode(cls, text: str) -> "Version":
        mode, size, content = text.split(" ")
        return cls(int(mode, 8), int(size), content)

    @property
    def exists(self) -> bool:
        return self.mode != 0

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)

    @property
    def is_link(self) -> bool:
        return stat.S_ISLNK(self.mode)

    @property
    def is_saved(self) -> bool:
        return not self.content.startswith(_UNSAVED)

    @property
    def object_id(self) -> str:
        """Empty where there is nothing to store."""
        return self.content if self.is_saved else ""

    def may_equal(self, other: "Version") -> bool:
        """A file that only one side has read can be compared only by its mode and size."""
        return self[:2] == other[:2] if self.is_saved != other.is_saved else self == other

    def without_content(self) -> "Version":
        return self._replace(content=_UNSAVED + self.content) if self.is_saved else self


ABSENT = Version()
UNKNOWN = Version(stat.S_IFREG, -1, _UNSAVED)


def unread(status: os.stat_result) -> Version:
    if stat.S_ISDIR(status.st_mode):
        return Version(status.st_mode)
    return Version(status.st_mode, status.st_size, f"{_UNSAVED}{status.st_mtime_ns}")


def status_of(path: str) -> os.stat_result | None:
    """None where nothing is there, or the path leads through a link and so is somewhere else."""
    try:
        status = os.lstat(path)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    folder = os.path.dirname(path)
    return status if os.path.realpath(folder) == folder else None


def read_version(path: str, status: os.stat_result, keep: Callable[[bytes], str]) -> Version:
    """`keep` takes the content and gives its id. Pipes and devices are never opened."""
    try:
        if stat.S_ISLNK(status.st_mode):
            content = os.readlink(os.fsencode(path))
        elif stat.S_ISREG(status.st_mode):
            content = _read(path, status.st_size)
        else:
            return unread(status)
    except OSError:
        return unread(status)
    if len(content) > status.st_size:  # it is growing, or its size is a fiction, as in /proc
        return unread(status)
    return Version(status.st_mode, len(content), keep(content))


def peek(path: str, max_bytes: int, keep: Callable[[bytes], str] = object_id) -> Version:
    """What is there now. Nothing is stored, unless by `keep`."""
    try:
        status = status_of(path)
    except OSError:
        return UNKNOWN
    if status is None:
        return ABSENT
    return unread(status) if status.st_size > max_bytes else read_version(path, status, keep)


def is_still(version: Version, path: str, now: Version) -> bool:
    """Whether `now`, which is at the path, is this version. One that wasn't read has its time."""
    if now == version or (now.is_folder and version.is_folder):
        return True
    status = None if version.is_saved else status_of(path)
    return status is not None and unread(status) == version


def latest_time(nanoseconds: int) -> float:
    """The latest moment that a file's time can stand for. Some file systems keep whole seconds."""
    return nanoseconds / 1e9 + (CLOCK_TICK if nanoseconds % 10**9 else 2)


def is_settled(status: os.stat_result, read_at: float) -> bool:
    """Otherwise a second change within the same tick could leave the file with the same times."""
    return latest_time(status.st_ctime_ns) + CLOCK_TICK <= read_at


def was_brought(path: str, before: Version, after: Version, began: float) -> bool:
    """Whether the file's new content is older than the call that put it there, as after `mv`."""
    if not after.content or after.content == before.content:
        return False
    try:
        return latest_time(os.lstat(path).st_mtime_ns) + CLOCK_TICK < began
    except OSError:
        return False


def kind_of_change(before: Version, after: Version) -> ChangeKind:
    if not before.exists:
        return "added"
    return "modified" if after.exists else "deleted"


def _read(path: str, size: int) -> bytes:
    descriptor = os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    try:
        content = os.read(descriptor, size + 1)
        while len(content) < size and (more := os.read(descriptor, size + 1 - len(content))):
            content += more
        return content
    finally:
        os.close(descriptor)
