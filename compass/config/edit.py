"""Saving one setting in the user's or the project's file, and taking that back."""

import os
import tomllib
from collections.abc import Mapping, MutableMapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import tomlkit
from tomlkit.exceptions import TOMLKitError

from compass.base.errors import CompassError
from compass.base.files import locked, private_folder, write_atomically
from compass.config import keys, trust
from compass.config.documents import read_text
from compass.config.keys import Key
from compass.config.load import load_config
from compass.config.model import Config

Scope = Literal["user", "project"]


@dataclass(frozen=True, slots=True)
class SettingChange:
    key: str
    value: Any  # None where the setting was removed
    previous: Any  # what this file had, or None
    scope: Scope
    path: Path
    overridden_by: str | None  # the higher layer whose value applies instead
    _config: Config
    _texts: tuple[str | None, str]  # the file before and after
    _new_grants: frozenset[str]


def save_setting(
    env: Mapping[str, str], project: str, key: str, value: Any, scope: Scope
) -> SettingChange:
    """Save a value, or remove it if it is None. Comments and all other lines stay."""
    setting = keys.known_key(key)
    name = keys.dotted(setting)
    try:
        value = None if value is None else keys.checked(setting, value)
    except ValueError as error:
        raise CompassError(f"{name}: {error}") from None

    config = load_config(env, project)
    path = _file_of(config, scope)
    with locked(private_folder(config.state_folder) / "settings.lock"):
        before = read_text(path)
        after, previous = _edited(path, before or "", setting, value)
        new_grants: frozenset[str] = frozenset()
        if scope == "project":
            grants = {trust.grant_for(*entry) for entry in keys.leaves(value, setting)}
            new_grants = frozenset(grants) - trust.grants_of(config)
            trust.change_grants(config, add=new_grants)
        if after != (before or ""):
            path.parent.mkdir(mode=0o700 if scope == "user" else 0o777, parents=True, exist_ok=True)
            write_atomically(path, after)

    winner = _overriding_source(load_config(env, project), setting, value, path)
    return SettingChange(
        name, value, previous, scope, path, winner, config, (before, after), new_grants
    )


def _file_of(config: Config, scope: Scope) -> Path:
    if scope == "user":
        return config.user_file
    path = config.project_file
    if not path.resolve().is_relative_to(Path(config.project).resolve()):
        raise CompassError(f"{path} links to {path.resolve()}, outside the project. Edit it there.")
    return path


def undo(change: SettingChange) -> None:
    """Put back the earlier value, and the earlier trust. Other edits made since stay."""
    before, after = change._texts
    with locked(private_folder(change._config.state_folder) / "settings.lock"):
        now = read_text(change.path)
        if now == after and before is None:
            change.path.unlink()
        elif now == after and before is not None:
            write_atomically(change.path, before)
        elif now is not None:
            text, _ = _edited(change.path, now, keys.split_key(change.key), change.previous)
            write_atomically(change.path, text)
        if change._new_grants:
            trust.change_grants(change._config, remove=change._new_grants)


def _overriding_source(config: Config, key: Key, value: Any, path: Path) -> str | None:
    source = config.sources.get(keys.dotted(key))
    applies = keys.written(keys.value_at(config.settings, key)) == keys.written(value)
    return None if value is None or applies or source == os.fspath(path) else source


def _edited(path: Path, text: str, key: Key, value: Any) -> tuple[str, Any]:
    """The new text, and the value that it replaces."""
    try:
        document = tomlkit.parse(text.replace("\r\n", "\n"))
    except TOMLKitError as error:
        raise CompassError(f"{path}: not valid TOML: {error}. Mend it first.") from None

    previous = _replace(document, (), key, value)
    if previous is None and value is not None:
        _insert(document, (), key, value)
    edited = document.as_string()
    if _entries(edited) != _entries(text, without=key) | dict(keys.leaves(value, key)):
        raise CompassError(f"{path}: can't set {keys.dotted(key)} here safely. Edit it by hand.")
    return edited.replace("\n", "\r\n") if "\r\n" in text else edited, previous


def _replace(table: MutableMapping[str, Any], prefix: Key, key: Key, value: Any) -> Any:
    """Change the key wherever and however the file spells it, and return what it held."""
    previous = None
    for name in list(table):
        here = keys.extended(prefix, name)
        if here == key:
            previous = tomlkit.item(table[name]).unwrap()
            if value is None:
                del table[name]
            else:
                table[name] = value
        elif isinstance(table[name], MutableMapping) and here == key[: len(here)]:
            found = _replace(table[name], here, key, value)
            previous = previous if found is None else found
    return previous


def _insert(table: MutableMapping[str, Any], prefix: Key, key: Key, value: Any) -> None:
    """Add the key to the innermost table that the file already has for it."""
    for name, inner in table.items():
        here = keys.extended(prefix, name)
        if isinstance(inner, MutableMapping) and here == key[: len(here)]:
            _insert(inner, here, key, value)
            return
    table.update(keys.nested({key[len(prefix) :]: value}))


def _entries(text: str, without: Key = ("",)) -> keys.Values:
    try:
        entries = keys.leaves(tomllib.loads(text))
    except tomllib.TOMLDecodeError:
        return {}
    return {
        key: value
        for key, value in entries
        if key[: len(without)] != without and without[: len(key)] != key
    }
