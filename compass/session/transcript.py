"""A session's conversations, built up line by line. Each agent says what its lines mean."""

import os
import re
import stat
import threading
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from compass.base.jsonl import JsonLine, JsonLines, text_in
from compass.base.stamps import Stamp, stamp_of
from compass.base.text import counted, head_and_tail
from compass.model.buffer import Buffer
from compass.model.call import Call
from compass.model.conversation import (
    QUESTION_TOOL,
    AgentText,
    Conversation,
    Instructions,
    UserWords,
    chat_answer,
    words_of_result,
)
from compass.model.event import Event, Started, Transcribed
from compass.model.workspace import Workspace, is_within

OPEN_CALLS_MAX = 100
MADE_FILES_MAX = 10_000
OPENING_LINES_MAX = 200  # no agent writes more before the first message

_FINGERPRINT_BYTES = 512
_Value = TypeVar("_Value")
WORDS_CHARS_MAX = 40_000

_FEEDBACK_OPENING = "Compass asks you to go on:\n"
_FROM_THE_CLIENT = re.compile(r"<(?:system[_-](?:notification|reminder)|\w+_context)>")


@dataclass(frozen=True, slots=True)
class LogHeader:
    """What the start of a file says of it."""

    session_id: str  # the main session's, in a subagent's file too
    cwd: str = ""
    at: float = 0.0
    subagent: str | None = None
    is_attended: bool = False  # where the file says so
    main_file: Path | None = None  # of a subagent's session, where this file's place tells


class CallStep(NamedTuple):
    call: Call
    succeeded: bool | None = None  # None as the call is made, and then its result


@dataclass
class _Speaker:
    """The main agent, or one subagent."""

    request_id: str = ""  # of the user's latest words when it began
    memory: Buffer = field(default_factory=Buffer)
    brief: str = ""
    open_calls: dict[str, Call] = field(default_factory=dict)
    message_id: str = ""  # of its latest text
    conversation: Conversation | None = None  # kept until a line changes it


