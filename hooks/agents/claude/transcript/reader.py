"""Following a Claude Code transcript as it grows."""

import os
import threading
from functools import lru_cache
from pathlib import Path
from urllib.parse import quote

from compass.base.jsonl import JsonLine, JsonLines
from compass.hooks.agents.claude.transcript.lines import ClaudeLines
from compass.hooks.agents.claude.transcript.thread import Thread
from compass.hooks.agents.claude.transcript.words import words_of_prompt, words_of_refusal
from compass.hooks.agents.transcripts.follower import Follower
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


class TranscriptReader(Follower):
    """With `sidechain`, the file is a subagent's."""

    def __init__(self, path: str | Path, *, sidechain: bool = False) -> None:
        self._agent_id = Path(path).stem.removeprefix("agent-") if sidechain else None
        self._conversation: Conversation | None = None
        super().__init__(Path(path))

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

    def _start_again(self) -> JsonLines:
        self._thread = Thread(self._agent_id)
        self._conversation = None
        return ClaudeLines(self.path)

    def _take(self, record: JsonLine) -> None:
        # Older clients write their subagents' lines into the main transcript.
        if self._agent_id is not None or not record.fields.get("isSidechain"):
            self._conversation = None
            for _ in self._thread.take(record):
                pass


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
