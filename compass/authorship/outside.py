"""What can be told of the files outside the project, which no snapshot lists."""

import glob
import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import chain, islice

from compass.base.globs import fixed_part, tree, walk
from compass.context import Context
from compass.effects.paths import covers, folder_and_parents, overlap
from compass.effects.places import is_cache
from compass.model.workspace import Workspace, is_within
from compass.store.change_rows import CallRow
from compass.store.database import STORAGE_ERRORS
from compass.store.versions import latest_time, status_of

_MOST_ENTRIES = 20_000
_MOST_BELOW_SOURCES = 1_000


def left_in_temp(context: Context, session: str, pattern: str) -> bool:
    """No snapshot lists a temp folder, so what is newer than the session counts as its own."""
    workspace, store = context.workspace, context.storage.changes
    if not any(is_within(pattern, folder) for folder in workspace.temp_folders):
        return False

    def is_tools(path: str) -> bool:
        return is_cache(path) or store.was_made_by_a_call(path)

    with suppress(*STORAGE_ERRORS, ValueError):
        began = store.session_began(session) or time.time()
        if any(map(is_tools, folder_and_parents(fixed_part(pattern)))):
            return False
        roots = [fixed_part(pattern)] if "**" in pattern else matches(pattern)
        paths = (path for root in roots for path in tree(root, lambda each: not is_tools(each)))
        for path in islice(paths, _MOST_ENTRIES):
            if covers(pattern, path) and _is_file_from_before(path, began) and not is_tools(path):
                return True
    return False


def _is_file_from_before(path: str, moment: float) -> bool:
    status = status_of(path)
    if status is None or not (stat.S_ISREG(status.st_mode) and status.st_size):
        return False
    return latest_time(status.st_ctime_ns) < moment


def matches(pattern: str) -> Iterator[str]:
    """A `**` counts as one level, so that no whole tree is searched."""
    with suppress(ValueError):  # a NUL: no file has such a name
        yield from [pattern] if os.path.lexists(pattern) else glob.iglob(pattern)


def may_have_removed_outside(workspace: Workspace, call: CallRow) -> bool:
    """A program may copy a file in and delete the original. Only its folder's time shows that."""
    outside = (path for path in json.loads(call.sources) if not overlap(path, workspace.project))
    below = (path for source in outside for path in tree(source, lambda each: not is_cache(each)))
    for path in chain(_folders_at_home(workspace), islice(below, _MOST_BELOW_SOURCES)):
        with suppress(OSError):
            status = os.stat(path)
            if stat.S_ISDIR(status.st_mode) and latest_time(status.st_mtime_ns) >= call.began:
                return True
    return False


def _folders_at_home(workspace: Workspace) -> Iterator[str]:
    """Such as Downloads. Programs write to the hidden ones, and to other projects, all the time."""
    for entry in walk(workspace.home, lambda _: False):
        is_plain = entry.is_dir() and not entry.name.startswith(".")
        is_project = entry.path == workspace.project or os.path.lexists(f"{entry.path}/.git")
        if is_plain and not is_project:
            yield entry.path
