"""Looking one file up in git's index, without starting git or reading the whole index."""

import mmap
import os
import re
import struct
from dataclasses import dataclass
from typing import NamedTuple

from compass.base.git_files import git_folder
from compass.base.stamps import file_stamp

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


class _Entry(NamedTuple):
    start: int
    name: bytes
    mtime_ns: int
    size: int


def look_up(repository: str, path: str) -> Indexed | None:
    """A folder is tracked if any file in it is. None where only git itself can tell."""
    name = os.fsencode(path[len(repository) :].lstrip("/"))
    try:
        folder = git_folder(repository)
        if not os.path.exists(f"{folder}/index"):
            return Indexed(tracked=False) if os.path.exists(f"{folder}/HEAD") else None
        with (
            open(f"{folder}/index", "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as index,
        ):
            # Longer hashes than SHA-1 leave the first entry unreadable.
            if index[:8] not in _HEADERS or not _entry_at(index, _FIRST_ENTRY):
                return None
            entry = _first_from(index, name)
            if entry and entry.name == name:
                stamp = file_stamp(path)
                return Indexed(True, stamp is not None and stamp[:2] == entry[2:])
            inside = _first_from(index, name + b"/")
        if inside and inside.name.startswith(name + b"/"):
            return Indexed(tracked=True)
        is_split = any(file.startswith("sharedindex.") for file in os.listdir(folder))
    except (OSError, ValueError, struct.error):
        return None
    return None if is_split else Indexed(tracked=False)


def _first_from(index: mmap.mmap, name: bytes) -> _Entry | None:
    """Entries are sorted by name. Their lengths vary, so each probe looks for the next one."""
    low, high, found = _FIRST_ENTRY, len(index), None
    while low < high:
        middle = (low + high) // 2
        entry = _next_entry(index, middle)
        if entry and entry.name < name:
            low = entry.start + 1
        else:
            high, found = middle, entry or found
    return found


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
