"""Reading turns and their diffs. Nothing here looks at the project itself."""

import time
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from itertools import chain

from compass.authorship.acts import decode_acts
from compass.authorship.diffs import diff_of
from compass.authorship.projects import follow_rename
from compass.authorship.recorder import LIVE_SECONDS, session_is_live
from compass.authorship.titles import title_of
from compass.base.git import repository_of
from compass.base.processes import is_running
from compass.context import Context
from compass.model.turn import (
    CommandRun,
    Ending,
    FileChange,
    FileDiff,
    Turn,
    TurnSummary,
    TurnWrite,
)
from compass.model.verdict import Check, standing
from compass.model.workspace import is_within
from compass.store.change_rows import CallRow, ChangeRow, TurnRow
from compass.store.changes import SILENCE_SECONDS
from compass.undo.steps import (
    Span,
    by_file,
    chosen,
    find_span,
    latest_spans,
    no_such_turn,
    span_of,
    worth_showing,
)


class Turns:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._store = context.storage.changes

    def stamp(self) -> object:
        """It changes whenever a turn does. A turn's records have `History.revision()`."""
        return self._store.revision()

    def recent(self, limit: int = 50, agent: str | None = None, search: str = "") -> list[Turn]:
        """The project's, newest first.

        `search` is a part of the request, of a command or of a changed file's path, in any case.
        """
        rows = self._rows(limit, agent, everywhere=False, before=None, search=search)
        return [self.of_span(Span(self._store, row)) for row in rows]

    def summaries(
        self,
        limit: int = 50,
        agent: str | None = None,
        everywhere: bool = False,
        before: float | None = None,
        search: str = "",
    ) -> list[TurnSummary]:
        """Their cost doesn't grow with the turns' files. `before` is where the last page ended."""
        return list(map(self._summary, self._rows(limit, agent, everywhere, before, search)))

    def live_sessions(self, everywhere: bool = True) -> list[TurnSummary]:
        """The latest turn of each session that is still open. The latest to stir comes first."""
        rows = self._store.latest_of_each_session(time.time() - LIVE_SECONDS)
        here = [row for row in rows if everywhere or row.project == self._context.workspace.project]
        return [self._summary(row) for row in here if session_is_live(row)]

    def sessions_named(self, start: str) -> list[TurnSummary]:
        """The latest turn of each session, live or ended, whose id starts so."""
        rows = self._store.latest_of_each_session(0)
        return [self._summary(row) for row in rows if row.session.startswith(start)]

    def get(self, id: str, since: bool = False) -> Turn | None:
        """By its own id, a write's id or a check's key. `since` adds the session's later turns."""
        span = find_span(self._context, id)
        if span is None and (check := self._context.storage.history.by_key(id)):
            span = find_span(self._context, check.turn)  # a write that was held and never ran
        if span is None or span.turn.kind != "turn":
            return None
        return self.of_span(span.with_later_turns() if since else Span(self._store, span.turn))

    def diff(
        self, id: str | None = None, paths: Collection[str] = (), since: bool = False
    ) -> Iterator[FileDiff]:
        """Of a turn, a write or an undo. By default, of the latest turn that changed something."""
        context = self._context
        span = span_of(context, id, since) if id else next(latest_spans(context, paths), None)
        if span is None:
            raise no_such_turn(context, paths)
        workspace, objects = span.workspace(context), self._store.objects()
        files = chosen(worth_showing(by_file(span.steps)), paths, workspace)
        return (diff_of(file.shown(workspace), file.before, file.after, objects) for file in files)

    def of_span(self, span: Span) -> Turn:
        first, last = span.turn, span.turns[-1]
        history = self._context.storage.history
        checks = [check for turn in span.turns for check in history.of_turn(turn.id)]
        calls = _with_keys(span.calls, checks)
        writes = self._writes(span, calls, checks)
        return Turn(
            *(first.id, first.agent, first.session, first.project, first.request, first.started),
            ended=None if is_running_turn(last) else last.ended or last.last_at,
            files=self._files(span, calls, span.steps),
            writes=tuple(writes),
            acts=tuple(act for write in writes for act in write.acts),
            unsaved=tuple(chain.from_iterable(self._store.notes(t.id) for t in span.turns)),
            records=tuple(checks),
            flags=tuple(check for check in checks if standing(check.verdict) == "flag"),
            cost=self._cost(checks),
            title=title_of(first),
            last_commands=_last_commands(span),
        )

    def _rows(
        self, limit: int, agent: str | None, everywhere: bool, before: float | None, search: str
    ) -> list[TurnRow]:
        project = None if everywhere else self._context.workspace.project
        return self._store.recent_turns(project, limit, agent, before, search.strip().casefold())

    def _summary(self, row: TurnRow) -> TurnSummary:
        latest = self._store.latest_turn(row.session, row.project) or row
        return TurnSummary(
            *(row.id, row.agent, row.session, row.project, title_of(row)),
            started=row.started,
            last_at=row.last_at,
            running=is_running_turn(row),
            files=self._store.count_changed_files(row.id),
            has_acts=self._store.has_acts(row.id),
            session_is_live=session_is_live(latest),
            was_undone=self._store.has_undone_changes(row.id),
        )

    def _files(
        self, span: Span, calls: dict[str, CallRow], steps: Sequence[ChangeRow]
    ) -> tuple[FileChange, ...]:
        workspace = span.workspace(self._context)
        files = worth_showing(by_file(steps))
        return tuple(file.as_change(workspace, calls, span.turn.has_copies) for file in files)

    def _writes(
        self, span: Span, calls: dict[str, CallRow], checks: Sequence[Check]
    ) -> list[TurnWrite]:
        steps_of, check_of = defaultdict(list), {check.key: check for check in checks}
        for step in span.steps:
            steps_of[step.write].append(step)
        writes = (
            TurnWrite(
                *(call.key or call.id, call.began, call.summary),
                files=self._files(span, calls, steps_of[call.id]),
                acts=tuple(decode_acts(call.acts)) if call.reported else (),
                record=check_of.get(call.key),
                id=call.id,
            )
            for call in calls.values()
        )
        return [write for write in writes if write.files or write.acts or write.record]

    def _cost(self, checks: Sequence[Check]) -> float:
        estimate = self._context.settings.evaluator.cost
        return sum((check.verdict.cost_or(estimate) for check in checks), 0.0)


