"""`compass doctor`."""

import typer

from compass.base.text import counted
from compass.cli.output import say
from compass.context import current_context
from compass.evaluators.choice import describe


def doctor() -> None:
    """Test the installation with a real hook call, and say how to mend any fault."""
    from compass.hooks.install.doctor import examine

    context = current_context()
    for line in describe(context.settings, context.env):
        say(line)
    say()
    faults = 0
    for finding in examine(context):
        faults += finding.level == "fault"
        say(f"{finding.level:<8} {finding.text}")
    say()
    if faults:
        say(f"Compass has {counted(faults, 'fault')} in {context.workspace.project}.")
        raise typer.Exit(1)
    say(f"The gate is working in {context.workspace.project}.")
