"""`compass up`: Claude Code with the gate on, and the dashboard beside it."""

import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.cli import tmux
from compass.cli.dashboard import describe_evaluator, require_terminal
from compass.cli.output import say
from compass.context import Context, current_context


def up(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- ARGS]", help="For Claude Code.", show_default=False),
    ] = None,
) -> None:
    """Run Claude Code with the gate on for this run only, and the dashboard beside it."""
    from compass.hooks.agents.registry import adapter_named
    from compass.hooks.install.setup import marking_gated_run

    arguments, context, env = arguments or [], current_context(), dict(os.environ)
    run = adapter_named(None).setup().gated_run(context, arguments)
    attended = run.is_attended
    if attended:
        require_terminal("`compass up`", "For a run with no dashboard: compass up -- -p PROMPT")
    claude = shutil.which("claude")
    if claude is None:
        raise CompassError(
            "`claude` is not on the PATH. Install Claude Code, or try `compass demo`."
        )
    command = [claude, *run.arguments]
    has_tmux = shutil.which("tmux") is not None
    if attended and has_tmux and not env.get("TMUX"):
        sys.exit(tmux.run_in_own_server([*tmux.COMPASS, "up", "--", *arguments]))

    if not context.settings.enabled:
        env["COMPASS_ENABLED"] = "true"
    with marking_gated_run(context), ExitStack() as panes:
        if attended:
            panes.enter_context(tmux.dashboard_pane(env) if has_tmux else _without_pane(context))
        status = _run_in_foreground(command, env)
    if attended:
        _show_failure(status, env)
    sys.exit(status)


@contextmanager
def _without_pane(context: Context) -> Iterator[None]:
    for line in describe_evaluator(context):
        say(line)
    say("\ntmux is not installed. For the dashboard, run `compass` in a second terminal.")
    input("Press Enter to start Claude Code. ")  # which clears the screen
    yield


def _show_failure(status: int, env: dict[str, str]) -> None:
    if status and tmux.is_own_server(env):
        tmux.pass_status_out(env, status)
        with suppress(EOFError, KeyboardInterrupt):  # the window, and its error, close with us
            input(f"Claude Code ended with status {status}. Press Enter to close. ")


def _run_in_foreground(command: list[str], env: dict[str, str]) -> int:
    with subprocess.Popen(command, env=env) as claude:
        # Ctrl+C reaches it by itself. The rest is passed on, so that the pane is still closed.
        signal.signal(signal.SIGINT, signal.SIG_IGN)
        for ending in (signal.SIGTERM, signal.SIGHUP):
            signal.signal(ending, lambda number, _: claude.send_signal(number))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    return claude.returncode if claude.returncode >= 0 else 128 - claude.returncode
