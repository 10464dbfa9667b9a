"""Putting versions in place. What is replaced is stored first, and no link is ever followed."""

import errno
import os
import stat
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace

from compass.authorship.scan import UNDO_PREFIX
from compass.authorship.snapshot import find_unreported
from compass.context import Context
from compass.store.change_rows import ChangeRow, TurnRow
from compass.store.database import STORAGE_ERRORS
from compass.store.notices import AgentNotes
from compass.store.versions import Objects, Version, peek

CHANGED_SINCE = "it has changed since"
_SLACK_BYTES = 4096  # a link's size needn't be that of its content
_INTO_FOLDER = os.O_DIRECTORY | os.O_NOFOLLOW | getattr(os, "O_PATH", os.O_RDONLY)


def put_back(changes: Sequence[ChangeRow], objects: Objects) -> dict[str, str]:
    """Turn each `before` into its `after`. Gives the reason for each path where that failed."""
    ordered = sorted(changes, key=lambda change: change.path.split("/"))
    removals = [change for change in reversed(ordered) if not change.after.exists]
    failures = {}
    for change in (*removals, *(change for change in ordered if change.after.exists)):
        try:
            _put(change, objects)
        except OSError as error:
            failures[change.path] = _reason(error)
    _set_final_modes([change for change in ordered if change.path not in failures])
    return failures


def catch_up(context: Context) -> None:
    """Bring the turns up to date before they are shown or undone."""
    store, project = context.storage.changes, context.workspace.project
    if store.unfinished(project, undos=True):
        with store.project_lock(project), store.saving():
            settle_interrupted(context)
    find_unreported(context)


def settle_interrupted(context: Context) -> None:
    """Call it with the project's lock. An undo that is then unfinished has lost its process."""
    store = context.storage.changes
    for undo in store.unfinished(context.workspace.project, undos=True):
        changes = [change for change in _last_attempt(context, undo) if change.cause != "hunk"]
        unreached, unsure = [], []
        for change in changes:
            _finish_step(change, store.objects())
            now = peek(change.path, max(change.before.size, change.after.size) + _SLACK_BYTES)
            if now == change.before or _is_still_open(change, now):
                unreached.append(change.path)
            elif now != change.after:
                unsure.append(change.path)
        conclude(context, undo, unreached, interrupted=True, unsure=unsure)


def conclude(
    context: Context,
    undo: TurnRow,
    failed: Sequence[str],
    interrupted: bool,
    unsure: Sequence[str] = (),
) -> None:
    """Forget the files that weren't put back, and mark the changes of the others as undone.

    An `unsure` file has changed again. It may have been replaced first, so its copy is kept.
    """
    store, unreached, now = context.storage.changes, set(failed), time.time()
    with store.transaction():
        store.delete([c for c in _last_attempt(context, undo) if c.path in unreached])
        store.unmark_undone(undo, (*failed, *unsure))
        for call in store.calls_of(undo.id):
            store.update(call, ended=call.ended or now)
        store.update(undo, ended=now, interrupted=interrupted, told=False)
    with suppress(*STORAGE_ERRORS):  # the files are back, whatever is wrong with the history
        _mark_history(context, store.origin_of(undo))
        AgentNotes(context.storage.session(undo.session)).announce_undo()
    context.storage.spool.wake()


def _last_attempt(context: Context, undo: TurnRow) -> list[ChangeRow]:
    changes = context.storage.changes.changes_of(undo.id)
    return [change for change in changes if change.at >= undo.last_at]


def _mark_history(context: Context, first: TurnRow) -> None:
    """An undone write counts against its verdict in calibration. `--since` reaches later turns."""
    store, history = context.storage.changes, context.storage.history
    for turn in (first, *store.later_turns(first)):
        marked, calls = store.undone_calls(turn.id), store.calls_of(turn.id)
        for undone in (True, False):
            ids = {call.call_id for call in calls if (call.id in marked) == undone}
            if ids:
                history.note_undo(turn.id, ids, undone=undone)


