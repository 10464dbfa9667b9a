"""Putting the dashboard in a tmux pane."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from compass.base.errors import CompassError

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
