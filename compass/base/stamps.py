"""Noticing that files changed, without reading them. The status line needs this to load fast."""

import os
from collections.abc import Iterable

Stamp = tuple[int, int, int]


def stamp_of(status: os.stat_result) -> Stamp:
    # Unlike the time of modification, that of the last change can't be set back.
    return status.st_ctime_ns, status.st_size, status.st_ino


def file_stamp(path: str | os.PathLike[str]) -> Stamp | None:
    """It changes when the file is written or replaced. None where there is no file."""
    try:
        return stamp_of(os.stat(path))
    except (OSError, ValueError):
        return None


def fingerprint(paths: Iterable[str | os.PathLike[str]]) -> str:
    """A value that changes when any of the files is written, replaced, made or removed."""
    return repr([(os.fspath(path), file_stamp(path)) for path in paths])
