"""Turning a guard's validation errors into lines that name the key and the cause."""

import difflib
from collections.abc import Iterator

from pydantic import ValidationError

from compass.guards.definition.values import Table

_CAUSES = {
    "missing": "is missing",
    "model_type": "must be a table",
    "dict_type": "must be a table",
    "tuple_type": "must be a list",
    "string_type": "must be text",
}


def known_keys() -> set[str]:
    tables = Table.__subclasses__()
    return {field.alias or name for table in tables for name, field in table.model_fields.items()}


def faults(error: ValidationError) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """Each fault's place in the guard, and its cause."""
    seen = set()
    errors = error.errors()
    # Pydantic names the branches of a union in the place; they are not keys.
    places = [tuple(part for part in fault["loc"] if not _is_branch(part)) for fault in errors]
    for fault, place in zip(errors, places, strict=True):
        if place in seen or any(
            other[:-1] == place and isinstance(other[-1], str) for other in places if other
        ):
            continue
        seen.add(place)
        if fault["type"] == "extra_forbidden":
            close = difflib.get_close_matches(str(place[-1]).lower(), known_keys(), 1)
            misspelt = close and close[0] != place[-1]
            yield place, "unknown key" + (f"; did you mean {close[0]}?" if misspelt else " here")
        else:
            message = fault["msg"].removeprefix("Value error, ").replace("Input should", "must")
            yield place, _CAUSES.get(fault["type"], message)


def _is_branch(part: str | int) -> bool:
    return isinstance(part, str) and ("[" in part or part in ("constrained-int", "Output"))


def dotted(guard_id: str, place: tuple[str | int, ...], table: object) -> str:
    """The key as the user typed it: one table where a list is allowed gets no index."""
    name = f"guards.{guard_id}"
    for part in place:
        if isinstance(part, str):
            name += f'."{part}"' if "." in part else f".{part}"
            table = table.get(part) if isinstance(table, dict) else None
        elif isinstance(table, list):
            name += f"[{part}]"
            table = table[part]
    return name
