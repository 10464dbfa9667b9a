"""Following a transcript as it grows."""

import os
import stat
from abc import ABC, abstractmethod
from pathlib import Path

from compass.base.jsonl import JsonLine, JsonLines
from compass.base.stamps import Stamp, stamp_of

_FINGERPRINT_BYTES = 512


class Follower(ABC):
    """Reads only what is new. A file that doesn't exist is empty. One thread at a time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._unreadable: list[str] = []
        self._forget()

    @property
    def size(self) -> int:
        return self._lines.offset

    @property
    def problems(self) -> tuple[str, ...]:
        return (*self._lines.problems, *self._unreadable)

    def refresh(self) -> None:
        self._unreadable = []
        try:
            status = self.path.stat()
            if stat.S_ISREG(status.st_mode):
                self._catch_up(status)
            else:
                self._unreadable = [f"{self.path}: not a regular file"]
        except FileNotFoundError:
            self._forget()
        except (OSError, ValueError) as error:
            self._unreadable = [f"{self.path}: {getattr(error, 'strerror', error)}"]

    @abstractmethod
    def _start_again(self) -> JsonLines:
        """Drop all that was taken, and give the file's lines from the first."""

    @abstractmethod
    def _take(self, record: JsonLine) -> None: ...

    def _forget(self) -> None:
        self._lines = self._start_again()
        self._stamp: Stamp | None = None
        self._inode: int | None = None
        self._fingerprint = b""

    def _catch_up(self, status: os.stat_result) -> None:
        if stamp_of(status) == self._stamp:
            return
        if self.size and (
            status.st_ino != self._inode or self._read_fingerprint() != self._fingerprint
        ):
            self._forget()
        for record in self._lines.read():
            self._take(record)
        self._stamp, self._inode = stamp_of(status), status.st_ino
        self._fingerprint = self._read_fingerprint()

    def _read_fingerprint(self) -> bytes:
        """Both ends of what has been read. They change when the file is rewritten in place."""
        length = min(self.size, _FINGERPRINT_BYTES)
        with open(self.path, "rb", buffering=0) as file:
            descriptor = file.fileno()
            return os.pread(descriptor, length, 0) + os.pread(
                descriptor, length, self.size - length
            )
