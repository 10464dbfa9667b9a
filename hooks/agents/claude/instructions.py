"""The CLAUDE.md files, in which users state limits that hold for every request."""

import os
from functools import lru_cache

from compass.base.stamps import Stamp, file_stamp
from compass.model.conversation import Instructions
from compass.model.default_agent import DEFAULT_AGENT
from compass.model.workspace import Workspace, is_within

LONGEST_FILE = 60_000
_NAMES = ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md")


def instructions_for(workspace: Workspace, folders: tuple[str, ...]) -> tuple[Instructions, ...]:
    """The user's file, the project's, and those of the folders that the call works in."""
    paths = [f"{workspace.folder_of(DEFAULT_AGENT)}/CLAUDE.md"]
    paths += (f"{workspace.project}/{name}" for name in _NAMES)
    paths += (f"{folder}/CLAUDE.md" for folder in folders if is_within(folder, workspace.project))
    found = (path for path in dict.fromkeys(paths) if os.path.isfile(path))
    return tuple(_read(path, file_stamp(path)) for path in found if os.access(path, os.R_OK))


@lru_cache(maxsize=64)
def _read(path: str, _: Stamp | None) -> Instructions:
    with open(path, encoding="utf-8-sig", errors="replace") as file:
        return Instructions(path, file.read(LONGEST_FILE))
