"""`compass hook`."""

import os


def hook(agent: str = "") -> None:
    """Handle one hook event: its JSON on stdin, the reply on stdout.

    The event is Claude Code's, unless `--agent NAME` names another agent.
    """
    from compass.hooks.client import main

    os.environ["PWD"] = os.getcwd()  # as the registered command's shell sets it
    main(*filter(None, [agent]))
