"""Undo and redo. Each is stored as a turn of its own, so each can be taken back."""

import json
import time
from collections.abc import Collection
from dataclasses import replace
from typing import Literal

from compass.authorship.acts import decode_acts
from compass.authorship.recorder import new_id
from compass.base.errors import CompassError
from compass.context import Context
from compass.model.turn import LeftAlone, UndoPlan, UndoResult
from compass.store.changes import ChangeRow, TurnRow, WriteRow, store_in
from compass.store.objects import Objects
from compass.store.versions import read_version, status_of
from compass.undo.plan import Planner
from compass.undo.restore import CHANGED_SINCE, catch_up, conclude, put_back, settle_interrupted
from compass.undo.steps import TurnSpan, in_project, latest_spans, no_such_turn, span_of
from compass.undo.turns import Turns

_MOST_LATER_WRITES = 5


class Undos:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = store_in(context.storage.path)

    def plan(
        self, id: str | None = None, paths: Collection[str] = (), force: bool = False
    ) -> UndoPlan:
        """Without an id: an undo that was cut off, or else the latest turn that isn't undone."""
        catch_up(self._context if id is None else self._context_of(span_of(self._context, id)))
        if id is not None:
            return self._plan(span_of(self._context, id), paths, force)
        if not paths and (unfinished := self._unfinished("undo", force)):
            return unfinished
        has_changes = False
        for span in latest_spans(self._context, paths):
            plan, has_changes = self._plan(span, paths, force), True
            is_done = Turns(self._context).of_row(span.turn).undone and not (force or paths)
            if (plan.restores or plan.left) and not is_done:
                return replace(plan, notes=(*plan.notes, *self._later_acts(span.turn.started)))
        nothing = "There is nothing left to undo."
        reason = nothing if has_changes else str(no_such_turn(self._context, paths))
        raise CompassError("\n".join([reason, *self._later_acts(0)[-1:]]))

    def plan_redo(self) -> UndoPlan:
        catch_up(self._context)
        if unfinished := self._unfinished("redo", force=False):
            return unfinished
        undos = self._store.turns(
            "project = ? AND kind = 'undo'"
            " AND id IN (SELECT turn FROM changes WHERE undone = '')"
            " AND id NOT IN (SELECT reverts FROM turns WHERE kind = 'redo' AND NOT interrupted)"
            " ORDER BY last_at DESC LIMIT 1",
            self._context.workspace.project,
        )
        if not undos:
            raise CompassError("There is no undo to take back in this project.")
        return self._plan(TurnSpan(undos[0]), (), force=False)

    def apply(self, plan: UndoPlan) -> UndoResult:
        """It looks at every file again, and changes none that the plan didn't show."""
        span = span_of(self._context, plan.id)
        context, objects = self._context_of(span), self._store.objects()
        with self._store.project_lock(span.turn.project), self._store.saving():
            settle_interrupted(context)
            planner = Planner(context, span, plan.paths, plan.force)
            shown = {restore.path for restore in plan.restores}
            failures = {
                path: "it changed after the preview"
                for path, restore in planner.restores.items()
                if restore.path not in shown
            }
            failures |= _keep_what_is_replaced(planner, failures, objects)
            undo_id = ""
            if planner.restores.keys() - failures.keys():
                undo, changes = self._begin(plan, span, planner, failures, objects)
                failures |= put_back(changes, objects)
                conclude(context, undo, list(failures), interrupted=False)
                undo_id = undo.id
        restores = planner.restores.items()
        failed = (LeftAlone(one.path, failures[path]) for path, one in restores if path in failures)
        restored = tuple(restore for path, restore in restores if path not in failures)
        return UndoResult(undo_id if restored else "", restored, (*planner.left, *failed))

    def _plan(self, span: TurnSpan, paths: Collection[str], force: bool) -> UndoPlan:
        planner, turn = Planner(self._context_of(span), span, paths, force), span.turn
        writes = [span.write] if span.write else self._store.writes("turn = ?", turn.id)
        rows = self._store.query("SELECT write, text FROM notes WHERE turn = ?", turn.id)
        notes = [
            f"Not saved: {row['text']}"
            for row in rows
            if span.write is None or row["write"] in ("", span.write.id)
        ]
        if turn.kind == "turn" and Turns(self._context).of_row(turn).running:
            notes.append("The turn hasn't ended, so the agent may change these files again.")
        acts = (act for write in writes if write.reported for act in decode_acts(write.acts))
        return UndoPlan(
            "redo" if turn.kind == "undo" else "undo",
            span.id,
            self._title(span),
            tuple(planner.restores.values()),
            tuple(planner.left),
            () if paths else tuple(acts),
            tuple(dict.fromkeys(notes)),
            tuple(paths),
            force,
        )

    def _later_acts(self, since: float) -> list[str]:
        """A turn that only committed or pushed is passed over, but may be the one that is meant."""
        later = "SELECT id FROM turns WHERE project = ? AND started > ?"
        writes = self._store.writes(
            f"reported AND acts != '[]' AND turn IN ({later})",
            *(self._context.workspace.project, since),
        )
        return [
            f"In turn {write.turn}: {act.advice}"
            for write in writes[-_MOST_LATER_WRITES:]
            for act in decode_acts(write.acts)
        ]

    def _title(self, span: TurnSpan) -> str:
        turn = span.turn
        while turn.reverts and (earlier := self._store.turns("id = ?", turn.reverts)):
            turn = earlier[0]
        if span.write and span.turn.kind == "turn":
            return span.write.summary
        return turn.request if turn.kind == "turn" else "a turn that has expired"

    def _latest(self, project: str) -> TurnRow | None:
        where = "project = ? AND kind != 'turn' ORDER BY last_at DESC LIMIT 1"
        return next(iter(self._store.turns(where, project)), None)

    def _unfinished(self, kind: Literal["undo", "redo"], force: bool) -> UndoPlan | None:
        last = self._latest(self._context.workspace.project)
        if not (last and last.interrupted and last.kind == kind):
            return None
        id, paths, was_forced = json.loads(last.request)
        if not self._store.turns("id = ?", last.reverts) or self._store.turns(
            "project = ? AND started > ?", last.project, last.last_at
        ):
            return None
        plan = self._plan(span_of(self._context, id), paths, force or was_forced)
        return replace(plan, notes=(f"This finishes an interrupted {kind}.", *plan.notes))

    def _begin(
        self,
        plan: UndoPlan,
        span: TurnSpan,
        planner: Planner,
        failures: Collection[str],
        objects: Objects,
    ) -> tuple[TurnRow, list[ChangeRow]]:
        """The whole intention is stored before a file is touched, so a kill loses nothing."""
        turn, now, last = span.turn, time.time(), self._latest(span.turn.project)
        resumed = last if last and last.interrupted and last.reverts == turn.id else None
        undo = TurnRow(
            resumed.id if resumed else new_id(),
            *(turn.project, resumed.started if resumed else now, now),
            kind=plan.kind,
            agent=turn.agent,
            session=turn.session,
            request=json.dumps([plan.id, plan.paths, plan.force]),
            reverts=turn.id,
        )
        write = WriteRow(new_id(), undo.id, "", plan.kind, now, reported=True)
        changes = [
            ChangeRow(undo.id, write.id, path, *swap, now)
            for path, swap in planner.swaps.items()
            if path not in failures
        ]
        marked = [*(change.path for change in changes), *planner.in_place]
        with self._store.transaction(objects):
            if resumed:
                reopen = "UPDATE turns SET ended = NULL, last_at = ?, request = ? WHERE id = ?"
                self._store.run(reopen, now, undo.request, undo.id)
            else:
                self._store.add([undo])
            self._store.add([write])
            self._store.add(changes)
            self._store.run_each(
                "UPDATE changes SET undone = ?1 WHERE path = ?2 AND turn = ?3 AND undone = ''"
                " AND before != after AND ?4 IN ('', write)",
                ((undo.id, path, turn.id, span.write.id if span.write else "") for path in marked),
            )
        self._store.flush()
        return undo, changes

    def _context_of(self, span: TurnSpan) -> Context:
        return in_project(self._context, span.turn.project)


def _keep_what_is_replaced(
    planner: Planner, skipped: Collection[str], objects: Objects
) -> dict[str, str]:
    """A file of which no copy could be made stays as it is."""
    failures = {}
    for path, swap in planner.swaps.items():
        if swap.now.object_id and path not in skipped:
            try:
                status = status_of(path)
                if not status or read_version(path, status, objects.put_durably) != swap.now:
                    failures[path] = CHANGED_SINCE
            except OSError as error:
                failures[path] = f"no copy of what is there now could be made: {error.strerror}"
    return failures
