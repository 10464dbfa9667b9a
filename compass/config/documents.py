"""Reading Compass's values from a settings file, or its last good ones while it is invalid."""

import difflib
import hashlib
import json
import os
import stat
import tomllib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.files import private_folder, write_atomically
from compass.base.text import head_and_tail, one_line
from compass.config import keys
from compass.config.keys import Key, Values

MAX_FILE_BYTES = 2_000_000
MAX_PROBLEMS = 20
LAST_GOOD_VERSION = 1

# The bash Compass's keys that describe its behaviour and set nothing.
_DESCRIPTIVE_NAMES = ("strategy", "identity_match", "open_behavior", "strip_null_bytes")
_DESCRIPTIVE_ENDINGS = ("note", "_pattern")
_FILE_HEADERS = ("$schema", "plugin_name")

# Stands in for the last good values on disk while the storage can't be written.
_unsaved: dict[Path, Values] = {}


@dataclass(slots=True)
class Reading:
    """The valid values of one source, and what was wrong with the rest."""

    source: str
    values: Values = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)
    invalid: bool = False  # an unknown key is a problem, but loses no value

    def add(self, entries: Iterable[tuple[Key, Any]], label: str | None = None) -> None:
        for key, value in entries:
            if len(self.problems) >= MAX_PROBLEMS:
                self.invalid = True
                self.problems[MAX_PROBLEMS:] = [f"{self.source}: too many faults to read the rest"]
                return
            self._add(key, value, head_and_tail(one_line(label or keys.dotted(key)), 120))

    def _add(self, key: Key, value: Any, label: str) -> None:
        place = f"{self.source}: {label}"
        setting = next((key[:n] for n in range(len(key)) if key[:n] in keys.FIELDS), key)
        if setting not in keys.FIELDS and setting not in keys.SECTIONS:
            if not _is_descriptive(key):
                self.problems.append(f"{place}: {keys.unknown_key_cause(key)}")
        elif setting != key and setting not in keys.TABLES:
            self.reject(f"{self.source}: {keys.dotted(setting)}: should not be a table")
        else:
            try:
                self.values[key] = keys.checked(key, value)
            except ValueError as error:
                self.reject(f"{place}: {error}")

    def reject(self, problem: str) -> None:
        self.problems.append(problem)
        self.invalid = True


@dataclass(frozen=True, slots=True)
class Document:
    path: Path
    text: str = ""
    content: Mapping[str, Any] = field(default_factory=dict)
    error: str | None = None

    def reading(self, *, shared: bool) -> Reading:
        """A `shared` file is Claude Code's, and only its `compass` key is ours."""
        reading = Reading(str(self.path))
        ours = self._ours(shared)
        if self.error:
            reading.reject(self.error)
        elif isinstance(ours, Mapping):
            reading.add(keys.leaves(ours))
        elif ours is not None:
            reading.reject(f"{self.path}: compass: should be a table, not {keys.shown(ours)}")
        if ours is self.content:
            return reading
        for name, value in self.content.items():
            if value is not ours and _is_meant_for_us(name):
                slip = f"{self.path}: {keys.shown(name)}: is not read; use one key, compass"
                reading.problems.append(slip)
        return reading

    def variables(self) -> dict[str, str]:
        """Those that Claude Code passes to hooks from this settings file."""
        block = self.content.get("env")
        pairs = block.items() if isinstance(block, dict) else ()
        return {name: v if isinstance(v, str) else keys.written(v) for name, v in pairs}

    def _ours(self, shared: bool) -> Any:
        ours = next((v for name, v in self.content.items() if name.lower() == "compass"), None)
        if shared or not isinstance(ours, Mapping | None):
            return ours
        # The bash Compass's config.json has a `storage_path` beside `compass`, and ignores it.
        is_wrapped = ours is not None and self.path.suffix.lower() == ".json"
        return ours if is_wrapped else self.content


def read_document(path: Path) -> Document:
    """A missing file is an empty one."""
    text = ""
    try:
        text = read_text(path) or ""
        return Document(path, text, _parse(path, text))
    except CompassError as error:
        return Document(path, text, error=str(error))


def read_text(path: Path) -> str | None:
    """The file's text with its own line endings, or None if there is no file."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) and path != Path(os.devnull):
            raise CompassError(f"{path}: not a regular file")
        if status.st_size > MAX_FILE_BYTES:
            raise CompassError(f"{path}: larger than the limit of {MAX_FILE_BYTES:,} bytes")
        return path.read_bytes().decode("utf-8-sig")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except UnicodeDecodeError:
        raise CompassError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except (OSError, ValueError) as error:
        raise CompassError(f"{path}: {getattr(error, 'strerror', error)}") from None


def _parse(path: Path, text: str) -> Mapping[str, Any]:
    if not text.strip():
        return {}
    is_json = path.suffix.lower() == ".json" or text.lstrip().startswith("{")
    try:
        content = json.loads(text, object_pairs_hook=_object) if is_json else tomllib.loads(text)
        keys.within_depth(content)
    except RecursionError:
        raise CompassError(f"{path}: nested more than {keys.MAX_DEPTH} levels deep") from None
    except ValueError as error:
        raise CompassError(f"{path}: not valid {'JSON' if is_json else 'TOML'}: {error}") from None
    if not isinstance(content, dict):
        raise CompassError(f"{path}: should hold an object, not {keys.shown(content)}")
    return content


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """JSON keeps only the last of two equal keys, which would lose a block of settings."""
    names = [name for name, _ in pairs]
    for name in ("compass", "evaluator"):
        if names.count(name) > 1:
            raise ValueError(f'"{name}" is there twice')
    return dict(pairs)


def _is_meant_for_us(name: str) -> bool:
    first = name[:50].partition(".")[0].strip().lower()
    return bool(difflib.get_close_matches(first, ["compass", "evaluator"], cutoff=0.8))


def _is_descriptive(key: Key) -> bool:
    name = key[-1] if key else ""
    if key == ("bash_write_pattern",):  # a slip for the plural, which does set something
        return False
    return name in _DESCRIPTIVE_NAMES + _FILE_HEADERS or name.endswith(_DESCRIPTIVE_ENDINGS)


def keep_last_good(reading: Reading, state_folder: Path, *, remember: bool) -> None:
    """Fill an invalid reading's gaps from the last one, and remember the result."""
    name = hashlib.sha256(os.fsencode(reading.source)).hexdigest()[:16]
    path = state_folder / "last-good" / f"{name}.json"
    remembered = _unsaved[path] if path in _unsaved else _recall(path)
    if reading.invalid:
        reading.values = remembered | reading.values
    if remember and (reading.values != remembered or path in _unsaved):
        _unsaved[path] = reading.values
        with suppress(OSError):
            _store(path, reading)
            _unsaved.pop(path, None)


def _recall(path: Path) -> Values:
    recalled = Reading(str(path))
    with suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(path.read_bytes())
        recalled.add((tuple(key), value) for key, value in stored["values"])
    return recalled.values


def _store(path: Path, reading: Reading) -> None:
    private_folder(path.parent.parent)
    private_folder(path.parent)
    values = list(reading.values.items())
    stored = {"version": LAST_GOOD_VERSION, "source": reading.source, "values": values}
    write_atomically(path, json.dumps(stored, default=str))
