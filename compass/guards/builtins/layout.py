"""A folder held against a list of the files and folders that it should have."""

import os
import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path

from compass.guards.definition.schema import Check
from compass.guards.kinds.results import Inspection
from compass.guards.paths import locate, walk
from compass.guards.run import GuardRun
from compass.model.workspace import Workspace

_DIGITS = re.compile(r"(?<![A-Z])(N{2,}|YYYY|MM|DD)(?![A-Z])")


def layout(check: Check, run: GuardRun) -> Inspection:
    faults = [f"missing: {name}" for name, _ in _gaps(check, run.workspace)]
    for entry in filter(_is_a_naming_rule, check.entries):
        folder, rule = os.path.split(entry)
        pattern = _DIGITS.sub(lambda digits: "[0-9]" * len(digits[0]), rule)
        for path in walk(_place(check, folder, run.workspace), run.tell_of_limit, depth=1):
            name = os.path.basename(path)
            expected = name == "index.md" or os.path.join(folder, name) in check.entries
            if not (expected or name.startswith(".") or fnmatchcase(name, pattern)):
                faults.append(f"misnamed: {os.path.join(folder, name)} is not {rule}")
    return Inspection(faults=faults, coverage=f"the layout of {check.root}")


def scaffold(check: Check, workspace: Workspace) -> list[str]:
    """Create what is missing, and return it. Nothing that exists is touched."""
    created = []
    for name, path in _gaps(check, workspace):
        if os.path.lexists(path):
            continue
        if name.endswith("/"):
            path.mkdir(parents=True)
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            with path.open("x", encoding="utf-8") as file:
                file.write(f"# {path.stem.capitalize()}\n" if path.suffix == ".md" else "")
        created.append(workspace.shorten(str(path)))
    return created


def _gaps(check: Check, workspace: Workspace) -> Iterator[tuple[str, Path]]:
    for entry in check.entries:
        name = f"{os.path.dirname(entry)}/" if _is_a_naming_rule(entry) else entry
        path = Path(_place(check, name, workspace))
        if not (path.is_dir() if name.endswith("/") else path.is_file()):
            yield name, path


def _place(check: Check, name: str, workspace: Workspace) -> str:
    return locate(os.path.join(check.root, name.lstrip("/")), workspace)


def _is_a_naming_rule(entry: str) -> bool:
    name = os.path.basename(entry)
    return "*" in name or _DIGITS.search(name) is not None
