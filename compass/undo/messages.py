"""What the user is told at the end of a turn, and the agent after an undo."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from compass.authorship.repository import GitContents
from compass.base.text import head_and_tail, one_line
from compass.context import Context
from compass.effects.places import is_cache, is_scratch
from compass.model.turn import NOT_SAVED
from compass.model.verdict import Check, standing
from compass.model.workspace import Workspace
from compass.store.change_rows import CallRow, TurnRow
from compass.undo.plan import Planner
from compass.undo.steps import FileSteps, Span, by_file, worth_showing

_LONGEST_SUMMARY = 60
_LONGEST_RATIONALE = 160
_MOST_FOR_AGENT = 30


def line_for_user(context: Context, turn: TurnRow) -> str:
    """Empty unless the turn lost files or made a doubtful write."""
    span = Span(context.storage.changes, turn)
    parts, blamed = [], set()
    if lost := _lost(context, by_file(span.standing_steps), span.calls):
        parts.append(_losses(context.workspace, lost, span.calls))
        blamed |= {file.last_call for file in lost if file.before.is_saved}
    if doubtful := _doubtful(context, turn):
        call = {call.call_id: call for call in span.calls.values()}.get(doubtful.tool_use_id)
        parts.append(_doubt(doubtful, call))
        blamed.update([call.id] if call else [])
    if blamed and turn.has_copies:
        parts.append(_offer(context, span, blamed))
    return one_line(f"Compass: {' '.join(parts)}") if parts else ""


def _doubt(check: Check, call: CallRow | None) -> str:
    summary = call.summary if call else f"{check.operation} {check.target}"
    rationale = head_and_tail(one_line(check.verdict.rationale), _LONGEST_RATIONALE)
    return f"{_quoted(summary)} scored {check.verdict.score:.2f}. {rationale}".strip()


def _losses(workspace: Workspace, lost: Sequence[FileSteps], calls: Mapping[str, CallRow]) -> str:
    losers = list(dict.fromkeys(file.last_call for file in lost))
    who = _quoted(calls[losers[0]].summary) + (" and other calls" if len(losers) > 1 else "")
    verb = "dropped work in" if any(file.after.exists for file in lost) else "deleted"
    sentence = f"{who} {verb} {_some([file.shown(workspace) for file in lost], 2)}."
    unsaved = sum(not file.before.is_saved for file in lost)
    return f"{sentence} {unsaved:,} of {len(lost):,} could not be saved." if unsaved else sentence


def _offer(context: Context, span: Span, blamed: set[str]) -> str:
    """It promises only what an undo would now do."""
    steps = span.standing_steps
    touched = {step.path for step in steps if step.write in blamed}
    # One write can be undone alone only if no other has changed its files.
    calls = {step.write for step in steps if step.path in touched} | blamed
    if len(calls) == 1:
        span = Span(span.store, span.turn, span.calls[calls.pop()])
    planner = Planner(context, span, (), force=False)
    if not touched & planner.swaps.keys():
        outcome = "says what can be done"
    elif any(left.reason != NOT_SAVED for left in planner.left):
        outcome = "takes part of it back"
    else:
        outcome = "takes it back" if span.call else "takes the turn back"
    return f"`compass undo {span.id}` {outcome}."


def news_for_agent(context: Context, undo: TurnRow) -> str:
    files = worth_showing(by_file(Span(context.storage.changes, undo).steps))
    if not files:
        return ""
    if any(change.cause == "hunk" for change in context.storage.changes.changes_of(undo.id)):
        return (
            f"The user undid one of your changes to {files[0].shown(context.workspace)} with "
            "Compass, and kept the others. Read it again before you edit it."
        )
    kept = "put back as they were before your changes" if undo.kind == "undo" else "changed again"
    names: dict[str, list[str]] = {kept: [], "removed": []}
    for file in files:
        names[kept if file.after.exists else "removed"].append(file.shown(context.workspace))
    listed = "; ".join(f"{how}: {_some(own, _MOST_FOR_AGENT)}" for how, own in names.items() if own)
    if undo.kind == "redo":
        return (
            f"The user took back an undo with Compass, so your changes stand again. Files {listed}."
        )
    return (
        f"The user undid some of your changes with Compass. Files {listed}. "
        "Read a file again before you edit it, and don't repeat those changes unless asked."
    )


def _lost(
    context: Context, files: Sequence[FileSteps], calls: Mapping[str, CallRow]
) -> list[FileSteps]:
    gone, is_throwaway = _gone(files), _throwaway_test(context.workspace)
    lost, moved_by_git = [], {}
    for file in filter(_had_content_that_a_call_changed, files):
        call = calls[file.steps[-1].write]
        if (call.discards or file.path in gone) and not is_throwaway(file.path):
            lost.append(file)
            # A switch of branches, a merge or a stash takes files away, but git keeps them.
            if call.brings and not call.discards:
                moved_by_git[file.path] = file.before
    in_git = GitContents(context.workspace, context.storage.changes.objects()).held(moved_by_git)
    return [file for file in lost if file.path not in in_git]


def _had_content_that_a_call_changed(file: FileSteps) -> bool:
    return bool(file.before.content) and file.steps[-1].cause in ("call", "shared")


def _gone(files: Sequence[FileSteps]) -> set[str]:
    """Deleted and not moved. A moved file may be edited too, so each call is looked at alone."""
    remaining = [file for file in files if file.after.exists]
    kept = {file.after.object_id for file in remaining}
    arrived = {(step.write, step.after.content) for file in remaining for step in file.steps}
    return {
        file.path
        for file in files
        if not (file.after.exists or file.before.content in kept)
        and (file.steps[-1].write, file.steps[-1].before.content) not in arrived
    }


def _throwaway_test(workspace: Workspace) -> Callable[[str], bool]:
    @cache  # thousands of deleted files share a few folders
    def lies_in_cache(path: str) -> bool:
        if path in ("/", workspace.project, workspace.home):
            return False
        return lies_in_cache(os.path.dirname(path)) or is_cache(path)

    return lambda path: lies_in_cache(path) or is_scratch(path, workspace)


def _doubtful(context: Context, turn: TurnRow) -> Check | None:
    """The write with the lowest score, of those that went ahead unasked."""
    scores = {
        record: score
        for record in context.storage.history.of_turn(turn.id)
        if (score := record.verdict.score) is not None
        and score < context.settings.review.tell_below
        and standing(record.verdict) != "hold"
        and not record.undone
    }
    return min(scores, key=scores.__getitem__, default=None)


def _quoted(summary: str) -> str:
    return f"`{head_and_tail(one_line(summary), _LONGEST_SUMMARY)}`"


def _some(names: Sequence[str], most: int) -> str:
    names = [one_line(name) for name in names]
    if len(names) > most + 1:
        names[most:] = [f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
