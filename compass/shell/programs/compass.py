"""Commands that reach Compass without calling it by name."""

import re

from compass.model.workspace import is_within
from compass.shell.changes import Report

_HOOK_CODE = re.compile(r"/compass[./](?:hooks[./](?:client|worker)|session)(?:[./]\w+){0,8}$")
_OWN_SETTING = re.compile(r"^COMPASS_|^ONLOOKER_DIR$|\"(?:compass|COMPASS_\w+)\"")
_HOOKS_OFF = re.compile(r" (?:--disable[ =]|features disable )hooks | --pure ")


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
    settings = [word.text for word in report.arguments.values("--settings", "-c", "--config")]
    switches = [key for places in report.workspace.agents for key in places.switches]
    line = " ".join(["", *(text for text in report.invocation.argv if " " not in text), ""])
    if (
        any(_OWN_SETTING.search(text) for text in (*report.invocation.env, *settings))
        or any(key in text for key in switches for text in settings)
        or _HOOKS_OFF.search(line)
    ):
        report.named("opaque", "compass", "bypass")
