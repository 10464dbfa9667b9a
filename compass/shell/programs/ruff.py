"""`ruff check` only reads, unless its settings tell it to fix."""

import re
from pathlib import Path

from compass.base.text import read_text
from compass.shell.changes import Report

_SETTINGS = (".ruff.toml", "ruff.toml", "pyproject.toml")
_MAY_FIX = re.compile(r"\bfix(?:-only)?\s*=\s*true|^[ \t]*extend\s*=", re.MULTILINE)
_CHARS_READ = 200_000


def ruff(report: Report) -> None:
    report.runs = True
    if report.arguments.texts[:1] == ["check"] and not report.arguments.has("--config"):
        folder = Path(report.invocation.place.cwd)
        files = (f"{each}/{name}" for each in (folder, *folder.parents) for name in _SETTINGS)
        report.only_checks = not any(map(_may_fix, filter(report.exists, files)))


def _may_fix(path: str) -> bool:
    try:
        return bool(_MAY_FIX.search(read_text(path, _CHARS_READ)))
    except OSError:
        return True
