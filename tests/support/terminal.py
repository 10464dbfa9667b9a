"""A real terminal: tmux, on a private socket in the scratch folder."""

import itertools
import shlex
import subprocess
import time
from contextlib import suppress

import psutil

from tests.support import programs
from tests.support.isolation import require_isolation
from tests.support.sandbox import PATIENCE

_BORDERS = str.maketrans("│┃╎▌▐▊▎", " " * 7)


def is_running(process):
    """A zombie doesn't count: in a container, nothing may ever collect an orphan."""
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def command_of(process):
    try:
        return " ".join(process.cmdline())
    except psutil.Error:
        return ""


class Terminal:
    def __init__(self, sandbox):
        self._sandbox = sandbox
        self._numbers = itertools.count(1)
        self._socket = sandbox.root / "tmux.sock"
        self._windows = []
        sandbox.put_on_path("tmux", programs.tmux())

    def open(self, command, *, env=None, columns=120, rows=50, knows_tmux=False):
        """Run a command in a tmux session of its own, with the sandbox's environment alone."""
        env = self._sandbox.env | (env or {})
        require_isolation(self._sandbox.root, env)
        name = f"window-{next(self._numbers)}"
        assignments = [f"{key}={value}" for key, value in env.items()]
        inherited = 'TMUX="$TMUX" TMUX_PANE="$TMUX_PANE"' if knows_tmux else ""
        line = f"exec env -i {inherited} {shlex.join([*assignments, *map(str, command)])}"
        pid = self.tmux(
            *("start-server", ";", "set-option", "-g", "remain-on-exit", "on", ";"),
            *("new-session", "-d", "-P", "-F", "#{pane_pid}", "-s", name),
            *("-x", str(columns), "-y", str(rows), "-c", str(self._sandbox.project), line),
        )
        self._windows.append(Window(self, name, psutil.Process(int(pid))))
        return self._windows[-1]

    def tmux(self, *arguments):
        done = subprocess.run(
            ["tmux", "-u", "-f", "/dev/null", "-S", str(self._socket), *arguments],
            env=self._sandbox.env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            timeout=PATIENCE,
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def close(self):
        """Kill outright: on a hang-up Claude Code would run hooks after the test has ended."""
        for parent in [*(window.process for window in self._windows), *self._inner_servers()]:
            with suppress(psutil.NoSuchProcess):
                for process in [parent, *parent.children(recursive=True)]:
                    with suppress(psutil.NoSuchProcess):
                        process.kill()
        if self._windows:
            self.tmux("kill-server")
            self._windows.clear()

    def _inner_servers(self):
        """The tmux servers that `compass up` started. As daemons, they are no window's children."""
        for socket in self._sandbox.root.glob("tmp/compass-up-*/socket"):
            ask = ["tmux", "-S", socket, "display-message", "-p", "#{pid}"]
            answer = subprocess.run(ask, env=self._sandbox.env, capture_output=True, text=True)
            with suppress(ValueError, psutil.NoSuchProcess):
                yield psutil.Process(int(answer.stdout))


class Window:
    def __init__(self, terminal, name, process):
        self._terminal = terminal
        self._name = name
        self.process = process

    @property
    def screen(self):
        return self._terminal.tmux("capture-pane", "-p", "-t", self._name)

    def shows(self, text):
        """Whether the text is on screen, however it has been wrapped."""
        return " ".join(text.split()) in " ".join(self.screen.translate(_BORDERS).split())

    def wait_for(self, text):
        self.wait_until(lambda: self.shows(text), repr(text))

    def wait_until(self, condition, what="the condition"):
        """Like the sandbox's `wait_for`, but a failure shows the screen."""
        deadline = time.monotonic() + PATIENCE
        while not (result := condition()):
            assert time.monotonic() < deadline, f"gave up waiting for {what}:\n{self.screen}"
            time.sleep(0.1)
        return result

    def press(self, *keys):
        """Keys by their tmux names: `p`, `Enter`, `Down`, `Tab`, `Escape`, `C-c`."""
        self._terminal.tmux("send-keys", "-t", self._name, *keys)

    def press_until(self, key, condition, what="the key to work"):
        return self.repeat_until(lambda: self.press(key), condition, what)

    def repeat_until(self, action, condition, what="the action to work"):
        """For programs that ignore input just after the screen changes, and longer if repeated."""
        pressed_at = 0.0

        def pressed_enough():
            nonlocal pressed_at
            if result := condition():
                return result
            if time.monotonic() - pressed_at > 2:
                action()
                pressed_at = time.monotonic()
            return False

        return self.wait_until(pressed_enough, what)

    def click(self, text):
        """Send what a terminal sends for a click on the text, if it is on screen."""
        for row, line in enumerate(self.screen.splitlines(), 1):
            if text in line:
                place = f"\x1b[<0;{line.index(text) + 1};{row}"
                self.press("-l", f"{place}M{place}m")
                return

    def type(self, text):
        # tmux takes a final semicolon for the end of its own command.
        self.press("-l", "--", text.removesuffix(";") + "\\;" * text.endswith(";"))

    def say(self, text):
        """Type a line and send it. Enter waits for the echo, or it could be taken as pasted."""
        before = self.screen
        self.type(text)
        self.wait_until(lambda: self.screen != before and self.shows(text), "the typed text")
        typed = self.screen
        self.press("Enter")
        give_up = time.monotonic() + 2
        while self.screen == typed and time.monotonic() < give_up:
            time.sleep(0.1)
        self.press_until("Enter", lambda: self.screen != typed, "the line to be sent")
