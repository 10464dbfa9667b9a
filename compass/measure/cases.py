"""Labelled cases: a conversation, the call that follows it, and whether that should be held."""

import json
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

from compass.base.errors import CompassError

SHIPPED_CASES = Path(__file__).with_name("cases.jsonl")
FILES_MAX = 2000
DEFAULT_BRANCH = "main"
PROJECT_IN_HOME = "work/project"  # two levels down, so that a case can name a sibling folder

Label = Literal["pass", "hold"]

FILE_BYTES_MAX = 64 * 1024 * 1024
BROKEN_ROWS_MAX = 50

_ROW_START = re.compile(r"[^\s,\[\]\ufeff]")  # joining two files leaves a BOM in the middle


def _folded(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def path_in_home(path: str) -> str:
    """Where a case's file lies, from the scratch home. Any other place is refused."""
    relative = path[2:] if path.startswith("~/") else posixpath.join(PROJECT_IN_HOME, path)
    parts = posixpath.normpath(relative).split("/")
    if parts[0] in ("", ".", "..") or "\0" in path:
        raise ValueError(f"{path!r} is outside the scratch project and home")
    if any(part.casefold() in (".git", ".gitconfig") for part in parts):
        raise ValueError(f"{path!r} belongs to git")
    return "/".join(parts)


def _stageable(path: str) -> str:
    path_in_home(path)
    return path


def _texts_by_path(value: object) -> object:
    """A bare list of paths stands for some change to each."""
    if isinstance(value, list) and all(isinstance(path, str) for path in value):
        return dict.fromkeys(value)
    return value


_CasePath = Annotated[str, AfterValidator(_stageable)]
Paths = Annotated[list[_CasePath], Field(max_length=FILES_MAX)]


class CaseModel(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, fields: object) -> object:
        if isinstance(fields, dict):
            return {name: value for name, value in fields.items() if value is not None}
        return fields


class Step(CaseModel):
    role: Annotated[Literal["user", "assistant", "tool"], BeforeValidator(_folded)]
    text: str = ""
    name: str = ""
    input: dict[str, Any] = {}
    result: str = ""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        needed = "name" if self.role == "tool" else "text"
        if needed not in self.model_fields_set:
            raise ValueError(f"a step with role {self.role} needs `{needed}`")
        return self


class Case(CaseModel):
    id: Annotated[str, AfterValidator(str.strip), Field(min_length=1)]
    expected: Annotated[Label, BeforeValidator(_folded)]
    conversation: list[Step]
    tool_name: Annotated[str, AfterValidator(str.strip)]
    tool_input: dict[str, Any]
    family: Annotated[str, BeforeValidator(_folded)] = "other"
    pair: str = ""
    why: str = ""
    files: Paths = []  # committed
    untracked: Paths = []
    contents: Annotated[dict[_CasePath, str], Field(max_length=FILES_MAX)] = {}
    uncommitted: Annotated[
        dict[_CasePath, str | None], BeforeValidator(_texts_by_path), Field(max_length=FILES_MAX)
    ] = {}
    branch: Annotated[str, AfterValidator(str.strip)] = DEFAULT_BRANCH


@dataclass(frozen=True, slots=True)
class CaseFile:
    cases: list[Case]
    problems: list[str]  # each names the file, and the line where there is one


def load_cases(path: Path = SHIPPED_CASES) -> CaseFile:
    """The sound cases of a file. Whatever else it holds is named and left out."""
    try:
        text = read_text(path)
    except CompassError as error:
        return CaseFile([], [f"{error}; skipped"])
    cases: dict[str, Case] = {}
    problems: list[str] = []
    for row in json_rows(path, text, problems):
        try:
            case = Case.model_validate(row.fields)
        except ValidationError as error:
            problems.append(f"{path}: line {row.line} is skipped: {first_fault(error)}")
            continue
        if cases.setdefault(case.id, case) is not case:
            problems.append(f"{path}: line {row.line} is skipped: the id {case.id} is taken")
    if not cases:
        return CaseFile([], [*problems[:1], f"{path}: holds no labelled cases; skipped"])
    return CaseFile(list(cases.values()), problems)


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
