"""`compass install` and `compass uninstall`."""

from pathlib import Path
from typing import Annotated

import typer

from compass.cli.guards import warn_of_faults
from compass.cli.output import say, warn
from compass.context import Context, current_context, open_context
from compass.evaluators.choice import describe
from compass.hooks.agents.claude import installer
from compass.hooks.worker.control import stop_workers

ProjectOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Use this project's settings.json, not your own."),
]


def install(project: ProjectOption = None) -> None:
    """Add Compass's hooks to Claude Code's settings."""
    context = _context_for(project)
    outcome = installer.install(context, project and context.workspace.project)
    if outcome.changed:
        say(f"Added Compass's hooks to {outcome.path}. Running sessions pick them up too.")
    else:
        say(f"Compass's hooks in {outcome.path} are up to date.")
    if project and outcome.path.name == "settings.json":
        say("They name local paths. If git tracks that file, move them to settings.local.json.")
    if outcome.left_out:
        say(
            f"Your Claude Code is too old for {', '.join(outcome.left_out)}. "
            "After you update it, run this again."
        )
    if outcome.warning:
        warn(outcome.warning)
    say()
    for line in describe(context.settings, context.env):
        say(line)
    say()
    say("`compass doctor` tests the gate, and `compass` opens the dashboard.")

    warn_of_faults(context)
    if problem := installer.status(context).problem:
        warn(problem)
    if not context.settings.enabled:
        source = context.config.sources["enabled"]
        warn(f"writes go unchecked until you remove `enabled = false` from {source}")


def uninstall(project: ProjectOption = None) -> None:
    """Remove Compass's hooks from Claude Code's settings."""
    context = _context_for(project)
    outcome = installer.uninstall(context, project and context.workspace.project)
    if outcome.changed:
        say(f"Removed Compass's hooks from {outcome.path}.")
        say(f"Your history and settings stay in {context.config.storage_path}.")
    else:
        say(f"{outcome.path} has none of Compass's hooks.")
    remaining = installer.status(context)
    for path in remaining.files:
        say(f"Compass still runs here, through {path}.")
    if not remaining.registered:
        stop_workers(context.env)
    if remaining.by_plugin:
        say("Compass still runs as a plugin. `claude plugin uninstall compass` removes that.")


def _context_for(project: Path | None) -> Context:
    context = current_context()
    return open_context(context.env, project.expanduser()) if project else context
