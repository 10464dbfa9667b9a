"""Whether a change to one of an agent's settings files touches Compass's part of it."""

import json
import os
import re
import tomllib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from compass.base.jsonl import object_in, objects_in
from compass.base.text import read_text
from compass.effects.paths import absolute, canonical
from compass.model.call import Call, FileEdit, Replacement
from compass.model.effect import Target
from compass.model.workspace import Places, Workspace
from compass.shell.analysis import analysis_of
from compass.shell.changes import Change

_MAX_BYTES = 5_000_000
_VARIABLES = "ONLOOKER_DIR|CLAUDE_CODE_SAFE_MODE|CLAUDE_CODE_SIMPLE"
_OWN_VARIABLE = re.compile(rf"COMPASS_\w+|{_VARIABLES}", re.IGNORECASE)
_OWN_HOOK = re.compile(r"compass(?:/hooks/|\.hooks|['\"]? hook\b)|COMPASS_")
_OWN_WORDS = rf"(?<![\w-])compass(?![a-z-])|{_VARIABLES}"
_REMOVES = re.compile(r"\b(?:del\w*|pop|clear|remove|filter|select|map\w*|sed|perl|grep|awk)\b")
_ENTRIES = "Compass's entries"


@dataclass(frozen=True, slots=True)
class SettingsFile:
    path: str
    places: Places
    workspace: Workspace

    def holds_compass(self) -> bool:
        return bool(self.guarded(_read(self.path, self.workspace) or ""))

    def guarded(self, text: str) -> dict[str, Any]:
        """The parts of the text that bear on Compass, each under a name for the user."""
        settings = self.parsed(text)
        if settings is None:
            # The agent may read what this can't, such as comments, or a later edit may mend it.
            return {_ENTRIES: {"": lines}} if (lines := self.own_lines(text)) else {}
        env, plugins = object_in(settings, "env"), object_in(settings, "enabledPlugins")
        parts: dict[str, dict[str, Any]] = {
            **{f"`{key}`": _switch(settings, key.split(".")) for key in self.places.switches},
            "the `compass` key": {"compass": settings.get("compass")},
            "Compass's hooks": {"hooks": self._own_hooks(settings)},
            "Compass's variables": {
                "env": {k: v for k, v in env.items() if _OWN_VARIABLE.fullmatch(k)}
            },
            "Compass's plugin": {
                "enabledPlugins": {k: v for k, v in plugins.items() if k.startswith("compass@")}
            },
        }
        return {label: part for label, part in parts.items() if any(part.values())}

    def difference(self, before: str, after: str) -> str | None:
        old, new = self.guarded(before), self.guarded(after)
        return next((label for label in old | new if old.get(label) != new.get(label)), None)

    def parsed(self, text: str) -> dict[str, Any] | None:
        load = tomllib.loads if self.path.lower().endswith(".toml") else json.loads
        try:
            settings = load(text.removeprefix("\ufeff"))
        except (ValueError, RecursionError):
            return None
        return settings if isinstance(settings, dict) else None

    def own_lines(self, text: str) -> list[str]:
        """The lines that name Compass, or the last part of a switch's key."""
        keys = (re.escape(key.rpartition(".")[2]) for key in self.places.switches)
        words = re.compile("|".join([_OWN_WORDS, *(rf"\b{key}\b(?![.-])" for key in keys)]), re.I)
        return [line.strip(" \t\r,") for line in text.split("\n") if words.search(line)]

    def _own_hooks(self, settings: dict[str, Any]) -> dict[str, list[Any]]:
        hooks: dict[str, list[Any]] = {}
        for event in (events := object_in(settings, "hooks")):
            for row, group in enumerate(objects_in(events, event)):
                for column, hook in enumerate(objects_in(group, "hooks")):
                    if _OWN_HOOK.search(str(hook.get("command"))):
                        position = (row, column) if self.places.trusts_by_position else None
                        hooks.setdefault(event, []).append(({**group, "hooks": hook}, position))
        return hooks


def _switch(table: Any, keys: Sequence[str]) -> dict[str, Any]:
    """The values under a dotted key, whose parts may be globs. One that says "on" is left out."""
    found: dict[str, Any] = {}
    for key, value in table.items() if isinstance(table, dict) else ():
        if not fnmatchcase(key, keys[0]):
            continue
        if keys[1:]:
            found[key] = _switch(value, keys[1:])
        elif not isinstance(value, bool) or value == ("disable" in key.lower()):
            found[key] = value if isinstance(value, dict | list) else [str(value)]
    return {key: value for key, value in found.items() if value}


