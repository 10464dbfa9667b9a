"""Rules about a call's arguments."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from compass.guards.definition.schema import FieldRule

_NUMBER = re.compile(r"\s*[-+]?(\d++\.?\d*|\.\d+)([eE][-+]?\d+)?\s*", re.ASCII)
_BLANK = re.compile(r"[\s\u200b-\u200d\u2060\ufeff]*")
_TYPES = {"text": str, "boolean": bool, "list": list, "table": dict}
_NAMES = {"text": "text", "boolean": "true or false", "list": "a list", "table": "an object"}


def value_at(arguments: Mapping[str, Any], path: str) -> Any:
    value: Any = arguments
    for name in path.split("."):
        value = value.get(name) if isinstance(value, Mapping) else None
    return value


def is_blank(value: object) -> bool:
    if isinstance(value, str):
        return _BLANK.fullmatch(value) is not None
    return value is None or value in ([], {})


def field_faults(rules: Mapping[str, FieldRule], arguments: Mapping[str, Any]) -> Iterator[str]:
    for path, rule in rules.items():
        if fault := _fault(rule, value_at(arguments, path)):
            yield f"{path} {fault}"


def _fault(rule: FieldRule, value: Any) -> str:
    if value is None:
        return "is missing" if rule.required else ""
    if rule.type == "number":
        if fault := _number_fault(rule, value):
            return fault
    elif rule.type and not isinstance(value, _TYPES[rule.type]):
        return f"must be {_NAMES[rule.type]}"
    if rule.required and is_blank(value):
        return "is blank"
    if rule.one_of and value not in rule.one_of:
        return f"must be one of {', '.join(map(str, rule.one_of))}"
    if rule.regex and not (isinstance(value, str) and rule.regex.found_in(value)):
        return f"must match {rule.regex.source}"
    return ""


def _number_fault(rule: FieldRule, value: Any) -> str:
    # Models often quote numbers, and servers accept that.
    number = float(value) if isinstance(value, str) and _NUMBER.fullmatch(value) else value
    if isinstance(number, bool) or not isinstance(number, int | float) or number != number:
        return "must be a number"
    if rule.min is not None and number < rule.min:
        return f"must be at least {rule.min:g}"
    if rule.max is not None and number > rule.max:
        return f"must be at most {rule.max:g}"
    return ""
