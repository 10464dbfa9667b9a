"""Whether the settings parse, and the files that guards list exist and say something."""

import os

from compass.base.text import counted
from compass.guards.definition.schema import Check
from compass.guards.kinds.results import Inspection
from compass.guards.paths import is_glob
from compass.guards.run import GuardRun

_BLANK = b" \t\r\n\xef\xbb\xbf"  # with a byte order mark


def setup(check: Check, scene: GuardRun) -> Inspection:
    faults = [*scene.context.config.problems, *scene.book.problems]
    listed = [globs for _, evidence in scene.book.evidence for globs in evidence.listed]
    paths = []
    for globs in listed + ([check.files] if check.files else []):
        found = list(globs.find(scene.workspace))
        paths += found
        if not found:
            faults += [f"{source} is missing" for source in globs.sources if not is_glob(source)]
    files = dict.fromkeys(paths)
    faults += [f"{scene.workspace.shorten(path)} is empty" for path in files if _is_empty(path)]
    return Inspection(faults=faults, coverage=f"the settings and {counted(len(files), 'file')}")


def _is_empty(path: str) -> bool:
    if os.path.getsize(path) > 4096:
        return False
    with open(path, "rb") as file:
        return not file.read().strip(_BLANK)
