"""`compass install`, `compass uninstall` and `compass doctor`."""

from pathlib import Path
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.base.text import counted
from compass.cli.guards import warn_of_faults
from compass.cli.output import say, warn
from compass.context import Context, current_context, open_context
from compass.evaluators.choice import describe
from compass.hooks.agents.registry import (
    ADAPTERS,
    adapter_named,
    gated_here,
    ungated_here,
    with_all_agents,
)
from compass.hooks.install.command import install_command
from compass.hooks.install.setup import Installed
from compass.hooks.worker.launcher import stop_workers

ProjectOption = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Use this project's settings, not your own."),
]
AgentOption = Annotated[
    str | None,
    typer.Option(metavar="NAME", help=f"One of {', '.join(ADAPTERS)}. The first is the default."),
]


def install(project: ProjectOption = None, agent: AgentOption = None) -> None:
    """Add Compass's hooks to Claude Code's settings, or to another agent's."""
    adapter, context = adapter_named(agent), _context_for(project)
    installed = adapter.setup().install(context, project and Path(context.workspace.project))
    if installed.changed:
        say(f"Added Compass's hooks to {installed.path}.")
    else:
        say(f"Compass's hooks in {installed.path} are up to date.")
    _advise(installed)
    say()
    for line in describe(context.settings, context.env, context.workspace.project, adapter.name):
        say(line)
    say()
    for other in () if agent else ungated_here(context):
        command = install_command(other.name, context.workspace.project if project else None)
        say(f"Found {other.title} too. `{command}` gates it.")
    say("`compass doctor` tests the gate, and `compass` opens the dashboard.")

    warn_of_faults(context)
    if not context.settings.enabled:
        source = context.config.sources["enabled"]
        warn(f"writes go unchecked until you remove `enabled = false` from {source}")


def uninstall(project: ProjectOption = None, agent: AgentOption = None) -> None:
    """Remove Compass's hooks from Claude Code's settings, or from another agent's."""
    adapter, context = adapter_named(agent), _context_for(project)
    removed = adapter.setup().uninstall(context, project and Path(context.workspace.project))
    if removed.changed:
        say(f"Removed Compass's hooks from {removed.path}.")
        say(f"Your history and settings stay in {context.config.storage_path}.")
    else:
        say(f"{removed.path} has none of Compass's hooks.")
    remaining = gated_here(context)
    for each in remaining:
        sources = " and ".join(each.setup().sources(context))
        say(f"Compass still runs here for {each.title}, through {sources}.")
    if not remaining:
        stop_workers(context.env)
    _advise(removed)


def _advise(installed: Installed) -> None:
    for line in installed.advice:
        say(line)
    for line in installed.warnings:
        warn(line)


def _context_for(project: Path | None) -> Context:
    context = current_context()
    if project:
        if not project.expanduser().is_dir():
            raise CompassError(f"{project}: no such folder")
        context = open_context(context.env, project.expanduser())
    return with_all_agents(context)


def doctor(
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Test only this agent's hooks.")
    ] = None,
) -> None:
    """Test the installation with a real hook call, and say how to mend any fault."""
    from compass.hooks.install.doctor import examine

    context = with_all_agents(current_context())
    adapters = (None if agent else gated_here(context)) or [adapter_named(agent)]
    project = context.workspace.project
    titles: dict[tuple[str, ...], list[str]] = {}  # of the agents that each description fits
    for adapter in adapters:
        lines = describe(context.settings, context.env, project, adapter.name)
        titles.setdefault(tuple(lines), []).append(adapter.title)
    for number, (description, agents) in enumerate(titles.items()):
        if number:
            say(f"\nFor {' and '.join(agents)}:")
        for line in description:
            say(line)
    say()
    faults = 0
    for diagnosis in examine(context, adapters):
        faults += diagnosis.level == "fault"
        say(f"{diagnosis.level:<8} {diagnosis.text}")
    say()
    for other in () if agent else ungated_here(context):
        if other not in adapters:
            say(f"{other.title} is not gated here. `{install_command(other.name)}` gates it.")
    if faults:
        say(f"Compass has {counted(faults, 'fault')} in {project}.")
        raise typer.Exit(1)
    say(f"The gate is working in {project}.")
