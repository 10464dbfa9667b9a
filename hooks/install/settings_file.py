"""Compass's entries in a JSON file of hooks, which may have comments. Agents share its shape."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from compass.base.errors import CompassError
from compass.base.files import write_atomically
from compass.base.jsonl import object_of
from compass.config.documents import Document, read_document
from compass.hooks.install.command import is_hook_command

Groups = Mapping[str, Mapping[str, Any]]  # an event's name, to Compass's matcher group for it

_WEAKENING_KEYS = ("async", "asyncRewake", "if", "once", "args", "shell")
_FIRST_INDENT = re.compile(r"^[ \t]+(?=\S)", re.MULTILINE)
_STRING_OR_COMMENT = re.compile(r'("(?>[^"\\\n]|\\.)*+"?)|//[^\r\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)


@dataclass(frozen=True, slots=True)
class HookEntry:
    path: Path
    event: str
    matcher: str
    hook: Mapping[str, Any]
    position: tuple[int, int]  # of its group in the event, and of the hook in that

    @property
    def command(self) -> str:
        return str(self.hook["command"])


def entries_in(document: Document) -> Iterator[HookEntry]:
    events = document.content.get("hooks")
    for event, groups in events.items() if isinstance(events, dict) else ():
        for row, group in enumerate(groups if isinstance(groups, list) else ()):
            for column, hook in enumerate(_hooks_of(group)):
                if _is_ours(hook):
                    matcher = str(group.get("matcher") or "")
                    yield HookEntry(document.path, event, matcher, hook, (row, column))


def read_settings(path: Path, allows_comments: bool) -> Document:
    document = read_document(path)
    if not (document.error and allows_comments):
        return document
    content = object_of(without_comments(document.text))
    return document if content is None else Document(path, document.text, content)


def replace_entries(path: Path, groups: Groups, allows_comments: bool = False) -> bool:
    """Make these Compass's only entries, keeping all else. Returns whether the file changed."""
    document = read_settings(path, allows_comments)
    events = document.content.get("hooks")
    if document.error:
        raise CompassError(f"{document.error}. Compass left the file as it is; mend it first.")
    if not isinstance(events, dict | None):
        raise CompassError(f"{path}: hooks: should be an object. Compass left the file as it is.")

    changed = _with_groups(events or {}, groups, path)
    if changed == (events or {}):
        return False

    text = _with_hooks(document, changed)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, text)
    return True


def with_users_changes(wanted: Mapping[str, Any], old: Mapping[str, Any]) -> dict[str, Any]:
    """Our entry, with what the user added to the old one, unless that would weaken the gate."""
    added = {key: value for key, value in old.items() if key not in (*wanted, *_WEAKENING_KEYS)}
    timeout = old.get("timeout")
    is_longer = isinstance(timeout, int | float) and timeout > wanted["timeout"]
    return {**wanted, **added, "timeout": timeout if is_longer else wanted["timeout"]}


def _with_groups(events: Mapping[str, Any], groups: Groups, path: Path) -> dict[str, Any]:
    changed = dict(events)
    for event in dict.fromkeys([*changed, *groups]):
        before = changed.get(event, [])
        if isinstance(before, list):
            changed[event] = _with_group(before, groups.get(event))
            if before and not changed[event]:
                del changed[event]
        elif event in groups:
            raise CompassError(f"{path}: hooks.{event}: should be a list. The file is unchanged.")
    return changed


def _with_group(groups: list[Any], wanted: Mapping[str, Any] | None) -> list[Any]:
    """The other hooks in their order, and ours in the place that it had."""
    result = []
    for group in groups:
        hooks = _hooks_of(group)
        others = [hook for hook in hooks if not _is_ours(hook)]
        if others == hooks:
            result.append(group)
            continue
        if others:
            result.append(group | {"hooks": others})
        if wanted:
            old = next(filter(_is_ours, hooks))
            result.append({**wanted, "hooks": [with_users_changes(wanted["hooks"][0], old)]})
            wanted = None
    return [*result, wanted] if wanted else result


def _hooks_of(group: Any) -> list[Any]:
    hooks = group.get("hooks") if isinstance(group, dict) else None
    return hooks if isinstance(hooks, list) else []


def _is_ours(hook: Any) -> bool:
    return isinstance(hook, dict) and is_hook_command(str(hook.get("command")))


def _with_hooks(document: Document, hooks: Mapping[str, Any]) -> str:
    """The file's new text, in the style of its old."""
    plain = without_comments(document.text)
    indent = found[0] if (found := _FIRST_INDENT.search(plain)) else "  "
    if plain != document.text:
        if text := with_member(document.text, "hooks", hooks or None, indent):
            return text
        raise CompassError(
            f"{document.path}: hooks: has comments in it, which would be lost. Move them out of "
            "`hooks` first. The file is unchanged."
        )
    content = {**document.content, "hooks": hooks}
    if not hooks:
        del content["hooks"]
    text = json.dumps(content, indent=indent, ensure_ascii=False) + "\n"
    text = text.encode(errors="backslashreplace").decode()  # half a surrogate pair stays an escape
    return text.replace("\n", "\r\n") if "\r\n" in document.text else text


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
