"""Recognising Compass's own code when it is started by path or by module name."""

import re

from compass.shell.changes import Report

_HOOK_CODE = re.compile(r"compass[./]hooks[./]\w+(?:\.py)?$")


def note_own_code(program: str, report: Report) -> None:
    """The hook client takes events on its input, so running it can forge a user's answer."""
    if "compass" not in program and not program.endswith("client.py"):
        return
    path = report.invocation.place.path(program)
    if _HOOK_CODE.search(path) or path.endswith("/hooks/client.py") and "compass" in path:
        report.operation = "compass hook"
        report.named("opaque", "compass", "hook")
