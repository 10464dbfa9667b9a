"""A session's conversations, built up line by line. Each agent says what its lines mean."""

import os
import threading
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path

from compass.base.jsonl import JsonLine, JsonLines
from compass.base.text import head_and_tail
from compass.hooks.agents.transcripts.follower import Follower
from compass.hooks.agents.words import WORDS_CHARS_MAX
from compass.measure.past import CallStep
from compass.model.agent import Transcribed
from compass.model.buffer import Buffer
from compass.model.call import Call
from compass.model.conversation import AgentText, Conversation, UserWords

OPEN_CALLS_MAX = 100
MADE_FILES_MAX = 10_000


@dataclass(frozen=True, slots=True)
class LogHeader:
    """What the start of a file says of it."""

    session_id: str  # the main session's, in a subagent's file too
    cwd: str
    at: float
    subagent: str | None = None
    is_attended: bool = False  # where the file says so


@dataclass
class _Speaker:
    """The main agent, or one subagent."""

    memory: Buffer = field(default_factory=Buffer)
    brief: str = ""
    conversation: Conversation | None = None  # kept until a line changes it


class SessionLog(ABC):
    """`subagent` is whose line is being read: None for the main agent's."""

    def __init__(self) -> None:
        self.session_id = ""
        self.cwd = ""
        self.provider = ""
        self.subagent: str | None = None
        self.made_files: frozenset[str] = frozenset()
        self.rewound: tuple[range, ...] = ()
        self._speakers: dict[str | None, _Speaker] = defaultdict(_Speaker)
        self._open_calls: dict[str, Call] = {}

    @staticmethod
    @abstractmethod
    def header(path: Path) -> LogHeader | None:
        """None for a file that this agent didn't write."""

    @abstractmethod
    def take(self, line: JsonLine) -> Iterator[CallStep]:
        """Add a line. Each call is yielded while the conversation still ends just before it."""

    def conversation(self, subagent: str | None = None) -> Conversation:
        speaker = self._speakers[subagent]
        if speaker.conversation is None:
            entries = tuple(speaker.memory.entries)
            speaker.conversation = Conversation(
                entries, made_files=self.made_files, brief=speaker.brief, provider=self.provider
            )
        return speaker.conversation

    def _changing(self) -> _Speaker:
        speaker = self._speakers[self.subagent]
        speaker.conversation = None
        return speaker

    def _hear(self, words: UserWords, line: JsonLine) -> None:
        """What a subagent is told comes from an agent, so it is a brief and never consent."""
        speaker = self._changing()
        if self.subagent is None:
            place = f"{self.session_id}:{line.position}:{words.kind}"
            speaker.memory.add(replace(words, id=place, position=line.position, at=line.at))
        else:
            brief = f"{speaker.brief}\n\n{words.text}".lstrip()
            speaker.brief = head_and_tail(brief, WORDS_CHARS_MAX)

    def _say(self, text: str, line: JsonLine) -> None:
        if text := text.strip():
            said = AgentText(text, line.position, line.at)
            self._changing().memory.add_agent_text(said, continues=False)

    def _begin(self, call: Call, line: JsonLine) -> Iterator[CallStep]:
        call = replace(call, subagent=self.subagent)
        yield CallStep(call)
        self._open_calls[call.id] = call
        if len(self._open_calls) > OPEN_CALLS_MAX:
            del self._open_calls[next(iter(self._open_calls))]
        self._changing().memory.add_call(call, line.position, line.at)

    def _finish(self, call_id: str, succeeded: bool, result: str) -> Iterator[CallStep]:
        if call := self._open_calls.pop(call_id, None):
            self._changing().memory.settle_call(call_id, succeeded, result)
            yield CallStep(call, succeeded)

    def _note_made(self, path: str) -> None:
        if len(self.made_files) < MADE_FILES_MAX:
            self.made_files |= {os.path.normpath(os.path.join(self.cwd, path))}
            self._changing()

    def _rewind(self, start: int, line: JsonLine) -> None:
        """The user took back all from this position on."""
        memory = self._changing().memory
        memory.forget_from(start)
        kept = memory.entries[-1].position if memory.entries else -1
        self.rewound += (range(kept + 1, line.position + 1),)


class LiveLog(Follower):
    """A running session's file. `owner` is the subagent whose own file it is, if any."""

    def __init__(self, kind: type[SessionLog], path: str, owner: str | None) -> None:
        self._kind, self._owner = kind, owner
        self._turn = threading.Lock()
        super().__init__(Path(path))

    def transcribed(self, subagent: str | None = None) -> Transcribed:
        with self._turn:
            self.refresh()
            return Transcribed(self._log.conversation(subagent), self.problems, self._log.rewound)

    def _start_again(self) -> JsonLines:
        self._log = self._kind()
        return JsonLines(self.path)

    def _take(self, record: JsonLine) -> None:
        self._log.subagent = self._owner
        for _ in self._log.take(record):
            pass


def last_agent_text(conversation: Conversation) -> str:
    last = conversation.entries[-1] if conversation.entries else None
    return last.text if isinstance(last, AgentText) else ""


def first_line(path: Path) -> JsonLine | None:
    try:
        return next(JsonLines(path).read(), None) if path.is_file() else None
    except (OSError, ValueError):
        return None


_live_log = lru_cache(maxsize=32)(LiveLog)


def read_log(
    kind: type[SessionLog], path: str, subagent: str | None = None, *, is_its_own: bool = False
) -> Transcribed:
    """The main conversation or a subagent's, which may have a file of its own."""
    if not path:
        return Transcribed()
    return _live_log(kind, path, subagent if is_its_own else None).transcribed(subagent)
