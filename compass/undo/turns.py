"""Reading turns and their diffs. Nothing here looks at the project itself."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

from compass.authorship.acts import decode_acts
from compass.base.git import repository_of
from compass.context import Context
from compass.model.reasons import standing
from compass.model.record import Record
from compass.model.turn import FileChange, FileDiff, Turn, TurnWrite
from compass.model.workspace import is_within
from compass.store.changes import SILENCE_SECONDS, ChangeRow, TurnRow, WriteRow, store_in
from compass.store.history.table import History
from compass.undo.diffs import diff_of
from compass.undo.steps import (
    TurnSpan,
    by_file,
    chosen,
    find_span,
    in_project,
    latest_spans,
    no_such_turn,
    span_of,
    worth_showing,
)

_MATCHES = """holds(request, ?6)
    OR EXISTS (SELECT 1 FROM writes WHERE turn = turns.id AND holds(summary, ?6))
    OR EXISTS (SELECT 1 FROM changes WHERE turn = turns.id AND before != after
               AND holds(CAST(replace(path, turns.project || '/', '') AS BLOB), ?6))"""


class Turns:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = store_in(context.storage.path)

    def stamp(self) -> object:
        """It changes whenever a turn does. A turn's records have `History.revision()`."""
        return self._store.query("SELECT revision FROM totals")

    def recent(
        self,
        limit: int = 50,
        agent: str | None = None,
        everywhere: bool = False,
        before: float | None = None,
        search: str = "",
    ) -> list[Turn]:
        """Newest first. `before` is the `started` of the last turn of an earlier page.

        `search` is a part of the request, of a command or of a changed file's path, in any case.
        """
        rows = self._store.turns(
            "kind = 'turn' AND (?1 OR project = ?2) AND (?3 IS NULL OR agent = ?3)"
            f" AND (?4 IS NULL OR started < ?4) AND (?6 = '' OR {_MATCHES})"
            " ORDER BY started DESC LIMIT ?5",
            *(everywhere, self._context.workspace.project, agent, before, limit),
            search.strip().casefold(),
        )
        return [self.of_row(row) for row in rows]

    def get(self, id: str) -> Turn | None:
        """By its own id, a write's id or a record's key."""
        span = find_span(self._context, id)
        if span is None and (record := History(self._context.storage.database).by_key(id)):
            span = find_span(self._context, record.turn)  # a write that was held and never ran
        return self.of_row(span.turn) if span and span.turn.kind == "turn" else None

    def running(self, everywhere: bool = False) -> Turn | None:
        rows = self._store.turns(
            "kind = 'turn' AND ended IS NULL AND last_at > ? AND (? OR project = ?)"
            " ORDER BY last_at DESC LIMIT 1",
            *(time.time() - SILENCE_SECONDS, everywhere, self._context.workspace.project),
        )
        return self.of_row(rows[0]) if rows else None

    def diff(self, id: str | None = None, paths: Collection[str] = ()) -> Iterator[FileDiff]:
        """Of a turn, a write or an undo. By default, of the latest turn that changed something."""
        context = self._context
        span = next(latest_spans(context, paths), None) if id is None else span_of(context, id)
        if span is None:
            raise no_such_turn(context, paths)
        workspace, objects = span.workspace(self._context), self._store.objects()
        files = chosen(worth_showing(by_file(span.steps(self._store))), paths, workspace)
        return (diff_of(file.shown(workspace), file.before, file.after, objects) for file in files)

    def of_row(self, row: TurnRow) -> Turn:
        span, records = TurnSpan(row), History(self._context.storage.database).of_turn(row.id)
        workspace, steps = span.workspace(self._context), span.steps(self._store)
        write_rows = self._store.writes("turn = ?", row.id)
        record_of = _records_of(write_rows, records)
        keys = {w.id: record_of[w.id].key if w.id in record_of else w.id for w in write_rows}

        def files_of(steps: Sequence[ChangeRow]) -> tuple[FileChange, ...]:
            return tuple(file.as_change(workspace, keys) for file in worth_showing(by_file(steps)))

        steps_of = defaultdict(list)
        for step in steps:
            steps_of[step.write].append(step)
        writes = [
            TurnWrite(
                *(keys[write.id], write.began, write.summary, files_of(steps_of[write.id])),
                acts=tuple(decode_acts(write.acts)) if write.reported else (),
                record=record_of.get(write.id),
                id=write.id,
            )
            for write in write_rows
        ]
        notes = self._store.query("SELECT DISTINCT text FROM notes WHERE turn = ?", row.id)
        is_silent = row.last_at < time.time() - SILENCE_SECONDS
        tokens = [(record.verdict.tokens, record.verdict.output_tokens) for record in records]
        return Turn(
            *(row.id, row.agent, row.session, row.project, row.request, row.started),
            ended=row.ended or (row.last_at if is_silent else None),
            files=files_of(steps),
            writes=tuple(write for write in writes if write.files or write.acts or write.record),
            acts=tuple(act for write in writes for act in write.acts),
            unsaved=tuple(note["text"] for note in notes),
            records=tuple(records),
            flags=tuple(record for record in records if standing(record.verdict) == "flag"),
            cost=sum((self._context.settings.evaluator.cost(*pair) for pair in tokens), 0.0),
        )


def context_of_turns(context: Context, folder: str) -> Context:
    """An agent's project is where it was started, which needn't be the top of a repository."""
    found, store = context.workspace.project, store_in(context.storage.path)
    repository, home = repository_of(folder), context.workspace.home
    for row in store.query("SELECT project FROM turns GROUP BY project ORDER BY MAX(last_at) DESC"):
        project = row["project"]
        is_near = is_within(project, repository) if repository else not is_within(home, project)
        if project == found or (is_near and is_within(folder, project)):
            return in_project(context, project)
    return context


def _records_of(writes: Sequence[WriteRow], records: Sequence[Record]) -> dict[str, Record]:
    """An agent that gives its calls no ids repeats one, so take the last record before each."""
    by_call = defaultdict(list)
    for record in records:
        by_call[record.tool_use_id].append(record)
    return {
        write.id: next((r for r in reversed(own) if r.at <= write.began), own[0])
        for write in writes
        if (own := by_call.get(write.call_id))
    }