def is_running_turn(row: TurnRow) -> bool:
    if row.ended is not None or row.last_at < time.time() - SILENCE_SECONDS:
        return False
    return row.pid is None or is_running(row.pid)


def context_of_turns(context: Context, folder: str) -> Context:
    """An agent's project is where it was started, which needn't be the top of a repository."""
    follow_rename(context)
    found, home = context.workspace.project, context.workspace.home
    repository = repository_of(folder)
    projects = context.storage.changes.projects_with_turns()
    for project in projects:
        is_near = is_within(project, repository) if repository else not is_within(home, project)
        if project == found or (is_near and is_within(folder, project)):
            return context.in_project(project)
    for project in projects if repository else ():
        if is_within(project, folder) and repository_of(project) == repository:
            return context.in_project(project)
    return context


def _with_keys(calls: dict[str, CallRow], checks: Sequence[Check]) -> dict[str, CallRow]:
    """A call that was stored in format 1 has no key of its own."""
    keys = {check.tool_use_id: check.key for check in checks}
    return {
        id: call if call.key else replace(call, key=keys.get(call.call_id, ""))
        for id, call in calls.items()
    }


def _last_commands(span: Span) -> tuple[CommandRun, ...]:
    """A commit or a switch of branches is no edit, and is listed among the acts."""
    editing = {step.write for step in span.steps}
    commands: list[CommandRun] = []
    for call in span.calls.values():
        if call.id in editing and not call.brings:
            commands.clear()
        elif not decode_acts(call.acts) and (call.open_ended or call.runs_checks):
            commands.append(CommandRun(call.summary, _ending(call)))
    return tuple(commands)


def _ending(call: CallRow) -> Ending:
    if call.ended is None:
        return "running"
    if not call.reported or call.in_background:
        return "unknown"
    return "failed" if call.failed else "succeeded"
