"""Gemini's session files. A message is written again, whole, each time that it changes."""

import hashlib
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from compass.base.jsonl import JsonLine, JsonLines, object_in, objects_in, text_in
from compass.base.text import read_text
from compass.hooks.agents.adapter import text_of
from compass.hooks.agents.gemini.tools import (
    LEFT_PLAN_MODE,
    answer_in,
    gemini_call,
    has_failed,
    result_of,
    typed_part,
    users_words,
)
from compass.model.call import Call
from compass.model.conversation import Conversation, PastCall, UserWords
from compass.session.transcript import CallStep, LogHeader, SessionLog, as_feedback, first_line

_SUMMARY = "<state_snapshot>"
_REFUSAL = "[Operation Cancelled] Reason: User denied execution."
_BLOCKED = "Agent execution blocked: "
# A stop hook's feedback is saved as the user's message. Compass adds this to one that it has known.
NOT_THE_USERS = "This message is from a hook, and not from the user."
_ENDINGS = ("success", "error", "cancelled")
_ABSOLUTE_PATH = re.compile(r'(?<![\w/])/[^"\\\s]{1,300}')
_OPENING_CHARS = 100_000


class GeminiLog(SessionLog):
    pattern = "tmp/*/chats/**/*.jsonl"

    def __init__(self) -> None:
        super().__init__()
        self._positions: dict[str, int] = {}  # where each message was first written
        self._taken: set[str] = set()  # the messages whose text, and the calls, are known
        self._is_rewriting = False  # after a compaction it writes the messages that it kept again
        self.is_planning: bool | None = None  # None until a line shows the mode
        self.blocked_at: float | None = None  # when a hook last kept a terminal's turn from ending

    @classmethod
    def header(cls, path: Path) -> LogHeader | None:
        line = first_line(JsonLines(path))
        if line is None or not {"sessionId", "projectHash"} <= line.fields.keys():
            return None
        own, at = text_in(line.fields, "sessionId"), path.stat().st_mtime
        if line.fields.get("kind") == "subagent":
            return LogHeader(path.parent.name, "", at, own)
        return LogHeader(own, _project_of(path, text_in(line.fields, "projectHash")), at)

    def take(self, line: JsonLine) -> Iterator[CallStep]:
        fields, id = line.fields, text_in(line.fields, "id")
        if (start := self._positions.get(text_in(fields, "$rewindTo"))) is not None:
            self._rewind(start, line)
        if "$patch" in fields or "model" in fields:
            self._is_rewriting = False
        if not id or self._is_rewriting:
            return
        self._positions.setdefault(id, line.position)
        if id not in self._taken and (text := _text_of_message(fields)):
            self._taken.add(id)
            self._take_text(text, line)
        for call in objects_in(fields, "toolCalls"):
            yield from self._take_call(call, line)

    def _take_text(self, text: str, line: JsonLine) -> None:
        if line.fields.get("type") == "gemini":
            self._say(text, line)
        if line.fields.get("type") == "warning" and text.startswith(_BLOCKED):
            self.blocked_at = line.at
        if line.fields.get("type") != "user" or not _is_typed(line.fields):
            return
        typed = typed_part(text)
        if _SUMMARY in typed:  # a model wrote it, in the user's name
            self._is_rewriting = True
            self.compactions += 1
        elif typed.startswith(LEFT_PLAN_MODE):
            self.is_planning = False
        elif words := users_words(typed):
            self._hear(UserWords(words), line)

    def _take_call(self, fields: Mapping[str, Any], line: JsonLine) -> Iterator[CallStep]:
        id = text_in(fields, "id")
        if id not in self._taken:
            self._taken.add(id)
            begun = gemini_call(text_in(fields, "name"), object_in(fields, "args"), self.cwd, id)
            yield from self._begin(begun, line)
        call = self._open_call(id)
        if call is None or fields.get("status") not in _ENDINGS:
            return
        parts = (object_in(part, "functionResponse") for part in objects_in(fields, "result"))
        response = object_in(next(parts, {}), "response")
        output = text_in(response, "output") or text_in(response, "error")
        succeeded = fields["status"] == "success" and not has_failed(call, output)
        if succeeded:
            self._take_success(call, output, object_in(fields, "resultDisplay"))
        yield from self._finish(id, succeeded, output)
        if answer := answer_in(call, output):
            self._hear(answer, line)

    def _take_success(self, call: Call, output: str, shown: Mapping[str, Any]) -> None:
        written = text_in(shown, "filePath")
        if shown.get("isNewFile"):
            self._note_made(written)
        if call.tool == "enter_plan_mode":
            self.is_planning = True
        elif result_of(call, output).plan_approved:
            self.is_planning = False
        elif written and call.tool == "write_file" and "/" not in call.path:
            self.is_planning = posixpath.dirname(written).endswith("/plans")


def was_refused(conversation: Conversation) -> bool:
    """Whether a No in a dialog ended the turn. No event says so."""
    for entry in reversed(conversation.entries):
        if not isinstance(entry, PastCall):
            break
        if entry.result.startswith(_REFUSAL):
            return True
    return False


def _text_of_message(message: Mapping[str, Any]) -> str:
    """Where it expanded a command or a file's name, it keeps what was typed for display."""
    typed = message.get("displayContent") if message.get("type") == "user" else None
    return text_of(typed or message.get("content"))


def _is_typed(message: Mapping[str, Any]) -> bool:
    """Feedback may keep an earlier prompt for display, so only what was sent can tell."""
    if any("functionResponse" in part for part in objects_in(message, "content")):
        return False
    sent = text_of(message.get("content"))
    is_marked = NOT_THE_USERS in sent.partition("<hook_context>")[2]
    return not (is_marked or sent.startswith(as_feedback("")))


def _project_of(path: Path, digest: str) -> str:
    """The file has only its hash. A marker nearby names it, or else a path in the file does."""
    with suppress(OSError):
        return read_text(path.parent.parent / ".project_root").strip()
    with suppress(OSError):
        paths = map(PurePosixPath, set(_ABSOLUTE_PATH.findall(read_text(path, _OPENING_CHARS))))
        folders = {str(folder) for each in paths for folder in (each, *each.parents)}
        return next((f for f in folders if hashlib.sha256(f.encode()).hexdigest() == digest), "")
    return ""
