"""What can be told of the files outside the project, which no snapshot lists."""

import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from compass.base.globs import fixed_part, tree, walk
from compass.context import Context
from compass.effects.paths import absolute, covers, folder_and_parents, may_reach_below
from compass.effects.places import is_cache
from compass.model.workspace import Workspace, is_within
from compass.shell import simple_commands
from compass.store.change_rows import CallRow
from compass.store.database import STORAGE_ERRORS
from compass.store.versions import latest_time, status_of

_MOST_ENTRIES = 20_000
_MOST_FOLDERS = 200


def left_in_temp(context: Context, session: str, pattern: str) -> bool:
    """No snapshot lists a temp folder, so what is newer than the session counts as its own."""
    workspace, store = context.workspace, context.storage.changes
    if not any(is_within(pattern, folder) for folder in workspace.temp_folders):
        return False

    def is_tools(path: str) -> bool:
        return is_cache(path) or store.was_made_by_a_call(path)

    with suppress(*STORAGE_ERRORS, ValueError):
        began = store.session_began(session) or time.time()
        root = fixed_part(pattern)
        if any(map(is_tools, folder_and_parents(root))):
            return False
        paths = tree(root, lambda folder: may_reach_below(pattern, folder) and not is_tools(folder))
        for path in islice(paths, _MOST_ENTRIES):
            if covers(pattern, path) and _is_file_from_before(path, began) and not is_tools(path):
                return True
    return False


def _is_file_from_before(path: str, moment: float) -> bool:
    status = status_of(path)
    if status is None or not (stat.S_ISREG(status.st_mode) and status.st_size):
        return False
    return latest_time(status.st_ctime_ns) < moment


def may_have_removed_outside(workspace: Workspace, call: CallRow) -> bool:
    """A program may copy a file in and delete the original. Only its folder's time shows that."""
    folders = chain(_folders_named(call.summary, workspace), _folders_at_home(workspace))
    for folder in islice(folders, _MOST_FOLDERS):
        with suppress(OSError):
            is_outside = not is_within(folder, workspace.project)
            if is_outside and latest_time(os.stat(folder).st_mtime_ns) >= call.began:
                return True
    return False


def _folders_named(command: str, workspace: Workspace) -> Iterator[str]:
    """Each folder among its arguments, and that of each file which is no longer there."""
    words = (word.rpartition("=")[2] for argv in simple_commands(command) for word in argv[1:])
    for word in words:
        path = fixed_part(absolute(word, workspace.project, workspace))
        nearest = next(filter(os.path.lexists, folder_and_parents(path)), "")
        if os.path.isdir(nearest) and nearest not in workspace.temp_folders:
            yield nearest


def _folders_at_home(workspace: Workspace) -> Iterator[str]:
    """Such as Downloads. Programs write to the hidden ones, and to other projects, all the time."""
    for entry in walk(workspace.home, lambda _: False):
        is_plain = entry.is_dir() and not entry.name.startswith(".")
        if is_plain and not os.path.lexists(f"{entry.path}/.git"):
            yield entry.path
