"""The table of commands, and the one place where an error becomes a message."""

import importlib
import os
import sqlite3
import sys
from typing import Annotated

import typer

from compass import __version__
from compass.base.errors import CompassError
from compass.cli.output import warn

# A command is the function, or the group of commands, of the same name in its module.
COMMAND_MODULES = {
    "demo": "demo",
    "up": "up",
    "install": "install",
    "uninstall": "install",
    "doctor": "doctor",
    "pending": "pending",
    "resolve": "pending",
    "rules": "rules",
    "turns": "turns",
    "diff": "turns",
    "undo": "undo",
    "redo": "undo",
    "snapshots": "undo",
    "log": "log",
    "explain": "explain",
    "replay": "replay",
    "eval": "eval",
    "calibrate": "calibrate",
    "config": "config",
    "trust": "trust",
    "guards": "guards",
    "audit": "guards",
    "statusline": "statusline",
    "worker": "worker",
    "hook": "hook",
}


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
    if storage := sys.modules.get("compass.store.storage"):  # else no database was opened
        for opened in storage.opened_storages():
            for notice in opened.database.notices:
                warn(notice)


def build_app(names: list[str]) -> typer.Typer:
    app = typer.Typer(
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
            # Left to itself, the list of commands cuts a long summary short.
            app.command(name, short_help=command.__doc__.partition("\n")[0])(command)
    return app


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
    """Hold Claude Code's writes that don't follow from what you asked.

    With no command, open the dashboard.
    """
    if version:
        print(f"compass {__version__}")
        raise typer.Exit
    if context.invoked_subcommand is None:
        from compass.cli.dashboard import dashboard

        dashboard()
