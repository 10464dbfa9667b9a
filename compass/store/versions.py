"""What is at a path at one moment: a file, a link, a folder or nothing."""

import os
import stat
from collections.abc import Callable
from typing import NamedTuple

from compass.model.turn import ChangeKind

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
