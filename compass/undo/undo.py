"""Undo and redo. Each is stored as a turn of its own, so each can be taken back."""

import json
import time
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from compass.authorship.acts import decode_acts
from compass.authorship.diffs import diff_of, without_hunk
from compass.authorship.expiry import eviction_note
from compass.authorship.projects import follow_rename, why_not_here
from compass.authorship.recorder import new_id
from compass.authorship.snapshot import unlisted_notes
from compass.authorship.titles import title_of
from compass.base.errors import CompassError
from compass.context import Context
from compass.model.turn import Hunk, LeftAlone, Restore, UndoPlan, UndoResult
from compass.store.change_rows import CallRow, ChangeRow, TurnRow
from compass.store.versions import Objects, Version, read_version, status_of
from compass.undo.plan import Planner, Swap, Swaps
from compass.undo.restore import CHANGED_SINCE, catch_up, conclude, put_back, settle_interrupted
from compass.undo.steps import (
    FileSteps,
    Span,
    absolute,
    by_file,
    latest_spans,
    no_such_turn,
    span_of,
)
from compass.undo.turns import is_running_turn

_MOST_LATER_WRITES = 5


class Undos:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.storage.changes

    def plan(
        self,
        id: str | None = None,
        paths: Collection[str] = (),
        force: bool = False,
        *,
        since: bool = False,
        hunk: str = "",
    ) -> UndoPlan:
        """Without an id: an undo that was cut off, or else the latest turn that isn't undone.

        `since` adds the session's later turns. `hunk` is the id of one in the diff of one path.
        """
        asked = UndoPlan("undo", "", "", paths=tuple(paths), force=force, since=since, hunk=hunk)
        if id is None:
            catch_up(self._context)
            return (not paths and self._unfinished("undo", force)) or self._plan_latest(asked)
        follow_rename(self._context)
        catch_up(self._context_of(span_of(self._context, id)))
        return self._plan(span_of(self._context, id, since), asked)

    def plan_redo(self) -> UndoPlan:
        catch_up(self._context)
        if unfinished := self._unfinished("redo", force=False):
            return unfinished
        undo = self._store.latest_undo_in_force(self._context.workspace.project)
        if undo is None:
            raise CompassError("There is no undo to take back in this project.")
        return self._plan(Span(self._store, undo), UndoPlan("redo", "", ""))

    def apply(self, plan: UndoPlan) -> UndoResult:
        """It looks at every file again, and changes none that the plan didn't show."""
        first = span_of(self._context, plan.id)
        context, objects = self._context_of(first), self._store.objects()
        with self._store.project_lock(first.turn.project), self._store.saving():
            settle_interrupted(context)
            span = span_of(self._context, plan.id, plan.since)
            swaps = self._swaps(span, plan)
            failures = _not_shown(swaps, plan)
            failures |= _keep_what_is_replaced(swaps, failures, objects)
            failures |= swaps.bound_to(failures)
            undo_id = ""
            if swaps.restores.keys() - failures.keys():
                undo, changes = self._begin(plan, span, swaps, failures, objects)
                failures |= put_back(changes, objects)
                conclude(context, undo, list(failures), interrupted=False)
                undo_id = undo.id
        restores = swaps.restores.items()
        failed = (LeftAlone(one.path, failures[path]) for path, one in restores if path in failures)
        restored = tuple(restore for path, restore in restores if path not in failures)
        return UndoResult(undo_id if restored else "", restored, (*swaps.left, *failed))

    def _plan_latest(self, asked: UndoPlan) -> UndoPlan:
        reason = ""
        for span in latest_spans(self._context, asked.paths):
            reason = f"There is nothing left to undo. {eviction_note(self._context)}".strip()
            if _is_undone(span) and not (asked.force or asked.paths):
                continue
            plan = self._plan(span, asked)
            if plan.restores or plan.left:
                return replace(plan, notes=(*plan.notes, *self._passed_over(span.turn.started)))
        reason = reason or str(no_such_turn(self._context, asked.paths))
        raise CompassError("\n".join([reason, *self._passed_over(0)[-1:]]))

    def _plan(self, span: Span, asked: UndoPlan) -> UndoPlan:
        swaps = self._swaps(span, asked)
        calls = [span.call] if span.call else span.calls.values()
        acts = (act for call in calls if call.reported for act in decode_acts(call.acts))
        return replace(
            asked,
            kind="redo" if span.turn.kind == "undo" else "undo",
            id=span.id,
            title=self._title(span),
            restores=tuple(swaps.restores.values()),
            left=tuple(swaps.left),
            acts=() if asked.paths else tuple(acts),
            notes=tuple(dict.fromkeys(self._notes(span))),
        )

    def _swaps(self, span: Span, asked: UndoPlan) -> Swaps:
        context, turn = self._context_of(span), span.turn
        deleted_it = any(step.path == turn.project for step in span.all_steps)
        if not deleted_it and (reason := why_not_here(context, turn, asked.force)):
            raise CompassError(f"That turn ran in {turn.project}, which {reason}.")
        if asked.hunk:
            return plan_hunk(context, span, asked.paths, asked.hunk)
        return Planner(context, span, asked.paths, asked.force)

    def _notes(self, span: Span) -> list[str]:
        call = span.call.id if span.call else None
        unsaved = [note for turn in span.turns for note in self._store.notes(turn.id, call)]
        notes = [f"Not saved: {note}" for note in unsaved]
        calls = [span.call] if span.call else span.calls.values()
        if any(call.open_ended for call in calls):
            notes += unlisted_notes(self._store.project(span.turn.project))
        if span.turn.kind == "turn" and is_running_turn(span.turns[-1]):
            notes.append("The turn hasn't ended, so the agent may change these files again.")
        return notes

    def _passed_over(self, since: float) -> list[str]:
        """A turn that only committed, or whose changes went unseen, may be the one meant."""
        project = self._context.workspace.project
        calls = self._store.calls_with_acts(project, since)
        unseen = [
            f"Not saved in turn {turn.id}: {note}"
            for turn in self._store.recent_turns(project, _MOST_LATER_WRITES)[::-1]
            if turn.started > since
            for note in self._store.notes(turn.id, call="")
        ]
        acts = [
            f"In turn {call.turn}: {act.advice}"
            for call in calls[-_MOST_LATER_WRITES:]
            for act in decode_acts(call.acts)
        ]
        return acts + unseen

    def _title(self, span: Span) -> str:
        if span.call and span.turn.kind == "turn":
            return span.call.summary
        turn = self._store.origin_of(span.turn)
        return title_of(turn) if turn.kind == "turn" else "a turn that has expired"

    def _unfinished(self, kind: Literal["undo", "redo"], force: bool) -> UndoPlan | None:
        last = self._store.latest_undo(self._context.workspace.project)
        if not (last and last.interrupted and last.kind == kind and self._store.turn(last.reverts)):
            return None
        if any(turn.started > last.last_at for turn in self._store.recent_turns(last.project, 1)):
            return None
        id, paths, was_forced, *more = json.loads(last.request)
        since, hunk = more or (False, "")
        if hunk:  # one file is put back in one step
            return None
        asked = UndoPlan(kind, id, "", paths=tuple(paths), force=force or was_forced, since=since)
        plan = self._plan(span_of(self._context, id, since), asked)
        return replace(plan, notes=(f"This finishes an interrupted {kind}.", *plan.notes))

    def _begin(
        self, plan: UndoPlan, span: Span, swaps: Swaps, failures: Collection[str], objects: Objects
    ) -> tuple[TurnRow, list[ChangeRow]]:
        """The whole intention is stored before a file is touched, so a kill loses nothing."""
        with self._store.transaction(objects):
            undo = self._open_undo(plan, span.turn)
            call = CallRow(new_id(), undo.id, "", plan.kind, undo.last_at, reported=True)
            changes = [
                ChangeRow(undo.id, call.id, path, *swap, call.began)
                for path, swap in swaps.swaps.items()
                if path not in failures
            ]
            self._store.add([call])
            self._store.add(changes)
            if swaps.hunk:
                before, after = swaps.hunk
                self._store.add([replace(changes[0], before=before, after=after, cause="hunk")])
            else:
                marked = [*(change.path for change in changes), *swaps.in_place]
                for turn in span.turns:
                    only = span.call.id if span.call else ""
                    self._store.mark_undone(undo.id, turn.id, only, marked)
        self._store.flush()
        return undo, changes

    def _open_undo(self, plan: UndoPlan, turn: TurnRow) -> TurnRow:
        request = json.dumps([plan.id, plan.paths, plan.force, plan.since, plan.hunk])
        last, now = self._store.latest_undo(turn.project), time.time()
        if last and last.interrupted and last.reverts == turn.id and not plan.hunk:
            return self._store.update(last, ended=None, last_at=now, request=request)
        undo = TurnRow(
            *(new_id(), turn.project, now, now),
            kind=plan.kind,
            agent=turn.agent,
            session=turn.session,
            request=request,
            reverts=turn.id,
            folder_id=turn.folder_id,
            repository_born=turn.repository_born,
            head=turn.head,
        )
        self._store.add([undo])
        return undo

    def _context_of(self, span: Span) -> Context:
        return self._context.in_project(span.turn.project)


def _is_undone(span: Span) -> bool:
    """Whether an undo has put back all that it can."""
    left = by_file(span.standing_steps)
    could_be_undone = any(file.before.is_saved and file.cause == "call" for file in left)
    return any(step.undone for step in span.steps) and not could_be_undone


def _not_shown(swaps: Swaps, plan: UndoPlan) -> dict[str, str]:
    shown = {restore.path for restore in plan.restores}
    new = (path for path, restore in swaps.restores.items() if restore.path not in shown)
    return dict.fromkeys(new, "it changed after the preview")


def _keep_what_is_replaced(
    swaps: Swaps, skipped: Collection[str], objects: Objects
) -> dict[str, str]:
    """A file of which no copy could be made stays as it is."""
    failures = {}
    for path, swap in swaps.swaps.items():
        if swap.now.object_id and path not in skipped:
            try:
                status = status_of(path)
                if not status or read_version(path, status, objects.put_durably) != swap.now:
                    failures[path] = CHANGED_SINCE
            except OSError as error:
                failures[path] = f"no copy of what is there now could be made: {error.strerror}"
    return failures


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