class SessionLog(ABC):
    """`subagent` is whose line is being read: None for the main agent's."""

    lines: type[JsonLines] = JsonLines
    pattern: str  # finds every session's files, from the agent's own folder

    def __init__(self) -> None:
        self.session_id = ""
        self.cwd = ""
        self.provider = ""
        self.subagent: str | None = None
        self.has_conversation = False
        self.compactions = 0
        self.unread_calls = 0  # the file shows that they were made, but not what they were
        self.made_files: frozenset[str] = frozenset()
        self.rewound: tuple[range, ...] = ()  # the stretches of the file that the user took back
        self._lone_results: set[str] = set()  # by call id. Now and then the call comes after
        self._speakers: dict[str | None, _Speaker] = {None: _Speaker()}

    @classmethod
    @abstractmethod
    def header(cls, path: Path) -> LogHeader | None:
        """None for a file that this agent didn't write."""

    @abstractmethod
    def take(self, line: JsonLine) -> Iterator[CallStep]:
        """Add a line. Each call is yielded while the conversation still ends just before it."""

    @classmethod
    def of_project(cls, folder: Path, project: str) -> list[Path]:
        """The files or folders, within the agent's own, that hold the project's sessions."""
        files = sorted(folder.glob(cls.pattern))
        headers = {file: header for file in files if (header := cls.header(file))}
        ours = {
            header.session_id
            for header in headers.values()
            if header.cwd and is_within(os.path.realpath(header.cwd), project)
        }
        return [file for file, header in headers.items() if header.session_id in ours]

    @staticmethod
    def subagent_files(main_file: Path) -> Iterable[Path]:
        """Those whose place is told by their session's file."""
        return ()

    @staticmethod
    def informed(workspace: Workspace, path: str) -> Workspace:
        """A past session's workspace, with what a path outside its project shows of it."""
        return workspace

    def conversation(self, subagent: str | None = None) -> Conversation:
        """The same object comes back until a line changes it."""
        speaker = self._speaker(subagent)
        if speaker.conversation is None:
            speaker.conversation = Conversation(
                tuple(speaker.memory.entries),
                instructions=() if subagent else self._instructions(),
                made_files=self.made_files,
                brief=speaker.brief,
                provider=self.provider,
            )
        return speaker.conversation

    def request_of(self, subagent: str) -> str:
        return self._speaker(subagent).request_id

    def problems(self, path: Path) -> list[str]:
        if not (unread := self.unread_calls + len(self._lone_results)):
            return []
        calls = counted(unread, "call")
        return [f"{path}: has {calls} in a form that Compass can't read; passed over"]

    def _instructions(self) -> tuple[Instructions, ...]:
        return ()

    def _id_of(self, line: JsonLine) -> str:
        """With its position, this tells the line from any other session's."""
        return self.session_id

    def _speaker(self, subagent: str | None) -> _Speaker:
        if subagent not in self._speakers:
            request = self.conversation().latest
            self._speakers[subagent] = _Speaker(request.id if request else "")
        return self._speakers[subagent]

    def _changing(self) -> _Speaker:
        speaker = self._speaker(self.subagent)
        speaker.conversation = None
        return speaker

    def _hear(self, words: UserWords, line: JsonLine) -> None:
        """What a subagent is told comes from an agent, so it is a brief and never consent."""
        if self.subagent is None:
            self._add_words(words, line)
            return
        self.has_conversation = True
        speaker = self._changing()
        speaker.brief = head_and_tail(f"{speaker.brief}\n\n{words.text}".lstrip(), WORDS_CHARS_MAX)

    def _add_words(self, words: UserWords, line: JsonLine) -> None:
        self.has_conversation = True
        placed = replace(
            words,
            text=head_and_tail(words.text, WORDS_CHARS_MAX),
            question=head_and_tail(words.question, WORDS_CHARS_MAX),
            id=f"{self._id_of(line)}:{line.position}:{words.kind}",
            position=line.position,
            at=line.at,
        )
        self._changing().memory.add(placed)

    def _say(self, text: str, line: JsonLine, message_id: str = "") -> None:
        """One message can be written as several lines, which share its id."""
        if not (text := text.strip()):
            return
        self.has_conversation = True
        speaker = self._changing()
        continues = bool(message_id) and message_id == speaker.message_id
        speaker.memory.add_agent_text(AgentText(text, line.position, line.at), continues=continues)
        speaker.message_id = message_id

    def _begin(self, call: Call, line: JsonLine) -> Iterator[CallStep]:
        self.has_conversation = True
        self.unread_calls += not call.tool
        self._lone_results.discard(call.id)
        call = replace(call, subagent=self.subagent)
        yield CallStep(call)
        speaker = self._changing()
        remember(speaker.open_calls, call.id, call, OPEN_CALLS_MAX)
        speaker.memory.add_call(call, line.position, line.at)

    def _open_call(self, call_id: str) -> Call | None:
        return self._speaker(self.subagent).open_calls.get(call_id)

    def _note_lone_result(self, call_id: str) -> None:
        """A file that continues another may begin with one."""
        if self._speaker(self.subagent).memory.entries:
            self._lone_results.add(call_id)

    def _finish(self, call_id: str, succeeded: bool, result: str) -> Iterator[CallStep]:
        speaker = self._changing()
        if call := speaker.open_calls.pop(call_id, None):
            speaker.memory.settle_call(call_id, succeeded, result)
            yield CallStep(call, succeeded)

    def _note_made(self, path: str) -> None:
        if len(self.made_files) < MADE_FILES_MAX:
            self.made_files |= {os.path.normpath(os.path.join(self.cwd, path))}
            for speaker in self._speakers.values():
                speaker.conversation = None

    def _rewind(self, start: int, line: JsonLine) -> None:
        """The user took back all from this position on."""
        memory = self._changing().memory
        memory.forget_from(start)
        kept = memory.entries[-1].position if memory.entries else -1
        self.rewound += (range(kept + 1, line.position + 1),)


