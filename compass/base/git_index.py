"""Looking one file up in git's index, without starting git or reading the whole index."""

import mmap
import os
import re
import struct
from dataclasses import dataclass

_HEADERS = (b"DIRC\0\0\0\2", b"DIRC\0\0\0\3")  # version 4 compresses its names
_FIRST_ENTRY = 12
_BEFORE_NAME = struct.Struct(">8xII20xI20xH")  # of an entry: mtime, size, flags
_MODE = re.compile(rb"(?=\0\0(?:\x81[\xa4\xed]|[\xa0\xe0\x40]\0))")  # file, link, submodule, tree
_MODE_OFFSET = 24
_HAS_MORE_FLAGS, _NAME_LENGTH = 0x4000, 0xFFF
_LONGEST_ENTRY = 4200


@dataclass(frozen=True, slots=True)
class Indexed:
    tracked: bool
    untouched: bool = False  # its size and time are those that git last saw


@dataclass(frozen=True, slots=True)
class _Entry:
    start: int
    name: bytes
    mtime_ns: int
    size: int


def look_up(repository: str, path: str) -> Indexed | None:
    """None where only git itself can tell."""
    try:
        folder = _git_folder(repository)
        if not os.path.exists(f"{folder}/index"):
            return Indexed(tracked=False) if os.path.exists(f"{folder}/HEAD") else None
        status = os.lstat(path)
        with (
            open(f"{folder}/index", "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as index,
        ):
            # Longer hashes than SHA-1 leave the first entry unreadable.
            if index[:8] not in _HEADERS or not _entry_at(index, _FIRST_ENTRY):
                return None
            entry = _bisect(index, os.fsencode(path[len(repository) :].lstrip("/")))
        if entry is None:
            is_split = any(name.startswith("sharedindex.") for name in os.listdir(folder))
            return None if is_split else Indexed(tracked=False)
    except (OSError, ValueError, struct.error):
        return None
    untouched = (entry.mtime_ns, entry.size) == (status.st_mtime_ns, status.st_size)
    return Indexed(tracked=True, untouched=untouched)


def _bisect(index: mmap.mmap, name: bytes) -> _Entry | None:
    """Entries are sorted by name. Their lengths vary, so each probe looks for the next one."""
    low, high = _FIRST_ENTRY, len(index)
    while low < high:
        middle = (low + high) // 2
        entry = _next_entry(index, middle)
        if entry is None or entry.name > name:
            high = middle
        elif entry.name < name:
            low = entry.start + 1
        else:
            return entry
    return None


def _next_entry(index: mmap.mmap, offset: int) -> _Entry | None:
    window = index[offset + _MODE_OFFSET : offset + _LONGEST_ENTRY]
    entries = (_entry_at(index, offset + mode.start()) for mode in _MODE.finditer(window))
    return next(filter(None, entries), None)


def _entry_at(index: mmap.mmap, start: int) -> _Entry | None:
    """None unless the bytes are aligned as an entry is, and its name has the stated length."""
    if (start - _FIRST_ENTRY) % 8 or start + _BEFORE_NAME.size > len(index):
        return None
    seconds, nanoseconds, size, flags = _BEFORE_NAME.unpack_from(index, start)
    begin = start + _BEFORE_NAME.size + (2 if flags & _HAS_MORE_FLAGS else 0)
    end = begin + (flags & _NAME_LENGTH)
    if end == begin or index.find(b"\0", begin) != end:
        return None
    return _Entry(start, index[begin:end], seconds * 10**9 + nanoseconds, size)


def _git_folder(repository: str) -> str:
    folder = os.path.join(repository, ".git")
    if os.path.isdir(folder):
        return folder
    with open(folder, encoding="utf-8") as link:  # a worktree or a submodule
        return os.path.join(repository, link.readline().removeprefix("gitdir:").strip())
