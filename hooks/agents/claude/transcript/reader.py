"""Following a Claude Code transcript as it grows."""

import os
import stat
import threading
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from compass.base.jsonl import JsonLines
from compass.base.stamps import Stamp, stamp_of
from compass.hooks.agents.claude.transcript.thread import Thread
from compass.hooks.agents.claude.transcript.words import words_of_prompt, words_of_refusal
from compass.model.agent import Transcribed
from compass.model.conversation import Conversation
from compass.model.tool_words import words_of_result

__all__ = [
    "TranscriptReader",
    "has_started",
    "read_transcript",
    "words_of_prompt",
    "words_of_refusal",
    "words_of_result",
]

_FINGERPRINT_BYTES = 512
_RECENT_BYTES = 4 << 20


def has_started(path: str, call_id: str) -> bool:
    """Whether the call is running. No event says so, but recent clients write a line."""
    try:
        with open(path, "rb") as file:
            file.seek(max(os.fstat(file.fileno()).st_size - _RECENT_BYTES, 0))
            starts = (line for line in file if line.startswith(b'{"type":"call-started"'))
            return any(f'"toolUseId":"{call_id}"'.encode() in line for line in starts)
    except OSError:
        return False


class TranscriptReader:
    """Reads only what is new. A file that doesn't exist is an empty conversation.

    With `sidechain`, the file is a subagent's. One thread at a time may use a reader.
    """

    def __init__(self, path: str | Path, *, sidechain: bool = False) -> None:
        self.path = Path(path)
        self._agent_id = self.path.stem.removeprefix("agent-") if sidechain else None
        self._unreadable: list[str] = []
        self._conversation: Conversation | None = None
        self._start_again()

    @property
    def size(self) -> int:
        return self._lines.offset

    @property
    def problems(self) -> tuple[str, ...]:
        return (*self._lines.problems, *self._unreadable)

    @property
    def brief(self) -> str:
        return self._thread.brief

    @property
    def rewound(self) -> tuple[range, ...]:
        return self._thread.rewound

    def conversation(self) -> Conversation:
        """The same object comes back until a refresh finds something new."""
        if self._conversation is None:
            self._conversation = self._thread.conversation()
        return self._conversation

    def refresh(self) -> None:
        self._unreadable = []
        try:
            status = self.path.stat()
            if stat.S_ISREG(status.st_mode):
                self._catch_up(status)
            else:
                self._unreadable = [f"{self.path}: not a regular file"]
        except FileNotFoundError:
            self._start_again()
        except (OSError, ValueError) as error:
            self._unreadable = [f"{self.path}: {getattr(error, 'strerror', error)}"]

    def _start_again(self) -> None:
        self._lines = JsonLines(self.path)
        self._thread = Thread(self._agent_id)
        self._conversation = None
        self._stamp: Stamp | None = None
        self._inode: int | None = None
        self._fingerprint = b""

    def _catch_up(self, status: os.stat_result) -> None:
        if stamp_of(status) == self._stamp:
            return
        if self.size and (
            status.st_ino != self._inode or self._read_fingerprint() != self._fingerprint
        ):
            self._start_again()
        for record in self._lines.read():
            # Older clients write their subagents' lines into the main transcript.
            if self._agent_id is not None or not record.fields.get("isSidechain"):
                self._conversation = None
                for _ in self._thread.take(record):
                    pass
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


class _SharedReader:
    def __init__(self, path: str, sidechain: bool) -> None:
        self._reader = TranscriptReader(path, sidechain=sidechain)
        self._turn = threading.Lock()

    def read(self) -> Transcribed:
        with self._turn:
            reader = self._reader
            reader.refresh()
            return Transcribed(reader.conversation(), reader.problems, reader.rewound)


_reader_of = lru_cache(maxsize=32)(_SharedReader)


def read_transcript(path: str, subagent: str | None = None) -> Transcribed:
    """The main transcript or a subagent's."""
    if path and subagent:
        path = f"{path.removesuffix('.jsonl')}/subagents/agent-{quote(subagent, safe='')}.jsonl"
    return _reader_of(path, bool(subagent)).read() if os.path.isfile(path) else Transcribed()
