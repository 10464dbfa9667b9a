"""Deciding whether one hunk of a file can be undone, and what the file then holds."""

from collections.abc import Collection

from compass.authorship.diffs import diff_of, without_hunk
from compass.base.errors import CompassError
from compass.context import Context
from compass.model.turn import LeftAlone, Restore
from compass.store.versions import Version, read_version, status_of
from compass.undo.plan import Planner, Swap, Swaps
from compass.undo.steps import FileSteps, Span, absolute, by_file


def plan_hunk(context: Context, span: Span, paths: Collection[str], id: str) -> Swaps:
    workspace, objects = span.workspace(context), span.store.objects()
    wanted = [absolute(path, workspace) for path in paths]
    files = [
        file for file in by_file(s for s in span.steps if not s.undone) if [file.path] == wanted
    ]
    hunks = diff_of("", files[0].before, files[0].after, objects).hunks if files else ()
    hunk = next((hunk for hunk in hunks if hunk.id == id), None)
    if hunk is None:
        raise CompassError("That hunk isn't among the turn's changes. It may be undone already.")
    file, swaps = files[0], Swaps()
    now = _saved_now(context, file)
    if len(hunks) == 1 and (now == file.after or not (file.before.exists and file.after.exists)):
        return Planner(context, span, paths, force=False)
    before, after = (objects.get(side.content) or b"" for side in (file.before, file.after))
    content = objects.get(now.object_id) if now.object_id and not now.is_link else None
    if content is not None:
        content = without_hunk(before, after, content, hunk)
    in_turn = without_hunk(before, after, after, hunk)
    if content is None or in_turn is None:
        swaps.left.append(LeftAlone(file.shown(workspace), "the hunk's lines have changed since"))
        return swaps
    swaps.swaps[file.path] = Swap(now, Version(now.mode, len(content), objects.put(content)))
    swaps.hunk = Swap(file.after, Version(file.after.mode, len(in_turn), objects.put(in_turn)))
    swaps.restores[file.path] = Restore(file.shown(workspace), "revert")
    return swaps


def _saved_now(context: Context, file: FileSteps) -> Version:
    status = status_of(file.path)
    if status is None or status.st_size > context.settings.undo.max_file_mb << 20:
        return Version()
    return read_version(file.path, status, context.storage.changes.objects().put)
