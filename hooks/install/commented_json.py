"""JSON with comments, which some agents allow in their settings."""

import json
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

_STRING_OR_COMMENT = re.compile(r'("(?:[^"\\\n]|\\.)*+"?)|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


def without_comments(text: str) -> str:
    """Each comment becomes spaces, so that every position stays as it was."""
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(r"\S", " ", found[0]), text)


def with_member(text: str, name: str, value: Any, indent: str) -> str | None:
    """The text of a valid object, with one member set, or removed by None. All else stays.

    None where the old value has comments in it, which would be lost.
    """
    plain = without_comments(text)
    members = list(_members(plain))
    newline = "\r\n" if "\r\n" in text else "\n"
    written = json.dumps(value, indent=indent).replace("\n", newline + indent)
    found = next((each for each in reversed(members) if each.name == name), None)
    if found is None and value is None:
        return text
    if found is None:
        start = plain.index("{") + 1
        added = f'{newline}{indent}"{name}": {written}{"," if members else ""}'
        return text[:start] + added + text[start:]
    if text[found.start : found.end] != plain[found.start : found.end]:
        return None
    if value is not None:
        return text[: found.value_start] + written + text[found.end :]
    return _without(text, plain, found, is_last=found is members[-1])


def _without(text: str, plain: str, found: "_Member", *, is_last: bool) -> str:
    comma = plain.rfind(",", 0, found.start) if is_last else plain.index(",", found.end)
    if comma >= 0:
        text = f"{text[:comma]}\0{text[comma + 1 :]}"
    # The line goes too, unless a comment that ends before it would swallow what follows.
    before, after = text[: found.start], text[found.end :]
    ends_its_line = re.match(r"\0?[ \t]*\r?\n", after)
    return ((before.rstrip() if ends_its_line else before) + after).replace("\0", "")


class _Member(NamedTuple):
    name: str
    start: int
    value_start: int
    end: int


def _members(plain: str) -> Iterator[_Member]:
    decoder, position = json.JSONDecoder(), plain.index("{") + 1
    while (start := plain.find('"', position)) >= 0:
        name, after_name = decoder.raw_decode(plain, start)
        value_start = len(plain) - len(plain[plain.index(":", after_name) + 1 :].lstrip())
        _, position = decoder.raw_decode(plain, value_start)
        yield _Member(name, start, value_start, position)
