"""The command that an agent runs for each event."""

import json
import os
import re
import select
import shlex
import shutil
import socket
import subprocess
import sys
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from compass.base.files import private_folder
from compass.hooks.client import END, PROTOCOL, notice_for, socket_name
from compass.hooks.worker.launcher import CODE_ROOT, extra_package_folders
from compass.model.workspace import DEFAULT_AGENT

CLIENT = Path(__file__).parents[1] / "client.py"
COMPILED_CLIENT = CODE_ROOT / "compass/bin/compass-client"
TIMEOUT_SECONDS = 600

_ANY_INSTALLATION = re.compile(
    r"^(?>.*? -I -S ).*/compass/hooks/client\.py\b|^(\S*/)?compass hook$"
)
_WORD = r"""((?:'[^']*'|"'"|[^\s'"\\])+)"""
_TESTED_PATH = re.compile(rf"\[ -[xr] {_WORD} \]")
_LINK_TEST = re.compile(rf"test -x {_WORD} && test ! \1 -ef {_WORD} ")


def hook_command(agent: str = DEFAULT_AGENT, *, registered: str = "") -> str:
    """A line for /bin/sh. It outlives the environment, so it can say when that is gone.

    Gives `registered` itself if that runs this installation, whether or not in the quickest way.
    """
    if any(registered == _command(agent, *ways) for ways in product((False, True), repeat=2)):
        return registered
    return _command(agent, follows_link=True, is_compiled=compiled_client_works())


def _command(agent: str, follows_link: bool, is_compiled: bool) -> str:
    python, client = shlex.quote(sys.executable), shlex.quote(str(CLIENT))
    is_there = f"[ -x {python} ] && [ -r {client} ]"
    arguments = [agent, *extra_package_folders()]
    run = f"{python} -I -S {client}"
    if arguments != [DEFAULT_AGENT]:
        run += f" {shlex.join(arguments)}"
    steps = []
    if follows_link and (found := _stable_link()):
        link, script = map(shlex.quote, found)
        named = f" --agent {agent}" if agent != DEFAULT_AGENT else ""
        steps.append(f"test -x {link} && test ! {link} -ef {script} && exec {link} hook{named}")
    if is_compiled:
        compiled = shlex.quote(str(COMPILED_CLIENT))
        steps.append(f"{is_there} && test -x {compiled} && exec {compiled} {run}")
    steps.append(f"{is_there} && exec {run}")
    steps.append(f"echo {shlex.quote(json.dumps(notice_for(agent, _removed(agent))))}")
    return "; ".join(steps)


def _stable_link() -> tuple[str, str] | None:
    """A link to this installation's `compass`, and its target.

    Homebrew and its like put each version in a new folder, and an upgrade moves only the link.
    """
    beside_python = os.path.join(os.path.dirname(sys.executable), "compass")
    started_as = sys.argv[0] if os.path.basename(sys.argv[0]) == "compass" else beside_python
    script = os.path.realpath(started_as)
    for link in (shutil.which("compass") or "", started_as):
        is_link = os.path.isabs(link) and link not in (script, beside_python)
        if is_link and os.path.realpath(link) == script:
            return link, script
    return None


@cache
def compiled_client_works() -> bool:
    """Whether it carries a test call and its reply. It may be missing, or for another system."""
    try:
        # Not in TMPDIR, which may be too deep for a socket's path.
        with TemporaryDirectory(dir="/tmp") as root, socket.socket(socket.AF_UNIX) as listener:
            folder = private_folder(Path(root, "compass/run"))
            listener.bind(bytes(folder) + b"/" + socket_name())
            listener.listen()
            return _carries_a_call(listener, root)
    except OSError:
        return False


def _carries_a_call(listener: socket.socket, root: str) -> bool:
    with subprocess.Popen(
        [COMPILED_CLIENT, os.devnull, "-I", "-S", CLIENT],  # it can't fall back on Python
        env={"ONLOOKER_DIR": root},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    ) as process:
        try:
            assert process.stdout
            events = select.poll()
            events.register(listener, select.POLLIN)
            events.register(process.stdout, select.POLLIN)
            if listener.fileno() not in dict(events.poll(10_000)):
                return False
            with listener.accept()[0] as connection:
                connection.settimeout(10)
                heard = connection.recv(4096)
                connection.sendall(b"{}" + END)
                return heard.startswith(PROTOCOL) and process.communicate(timeout=10)[0] == b"{}"
        except subprocess.TimeoutExpired:
            return False
        finally:
            process.kill()


def _removed(agent: str) -> str:
    place = "settings.json" if agent == DEFAULT_AGENT else "the agent's settings"
    return (
        "Compass is not checking writes: its hooks are registered, but its environment is gone. "
        f"Install Compass again and run `{install_command(agent)}`, or remove its hooks from "
        f"{place}."
    )


def install_command(agent: str, project: str | None = None) -> str:
    """What the user types to register that agent's hooks."""
    words = ["compass", "install"]
    if agent != DEFAULT_AGENT:
        words += ["--agent", agent]
    return shlex.join([*words, "--project", project] if project else words)


def is_hook_command(command: str) -> bool:
    """Whether some installation of Compass registered this, or a user wrote the short form."""
    return _ANY_INSTALLATION.search(command) is not None


def missing_file(command: str) -> str | None:
    """The interpreter or client that a registered command names, if it is gone."""
    if found := _LINK_TEST.match(command):
        link, script = map(_unquoted, found.groups())
        if os.path.exists(link) and os.path.realpath(link) != script:
            return None  # it leads to a newer installation
    paths = map(_unquoted, _TESTED_PATH.findall(command))
    return next((path for path in paths if not os.path.exists(path)), None)


def _unquoted(word: str) -> str:
    return "".join(shlex.split(word))
