"""What a finished call really did to files, for the gate to check."""

import json
import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import chain

from compass.authorship.authors import RecordedAuthors
from compass.authorship.diffs import diff_of
from compass.authorship.repository import GitContents, HeadMoves, is_checked_out_since
from compass.base.git import repository_of
from compass.context import Context
from compass.effects.intake import Taken, intake_of
from compass.effects.places import is_cache
from compass.model.authors import CommandChanges
from compass.model.call import Call, FileEdit, Replacement
from compass.model.impact import Intake, to_user
from compass.model.turn import FileDiff
from compass.store.change_rows import NO_FILE, CallRow, ChangeRow, TurnRow
from compass.store.changes import ChangeStore
from compass.store.history.search import Filter
from compass.store.versions import CLOCK_TICK, Version

_MOST_COMPARED = 20
_LARGEST_COMPARED = 100_000


def changes_of_command(context: Context, call: CallRow, failure: str = "") -> CommandChanges:
    """`failure` says why no snapshot could be taken after it."""
    changes = _its_writing(context, call)
    diffs = _diffs(context, changes)
    is_saved = all(change.before.is_saved for change in changes)
    return CommandChanges(
        *(call.id, call.call_id, call.turn, call.summary),
        edits=tuple(_as_edit(change, diffs.get(change.path)) for change in changes),
        diff="".join(diff.text for diff in diffs.values()),
        can_undo=is_saved and context.settings.undo.enabled,
        why_unknown=failure,
    )


def may_change_files_unseen(store: ChangeStore, turn: TurnRow) -> bool:
    """Whether the turn had a command after which no snapshot was taken."""
    calls = store.calls_of(turn.id)
    is_unseen = any(c.runs_checks or (c.open_ended and not c.reported) for c in calls)
    return is_unseen or bool(_lingering(store, turn))


def uncertain_changes(
    context: Context, turn: TurnRow, tools: Sequence[Call]
) -> Iterator[CommandChanges]:
    """Those of the turn that a call may have made, though so may the user or another session.

    `tools` are its calls that no hook followed. Such a call may have changed a file that it names.
    """
    store = context.storage.changes
    calls, lingering = {call.id: call for call in store.calls_of(turn.id)}, _lingering(store, turn)
    runs = [call for call in calls.values() if call.runs_checks]
    given: defaultdict[str, str] = defaultdict(str)
    for tool in tools:
        given[tool.tool] += json.dumps(tool.arguments, ensure_ascii=False)

    def suspect(change: ChangeRow) -> str:
        if call := calls.get(change.write):
            is_unsure = change.cause == "shared" or (call.ended and not call.reported)
            return call.summary if is_unsure and call.open_ended else ""
        naming = (tool for tool, text in given.items() if os.path.basename(change.path) in text)
        running = (call.summary for call in reversed(lingering) if call.began <= change.at)
        testing = (c.summary for c in runs if c.began <= change.at <= (c.ended or 0) + CLOCK_TICK)
        return next(chain(naming, testing, running), "")

    by_suspect = defaultdict(list)
    for change in filter(_is_to_a_file, store.changes_of(turn.id)):
        by_suspect[suspect(change)].append(change)
    by_suspect.pop("", None)
    for command, changes in by_suspect.items():
        edits = tuple(_as_edit(change, None) for change in changes)
        yield CommandChanges(turn.id, "", turn.id, command, edits)


def _lingering(store: ChangeStore, turn: TurnRow) -> list[CallRow]:
    """The commands that may have run on into the turn or past it, the oldest first."""
    before = store.turn_before(turn)
    if before and before.background_until:
        calls = store.commands_of(turn.session)
    else:
        calls = store.calls_of(turn.id)
    writers = (call for call in calls if call.open_ended and call.reach != NO_FILE)
    return [call for call in writers if call.in_background or call.detached]


