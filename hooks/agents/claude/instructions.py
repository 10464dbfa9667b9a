"""The CLAUDE.md files, in which users state limits that hold for every request."""

import os
from functools import lru_cache

from compass.model.workspace import Workspace, is_within

LONGEST_FILE = 60_000
_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")


def standing_rules(workspace: Workspace, cwd: str) -> str:
    """The user's file, the project's, and that of the folder the agent works in."""
    paths = [f"{workspace.claude_folder}/CLAUDE.md"]
    paths += (f"{workspace.project}/{name}" for name in _NAMES)
    if is_within(cwd, workspace.project):
        paths.append(f"{cwd}/CLAUDE.md")
    found = []
    for path in dict.fromkeys(paths):
        if os.path.isfile(path):
            status = os.stat(path)
            found.append((path, status.st_mtime_ns, status.st_size))
    return _read(tuple(found))


@lru_cache(maxsize=32)
def _read(files: tuple[tuple[str, int, int], ...]) -> str:
    texts = []
    for path, _, _ in files:
        if os.access(path, os.R_OK):
            with open(path, encoding="utf-8-sig", errors="replace") as file:
                texts.append(file.read(LONGEST_FILE))
    return "\n\n".join(texts)
