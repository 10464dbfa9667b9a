"""A turn belongs to a project and not to a path: a folder can be renamed, and a path reused."""

import fcntl
import os
import sys
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from compass.context import Context
from compass.model.workspace import is_within
from compass.store.change_rows import TurnRow

_GET_GENERATION = 0x80087601  # FS_IOC_GETVERSION, which tells a reused inode from the old one


class Identity(NamedTuple):
    folder_id: str  # the inode, and after a colon its generation, where there is one
    repository_born: int  # 0 without a repository of its own


def identity_of(project: str) -> Identity | None:
    try:
        folder = os.open(project, os.O_RDONLY | os.O_DIRECTORY)
    except OSError:
        return None
    try:
        return Identity(f"{os.fstat(folder).st_ino}:{_generation(folder)}", _born(project))
    finally:
        os.close(folder)


def follow_rename(context: Context) -> None:
    """Give the project the turns that it had under another path."""
    store, project = context.storage.changes, context.workspace.project
    if (now := identity_of(project)) is None:
        return
    folder_id = "?" if now.folder_id.endswith(":") else now.folder_id  # a bare inode is reused
    moved: dict[str, list[TurnRow]] = {}
    for turn in store.turns_elsewhere(project, folder_id, now.repository_born):
        moved.setdefault(turn.project, []).append(turn)
    for old_path, turns in moved.items():
        there = identity_of(old_path)
        turns = [turn for turn in turns if not (there and _is_same(turn, there))]
        if turns:
            store.move_turns(turns, partial(_moved, old_path, project))
            store.forget_project(old_path)


def why_not_here(context: Context, turn: TurnRow, force: bool) -> str:
    """Empty where the folder that is at the turn's path is the one in which it ran."""
    now = identity_of(turn.project)
    if now is None:
        return "is no longer there. If it has moved, run this in its new place"
    if not turn.folder_id or _is_same(turn, now):
        return ""
    if turn.repository_born or now.repository_born:
        is_same = _has_its_history(context, turn, now)
        return "" if is_same else "now holds another project. Run this where that one is"
    # Without git, a folder that came back from a backup looks like any other.
    return "" if force else "is now another folder. If it is a copy of that one, give --force"


def _has_its_history(context: Context, turn: TurnRow, now: Identity) -> bool:
    if turn.started - 1 <= now.repository_born / 1e9 <= turn.last_at:  # the turn made it
        return True
    git = context.workspace.git(turn.project) if turn.head else None
    return bool(git and git.commit_id(turn.head))


def _is_same(turn: TurnRow, now: Identity) -> bool:
    if turn.repository_born and now.repository_born:
        return turn.repository_born == now.repository_born
    return turn.folder_id == now.folder_id


def _moved(old_path: str, new_path: str, path: str) -> str:
    return new_path + path[len(old_path) :] if is_within(path, old_path) else path


def _generation(folder: int) -> str:
    if sys.platform == "darwin":
        return str(os.fstat(folder).st_birthtime)
    with suppress(OSError):
        return fcntl.ioctl(folder, _GET_GENERATION, bytes(8))[:4].hex()
    return ""


def _born(project: str) -> int:
    """Git writes this file as it makes a repository, and never again."""
    with suppress(OSError):
        return os.stat(f"{project}/.git/description").st_mtime_ns
    return 0