def unforeseen_commits(context: Context, call: CallRow, session: str) -> Iterator[tuple[str, str]]:
    """Each commit of the session's work that took in others' with no warning, and a line on it."""
    if call.takes_others_work or not (git := context.workspace.git()):
        return
    moves = HeadMoves(git, call)
    for commit in moves.commits:
        files = moves.files_of(commit)
        taken = Taken(dict.fromkeys(files, "commits"), revisions=dict.fromkeys(files, commit))
        authors = RecordedAuthors(context, session, last_commit=f"{commit}^")
        intake = intake_of(taken, context.workspace, authors) or Intake()
        if intake.own and (shares := (*intake.of_live_sessions, *intake.of_user)):
            facts = to_user(" ".join(Intake(shares).facts()))
            yield commit, f"Commit {commit[:8]} was made while `{call.summary}` ran. {facts}"


def without_what_git_brought(context: Context, changes: list[ChangeRow]) -> list[ChangeRow]:
    """A script, or the user, may pull or switch branches as a command runs. No call wrote that."""
    calls = filter(None, map(context.storage.changes.call, {change.write for change in changes}))
    brought = {
        (call.id, path)
        for call in calls
        if not call.brings
        for path in _brought(context, call, [c for c in changes if c.write == call.id])
    }
    return [
        replace(c, write="", cause="unexplained") if (c.write, c.path) in brought else c
        for c in changes
    ]


def _brought(context: Context, call: CallRow, changes: Sequence[ChangeRow]) -> set[str]:
    git = context.workspace.git()
    if not (git and (moves := HeadMoves(git, call)).arrival):
        return set()
    moved = set(git.differing(moves.start, moves.arrival) or ()) - (moves.own_writing() or set())
    replaced = {c.path: c.before for c in changes if c.path in moved and c.before.exists}
    held = GitContents(context.workspace, context.storage.changes.objects()).held(replaced)
    return moved - (replaced.keys() - held)  # uncommitted work that it overwrote must come back


def _its_writing(context: Context, call: CallRow) -> list[ChangeRow]:
    rows = context.storage.changes.changes_by(call.id)
    changes = [change for change in rows if change.cause == "call" and _is_to_a_file(change)]
    if not (changes := _without_checkouts(context, call, changes)):
        return []
    if call.brings or call.discards:
        changes = _without_gits_own(context, call, changes)
    flagged = _before_flagged_calls(context, call)
    return [change for change in changes if (change.path, change.after) not in flagged]


def _without_checkouts(
    context: Context, call: CallRow, changes: Sequence[ChangeRow]
) -> list[ChangeRow]:
    """The files of a worktree or a clone that the call made are git's, and nobody's writing."""
    is_new = cache(lambda folder: is_checked_out_since(repository_of(folder), call.began))
    new = {c.path for c in changes if not c.before.exists and is_new(os.path.dirname(c.path))}
    git = GitContents(context.workspace, context.storage.changes.objects())
    git.look_up(new)
    return [c for c in changes if not (c.path in new and git.is_committed(c.path, c.after))]


def _before_flagged_calls(context: Context, call: CallRow) -> set[tuple[str, Version]]:
    """Putting back what a flagged call changed is no new breach."""
    store, history = context.storage.changes, context.storage.history
    flags = history.page(Filter(project=context.workspace.project, flagged=True))
    earlier = {store.finished_call(flag.session_id, flag.tool_use_id) for flag in flags}
    ids = {each.id for each in earlier if each} - {call.id}
    return {(change.path, change.before) for id in ids for change in store.changes_by(id)}


def _diffs(context: Context, changes: Sequence[ChangeRow]) -> dict[str, FileDiff]:
    objects, shorten = context.storage.changes.objects(), context.workspace.shorten
    return {
        change.path: diff_of(shorten(change.path), change.before, change.after, objects)
        for change in changes[:_MOST_COMPARED]
        if max(change.before.size, change.after.size) <= _LARGEST_COMPARED
    }


def _is_to_a_file(change: ChangeRow) -> bool:
    if change.undone or change.before == change.after:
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
    if git and (paths := HeadMoves(git, call).own_writing()) is not None:
        changes = [change for change in changes if change.path in paths]
    if call.brings != "stash":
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
