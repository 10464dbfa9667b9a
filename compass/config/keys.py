"""Settings as a flat table of keys, and the check of one value against the schema."""

import difflib
import json
import re
import tomllib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, get_origin

from pydantic import ValidationError
from pydantic.fields import FieldInfo

from compass.base.errors import CompassError
from compass.base.text import head_and_tail, printable
from compass.config.schema import Section, Settings

# A tuple, because the names below `guards` and `dashboard.keys` may hold dots.
Key = tuple[str, ...]
Values = dict[Key, Any]

MAX_DEPTH = 50

_BARE_NAME = re.compile(r"[A-Za-z0-9_-]+")
_NAME = re.compile(r'"([^"]*)"|([^.]+)')
_UNSTORABLE = re.compile(r"[\x00\ud800-\udfff]")
_LIST_ITEM = re.compile(r"(?:\{[^{}]*\}|[^,])+")  # a comma in braces belongs to a glob


def _fields(model: type[Section], prefix: Key = ()) -> Iterator[tuple[Key, FieldInfo]]:
    for name, field in model.model_fields.items():
        if isinstance(field.default, Section):
            yield from _fields(type(field.default), (*prefix, name))
        elif not field.exclude:
            yield (*prefix, name), field


FIELDS = dict(_fields(Settings))
SECTIONS = {key[:length] for key in FIELDS for length in range(1, len(key))}
TABLES = {key for key, field in FIELDS.items() if get_origin(field.annotation) is dict}
LISTS = {key for key, field in FIELDS.items() if get_origin(field.annotation) is tuple}
ALIASES: dict[Key, Key] = {("include_file_contents",): ("data_egress", "include_file_contents")}
BACKEND = ("evaluator", "backend")
# Those that decide what is sent, or to whom.
OF_SENDING = {
    BACKEND,
    ("evaluator", "base_url"),
    ("context_chars_max",),
    ("earlier_chars_max",),
    ("transcript", "prior_turn_chars_max"),
    ("transcript", "transcript_max_age_seconds"),
    ("sanitization", "strip_sequences"),
    ("data_egress", "include_file_contents"),
    ("review", "behind"),
}


def dotted(key: Key) -> str:
    return ".".join(name if _BARE_NAME.fullmatch(name) else f'"{name}"' for name in key)


def split_key(text: str) -> Key:
    return tuple(quoted or bare.strip() for quoted, bare in _NAME.findall(text.strip()))


def canonical(key: Key) -> Key:
    """The key as the schema spells it, without a leading `compass`. Chosen names stay as is."""
    folded = tuple(name.strip().lower().replace("-", "_") for name in key)
    if folded[:1] == ("compass",):
        key, folded = key[1:], folded[1:]
    table = table_of(folded)
    return table + key[len(table) :] if table else ALIASES.get(folded, folded)


def extended(key: Key, name: str) -> Key:
    """The key of an entry in the table at `key`."""
    names = (name,) if table_of(key) else split_key(name) or (name,)
    return canonical(key + names)


def table_of(key: Key) -> Key | None:
    """The table of user-chosen names that holds this key, if one does."""
    return next((table for table in TABLES if key[: len(table)] == table), None)


def known_key(text: str) -> Key:
    """The setting or section that the user means."""
    key = canonical(split_key(text)) or (text,)
    if key in FIELDS or key in SECTIONS or table_of(key):
        return key
    raise CompassError(f"{dotted(key)}: {unknown_key_cause(key)}")


def closest(key: Key, cutoff: float) -> str | None:
    names = [dotted(known) for known in (*FIELDS, *SECTIONS)]
    return next(iter(difflib.get_close_matches(dotted(key), names, n=1, cutoff=cutoff)), None)


def is_of_sending(key: Key) -> bool:
    """Whether it names such a setting, with or without its table."""
    return any(key in (known, known[-1:]) for known in OF_SENDING)


def unknown_key_cause(key: Key) -> str:
    namesakes = [dotted(known) for known in FIELDS if known[-1:] == key[-1:]]
    if meant := namesakes[0] if len(namesakes) == 1 else closest(key, cutoff=0.65):
        return f"unknown setting; did you mean {meant}?"
    return "unknown setting; `compass config show` lists them all"