class LiveLog:
    """Follows a running session's file, and reads only what is new. A missing file is empty.

    `owner` is the subagent whose own file it is, if any.
    """

    def __init__(self, kind: type[SessionLog], path: str | Path, owner: str | None = None) -> None:
        self.path = Path(path)
        self._kind, self._owner = kind, owner
        self._lock = threading.Lock()
        self._known_compactions = 0
        self._forget()

    @property
    def size(self) -> int:
        return self._lines.offset

    def transcribed(self, subagent: str | None = None) -> Transcribed:
        with self._lock:
            problems = self._refresh()
            return Transcribed(self.log.conversation(subagent), problems, self.log.rewound)

    def current(self) -> SessionLog:
        with self._lock:
            self._refresh()
            return self.log

    def was_compacted(self) -> bool:
        """Since this was last asked. A new worker says so once more, which does no harm."""
        with self._lock:
            self._refresh()
            known, self._known_compactions = self._known_compactions, self.log.compactions
            return self.log.compactions > known

    def _refresh(self) -> tuple[str, ...]:
        """Returns what could not be read."""
        try:
            status = self.path.stat()
            if not stat.S_ISREG(status.st_mode):
                return (f"{self.path}: not a regular file",)
            self._catch_up(status)
        except FileNotFoundError:
            self._forget()
        except (OSError, ValueError) as error:
            return (f"{self.path}: {getattr(error, 'strerror', error)}",)
        if self._lines.line_number > OPENING_LINES_MAX and not self.log.has_conversation:
            return (f"{self.path}: holds no conversation that Compass can read",)
        return (*self._lines.problems, *self.log.problems(self.path))

    def _forget(self) -> None:
        self.log = self._kind()
        self._lines = self._kind.lines(self.path)
        self._stamp: Stamp | None = None
        self._fingerprint: tuple[int, bytes] | None = None
        self._known_compactions = 0

    def _catch_up(self, status: os.stat_result) -> None:
        if stamp_of(status) == self._stamp:
            return
        if self.size and self._read_fingerprint(status) != self._fingerprint:
            self._forget()
        for line in self._lines.read():
            self.log.subagent = self._owner
            for _ in self.log.take(line):
                pass
        self._stamp, self._fingerprint = stamp_of(status), self._read_fingerprint(status)

    def _read_fingerprint(self, status: os.stat_result) -> tuple[int, bytes]:
        """With both ends of what has been read. They change when the file is rewritten in place."""
        length = min(self.size, _FINGERPRINT_BYTES)
        with open(self.path, "rb", buffering=0) as file:
            start = os.pread(file.fileno(), length, 0)
            end = os.pread(file.fileno(), length, self.size - length)
        return status.st_ino, start + end


@lru_cache(maxsize=64)
def live_log(kind: type[SessionLog], path: str, owner: str | None) -> LiveLog:
    return LiveLog(kind, path, owner)


def read_log(
    kind: type[SessionLog], path: str, subagent: str | None = None, *, is_its_own: bool = False
) -> Transcribed:
    """The main conversation or a subagent's, which may have a file of its own."""
    if not path:
        return Transcribed()
    return live_log(kind, path, subagent if is_its_own else None).transcribed(subagent)


def after_any_compaction(kind: type[SessionLog], event: Event) -> list[Event]:
    """For an agent whose hooks tell of no compaction: a fresh start, and then the event."""
    session = event.session
    if session.subagent or not session.transcript:
        return [event]
    if not live_log(kind, session.transcript, None).was_compacted():
        return [event]
    return [Started(session=session, original=event.original, context_lost=True), event]


def last_agent_text(conversation: Conversation) -> str:
    last = conversation.entries[-1] if conversation.entries else None
    return last.text if isinstance(last, AgentText) else ""


def first_line(lines: JsonLines, having: str = "") -> JsonLine | None:
    """The first, or the first with that field. A file that can't be read has none."""
    try:
        found = lines.read() if lines.path.is_file() else ()
        return next((line for line in found if not having or having in line.fields), None)
    except (OSError, ValueError):
        return None


def remember(table: dict[str, _Value], key: str, value: _Value, most: int) -> None:
    table[key] = value
    if len(table) > most:
        del table[next(iter(table))]


def as_feedback(reason: str) -> str:
    """Some agents send a stop hook's reason back as a prompt. This marks it as not the user's."""
    return _FEEDBACK_OPENING + reason


def words_in(prompt: str) -> str | None:
    """None if the prompt isn't the user's, or only answers Compass."""
    text = prompt.strip()
    if text.startswith(_FEEDBACK_OPENING) or _FROM_THE_CLIENT.match(text) or chat_answer(text):
        return None
    return head_and_tail(text, WORDS_CHARS_MAX) or None


def answers_to(questions: list[dict[str, Any]], answers: Iterable[object]) -> UserWords | None:
    """What the user chose or typed in a question tool. The answers are in the questions' order."""
    asked = (text_in(question, "question") for question in questions)
    result = {"questions": questions, "answers": dict(zip(asked, answers, strict=False))}
    return words_of_result(QUESTION_TOOL, result)
