"""`compass trust`: seeing and accepting what a project's settings ask for."""

import sys
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.cli.output import say, warn
from compass.config import keys
from compass.config import trust as grants
from compass.context import Context, current_context
from compass.guards.definition.loading import rulebook
from compass.hooks.agents.registry import shortfalls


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
