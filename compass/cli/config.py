"""`compass config` and `compass trust`."""

import sys
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from compass.base.errors import CompassError
from compass.base.text import one_line
from compass.cli.output import JsonFlag, say, say_json, warn
from compass.config import keys
from compass.config import trust as grants
from compass.config.edit import Scope, SettingChange, save_setting
from compass.config.model import Config
from compass.config.schema import json_schema
from compass.context import Context, current_context
from compass.guards.definition.loading import presets, rulebook
from compass.hooks.agents.registry import shortfalls

config = typer.Typer(help="Read and change settings.", no_args_is_help=True)


def _complete_key(incomplete: str) -> list[str]:
    return [name for name in map(keys.dotted, keys.FIELDS) if name.startswith(incomplete)]


KeyArgument = Annotated[
    str, typer.Argument(help="Such as evaluator.backend.", autocompletion=_complete_key)
]
ProjectFlag = Annotated[
    bool, typer.Option("--project", help="Use this project's .claude/compass.toml, not your own.")
]


@config.command("get")
def get_setting(key: KeyArgument, as_json: JsonFlag = False) -> None:
    """Print a setting's value in this project."""
    loaded = current_context().config
    wanted = keys.known_key(key)
    rows = [row for row in _rows(loaded) if row[0][: len(wanted)] == wanted]
    if as_json:
        _print_json(loaded, rows or [(wanted, None)])
    elif len(rows) == 1 and rows[0][0] == wanted:
        value = rows[0][1]
        say(value if isinstance(value, str) else _plain(value))
    else:
        for name, value in rows or [(wanted, None)]:
            say(f"{keys.dotted(name)} = {_plain(value)}")
    _warn_of_faults(loaded)


@config.command("show")
def show_settings(as_json: JsonFlag = False) -> None:
    """Print every setting with its value and where that comes from."""
    context = current_context()
    loaded = context.config
    if as_json:
        _print_json(loaded, list(_rows(loaded)))
    else:
        for key, value in _rows(loaded):
            line = f"{keys.dotted(key)} = {_plain(value)}"
            say(f"{line:<54}  # {_place(context, _source(loaded, key))}")
    _warn_of_faults(loaded)


@config.command("set", context_settings={"ignore_unknown_options": True})
def set_setting(
    key: KeyArgument,
    value: Annotated[str, typer.Argument(help="For a list: JSON, or items between commas.")],
    project: ProjectFlag = False,
) -> None:
    """Save a setting. It applies from the next hook call."""
    setting = keys.known_key(key)
    typed = keys.from_text(setting, value)
    if setting == ("presets",) and isinstance(typed, list):
        _require_known_presets(typed)
    _save(key, typed, project)


@config.command("unset")
def unset_setting(key: KeyArgument, project: ProjectFlag = False) -> None:
    """Remove a saved setting, so that the layer below applies."""
    _save(key, None, project)


@config.command("schema")
def print_schema() -> None:
    """Print the settings' JSON Schema."""
    print(json_schema(), end="")


def _require_known_presets(names: list[Any]) -> None:
    for name in names:
        if str(name).strip().lower() not in presets():
            raise CompassError(f"presets: {keys.shown(name)} is not one of {', '.join(presets())}")


def _save(key: str, value: Any, in_project: bool) -> None:
    before = current_context()
    scope: Scope = "project" if in_project else "user"
    change = save_setting(before.env, before.workspace.project, key, value, scope)
    context = current_context()
    say(_summary(context, change))
    if change.overridden_by:
        place = _place(context, change.overridden_by)
        warn(f"{change.key} is still {_in_force(context, change)} here: {place} overrides it.")
    _warn_of_faults(context.config)
    for shortfall in shortfalls(context):
        warn(shortfall)


def _summary(context: Context, change: SettingChange) -> str:
    place = _place(context, str(change.path))
    if change.value is not None:
        return f"Saved {change.key} = {_plain(change.value)} in {place}."
    is_single = keys.split_key(change.key) not in keys.SECTIONS | keys.TABLES
    now = f" It is now {_in_force(context, change)}." * is_single
    if change.previous is None:
        return f"{change.key} is not set in {place}.{now}"
    return f"Removed {change.key} from {place}.{now}"


def _in_force(context: Context, change: SettingChange) -> str:
    return _plain(_value(context.config, keys.split_key(change.key)))


def _value(loaded: Config, key: keys.Key) -> Any:
    if key == ("storage_path",):  # the folder in use, also where no setting names it
        return str(loaded.storage_path)
    return keys.plain(keys.value_at(loaded.settings, key))


def _rows(loaded: Config) -> Iterator[tuple[keys.Key, Any]]:
    for key in keys.FIELDS:
        value = _value(loaded, key)
        if key in keys.TABLES and value:
            yield from keys.leaves(value, key)
        else:
            yield key, value


def _source(loaded: Config, key: keys.Key) -> str:
    return loaded.sources.get(keys.dotted(key), "default")


def _print_json(loaded: Config, rows: list[tuple[keys.Key, Any]]) -> None:
    for key, value in rows:
        say_json({"key": keys.dotted(key), "value": value, "source": _source(loaded, key)})


def _plain(value: Any) -> str:
    return "unset" if value is None else keys.written(value)


def _place(context: Context, source: str) -> str:
    return one_line(context.workspace.shorten(source))


def _warn_of_faults(loaded: Config) -> None:
    guards = rulebook(loaded)
    for problem in (*loaded.problems, *guards.problems):
        warn(problem)
    if loaded.withheld:
        warn(f"not applied until you run `compass trust`: {', '.join(loaded.withheld)}")
    for line in guards.withheld:
        warn(f"not applied until you run `compass trust`: {line}")


def trust(
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask to confirm.")] = False,
    show: Annotated[bool, typer.Option("--show", help="Only show. Accept nothing.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Withdraw all trust here.")] = False,
) -> None:
    """Show and accept this project's loosened settings and guard commands."""
    if revoke and show:
        raise CompassError("give either --show or --revoke, not both")
    context = current_context()
    project = context.workspace.project
    for problem in context.config.problems:
        warn(problem)
    if revoke:
        grants.revoke(context.config)
        say(f"Nothing in {project} is trusted now. Settings that tighten still apply.")
        return

    waiting = _waiting(context)
    if not waiting:
        say(f"Nothing in {project} waits for your trust.")
        return
    say(f"The settings in {project} ask for:")
    for line in waiting:
        say("  " + line.replace("\n", "\n      "))
    if not show:
        _accept(context, must_confirm=not yes)


def _accept(context: Context, *, must_confirm: bool) -> None:
    if must_confirm and sys.stdin.isatty() and not typer.confirm("Trust these?"):
        raise CompassError("nothing was trusted")
    grants.accept(context.config)
    say("Trusted. If any of these changes, it waits for `compass trust` again.")
    for shortfall in shortfalls(current_context()):
        warn(shortfall)


def _waiting(context: Context) -> list[str]:
    """All that accepting would grant is shown, even the parts of a guard that isn't on yet."""
    config, shorten = context.config, context.workspace.shorten
    lines = [
        f"{request.name} = {keys.written(request.value)}"
        + (f"\n{request.consequence} ({shorten(request.source)})" if request.consequence else "")
        for request in config.requests
        if not request.accepted
    ]
    return [*dict.fromkeys(lines), *map(shorten, rulebook(config).withheld)]
