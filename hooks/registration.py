"""The command that Claude Code runs for each event."""

import json
import shlex
import sys
from pathlib import Path

CLIENT = Path(__file__).with_name("client.py")
REMOVED = (
    "Compass is not checking writes: its hooks are registered, but its environment is gone. "
    "Install Compass again and run `compass install`, or remove its hooks from settings.json."
)


def hook_command() -> str:
    """A line for /bin/sh. It outlives the environment, so it can say when that is gone."""
    python, client = shlex.quote(sys.executable), shlex.quote(str(CLIENT))
    notice = shlex.quote(json.dumps({"systemMessage": REMOVED}))
    return f"[ -x {python} ] && [ -r {client} ] && exec {python} -I -S {client}; echo {notice}"