def _set_final_modes(changes: Sequence[ChangeRow]) -> None:
    """Last, since a folder that is read-only takes no files."""
    for change in reversed(changes):
        if change.after.is_folder and ~change.after.mode & 0o700:
            with suppress(OSError), _folder_of(change.path) as (folder, name):
                _set_folder_mode(folder, name, change.after.mode)


def _is_still_open(change: ChangeRow, now: Version) -> bool:
    """A read-only folder that was made to take its files. Finishing the undo closes it."""
    return now.is_folder and now != change.after and now.mode == change.after.mode | 0o700


def _finish_step(change: ChangeRow, objects: Objects) -> None:
    """Most steps are atomic. Making a folder, or swapping one with a file, is not."""
    with suppress(OSError), _folder_of(change.path) as (folder, _):
        os.unlink(_temporary_name(change), dir_fd=folder)
    before, after, now = change.before, change.after, peek(change.path, 0)
    if after.exists and before.is_folder != after.is_folder:
        is_half_done = after.is_folder if now.is_folder else before.exists and not now.exists
        if is_half_done:
            with suppress(OSError):
                _put(replace(change, before=now), objects)


def _require_unchanged(change: ChangeRow) -> None:
    now = peek(change.path, change.before.size + _SLACK_BYTES)
    if now != change.before and not (now.is_folder and change.before.is_folder):
        raise OSError(errno.ESTALE, CHANGED_SINCE)


def _put(change: ChangeRow, objects: Objects) -> None:
    wanted = change.after
    with _folder_of(change.path) as (folder, name):
        if wanted.object_id:
            _put_file(change, folder, name, objects)
            return
        _require_unchanged(change)
        if change.before.object_id:
            os.unlink(name, dir_fd=folder)
        elif change.before.is_folder and not wanted.is_folder:
            os.rmdir(name, dir_fd=folder)
        if wanted.is_folder:
            with suppress(FileExistsError):
                os.mkdir(name, stat.S_IMODE(wanted.mode) | 0o700, dir_fd=folder)
            _set_folder_mode(folder, name, wanted.mode | 0o700)


def _put_file(change: ChangeRow, folder: int, name: str, objects: Objects) -> None:
    content, temporary = objects.get(change.after.object_id), _temporary_name(change)
    if content is None:
        raise OSError(errno.EIO, "its saved copy is damaged")
    try:
        if change.after.is_link:
            os.symlink(content, temporary, dir_fd=folder)
        else:
            flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
            with open(os.open(temporary, flags, 0o600, dir_fd=folder), "wb") as file:
                file.write(content)
                file.flush()
                os.fchmod(file.fileno(), stat.S_IMODE(change.after.mode))
        _require_unchanged(change)  # last, since writing a large file takes a while
        if change.before.is_folder:
            os.rmdir(name, dir_fd=folder)
        os.replace(temporary, name, src_dir_fd=folder, dst_dir_fd=folder)
    except BaseException:
        with suppress(OSError):
            os.unlink(temporary, dir_fd=folder)
        raise


def _set_folder_mode(parent: int, name: str, mode: int) -> None:
    folder = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
    try:
        os.fchmod(folder, stat.S_IMODE(mode))
    finally:
        os.close(folder)


@contextmanager
def _folder_of(path: str) -> Iterator[tuple[int, str]]:
    """The path's folder, reached a step at a time and never through a link, and its last name."""
    *parts, name = path.strip("/").split("/")
    folder = os.open("/", _INTO_FOLDER)
    try:
        for part in parts:
            folder, parent = os.open(part, _INTO_FOLDER, dir_fd=folder), folder
            os.close(parent)
        yield folder, name
    finally:
        os.close(folder)


def _temporary_name(change: ChangeRow) -> str:
    return UNDO_PREFIX + change.turn


def _reason(error: OSError) -> str:
    if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
        return "the folder holds other files"
    if error.errno in (errno.ELOOP, errno.ENOTDIR):
        return "a link or a file has taken its folder's place"
    return error.strerror or str(error)