def checked(key: Key, value: Any) -> Any:
    """The value in its plain form. Raises `ValueError` with the cause."""
    _require_usable(key)
    if isinstance(value, str) and _UNSTORABLE.search(value):
        raise ValueError(f"should be plain text, not {shown(value)}")
    if key[0] == "guards":
        # The guard engine checks these. TOML's dates become text, so that all values are JSON.
        return json.loads(written(value))
    if key in LISTS and not isinstance(value, list | tuple):
        raise ValueError(f'should be a list such as ["a", "b"], not {shown(value)}')
    result = _validated(key, value)
    if isinstance(value, bool) and not isinstance(result, bool):
        raise ValueError(f"should be a number, not {shown(value)}")
    return plain(result)


def _require_usable(key: Key) -> None:
    if key in SECTIONS or key in TABLES:
        inner = next((known for known in FIELDS if known[: len(key)] == key != known), None)
        example = dotted(inner or (*key, "NAME"))
        raise ValueError(f"is a table, so set one of its keys, such as {example}")
    if len(key) > MAX_DEPTH or _UNSTORABLE.search(dotted(key)):
        raise ValueError("is not a usable name")
    if table_of(key) and is_of_sending(canonical(key[2:])):
        raise ValueError("is under the wrong table's heading")


def _validated(key: Key, value: Any) -> Any:
    try:
        return value_at(Settings.model_validate(nested({key: value})), key)
    except ValidationError as error:
        fault = error.errors()[0]
    given = shown(fault["input"] if key in LISTS else value)
    if fault["type"] == "value_error":
        raise ValueError(f"{given}: {fault['ctx']['error']}")
    cause = fault["msg"].removeprefix("Input ").split(", unable to")[0]
    subject = "each item " if key in LISTS else ""
    raise ValueError(f"{subject}{cause}, not {given}")


def plain(value: Any) -> Any:
    """A setting's value as people write it."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    return list(value) if isinstance(value, tuple) else value


def from_text(key: Key, text: str) -> Any:
    """A value typed on the command line or in a variable. `checked` converts scalars."""
    text = text.strip()
    if key in LISTS and not (text.startswith("[") and text.endswith("]")):
        return [item.strip() for item in _LIST_ITEM.findall(text) if item.strip()]
    if key in LISTS or key in SECTIONS or key in TABLES or key[0] == "guards":
        with suppress(ValueError, RecursionError):
            return within_depth(json.loads(text))
        with suppress(ValueError, RecursionError):
            return within_depth(tomllib.loads(f"value = {text}")["value"])
    return text


def within_depth(value: Any, levels: int = MAX_DEPTH) -> Any:
    """The value itself. Raises `RecursionError` if it is too deep to be walked safely."""
    if levels < 0:
        raise RecursionError
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            within_depth(inner, levels - 1)
    return value


def value_at(settings: Settings | Mapping[str, Any], key: Key) -> Any:
    value: Any = settings
    for name in key:
        if isinstance(value, Section):
            value = getattr(value, name)
        else:
            value = value.get(name) if isinstance(value, dict) else None
    return value


def nested(values: Mapping[Key, Any]) -> dict[str, Any]:
    """Tables merge name by name, and any other later value replaces what was there."""
    root: dict[str, Any] = {}
    for key, value in values.items():
        table = root
        for name in key[:-1]:
            if not isinstance(table.get(name), dict):
                table[name] = {}
            table = table[name]
        table[key[-1]] = value
    return root


def leaves(value: Any, key: Key = ()) -> Iterator[tuple[Key, Any]]:
    """Every value that is not a table, without nulls: those keep the lower layer's value."""
    if isinstance(value, Mapping):
        for name, inner in value.items():
            yield from leaves(inner, extended(key, name))
    elif value is not None:
        yield key, value


def written(value: Any) -> str:
    """A value as a settings file would have it."""
    return json.dumps(value, ensure_ascii=False, default=str)


def shown(value: Any) -> str:
    return head_and_tail(printable(written(value)), 60)
