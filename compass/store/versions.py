"""What is at a path at one moment: a file, a link, a folder or nothing.

Contents are kept as git's loose objects, which `git cat-file` can read. No process is started.
"""

import hashlib
import os
import stat
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from compass.base.files import flush_to_disk
from compass.model.turn import ChangeKind

BLOCK = 4096
_LARGEST_COMPRESSED = 8 << 20  # compressing more would keep a hook waiting
CLOCK_TICK = 0.005  # a file's times can lag behind the clock by this much
_UNSAVED = "?"


def object_id(content: bytes) -> str:
    digest = hashlib.sha1(b"blob %d\0" % len(content), usedforsecurity=False)
    digest.update(content)
    return digest.hexdigest()


def on_disk(size: int) -> int:
    return (size // BLOCK + 1) * BLOCK


class Objects:
    """One for each piece of work, since it counts what that work adds."""

    def __init__(self, folder: Path) -> None:
        self._folder = str(folder)
        self.added_bytes = 0

    def put(self, content: bytes) -> str:
        name = object_id(content)
        # A power cut or a failing disk can have damaged an earlier copy.
        if not (self.keep(name) and self._read(name) == content):
            self._write(self._path(name), content)
        return name

    def put_durably(self, content: bytes) -> str:
        """For a copy that is about to be the only one."""
        name = self.put(content)
        with open(self._path(name), "rb") as file:
            flush_to_disk(file.fileno())
        return name

    def keep(self, name: str) -> bool:
        """Whether it is there. A sweep that is under way then spares it."""
        try:
            os.utime(self._path(name))
        except FileNotFoundError:
            return False
        return True

    def has(self, name: str) -> bool:
        return os.path.exists(self._path(name))

    def get(self, name: str) -> bytes | None:
        """None where the object is missing or damaged, or was never saved."""
        content = self._read(name)
        return content if content is not None and object_id(content) == name else None

    def folders(self) -> Iterator[str]:
        with suppress(FileNotFoundError):
            yield from (f"{self._folder}/{name}" for name in os.listdir(self._folder))

    def _path(self, name: str) -> str:
        return f"{self._folder}/{name[:2]}/{name[2:]}"

    def _read(self, name: str) -> bytes | None:
        try:
            return zlib.decompress(Path(self._path(name)).read_bytes()).partition(b"\0")[2]
        except (FileNotFoundError, zlib.error):
            return None

    def _write(self, path: str, content: bytes) -> None:
        folder = os.path.dirname(path)
        with suppress(FileExistsError):
            os.mkdir(folder, 0o700)
        packer = zlib.compressobj(1 if len(content) <= _LARGEST_COMPRESSED else 0)
        descriptor, temporary = tempfile.mkstemp(dir=folder, prefix="tmp_obj_")
        try:
            with open(descriptor, "wb") as file:
                file.write(packer.compress(b"blob %d\0" % len(content)))
                file.write(packer.compress(content))
                file.write(packer.flush())
                self.added_bytes += on_disk(file.tell())
            os.replace(temporary, path)
        except BaseException:
            os.unlink(temporary)
            raise


class NoCopies(Objects):
    """With undo switched off, a content is only named, which is enough to tell its author."""

    def put(self, content: bytes) -> str:
        return object_id(content)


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
