"""Private folders, atomic writes and locks between processes."""

import fcntl
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

# For folders that stay where they are, such as a project or a home.
real_path: Callable[[str], str] = lru_cache(maxsize=512)(os.path.realpath)


def private_folder(path: Path) -> Path:
    """Create the folder if need be, and make it the user's alone."""
    path.mkdir(mode=0o700, parents=True, exist_ok=True)
    if path.stat().st_mode & 0o077:
        path.chmod(0o700)
    return path


def write_atomically(path: Path, text: str, *, staging: Path | None = None) -> None:
    """Write aside, then rename. A link is followed, and an existing file keeps its mode."""
    path = path.resolve()
    descriptor, temporary = tempfile.mkstemp(dir=staging or path.parent, prefix=".compass-")
    try:
        with open(descriptor, "w", encoding="utf-8", newline="") as file:
            file.write(text)
        if path.exists():
            os.chmod(temporary, path.stat().st_mode)
        os.replace(temporary, path)
    except BaseException:
        os.unlink(temporary)
        raise


def append_line(path: Path, line: str) -> None:
    """In one write, so that writers never interleave."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab", 0) as file:
        file.write(f"{line}\n".encode())


def flush_to_disk(descriptor: int) -> None:
    """Return once the file would survive a power cut."""
    if sys.platform == "darwin":
        # There, fsync stops at the drive's own cache. Network file systems refuse to go further.
        with suppress(OSError):
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)
            return
    os.fsync(descriptor)


@contextmanager
def locked(path: Path, *, shared: bool = False) -> Iterator[None]:
    """Hold a lock that the system releases if this process dies."""
    descriptor = os.open(path, os.O_RDWR | os.O_CREAT, 0o600)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def is_locked(path: Path) -> bool:
    """Whether some live process or thread holds the lock."""
    try:
        descriptor = os.open(path, os.O_RDWR)
    except FileNotFoundError:
        return False
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
