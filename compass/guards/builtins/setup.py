"""Whether the settings parse, and the files that guards list exist and say something."""

import os

from compass.base.text import counted
from compass.guards.definition.schema import Check
from compass.guards.kinds.results import Inspection
from compass.guards.paths import is_glob
from compass.guards.run import GuardRun

_BLANK = b" \t\r\n\xef\xbb\xbf"  # with a byte order mark


def setup(check: Check, run: GuardRun) -> Inspection:
    faults = [*run.context.config.problems, *run.book.problems]
    listed = [globs for _, requirement in run.book.requirements for globs in requirement.listed]
    paths = []
    for globs in listed + ([check.files] if check.files else []):
        found = list(run.find(globs))
        paths += found
        if not found:
            faults += [f"{source} is missing" for source in globs.sources if not is_glob(source)]
    files = dict.fromkeys(paths)
    faults += [f"{run.workspace.shorten(path)} is empty" for path in files if _is_empty(path)]
    return Inspection(faults=faults, coverage=f"the settings and {counted(len(files), 'file')}")


def _is_empty(path: str) -> bool:
    if os.path.getsize(path) > 4096:
        return False
    with open(path, "rb") as file:
        return not file.read().strip(_BLANK)
