"""Gemini's session files. A message is written again, whole, each time that it changes."""

import hashlib
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any

from compass.base.fields import object_in, objects_in, text_in
from compass.base.jsonl import JsonLine, JsonLines
from compass.hooks.agents.actions import text_of
from compass.hooks.agents.gemini.tools import (
    answer_in,
    gemini_call,
    has_failed,
    typed_part,
    users_words,
)
from compass.hooks.agents.transcript import LogHeader, SessionLog, first_line
from compass.measure.past import CallStep
from compass.model.conversation import UserWords

_ENDINGS = ("success", "error", "cancelled")
_ABSOLUTE_PATH = re.compile(r'(?<![\w/])/[^"\\\s]{1,300}')
_OPENING_CHARS = 100_000


class GeminiLog(SessionLog):
    pattern = "tmp/*/chats/**/*.jsonl"

    def __init__(self) -> None:
        super().__init__()
        self._positions: dict[str, int] = {}  # where each message was first written
        self._taken: set[str] = set()  # the messages whose text, and the calls, are known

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
        if not id:
            return
        self._positions.setdefault(id, line.position)
        is_users = fields.get("type") == "user"
        # Where it expanded a command or a file's name, it keeps what was typed for display.
        text = text_of((is_users and fields.get("displayContent")) or fields.get("content"))
        if text and id not in self._taken:
            self._taken.add(id)
            if is_users and not _has_results(fields) and (words := users_words(typed_part(text))):
                self._hear(UserWords(words), line)
            elif fields.get("type") == "gemini":
                self._say(text, line)
        for call in objects_in(fields, "toolCalls"):
            yield from self._take_call(call, line)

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
        if succeeded and (changed := object_in(fields, "resultDisplay")).get("isNewFile"):
            self._note_made(text_in(changed, "filePath"))
        yield from self._finish(id, succeeded, output)
        if answer := answer_in(call, output):
            self._hear(answer, line)


def _has_results(message: Mapping[str, Any]) -> bool:
    return any("functionResponse" in part for part in objects_in(message, "content"))


def _project_of(path: Path, digest: str) -> str:
    """The file has only its hash. A marker nearby names it, or else a path in the file does."""
    with suppress(OSError):
        return (path.parent.parent / ".project_root").read_text(errors="replace").strip()
    with suppress(OSError), path.open(errors="replace") as file:
        paths = map(PurePosixPath, set(_ABSOLUTE_PATH.findall(file.read(_OPENING_CHARS))))
        folders = {str(folder) for each in paths for folder in (each, *each.parents)}
        return next((f for f in folders if hashlib.sha256(f.encode()).hexdigest() == digest), "")
    return ""
