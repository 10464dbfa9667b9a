"""Reading a file of JSON objects: one a line, spread over lines, or in an array."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from compass.base.errors import CompassError

FILE_BYTES_MAX = 64 * 1024 * 1024
BROKEN_ROWS_MAX = 50

_ROW_START = re.compile(r"[^\s,\[\]\ufeff]")  # joining two files leaves a BOM in the middle


@dataclass(frozen=True, slots=True)
class FileRow:
    line: int
    fields: dict[str, Any]


def read_text(path: Path) -> str:
    try:
        with open(path, encoding="utf-8-sig") as file:
            text = file.read(FILE_BYTES_MAX + 1)
    except OSError as error:
        raise CompassError(f"{path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise CompassError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    if len(text) > FILE_BYTES_MAX:
        raise CompassError(f"{path}: over the limit of {FILE_BYTES_MAX >> 20} MB")
    if not text.strip():
        raise CompassError(f"{path}: the file is empty")
    return text


def json_rows(path: Path, text: str, problems: list[str]) -> Iterator[FileRow]:
    """Each object. A broken one is named in `problems`, and reading resumes with the next."""
    decoder = json.JSONDecoder()
    end, line, broken = 0, 1, 0
    while found := _ROW_START.search(text, end):
        start = found.start()
        line += text.count("\n", end, start)
        try:
            value, end = decoder.raw_decode(text, start)
            cause = ""
        except (ValueError, RecursionError) as error:
            value, cause = None, f" ({getattr(error, 'msg', 'too large')})"
        if isinstance(value, dict):
            yield FileRow(line, {field_name(name): item for name, item in value.items()})
        else:
            problems.append(f"{path}: line {line} is not a whole JSON object{cause}; skipped")
            end = _next_row(text, start)
            if (broken := broken + 1) == BROKEN_ROWS_MAX:
                problems.append(f"{path}: too many broken lines; the rest is skipped")
                return
        line += text.count("\n", start, end)


def _next_row(text: str, start: int) -> int:
    """Where a line next opens an object that is indented no further than the broken one."""
    indent = start - text.rfind("\n", 0, start) - 1
    found = re.compile(rf"\n[ \t\[]{{0,{indent}}}\{{").search(text, start)
    return found.start() if found else len(text)


def field_name(spelling: str) -> str:
    return "_".join(spelling.lower().split())


def first_fault(error: ValidationError) -> str:
    fault = error.errors()[0]
    field = ".".join(map(str, fault["loc"]))
    cause = fault["msg"].removeprefix("Value error, ")
    return f"{field}: {cause}" if field else cause
