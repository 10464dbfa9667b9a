"""Noticing that files changed, without reading them. The status line needs this to load fast."""

import os
from collections.abc import Iterable


def fingerprint(paths: Iterable[str | os.PathLike[str]]) -> str:
    """A value that changes when any of the files is written, replaced, made or removed."""
    return repr([(os.fspath(path), _stamp(path)) for path in paths])


def _stamp(path: str | os.PathLike[str]) -> tuple[int, int, int] | None:
    try:
        stat = os.stat(path)
    except OSError:
        return None
    return stat.st_mtime_ns, stat.st_size, stat.st_ino
