"""What the user is told at the end of a turn, and the agent after an undo."""

import os
from collections.abc import Callable, Mapping, Sequence
from functools import cache

from compass.authorship.acts import decode_acts
from compass.authorship.repository import held_by_git
from compass.base.text import head_and_tail, one_line
from compass.context import Context
from compass.effects.places import is_cache, is_scratch
from compass.model.reasons import standing
from compass.model.record import Record
from compass.model.workspace import Workspace
from compass.store.changes import SnapshotStore, TurnRow, WriteRow, store_in
from compass.store.history.table import History
from compass.undo.steps import FileSteps, TurnSpan, by_file, worth_showing

_LONGEST_SUMMARY = 60
_LONGEST_RATIONALE = 160
_MOST_FOR_AGENT = 30


def line_for_user(context: Context, turn: TurnRow) -> str:
    """Empty unless the turn lost files or made a doubtful write."""
    store = store_in(context.storage.path)
    writes = {write.id: write for write in store.writes("turn = ?", turn.id)}
    steps = [step for step in TurnSpan(turn).steps(store) if not step.undone]
    parts, named = [], set()
    if lost := _lost(context, by_file(steps), writes):
        losers = list(dict.fromkeys(file.steps[-1].write for file in lost))
        verb = "deleted" if not any(file.after.exists for file in lost) else "dropped work in"
        names = _some([file.shown(context.workspace) for file in lost], 2)
        others = " and other calls" * (len(losers) > 1)
        parts.append(f"{_quoted(writes[losers[0]].summary)}{others} {verb} {names}.")
        if unsaved := sum(not file.before.is_saved for file in lost):
            parts.append(f"{unsaved:,} of {len(lost):,} could not be saved.")
        named |= set(losers) if unsaved < len(lost) else set()
    if doubtful := _doubtful(context, turn):
        own = [write for write in writes.values() if write.call_id == doubtful.tool_use_id]
        summary = own[-1].summary if own else f"{doubtful.operation} {doubtful.target}"
        rationale = head_and_tail(one_line(doubtful.verdict.rationale), _LONGEST_RATIONALE)
        parts.append(f"{_quoted(summary)} scored {doubtful.verdict.score:.2f}. {rationale}".strip())
        named |= {write.id for write in own[-1:]}
    if named:
        touched = {step.path for step in steps if step.write in named}
        # One write can be undone alone only if no other has changed its files.
        is_alone = len({step.write for step in steps if step.path in touched} | named) == 1
        id = next(iter(named)) if is_alone else turn.id
        verb = "takes it back" if is_alone else "takes the turn back"
        parts.append(f"`compass undo {id}` {verb if touched else 'says what can be done'}.")
    return one_line(f"Compass: {' '.join(parts)}") if parts else ""


def news_for_agent(context: Context, store: SnapshotStore, undo: TurnRow) -> str:
    files = worth_showing(by_file(TurnSpan(undo).steps(store)))
    if not files:
        return ""
    states = {
        "put back as they were before your changes" if undo.kind == "undo" else "changed again": [
            file for file in files if file.after.exists
        ],
        "removed": [file for file in files if not file.after.exists],
    }
    listed = "; ".join(
        f"{state}: {_some([file.shown(context.workspace) for file in own], _MOST_FOR_AGENT)}"
        for state, own in states.items()
        if own
    )
    if undo.kind == "redo":
        return (
            f"The user took back an undo with Compass, so your changes stand again. Files {listed}."
        )
    return (
        f"The user undid some of your changes with Compass. Files {listed}. "
        "Read a file again before you edit it, and don't repeat those changes unless asked."
    )


def _lost(
    context: Context, files: Sequence[FileSteps], writes: Mapping[str, WriteRow]
) -> list[FileSteps]:
    discarding = {write.id for write in writes.values() if write.discards}
    gone, is_throwaway = _gone(files), _throwaway_test(context.workspace)
    lost = [
        file
        for file in files
        if file.before.content
        and (last := file.steps[-1]).cause in ("call", "shared")
        and last.write
        and (last.write in discarding or file.path in gone)
        and not is_throwaway(file.path)
    ]
    # A switch of branches, a merge or a stash takes files away, but git keeps them.
    acting = {id for id in writes.keys() - discarding if decode_acts(writes[id].acts)}
    in_git = held_by_git((f.path, f.before) for f in lost if f.steps[-1].write in acting)
    return [file for file in lost if file.path not in in_git]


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


def _doubtful(context: Context, turn: TurnRow) -> Record | None:
    """The write with the lowest score, of those that went ahead unasked."""
    scores = {
        record: score
        for record in History(context.storage.database).of_turn(turn.id)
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
