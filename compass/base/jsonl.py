"""JSON from outside: a transcript's lines, and fields that may be missing or of another type."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, BinaryIO

from compass.base.text import decoded

LINE_BYTES_MAX = 64 * 1024 * 1024
PROBLEMS_MAX = 20

_BUFFER_BYTES = 256 * 1024
_PLAUSIBLE_YEARS = range(2000, 2200)
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
_WHOLE_OR_HALF = re.compile(r"(\\\\|\\ud[89ab]\w\w\\ud[c-f]\w\w)|\\ud[89a-f]\w\w", re.IGNORECASE)


@dataclass(frozen=True, slots=True)
class JsonLine:
    fields: dict[str, Any]
    position: int  # the byte offset of its line
    at: float | None


class JsonLines:
    """A subclass can pass over what its agent writes for its own use, and know more faults."""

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
                if fields and self._is_wanted(fields):
                    yield JsonLine(fields, position, _seconds(fields.get("timestamp")))

    def _take(self, line: bytes, file: BinaryIO) -> dict[str, Any] | None:
        is_ended = line.endswith(b"\n")
        if len(line) == LINE_BYTES_MAX and not is_ended:
            self._pass_over(line, file)
            return None
        fields = None
        if not (is_ended and self._is_ballast(line)):
            text = decoded(line)
            fields = object_of(text)
            if fields is None and not is_ended:
                self.unfinished = bool(text.strip())
                return None
            fields = self._checked(fields, text)
        self.offset += len(line)
        self.line_number += is_ended
        return fields

    def _pass_over(self, start: bytes, file: BinaryIO) -> None:
        self._complain(f"is over {LINE_BYTES_MAX >> 20} MB")
        piece = start
        while piece and not piece.endswith(b"\n"):
            self.offset += len(piece)
            piece = file.readline(_BUFFER_BYTES)
        self.offset += len(piece)
        self.line_number += bool(piece)

    def _checked(self, fields: dict[str, Any] | None, text: str) -> dict[str, Any] | None:
        if fields is None and text.strip():
            self._complain("is not a JSON object")
            return self._line_after_crash(text)
        if fields and self._lacks_content(fields):
            self._complain("is a message without content")
        return fields

    def _is_wanted(self, fields: dict[str, Any]) -> bool:
        return True

    def _is_ballast(self, line: bytes) -> bool:
        """Whether the line is not even worth parsing."""
        return False

    def _lacks_content(self, fields: dict[str, Any]) -> bool:
        return False

    def _line_after_crash(self, text: str) -> dict[str, Any] | None:
        """A client that died in mid-line leaves its next line joined to the broken one."""
        return None

    def _complain(self, cause: str) -> None:
        if len(self.problems) < PROBLEMS_MAX:
            self.problems.append(f"{self.path}: line {self.line_number} {cause}; passed over")


def value_of(text: str) -> Any:
    """JavaScript can cut a character in half, and half a character can't be stored or printed."""
    if _SURROGATE.search(text):
        # The usual stand-in, "?", would turn an order into a question.
        text = _WHOLE_OR_HALF.sub(lambda found: found[1] or "\ufffd", text)
    return json.loads(text)


def object_of(text: str) -> dict[str, Any] | None:
    try:
        value = value_of(text)
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _seconds(timestamp: object) -> float | None:
    if not isinstance(timestamp, str):
        return None
    try:
        moment = datetime.fromisoformat(timestamp)
    except ValueError:
        return None
    return moment.timestamp() if moment.year in _PLAUSIBLE_YEARS else None


def text_in(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    return value if isinstance(value, str) else ""


def number_in(fields: Mapping[str, Any], name: str) -> int | None:
    value = fields.get(name)
    return value if isinstance(value, int) else None


def object_in(fields: Mapping[str, Any], name: str) -> dict[str, Any]:
    value = fields.get(name)
    return value if isinstance(value, dict) else {}


def objects_in(fields: Mapping[str, Any], name: str) -> list[dict[str, Any]]:
    value = fields.get(name)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def texts_in(fields: Mapping[str, Any], name: str) -> list[str]:
    value = fields.get(name)
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []
