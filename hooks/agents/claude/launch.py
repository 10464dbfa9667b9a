"""The gate for one run of Claude Code, with nothing added to any settings file."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.files import is_locked, locked, private_folder
from compass.context import Context
from compass.hooks.agents.claude import installer

HOOKLESS_FLAGS = ("--bare", "--safe-mode")


def gated_arguments(context: Context, arguments: list[str]) -> list[str]:
    """Claude Code reads only one `--settings`, so the user's own is merged into ours."""
    end = arguments.index("--") if "--" in arguments else len(arguments)
    options, kept, settings = iter(arguments[:end]), [], {}
    for option in options:
        name, equals, value = option.partition("=")
        if name in HOOKLESS_FLAGS:
            raise CompassError(f"{name} turns off all hooks, so nothing would be checked.")
        if name == "--settings":
            settings = _read_settings(value if equals else next(options, ""))
        else:
            kept.append(option)
    if disabled := installer.status(context).disabled:
        raise CompassError(disabled)
    if settings.get("disableAllHooks"):
        raise CompassError("`disableAllHooks` in --settings turns all hooks off. Remove it.")
    try:
        merged = _merged(settings, installer.hook_settings(context))
    except TypeError:
        raise CompassError(
            "--settings: `hooks` is not in the form that Claude Code reads."
        ) from None
    return ["--settings", json.dumps(merged), *kept, *arguments[end:]]


def is_unattended(arguments: list[str]) -> bool:
    return bool({"-p", "--print", "-h", "--help", "-v", "--version"} & set(arguments))


@contextmanager
def gated_run(context: Context) -> Iterator[None]:
    """While this lasts, no dashboard tells the user that the project's hooks are missing."""
    marker = run_marker(context)
    private_folder(marker.parent.parent)
    private_folder(marker.parent)
    with locked(marker, shared=True):
        marker.touch()  # the status line looks again when this file changes
        try:
            yield
        finally:
            marker.touch()


def is_gated_run_live(context: Context) -> bool:
    return is_locked(run_marker(context))


def run_marker(context: Context) -> Path:
    name = hashlib.sha256(os.fsencode(context.workspace.project)).hexdigest()[:16]
    return context.config.state_folder / "up" / name


def _read_settings(value: str) -> dict[str, Any]:
    try:
        is_inline = value.lstrip().startswith("{")
        settings = json.loads(value if is_inline else Path(value).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise CompassError(f"--settings needs JSON, or a file of it: {error}") from None
    if not isinstance(settings, dict):
        raise CompassError("--settings needs a JSON object.")
    return settings


def _merged(theirs: Any, ours: Any) -> Any:
    if isinstance(ours, dict):
        return {
            **theirs,
            **{k: _merged(theirs[k], v) if k in theirs else v for k, v in ours.items()},
        }
    return theirs + ours if isinstance(ours, list) else ours
