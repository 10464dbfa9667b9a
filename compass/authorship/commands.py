"""What a finished call really did to files, for the gate to check."""

import os
from collections.abc import Sequence

from compass.authorship.diffs import diff_of
from compass.base.git import literal
from compass.context import Context
from compass.effects.places import is_cache
from compass.model.authors import CommandChanges
from compass.model.call import FileEdit, Replacement
from compass.model.turn import FileDiff
from compass.store.change_rows import CallRow, ChangeRow

_MOST_COMPARED = 20
_LARGEST_COMPARED = 100_000


def changes_of_command(context: Context, call: CallRow, failure: str = "") -> CommandChanges:
    """`failure` says why no snapshot could be taken after it."""
    store = context.storage.changes
    changes = [change for change in store.changes_by(call.id) if _is_its_work(change)]
    if call.brings and changes:
        changes = _without_gits_own(context, call, changes)
    diffs = {
        change.path: diff_of(
            context.workspace.shorten(change.path), change.before, change.after, store.objects()
        )
        for change in changes[:_MOST_COMPARED]
        if max(change.before.size, change.after.size) <= _LARGEST_COMPARED
    }
    is_saved = all(change.before.is_saved for change in changes)
    return CommandChanges(
        *(call.id, call.call_id, call.turn, call.summary),
        edits=tuple(_as_edit(change, diffs.get(change.path)) for change in changes),
        diff="".join(diff.text for diff in diffs.values()),
        can_undo=is_saved and context.settings.undo.enabled,
        why_unknown=failure,
    )


def _is_its_work(change: ChangeRow) -> bool:
    if change.cause != "call" or change.undone or change.before == change.after:
        return False
    is_plain_folder = change.after.is_folder or (change.before.is_folder and change.before.is_saved)
    return not (is_plain_folder or "/.git/" in change.path or _lies_in_cache(change))


def _lies_in_cache(change: ChangeRow) -> bool:
    """A snapshot leaves caches out, but a call's own targets may be in one."""
    path = change.path
    while change.targeted and len(path) > 1:
        if is_cache(path):
            return True
        path = os.path.dirname(path)
    return False


def _without_gits_own(
    context: Context, call: CallRow, changes: Sequence[ChangeRow]
) -> list[ChangeRow]:
    """What a pull, a switch or a stash brought is not the command's writing."""
    git = context.workspace.git()
    uncommitted = git.status(literal([context.workspace.project]), untracked="all") if git else None
    if uncommitted is not None:
        paths = {entry.path for entry in uncommitted}
        changes = [change for change in changes if change.path in paths]
    if call.brings == "commits":
        return list(changes)
    history = context.storage.changes.changes_to
    return [c for c in changes if all(old.before != c.after for old in history(c.path))]


def _as_edit(change: ChangeRow, diff: FileDiff | None) -> FileEdit:
    hunks = diff.hunks if diff else ()
    if not change.before.exists:
        texts = (Replacement(None, "".join(hunk.new_lines)) for hunk in hunks)
        return FileEdit(change.path, "write", tuple(texts))
    pairs = (Replacement("".join(hunk.old_lines), "".join(hunk.new_lines)) for hunk in hunks)
    return FileEdit(change.path, "edit" if change.after.exists else "delete", tuple(pairs))
