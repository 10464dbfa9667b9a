"""The table of commands, and the one place where an error becomes a message."""

import importlib
import os
import re
import sqlite3
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from compass import __version__
from compass.base.errors import CompassError
from compass.cli.output import warn

# A command is the function, or the group of commands, of the same name in its module.
GROUPS = {
    "Getting started": {
        "demo": "demo",
        "up": "up",
        "install": "install",
        "doctor": "install",
        "uninstall": "install",
    },
    "Answering and steering the agent": {
        "pending": "pending",
        "resolve": "pending",
        "tell": "pending",
        "rules": "rules",
    },
    "Looking back and undoing": {
        "turns": "turns",
        "diff": "turns",
        "undo": "undo",
        "redo": "undo",
        "log": "log",
        "snapshots": "undo",
    },
    "Settings and guards": {
        "config": "config",
        "trust": "config",
        "guards": "guards",
        "audit": "guards",
    },
    "Measuring the gate": {
        "explain": "explain",
        "replay": "replay",
        "eval": "eval",
        "calibrate": "calibrate",
    },
    "Behind the scenes": {
        "statusline": "statusline",
        "worker": "worker",
        "hook": "hook",
    },
}
COMMAND_MODULES = {name: module for group in GROUPS.values() for name, module in group.items()}
_TYPE_OF_ARGUMENT = re.compile(r"<list\[\w++\]>")


class _Commands(TyperGroup):
    def format_commands(self, ctx: Any, formatter: Any) -> None:
        for title, names in GROUPS.items():
            commands = [(name, self.commands[name]) for name in names if name in self.commands]
            with formatter.section(title):
                formatter.write_dl([(name, summary_of(each.help)) for name, each in commands])


class _Command(TyperCommand):
    def get_help(self, ctx: Any) -> str:
        """Without Python's names for the types of its arguments."""
        return _TYPE_OF_ARGUMENT.sub(lambda name: " " * len(name[0]), super().get_help(ctx))

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        pieces = super().collect_usage_pieces(ctx)
        return [piece[1:-4] if piece.startswith("[[") else piece for piece in pieces]


def summary_of(help: str | None) -> str:
    return " ".join((help or "").partition("\n\n")[0].split())


def run(arguments: list[str]) -> None:
    try:
        build_app(_commands_needed(arguments))(args=arguments, prog_name="compass")
    except (CompassError, OSError, sqlite3.Error) as error:
        warn(_message(error))
        sys.exit(1)
    finally:
        _show_storage_notices()


def _message(error: Exception) -> str:
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    return str(error)


def _show_storage_notices() -> None:
    if "compass.context" in sys.modules:  # else no database was opened
        from compass.context import opened_storages
        from compass.store.notices import take_database_notices

        for storage in opened_storages():
            for notice in take_database_notices(storage.database):
                warn(notice)


def build_app(names: list[str]) -> typer.Typer:
    app = typer.Typer(
        cls=_Commands,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )
    app.callback(invoke_without_command=True)(_root)
    for name in names:
        command = getattr(importlib.import_module(f"compass.cli.{COMMAND_MODULES[name]}"), name)
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    _use_plain_help(app)
    return app


def _use_plain_help(app: typer.Typer) -> None:
    for command in app.registered_commands:
        command.cls = _Command
    for group in app.registered_groups:
        if group.typer_instance:
            _use_plain_help(group.typer_instance)


def _commands_needed(arguments: list[str]) -> list[str]:
    """Import only the command that runs. Help and completion need them all."""
    if arguments and arguments[0] in COMMAND_MODULES:
        return arguments[:1]
    if arguments in ([], ["--version"]) and "_COMPASS_COMPLETE" not in os.environ:
        return []
    return list(COMMAND_MODULES)


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version.")] = False,
) -> None:
    """Hold a coding agent's writes that don't follow from what you asked.

    With no command, open the dashboard.
    """
    context.call_on_close(sys.stdout.flush)  # here a pipe that `head` has closed is no error
    if version:
        print(f"compass {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from compass.cli.dashboard import dashboard

        dashboard()
