"""Commands that reach Compass without calling it by name."""

import re

from compass.model.workspace import is_within
from compass.shell.changes import Report
from compass.shell.model import Invocation

_HOOK_CODE = re.compile(r"/compass[./](?:hooks[./](?:client|worker)|session)(?:[./]\w+){0,8}$")
_OWN_SETTING = re.compile(r"^COMPASS_|^ONLOOKER_DIR$|\"(?:compass|COMPASS_\w+)\"")
_HOOKS_OFF = re.compile(
    r" (?:(?:--disable[ =]|features disable )hooks|--pure|--ignore-user-config|--safe-mode|--bare) "
)
_HOOKS_OFF_VARIABLES = ("CLAUDE_CODE_SAFE_MODE", "CLAUDE_CODE_SIMPLE")


def note_own_code(program: str, report: Report) -> None:
    """The hook client takes events on its input, so running it can forge a user's answer."""
    path = report.invocation.place.path(program)
    is_own_file = "/" in program and any(
        is_within(path, folder) for folder in report.workspace.compass_paths
    )
    if _HOOK_CODE.search(path) or (is_own_file and path.endswith(".py")):
        report.operation = "compass hook"
        report.named("opaque", "compass", "hook")


def agent(report: Report) -> None:
    """A second agent, started with Compass loosened, would write unchecked."""
    report.runs = True
    if _is_loosened_by_settings(report) or _has_hooks_off(report.invocation):
        report.named("opaque", "compass", "bypass")


def _is_loosened_by_settings(report: Report) -> bool:
    settings = [word.text for word in report.arguments.values("--settings", "-c", "--config")]
    if any(_OWN_SETTING.search(text) for text in (*report.invocation.env, *settings)):
        return True
    switches = [key for places in report.workspace.agents for key in places.switches]
    return any(key in text for key in (*switches, *_HOOKS_OFF_VARIABLES) for text in settings)


def _has_hooks_off(invocation: Invocation) -> bool:
    values = (invocation.env.get(name, "").lower() for name in _HOOKS_OFF_VARIABLES)
    if any(value not in ("", "0", "false") for value in values):
        return True
    line = " ".join(["", *(text for text in invocation.argv if " " not in text), ""])
    return bool(_HOOKS_OFF.search(line))