def changed_setting(call: Call, target: Target, file: SettingsFile) -> str | None:
    """Which of Compass's entries the call would change, if any."""
    before = _read(file.path, file.workspace)
    if target.action in ("delete", "move"):
        return next(iter(file.guarded(before or "")), None)
    if call.command:
        return _changed_by_shell(call, target, file, before or "")
    return _changed_by_edits(call, target, file, before)


def _changed_by_edits(
    call: Call, target: Target, file: SettingsFile, before: str | None
) -> str | None:
    after = before
    parts: list[Replacement] = []
    for edit, source in _edits_of(call, target, file.workspace):
        after = _edited(
            edit.replacements, _read(source, file.workspace) if edit.moved_to else after
        )
        parts += edit.replacements
    if after is not None:
        return file.difference(before or "", after)
    # The file can't be read here, or the edit doesn't fit it, so only the edit's own text tells.
    differs = any(file.own_lines(part.old or "") != file.own_lines(part.new) for part in parts)
    return _ENTRIES if differs else None


def _edits_of(call: Call, target: Target, workspace: Workspace) -> Iterator[tuple[FileEdit, str]]:
    """The edits that end up in the target, each with the path that it starts from."""
    cwd = call.folder(workspace.project)
    for edit in call.edits:
        destination = absolute(edit.moved_to or edit.path, cwd, workspace)
        if canonical(destination, workspace) == target.name:
            yield edit, absolute(edit.path, cwd, workspace)


def _changed_by_shell(call: Call, target: Target, file: SettingsFile, before: str) -> str | None:
    workspace = file.workspace
    changes = analysis_of(call, call.folder(workspace.project), workspace).changes
    own = [c for c in changes if canonical(c.target.name, workspace) == target.name]
    after = _written(own[-1], changes, before, workspace) if own else None
    if after is not None:
        return file.difference(before, after)
    return _mentioned(call, target, file, file.guarded(before))


def _mentioned(
    call: Call, target: Target, file: SettingsFile, guarded: dict[str, Any]
) -> str | None:
    """The result isn't on the line, as with jq or sed, so what the command mentions must tell."""
    workspace = file.workspace
    parts = os.path.basename(file.path).split(".")
    stem, suffix = re.escape(parts[0]), re.escape(parts[-1])
    command = call.command.replace(workspace.project, "").replace(workspace.home, "")
    command, mentions = re.subn(rf"(?:\.[\w-]+/)?{stem}[\w.]*{suffix}", "", command, flags=re.I)
    if file.own_lines(command):
        return _ENTRIES
    for label, part in guarded.items():
        if _aims_at(command, part):
            return label
    reads_it = (
        target.action == "edit" or mentions > 1 or re.search(r"json\.load|JSON\.parse", command)
    )
    return None if reads_it and target.action != "discard" else next(iter(guarded), None)


def _aims_at(command: str, part: dict[str, Any]) -> bool:
    """Adding to `hooks` or `env` is harmless. Replacing them or taking from them may not be."""
    words = set(re.findall(r"\w+", command))
    # A text editor can get at an entry by its value too.
    if words & {"sed", "perl"} and words & set(re.findall(r"\w\w+", json.dumps(part, default=str))):
        return True
    keys = words & set(_keys(part))
    if keys and ("compass" in part or _REMOVES.search(command)):
        return True
    return any(re.search(rf"""\b{key}['"\]]*\s*\|?=(?!=)""", command) for key in keys)


def _written(
    change: Change, changes: list[Change], before: str, workspace: Workspace
) -> str | None:
    """The file's whole new text, if the line or the disk shows it."""
    if change.replacements:
        return _edited(change.replacements, before)
    if change.copied_from is None:
        return change.content
    for earlier in changes:
        if earlier.target.name == change.copied_from and earlier.target.action != "move":
            return earlier.content
    return "" if change.copied_from == "/dev/null" else _read(change.copied_from, workspace)


def _edited(replacements: Sequence[Replacement], text: str | None) -> str | None:
    for part in replacements:
        if part.old is None or (not part.old and not text):
            text = part.new
        elif text is None or part.old not in text:
            return None
        elif not part.old:
            text += part.new  # a patch's hunk with no context goes at the end
        else:
            text = text.replace(part.old, part.new, -1 if part.everywhere else 1)
    return text


def _keys(part: dict[str, Any]) -> Iterator[str]:
    """The names by which a command could get at this part."""
    for key, value in part.items():
        yield key
        if isinstance(value, dict):
            yield from _keys(value)


def _read(path: str, workspace: Workspace) -> str | None:
    file = Path(path)
    try:
        if workspace.on_disk and file.is_file() and file.stat().st_size <= _MAX_BYTES:
            return read_text(file)
    except (OSError, ValueError):
        pass
    return None
