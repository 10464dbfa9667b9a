"""Deciding whether one hunk of a file can be undone, and what the file then holds."""

from collections.abc import Collection

from compass.authorship.diffs import diff_of, without_hunk
from compass.base.errors import CompassError
from compass.context import Context
from compass.model.turn import Hunk, LeftAlone, Restore
from compass.store.objects import Objects
from compass.store.versions import Version, read_version, status_of
from compass.undo.plan import Planner, Swap, Swaps
from compass.undo.steps import FileSteps, Span, absolute, by_file


def plan_hunk(context: Context, span: Span, paths: Collection[str], id: str) -> Swaps:
    workspace, objects = span.workspace(context), span.store.objects()
    file, hunk, is_only = _find(span, [absolute(path, workspace) for path in paths], id)
    now, swaps = _saved_now(context, file), Swaps()
    if is_only and (now == file.after or not (file.before.exists and file.after.exists)):
        return Planner(context, span, paths, force=False)
    wanted = None if now.is_link else _less(hunk, now, file, objects)
    in_turn = _less(hunk, file.after, file, objects)
    if wanted is None or in_turn is None:
        swaps.left.append(LeftAlone(file.shown(workspace), "the hunk's lines have changed since"))
        return swaps
    swaps.swaps[file.path] = Swap(now, wanted)
    swaps.hunk = Swap(file.after, in_turn)
    swaps.restores[file.path] = Restore(file.shown(workspace), "revert")
    return swaps


def _find(span: Span, paths: list[str], id: str) -> tuple[FileSteps, Hunk, bool]:
    """Also gives whether the file has no other hunk."""
    for file in (file for file in by_file(span.standing_steps) if [file.path] == paths):
        hunks = diff_of("", file.before, file.after, span.store.objects()).hunks
        for hunk in hunks:
            if hunk.id == id:
                return file, hunk, len(hunks) == 1
    raise CompassError("That hunk isn't among the turn's changes. It may be undone already.")


def _less(hunk: Hunk, version: Version, file: FileSteps, objects: Objects) -> Version | None:
    before, after = (objects.get(side.content) or b"" for side in (file.before, file.after))
    content = objects.get(version.object_id) if version.object_id else None
    if content is None or (content := without_hunk(before, after, content, hunk)) is None:
        return None
    return Version(version.mode, len(content), objects.put(content))


def _saved_now(context: Context, file: FileSteps) -> Version:
    status = status_of(file.path)
    if status is None or status.st_size > context.settings.undo.max_file_mb << 20:
        return Version()
    return read_version(file.path, status, context.storage.changes.objects().put)
