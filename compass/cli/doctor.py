"""`compass doctor`."""

from typing import Annotated

import typer

from compass.base.text import counted
from compass.cli.output import say
from compass.context import current_context
from compass.evaluators.choice import describe


def doctor(
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Test only this agent's hooks.")
    ] = None,
) -> None:
    """Test the installation with a real hook call, and say how to mend any fault."""
    from compass.hooks.agents.registry import (
        adapter_named,
        gated_here,
        ungated_here,
        with_all_agents,
    )
    from compass.hooks.install.command import install_command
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
