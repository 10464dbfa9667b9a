"""`compass`: the dashboard."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

from compass.base.errors import CompassError
from compass.context import Context, current_context
from compass.hooks.agents.registry import ADAPTERS, adapter_named, statuses
from compass.hooks.install.setup import is_gated_run_live
from compass.session.health import HookStatus

if TYPE_CHECKING:
    from compass.tui.app import Host


def dashboard() -> None:
    require_terminal("The dashboard", "`compass pending` and `compass resolve` work without one.")
    run_dashboard(current_context(), real_host())


def run_dashboard(context: Context, host: "Host") -> None:
    from compass.cli.demo import run_demo
    from compass.tui.app import CompassApp

    while True:
        app = CompassApp(context.env, context.workspace.project, host)
        if app.run() != "demo":
            sys.exit(app.return_code)
        run_demo()


def has_terminal() -> bool:
    is_attached = all(stream and stream.isatty() for stream in (sys.stdin, sys.stderr))
    return is_attached and os.environ.get("TERM") != "dumb"


def require_terminal(what: str, otherwise: str) -> None:
    if not has_terminal():
        raise CompassError(f"{what} needs a terminal. {otherwise}")


def real_host() -> "Host":
    from compass.cli.pending import agents_that_end_turns
    from compass.cli.rules import project_instructions
    from compass.tui.app import Host

    agents = {name: adapter.title for name, adapter in ADAPTERS.items()}
    return Host(
        any_hook_status,
        install_hooks,
        describe_evaluator,
        project_instructions,
        agents,
        agents_that_end_turns(),
    )


def hook_status(context: Context) -> HookStatus:
    status = adapter_named(None).setup().status(context)
    registered = status.registered or is_gated_run_live(context)
    return HookStatus(registered, status.problem, disabled=bool(status.disabled))


def any_hook_status(context: Context) -> HookStatus:
    """Someone who has gated only another agent needs no hooks in Claude Code."""
    found = statuses(context)
    installed = [status for status in found if status.registered]
    if not installed:
        return hook_status(context)
    problem = next((status.problem for status in found if status.problem), "")
    return HookStatus(True, problem, disabled=all(status.disabled for status in installed))


def install_hooks(context: Context) -> str:
    """Where they already are, if they only lack something. Otherwise for the user."""
    setup = adapter_named(None).setup()
    project = setup.status(context).project
    outcome = setup.install(context, Path(project) if project else None)
    return f"The hooks are in {context.workspace.shorten(str(outcome.path))}."


def describe_evaluator(context: Context) -> list[str]:
    from compass.evaluators.choice import describe

    return describe(context.settings, context.env, context.workspace.project)
