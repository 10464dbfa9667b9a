"""Whether a change to one of Claude Code's settings files touches Compass's part of it."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from compass.effects.paths import canonical, working_folder
from compass.model.call import Call
from compass.model.effect import Target
from compass.model.workspace import Workspace
from compass.shell.analysis import analyse
from compass.shell.changes import Change

_MAX_BYTES = 5_000_000
_OWN_VARIABLE = re.compile(r"COMPASS_\w+|ONLOOKER_DIR", re.IGNORECASE)
_OWN_HOOK = re.compile(r"compass(?:/hooks/|\.hooks|['\"]? hook\b)|COMPASS_")
_OWN_WORDS = re.compile(r"(?<![\w-])compass(?![a-z-])|disableAllHooks|ONLOOKER_DIR", re.IGNORECASE)
_REMOVES = re.compile(r"\b(?:del\w*|pop|clear|remove|filter|select|map\w*|sed|perl|grep|awk)\b")
_FILE_NAME = re.compile(r"(?:\.claude/)?settings[\w.]*json")
_ENTRIES = "Compass's entries"


def settings_files(workspace: Workspace) -> list[str]:
    return [canonical(path, workspace) for places in workspace.agents for path in places.settings]


def holds_compass(path: str, workspace: Workspace) -> bool:
    return bool(_guarded(_read(path, workspace) or ""))


def changed_setting(call: Call, target: Target, path: str, workspace: Workspace) -> str | None:
    """Which of Compass's entries the call would change, if any."""
    before = _read(path, workspace)
    if call.command:
        return _changed_by_shell(call, target, before or "", workspace)
    after = _edited(call, before)
    if after is not None:
        return _difference(before or "", after)
    # The file can't be read here, or the edit doesn't fit it, so only the edit's own text tells.
    for part in call.replacements:
        if _own_lines(part.old or "") != _own_lines(part.new):
            return _ENTRIES
    return None


def _changed_by_shell(call: Call, target: Target, before: str, workspace: Workspace) -> str | None:
    guarded = _guarded(before)
    if target.action in ("delete", "move"):
        return next(iter(guarded), None)
    changes = analyse(call.command, working_folder(call, workspace), workspace).changes
    own = [c for c in changes if canonical(c.target.name, workspace) == target.name]
    after = _written(own[-1], changes, workspace) if own else None
    if after is not None:
        return _difference(before, after)

    # The result isn't on the line, as with jq or sed, so what the command mentions must tell.
    command = call.command
    for folder in (workspace.project, workspace.home):
        command = command.replace(folder, "")
    if _OWN_WORDS.search(command):
        return _ENTRIES
    for label, part in guarded.items():
        if _aims_at(command, part):
            return label
    is_filter = target.action == "edit" or len(_FILE_NAME.findall(command)) > 1
    reads_it = is_filter or "json.load" in command or "JSON.parse" in command
    return None if reads_it and target.action != "discard" else next(iter(guarded), None)


def _aims_at(command: str, part: dict[str, Any]) -> bool:
    """Adding to `hooks` or `env` is harmless. Replacing them or taking from them may not be."""
    words = set(re.findall(r"\w+", _FILE_NAME.sub("", command)))
    # A text editor can get at an entry by its value too.
    if words & {"sed", "perl"} and words & set(re.findall(r"\w\w+", json.dumps(part))):
        return True
    keys = words & set(_keys(part))
    if keys and ("compass" in part or _REMOVES.search(command)):
        return True
    return any(re.search(rf"""\b{key}['"\]]*\s*\|?=(?!=)""", command) for key in keys)


def _written(change: Change, changes: list[Change], workspace: Workspace) -> str | None:
    """The file's whole new text, if the line or the disk shows it."""
    if change.copied_from is None:
        return change.content
    for earlier in changes:
        if earlier.target.name == change.copied_from and earlier.target.action != "move":
            return earlier.content
    return "" if change.copied_from == "/dev/null" else _read(change.copied_from, workspace)


def _edited(call: Call, text: str | None) -> str | None:
    for part in call.replacements:
        if part.old is None or (not part.old and not text):
            text = part.new
        elif text is None or part.old not in text:
            return None
        else:
            text = text.replace(part.old, part.new, -1 if part.everywhere else 1)
    return text


def _difference(before: str, after: str) -> str | None:
    old, new = _guarded(before), _guarded(after)
    if _parsed(after) is None and _OWN_WORDS.search(after) and not old:
        return _ENTRIES  # a later edit could mend the JSON without naming Compass
    return next((label for label in old | new if old.get(label) != new.get(label)), None)


def _guarded(text: str) -> dict[str, Any]:
    """The parts of a settings file that bear on Compass, each under a name for the user."""
    settings = _parsed(text) or {}
    hooks = {
        event: [
            group | {"hooks": own}
            for group in groups
            if isinstance(group, dict) and (own := _own_hooks(group.get("hooks")))
        ]
        for event, groups in _table(settings, "hooks").items()
        if isinstance(groups, list)
    }
    env, plugins = _table(settings, "env"), _table(settings, "enabledPlugins")
    parts: dict[str, dict[str, Any]] = {
        "`disableAllHooks`": {"disableAllHooks": settings.get("disableAllHooks")},
        "the `compass` key": {"compass": settings.get("compass")},
        "Compass's hooks": {"hooks": {event: own for event, own in hooks.items() if own}},
        "Compass's variables": {
            "env": {k: v for k, v in env.items() if _OWN_VARIABLE.fullmatch(k)}
        },
        "Compass's plugin": {
            "enabledPlugins": {k: v for k, v in plugins.items() if k.startswith("compass@")}
        },
    }
    return {label: part for label, part in parts.items() if any(part.values())}


def _own_hooks(hooks: object) -> list[Any]:
    listed = hooks if isinstance(hooks, list) else []
    return [h for h in listed if isinstance(h, dict) and _OWN_HOOK.search(str(h.get("command")))]


def _keys(part: dict[str, Any]) -> Iterator[str]:
    """The names by which a command could get at this part."""
    for key, value in part.items():
        yield key
        if isinstance(value, dict):
            yield from _keys(value)


def _own_lines(text: str) -> list[str]:
    return [line.strip(" \t\r,") for line in text.split("\n") if _OWN_WORDS.search(line)]


def _table(settings: dict[str, Any], key: str) -> dict[str, Any]:
    value = settings.get(key)
    return value if isinstance(value, dict) else {}


def _parsed(text: str) -> dict[str, Any] | None:
    try:
        settings = json.loads(text.removeprefix("\ufeff"))
    except (ValueError, RecursionError):
        return None
    return settings if isinstance(settings, dict) else None


def _read(path: str, workspace: Workspace) -> str | None:
    file = Path(path)
    try:
        if workspace.on_disk and file.is_file() and file.stat().st_size <= _MAX_BYTES:
            return file.read_text(encoding="utf-8-sig")
    except (OSError, ValueError):
        pass
    return None
