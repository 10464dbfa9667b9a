"""Looking one file up in git's index, without the cost of starting git."""

import mmap
import os
import struct
from dataclasses import dataclass

_HEADERS = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")  # version 4 compresses its names
_BEFORE_NAME = struct.Struct(">8xII20xI20xH")  # of an entry: mtime, size, and the name's length


@dataclass(frozen=True, slots=True)
class Indexed:
    tracked: bool
    untouched: bool = False  # its size and time are those that git last saw


def look_up(repository: str, path: str) -> Indexed | None:
    """None where only git itself can tell."""
    name = os.fsencode(path[len(repository) :].lstrip("/"))
    try:
        folder = _git_folder(repository)
        if not os.path.exists(f"{folder}/index"):
            return Indexed(tracked=False) if os.path.exists(f"{folder}/HEAD") else None
        status = os.lstat(path)
        with (
            open(f"{folder}/index", "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as index,
        ):
            if index[:8] not in _HEADERS:
                return None
            at = index.find(struct.pack(">H", len(name)) + name + b"\0")
            if at < 0:  # a split index, a conflict or a special flag would hide the entry
                is_split = any(entry.startswith("sharedindex.") for entry in os.listdir(folder))
                is_flagged = index.find(name + b"\0") >= 0
                return None if is_split or is_flagged else Indexed(tracked=False)
            seconds, nanoseconds, size, _ = _BEFORE_NAME.unpack_from(index, at - 60)
    except (OSError, ValueError, struct.error):
        return None
    recorded = (seconds * 10**9 + nanoseconds, size)
    return Indexed(tracked=True, untouched=recorded == (status.st_mtime_ns, status.st_size))


def _git_folder(repository: str) -> str:
    folder = os.path.join(repository, ".git")
    if os.path.isdir(folder):
        return folder
    with open(folder, encoding="utf-8") as link:  # a worktree or a submodule
        return os.path.join(repository, link.readline().removeprefix("gitdir:").strip())
