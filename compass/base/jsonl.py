"""The lines of a transcript file as JSON records, from wherever reading last stopped."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

LINE_BYTES_MAX = 64 * 1024 * 1024
PROBLEMS_MAX = 20
RECORD_TYPES = ("user", "assistant", "attachment", "queue-operation")
ATTACHMENT_TYPES = ("queued_command", "instructions")

_BULKY_BYTES = 2048
_BUFFER_BYTES = 256 * 1024
# The type of a line or of its attachment, where that comes before any other nested value.
_LEADING_TYPE = re.compile(rb'\{(?:[^{\[]*?, ?)?(?:"attachment": ?\{)?"type": ?"([\w-]+)"')
_WANTED_TYPES = frozenset(name.encode() for name in RECORD_TYPES + ATTACHMENT_TYPES)
_PLAUSIBLE_YEARS = range(2000, 2200)
_LINE_OPENING = '{"parentUuid":'


@dataclass(frozen=True, slots=True)
class JsonLine:
    fields: dict[str, Any]
    position: int  # the byte offset of its line
    at: float | None


class JsonLines:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.offset = 0
        self.line_number = 1
        self.unfinished = False  # the last line is half written
        self.problems: list[str] = []

    def read(self) -> Iterator[JsonLine]:
        """Each new record that can bear on the conversation."""
        with open(self.path, "rb", buffering=_BUFFER_BYTES) as file:
            file.seek(self.offset)
            self.unfinished = False
            while not self.unfinished and (line := file.readline(LINE_BYTES_MAX)):
                position = self.offset
                fields = self._take(line, file)
                if fields and fields.get("type") in RECORD_TYPES:
                    yield JsonLine(fields, position, _seconds(fields.get("timestamp")))

    def _take(self, line: bytes, file: BinaryIO) -> dict[str, Any] | None:
        ended = line.endswith(b"\n")
        fields = None
        if len(line) == LINE_BYTES_MAX and not ended:
            self._complain(f"is over {LINE_BYTES_MAX >> 20} MB")
            while line and not line.endswith(b"\n"):
                self.offset += len(line)
                line = file.readline(_BUFFER_BYTES)
            ended = bool(line)
        elif not (ended and _is_ballast(line)):
            text = line.decode("utf-8" if self.offset else "utf-8-sig", "replace")
            fields = _parse(text)
            if fields is None and not ended:
                self.unfinished = bool(text.strip())
                return None
            if fields is None and text.strip():
                self._complain("is not a JSON object")
                fields = self._line_after_crash(text)
            elif fields and _lacks_content(fields):
                self._complain("is a message without content")
        self.offset += len(line)
        self.line_number += ended
        return fields

    @staticmethod
    def _line_after_crash(text: str) -> dict[str, Any] | None:
        """A client that died in mid-line leaves its next line joined to the broken one."""
        start = text.rfind(_LINE_OPENING)
        return _parse(text[start:]) if start > 0 else None

    def _complain(self, cause: str) -> None:
        if len(self.problems) < PROBLEMS_MAX:
            self.problems.append(f"{self.path}: line {self.line_number} {cause}; passed over")


def _is_ballast(line: bytes) -> bool:
    """Most of a transcript's bytes are bookkeeping, which its first few give away."""
    if len(line) < _BULKY_BYTES:
        return False
    leading = _LEADING_TYPE.match(line, 0, _BULKY_BYTES)
    return leading is not None and leading[1] not in _WANTED_TYPES


def _parse(text: str) -> dict[str, Any] | None:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _lacks_content(fields: dict[str, Any]) -> bool:
    if fields.get("type") not in ("user", "assistant"):
        return False
    message = fields.get("message")
    return not (isinstance(message, dict) and isinstance(message.get("content"), str | list))


def _seconds(timestamp: object) -> float | None:
    if not isinstance(timestamp, str):
        return None
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    return moment.timestamp() if moment.year in _PLAUSIBLE_YEARS else None
