"""`compass up`: Claude Code with the gate on, and the dashboard beside it."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.cli.dashboard import describe_evaluator, require_terminal
from compass.cli.output import say
from compass.context import Context, current_context
from compass.hooks.agents.registry import adapter_named
from compass.hooks.install.setup import marking_gated_run

COMPASS = (sys.executable, "-P", "-m", "compass")
PANE_COLUMNS, PANE_ROWS = 60, 20  # the least that the dashboard needs
WIDEST_PANE = 80
_FOLDER_PREFIX = "compass-up-"
_OWN_OPTIONS = {
    "mouse": "on",
    "remain-on-exit": "off",
    "escape-time": "10",  # Esc interrupts Claude Code, and tmux would hold it for half a second
    "focus-events": "on",
    "set-titles": "on",
    "set-titles-string": "#T",
}
_SET_BY_TMUX = ("TERM", "TMUX", "TMUX_PANE", "TERM_PROGRAM", "TERM_PROGRAM_VERSION")


def up(
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- ARGS]", help="For Claude Code.", show_default=False),
    ] = None,
) -> None:
    """Run Claude Code with the gate on for this run only, and the dashboard beside it."""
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
        sys.exit(run_in_own_server([*COMPASS, "up", "--", *arguments]))

    if not context.settings.enabled:
        env["COMPASS_ENABLED"] = "true"
    with marking_gated_run(context), ExitStack() as panes:
        if attended:
            panes.enter_context(dashboard_pane(env) if has_tmux else _without_pane(context))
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
    if status and is_own_server(env):
        pass_status_out(env, status)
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


def run_in_own_server(command: list[str]) -> int:
    """A server of its own inherits this environment, and leaves the user's sessions alone."""
    folder = Path(tempfile.mkdtemp(prefix=_FOLDER_PREFIX))
    tmux = ["tmux", "-S", str(folder / "socket")]
    # As one quoted line, since tmux takes an argument that ends in ";" for a separator.
    start = ["new-session", "-s", "compass", "-n", "claude"]
    start += ["/bin/sh", "-c", f"exec {shlex.join(command)}"]
    options = [word for option in _OWN_OPTIONS.items() for word in (";", "set", "-g", *option)]

    def end_session(*_: object) -> None:
        subprocess.run([*tmux, "kill-server"], capture_output=True)

    # Closing the terminal ends Claude Code, as it would without tmux. Detaching does not.
    for ending in (signal.SIGHUP, signal.SIGTERM):
        signal.signal(ending, end_session)
    status = subprocess.call([*tmux, *start, *options])
    if subprocess.run([*tmux, "has-session", "-t", "=compass"], capture_output=True).returncode:
        with suppress(OSError, ValueError):
            status = int((folder / "status").read_text())
        shutil.rmtree(folder, ignore_errors=True)
    else:
        print(f"Claude Code is still running. To go back: {shlex.join([*tmux, 'attach'])}")
    return status


def is_own_server(env: Mapping[str, str]) -> bool:
    return _socket_folder(env).name.startswith(_FOLDER_PREFIX)


def pass_status_out(env: Mapping[str, str], status: int) -> None:
    """To `run_in_own_server`, since tmux itself ends with 0 whatever ran in it."""
    with suppress(OSError):
        (_socket_folder(env) / "status").write_text(str(status))


def _socket_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("TMUX", "").rsplit(",", 2)[0]).parent


@contextmanager
def dashboard_pane(env: Mapping[str, str]) -> Iterator[None]:
    """Open the dashboard next to this pane, without taking the focus, and close it afterwards."""
    # A new pane gets the server's environment. Ours holds keys, so it can't go in arguments.
    descriptor, handover = tempfile.mkstemp(prefix=_FOLDER_PREFIX)
    with open(descriptor, "w") as file:
        json.dump({"cwd": os.getcwd(), "env": dict(env)}, file)
    command = [sys.executable, "-P", "-m", __name__, handover]
    opened = subprocess.run(
        ["tmux", *_placement(env), "-d", "-P", "-F", "#{pane_id}", *command],
        capture_output=True,
        text=True,
    )
    try:
        if opened.returncode:
            raise CompassError(f"tmux could not open a pane: {opened.stderr.strip()}")
        yield
    finally:
        Path(handover).unlink(missing_ok=True)
        if pane := opened.stdout.strip():
            subprocess.run(["tmux", "kill-pane", "-t", pane], capture_output=True)


def _placement(env: Mapping[str, str]) -> list[str]:
    """Beside this pane, or else below it, or else in a window of its own."""
    columns, rows = os.get_terminal_size(sys.stdin.fileno())
    here = ["-t", env["TMUX_PANE"]] if "TMUX_PANE" in env else []
    if columns >= 2 * PANE_COLUMNS:
        width = min(max(PANE_COLUMNS, columns * 2 // 5), WIDEST_PANE)
        return ["split-window", "-h", "-l", str(width), *here]
    if rows >= PANE_ROWS + 15:
        return ["split-window", "-v", "-l", str(PANE_ROWS), *here]
    notice = "Too small for two panes: the dashboard is in the next tmux window."
    subprocess.run(["tmux", "display-message", "-d", "8000", notice], capture_output=True)
    return ["new-window", "-a", "-n", "compass"]


def _become_dashboard(handover: Path) -> None:
    given = json.loads(handover.read_text())
    handover.unlink()
    os.chdir(given["cwd"])
    pane_env = {name: os.environ[name] for name in _SET_BY_TMUX if name in os.environ}
    os.execve(COMPASS[0], COMPASS, given["env"] | pane_env)


if __name__ == "__main__":
    _become_dashboard(Path(sys.argv[1]))
