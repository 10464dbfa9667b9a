"""Putting what a session's commands really changed to the gate, once they have run."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from itertools import takewhile
from threading import Lock, Thread

from compass.authorship.commands import (
    changes_of_command,
    may_change_files_unseen,
    uncertain_changes,
    unforeseen_commits,
)
from compass.authorship.snapshot import snapshots_of, unlisted_notes
from compass.base.state import per_worker
from compass.gate.afterwards import Outcome, decide_changes, doubt_about
from compass.holds import messages
from compass.model.authors import CommandChanges
from compass.model.call import Call
from compass.model.conversation import Conversation
from compass.model.effect import ToolCall, describe
from compass.session import review
from compass.session.hook import Hook
from compass.store.change_rows import TurnRow
from compass.store.database import STORAGE_ERRORS

BRIEF_WAIT_SECONDS = 0.5  # for a snapshot, while the agent waits too
_MOST_FILES_FOR_RULES = 200  # whose folders are searched for instruction files


def after_command(hook: Hook) -> None:
    """The hook waits for no snapshot."""
    hook.caller.follow_ups.append(partial(check_commands, hook, review.LONGEST_WAIT_SECONDS))


def check_commands(hook: Hook, wait: float) -> None:
    """Each of the session's finished commands, once.

    It waits so long for the snapshot that finds their changes. What is left waits for a later call.
    """
    context = hook.context
    store, session = context.storage.changes, hook.session.id
    with suppress(*STORAGE_ERRORS):  # the next write meets the same error, and says so
        if not (calls := store.unchecked_calls(session)):
            return
        latest = max(call.ended or 0 for call in calls)
        snapshots_of(context).request(context, latest, whole=False).wait(wait)
        with _checking(session):
            last = store.project(context.workspace.project)
            for note in unlisted_notes(last):
                hook.project_notices.tell_once(f"Compass: {note}")
            for call in store.unchecked_calls(session):
                if last.began >= (call.ended or 0) or last.failure:
                    _check(hook, changes_of_command(context, call, last.failure))
                    for commit, line in unforeseen_commits(context, call, session):
                        hook.notices.tell_once(line, about=commit)
                    store.update(call, unchecked=False)


@per_worker
def _checking(session: str) -> Lock:
    return Lock()


def _check(hook: Hook, done: CommandChanges) -> None:
    if done.why_unknown:
        hook.notices.tell_once(messages.for_unseen_changes(done), about="unseen changes")
    with _telling_of_failure(hook, done):
        if done.edits and (outcome := decide_changes(hook.gate, done, _said_by_then(hook, done))):
            _record(hook, outcome, done)


def _record(hook: Hook, outcome: Outcome, done: CommandChanges) -> None:
    """A breach is recorded by the time this returns. Any other reading by a model goes on."""
    write, verdict, behind = outcome.write, outcome.decision.verdict, outcome.decision.behind
    # The command may have a row already, for what it said that it would do.
    identity = ascii((done.key, [target.name for target in write.effect.targets]))
    key = hashlib.sha256(identity.encode()).hexdigest()[:32]
    check = review.new_check(hook, write, verdict, key, done.turn)
    if behind and hook.caller.has_worker:
        Thread(target=review.start_check(hook, behind, check), daemon=True).start()
    elif behind:
        review.start_check(hook, behind, check)()
    elif hook.history.by_key(key) is None:
        with hook.state.transaction():
            review.log(hook, write, check)
            review.count_if_unchecked(hook, check)
            if verdict.outcome == "hold":
                review.object_to(hook, write, key, verdict)
        hook.context.storage.spool.wake()


@contextmanager
def _telling_of_failure(hook: Hook, done: CommandChanges) -> Iterator[None]:
    try:
        yield
    except STORAGE_ERRORS:
        raise
    except Exception as error:  # or each later write would meet it again, and be held for it
        failed = replace(done, why_unknown=f"its check failed with {error!r}")
        hook.notices.tell_once(messages.for_unseen_changes(failed), about="failed changes")


def _said_by_then(hook: Hook, done: CommandChanges) -> Conversation:
    """A limit that was stated after the command's turn is not one that it broke."""
    paths = tuple(edit.path for edit in done.edits[:_MOST_FILES_FOR_RULES])
    conversation = hook.with_instructions(hook.main_conversation(), paths)
    turn = hook.recorder.store.turn(done.turn)
    if turn is None or (ended := turn.ended) is None:
        return conversation
    entries = takewhile(lambda entry: (entry.at or 0) <= ended, conversation.entries)
    return replace(conversation, entries=tuple(entries))


# Changes that may be a call's, or someone else's. They are neither flagged nor held for.


def after_turn(hook: Hook) -> None:
    with hook.despite_storage():
        if turn := hook.recorder.latest_turn():
            _tell_of_uncertain_breaches(hook, turn, BRIEF_WAIT_SECONDS)


def after_prompt(hook: Hook) -> None:
    """The last turn may have been interrupted, or have left a command running."""

    def look_back() -> None:
        with suppress(*STORAGE_ERRORS):  # the next write meets the same error, and says so
            turn = hook.recorder.latest_turn()
            if before := turn and hook.recorder.store.turn_before(turn):
                _tell_of_uncertain_breaches(hook, before, review.LONGEST_WAIT_SECONDS)

    hook.caller.follow_ups.append(look_back)


def _tell_of_uncertain_breaches(hook: Hook, turn: TurnRow, wait: float) -> None:
    context, tools = hook.context, _unfollowed_calls(hook, turn)
    if tools or may_change_files_unseen(context.storage.changes, turn):
        snapshots_of(context).request(context, time.time(), whole=False).wait(wait)
    for done in uncertain_changes(context, turn, tools):
        with _telling_of_failure(hook, done):
            if outcome := doubt_about(hook.gate, done, _said_by_then(hook, done)):
                what = describe(outcome.write.effect, context.workspace)
                why = outcome.decision.verdict.rationale
                line = messages.for_uncertain_breach(done, what, why)
                hook.notices.tell_once(line, about=f"{done.command} {why}")


def _unfollowed_calls(hook: Hook, turn: TurnRow) -> list[Call]:
    """Of MCP tools, which only the transcript tells of unless they are in `extra_tools`."""
    calls = reversed(hook.main_conversation().calls)
    recent = takewhile(lambda past: (past.at or 0) >= turn.started, calls)
    return [past.call for past in recent if ToolCall(past.call.tool).is_servers]
