"""The command that an agent runs for each event."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

from compass.hooks.client import notice_for
from compass.hooks.worker.launcher import extra_package_folders
from compass.model.default_agent import DEFAULT_AGENT

CLIENT = Path(__file__).parents[1] / "client.py"
TIMEOUT_SECONDS = 600

_ANY_INSTALLATION = re.compile(
    r"^(?>.*? -I -S ).*/compass/hooks/client\.py\b|^(\S*/)?compass hook$"
)
_TESTED_PATH = re.compile(r"""\[ -[xr] ((?:'[^']*'|"'"|[^\s'"\\])+) \]""")


def hook_command(agent: str = DEFAULT_AGENT) -> str:
    """A line for /bin/sh. It outlives the environment, so it can say when that is gone."""
    python, client = shlex.quote(sys.executable), shlex.quote(str(CLIENT))
    notice = shlex.quote(json.dumps(notice_for(agent, _removed(agent))))
    arguments = [agent, *extra_package_folders()]
    run = f"{python} -I -S {client}"
    if arguments != [DEFAULT_AGENT]:
        run += f" {shlex.join(arguments)}"
    return f"[ -x {python} ] && [ -r {client} ] && exec {run}; echo {notice}"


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
    paths = ("".join(shlex.split(quoted)) for quoted in _TESTED_PATH.findall(command))
    return next((path for path in paths if not os.path.exists(path)), None)
