"""Following a session's turns and what its calls change, event by event.

No failure here changes what the gate decides.
"""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from compass.authorship.authors import RecordedAuthors
from compass.authorship.commands import (
    changes_of_command,
)
from compass.authorship.expiry import tidy
from compass.authorship.held import HeldFiles, held_files
from compass.authorship.snapshot import (
    QUICK_SECONDS,
    failure_note,
    is_quick,
    snapshots_of,
)
from compass.authorship.targets import Reached
from compass.model import event as events
from compass.model.authors import CommandChanges
from compass.model.conversation import chat_answer
from compass.model.effect import Effect
from compass.session.hook import Hook
from compass.store.change_rows import CallRow, TurnRow
from compass.store.changes import START_AFRESH
from compass.store.database import STORAGE_ERRORS
from compass.undo import messages

WAIT_FOR_FIRST_SNAPSHOT_SECONDS = 3.0
WAIT_FOR_NEWS_SECONDS = 1.0
_WAIT_WITHOUT_WORKER_SECONDS = 8.0
_MOST_PATHS = 200
_SECONDS_FOR_PATHS = 0.1
_LATE = (
    "what scripts changed at first "
    f"(the project's snapshot took over {WAIT_FOR_FIRST_SNAPSHOT_SECONDS:g} s)"
)


def before_event(hook: Hook) -> None:
    """A dialog's handler waits for the answer, so its files are watched from before that."""
    if isinstance(hook.event, events.DialogOpened) and hook.context.settings.enabled:
        with _never_silent(hook):
            _watch_dialog(hook)


def after_event(hook: Hook) -> None:
    """By now a call has been judged, and has done any waiting for the dashboard."""
    with suppress(Exception):  # it is tried again at the next event
        hook.recorder.note_what_was_missed()
    with _never_silent(hook):
        if isinstance(hook.event, events.CallEvent):
            _follow_call(hook)
        else:
            _follow_session(hook)
        if hook.reply.finished().end_turn and (turn := hook.recorder.running_turn()):
            _end_turn(hook, turn)  # no other event says so
        if isinstance(hook.event, events.Prompted | events.BeforeCall | events.AfterCall):
            _tell_agent(hook)


def prompted(hook: Hook, event: events.Prompted) -> bool:
    """Begin a turn, unless the prompt came in the middle of one. Gives whether it did so."""
    if not hook.context.settings.enabled:
        return False
    recorder = hook.recorder
    with suppress(Exception):
        recorder.note_what_was_missed()
    with _never_silent(hook):
        last = recorder.latest_turn()
        if last and _was_begun_by(last, event, hook.caller.started):
            return False  # the prompt is being handled again
        if last and _joins(last, event):
            if event.words:
                recorder.add_to_request(last, event.words)
            return True
        if last and last.ended is not None:
            _tell_user(hook, last)  # a slow snapshot may have found losses since
        _snapshot(hook, recorder.begin_turn(event.words, event.turn or "").started)
        _wake_dashboards(hook)
    return False


def is_mid_turn(hook: Hook) -> bool:
    """Whether the event is a prompt that `prompted` will add to the running turn."""
    if isinstance(hook.event, events.Prompted):
        with suppress(*STORAGE_ERRORS):  # `prompted` meets the same error, and says so
            last = hook.recorder.latest_turn()
            return last is not None and _joins(last, hook.event)
    return False


def _was_begun_by(turn: TurnRow, event: events.Prompted, sent: float) -> bool:
    return turn.started >= sent and turn.prompt == (event.turn or "")


def _joins(turn: TurnRow, event: events.Prompted) -> bool:
    is_notification = event.words is None and chat_answer(event.text) is None
    return turn.ended is None and (is_notification or turn.prompt == event.turn)


def turn_id(hook: Hook) -> str:
    """Of the turn in which the event comes. Empty where turns can't be stored."""
    with suppress(Exception):  # saving the call meets the same error, and says so
        return _turn(hook).id
    return ""


def call_key(hook: Hook) -> str:
    """The same for every delivery of one call. Its check, its hold and its changes go by it."""
    call = hook.call
    identity = ascii((hook.session.id, turn_id(hook), call.id, call.digest()))
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def authors(hook: Hook) -> RecordedAuthors:
    return RecordedAuthors(hook.context, hook.session.id)


def paths_of(hook: Hook, effect: Effect) -> tuple[str, ...]:
    """For a check: the files that the call would change or lose, shortened."""
    files = [target.name for target in effect.targets if target.is_path]
    if effect.kind == "destroy":
        files = Reached(hook.context, 0, _SECONDS_FOR_PATHS).by(effect.targets).files or files
    return tuple(map(hook.context.workspace.shorten, files[:_MOST_PATHS]))


def unsaved_work(hook: Hook, effect: Effect) -> list[str]:
    """Save what a call would destroy, before it is judged. Gives what could not be saved."""
    if effect.kind != "destroy" or not hook.context.settings.undo.enabled:
        return []
    recorder = hook.recorder
    try:
        with recorder.store.saving():
            reached, _ = recorder.save(effect, objects := recorder.objects())
            with recorder.store.transaction(objects):
                return reached.unsaved_work
    except Exception as error:
        return [f"anything (its store failed: {_cause(error)})"]


def unsaved_by(hook: Hook, effect: Effect) -> list[str]:
    """For a hold: what undo could not put back if the call went ahead."""
    context = hook.context
    if not context.settings.undo.enabled:
        return ["anything (undo.enabled is false)"] if effect.kind == "destroy" else []
    try:
        unsaved = hook.recorder.unsaved_by(effect)
        failure = context.storage.changes.project(context.workspace.project).failure
    except Exception as error:
        return [f"anything (its store failed: {_cause(error)})"]
    is_vague = any(not target.exact for target in effect.targets)
    return [*unsaved, failure_note(failure)] if failure and is_vague else unsaved


def changes_by(hook: Hook, call_id: str) -> CommandChanges | None:
    """What one of the session's finished calls has changed, as far as is known by now."""
    with suppress(*STORAGE_ERRORS):
        if call := hook.recorder.store.finished_call(hook.session.id, call_id):
            return changes_of_command(hook.context, call)
    return None


def has_unchecked_commands(hook: Hook) -> bool:
    with suppress(*STORAGE_ERRORS):  # saving the call meets the same error, and says so
        return bool(hook.context.storage.changes.unchecked_calls(hook.session.id))
    return False


@contextmanager
def _never_silent(hook: Hook) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the gate's verdict must reach the agent, whatever went wrong
        event = hook.event
        is_write = isinstance(event, events.BeforeCall) and not hook.effect.writes_nothing
        if is_write or isinstance(event, events.AfterCall | events.Stopped):
            hook.recorder.missed(_cause(error))
        if is_write or isinstance(event, events.Started | events.Prompted | events.Stopped):
            hook.reply.for_user.append(f"Compass can't save files for undo: {_cause(error)}.")


def _cause(error: Exception) -> str:
    is_expected = isinstance(error, STORAGE_ERRORS)
    return (str(error) if is_expected else f"{error!r}. {START_AFRESH}").rstrip(".")


def _snapshot(hook: Hook, since: float, wait: float = 0.0, whole: bool = True) -> None:
    """Have a snapshot taken, unless one was begun after `since`."""
    if not hook.caller.has_worker:
        wait = _WAIT_WITHOUT_WORKER_SECONDS

    def request() -> None:
        snapshots_of(hook.context).request(hook.context, since, whole=whole).wait(wait)

    if wait:
        request()
    else:
        hook.caller.follow_ups.append(request)


def _wake_dashboards(hook: Hook) -> None:
    hook.caller.follow_ups.append(hook.context.storage.spool.wake)


def _turn(hook: Hook) -> TurnRow:
    """A call can come with no prompt: from a background subagent, or just after installing."""
    recorder = hook.recorder
    hook.turn = hook.turn or recorder.running_turn()
    if hook.turn is None:
        latest = None if recorder.latest_turn() else hook.main_conversation().latest
        hook.turn = recorder.begin_turn(latest.text if latest else None)
        _snapshot(hook, hook.turn.started)
    return hook.turn


# Calls


def _follow_call(hook: Hook) -> None:
    match event := hook.event:
        case events.BeforeCall() if not (hook.reply.is_denying or _is_harmless(hook)):
            _before_call(hook, event)
        case events.DialogOpened() if hook.reply.finished().decision == "allow":
            if (call := _call_in_dialog(hook)) and (held := held_files(call)):
                held.save_again(is_before_call=True)
        case events.AfterCall():
            _after_call(hook, event)


def _is_harmless(hook: Hook) -> bool:
    return hook.effect.kind == "read" or hook.effect.writes_nothing


def _before_call(hook: Hook, event: events.BeforeCall) -> None:
    recorder, effect, turn = hook.recorder, hook.effect, _turn(hook)
    if not event.call.edits:
        _await_snapshot(hook, turn)
    key = call_key(hook)
    call, unsaved = recorder.begin(turn, event.call, effect, key, reported=event.ends_silently)
    if hook.intake.of_live_sessions or hook.intake.of_user:
        call = recorder.store.update(call, takes_others_work=True)
    if hook.reply.is_holding:
        if hook.caller.has_worker:
            HeldFiles(recorder, call, effect).start()
    elif unsaved and turn.has_copies:
        hook.reply.for_user.append(f"Compass could not save for undo: {'; '.join(unsaved)}.")


def _await_snapshot(hook: Hook, turn: TurnRow) -> None:
    """A command can overwrite anything, so what the user has saved until now is copied first."""
    store, snapshots = hook.recorder.store, snapshots_of(hook.context)
    last = store.project(turn.project)
    if last.began < turn.started:
        _await_first_snapshot(hook, turn)
        last = store.project(turn.project)
    is_cheap = snapshots.watch.works or is_quick(last)
    if last.began >= turn.started and is_cheap and not snapshots.is_current():
        _snapshot(hook, time.time(), WAIT_FOR_NEWS_SECONDS, whole=False)


def _await_first_snapshot(hook: Hook, turn: TurnRow) -> None:
    """Once a turn, and not for long."""
    store = hook.recorder.store
    is_noted = bool(store.notes(turn.id, call=""))
    _snapshot(hook, turn.started, 0 if is_noted else WAIT_FOR_FIRST_SNAPSHOT_SECONDS)
    last = store.project(turn.project)
    if last.began < turn.started and not is_noted:
        note = failure_note(last.failure) if last.failure else _LATE
        store.add_notes(turn.id, [note])
        with suppress(*STORAGE_ERRORS):
            hook.notices.tell_once(f"Compass can neither check nor undo {note}.")


def _call_in_dialog(hook: Hook) -> CallRow | None:
    """A dialog's event may name no call."""
    recorder, call = hook.recorder, hook.call
    return recorder.open_call(call.id) or recorder.open_call_like(call, hook.effect)


def _watch_dialog(hook: Hook) -> None:
    call = _call_in_dialog(hook)
    if call and hook.caller.has_worker and held_files(call) is None:
        HeldFiles(hook.recorder, call, hook.effect).start()


def _after_call(hook: Hook, event: events.AfterCall) -> None:
    recorder, ended = hook.recorder, hook.caller.started
    call = recorder.open_call(event.call.id)
    if call is None:
        if hook.effect.kind == "run" and (turn := recorder.running_turn()):
            recorder.note_run(turn, event, hook.effect, ended)
        return
    if held := held_files(call):
        call = held.released(ended, event.duration_ms)
    snapshots = snapshots_of(hook.context)
    snapshots.watch.explain([change.path for change in recorder.store.targets_of(call.id)])
    call = recorder.finish(call, ended, succeeded=event.succeeded)
    if event.still_running:
        is_followed = "list_background" in hook.agent.abilities
        recorder.store.update(call, in_background=True, detached=call.detached or not is_followed)
    if call.unchecked or (call.open_ended and snapshots.watch.works):
        _snapshot(hook, time.time(), whole=False)
    else:
        hook.caller.follow_ups.append(lambda: _tidy(hook))
    _wake_dashboards(hook)


def _tidy(hook: Hook) -> None:
    with suppress(*STORAGE_ERRORS):  # the next write meets the same error, and says so
        tidy(hook.context)


# The session


def _follow_session(hook: Hook) -> None:
    match event := hook.event:
        case events.Started():
            _snapshot(hook, time.time())  # so that the first turn's has little to read
        case events.CallsEnded():
            _calls_ended(hook, event)
        case events.BackgroundEnded():
            _background_ended(hook, event)
        case events.DialogClosed() if hook.session.subagent is None:
            _interrupted(hook, event)
        case events.Stopped() if not hook.reply.is_continuing:
            _stopped(hook, event)
        case events.Ended():
            _ended(hook)


def _calls_ended(hook: Hook, event: events.CallsEnded) -> None:
    recorder = hook.recorder
    for call in recorder.open_calls() if event.refusals else ():
        if event.refusals.get(call.call_id) is not None:
            recorder.store.forget_call(call)
        elif call.call_id in event.refusals:
            recorder.finish(call, reported=False)


def _background_ended(hook: Hook, event: events.BackgroundEnded) -> None:
    """After its own turn, what changed meanwhile may as well be the user's."""
    recorder = hook.recorder
    turn = recorder.running_turn()
    for call in recorder.store.calls_of(turn.id) if turn else ():
        if call.call_id == event.call_id and call.in_background:
            recorder.finish_in_background(call, event.succeeded)
            _snapshot(hook, time.time(), whole=False)


def _interrupted(hook: Hook, event: events.DialogClosed) -> None:
    recorder = hook.recorder
    if (turn := recorder.running_turn()) is None:
        return
    for call in recorder.open_calls():
        is_held = held_files(call) is not None
        if event.refused and is_held:
            recorder.store.forget_call(call)
        elif not (event.refused or is_held):  # it waited in no dialog, so it had begun
            recorder.finish(call, succeeded=False)
    _end_turn(hook, turn)


def _end_turn(hook: Hook, turn: TurnRow) -> None:
    hook.recorder.end_turn(turn)
    _snapshot(hook, time.time())
    _wake_dashboards(hook)


def _stopped(hook: Hook, event: events.Stopped) -> None:
    recorder = hook.recorder
    if (turn := recorder.running_turn()) is None:
        return
    turn = recorder.end_turn(turn, background=event.background_work, text=event.text)
    last = recorder.store.project(turn.project)
    ends = [call.ended or 0 for call in recorder.store.calls_of(turn.id) if call.open_ended]
    is_cheap = snapshots_of(hook.context).watch.works or is_quick(last)
    if is_cheap and max(ends, default=0) > last.began:
        _snapshot(hook, max(ends), QUICK_SECONDS, whole=False)
    _snapshot(hook, time.time())
    _tell_user(hook, turn)
    _wake_dashboards(hook)


def _ended(hook: Hook) -> None:
    if turn := hook.recorder.latest_turn():
        hook.recorder.end_session(turn)
        _snapshot(hook, time.time() if turn.background_until else turn.last_at)
        _wake_dashboards(hook)


def _tell_user(hook: Hook, turn: TurnRow) -> None:
    if not turn.told and (line := messages.line_for_user(hook.context, turn)):
        hook.recorder.store.update(turn, told=True)
        if not hook.context.storage.spool.dashboard_is_open():
            hook.reply.for_user.append(line)


def _tell_agent(hook: Hook) -> None:
    if hook.session.subagent is not None:
        return
    store = hook.recorder.store
    for undo in store.untold_undos(hook.session.id):
        store.update(undo, told=True)
        if news := messages.news_for_agent(hook.context, undo):
            hook.reply.for_agent.append(news)
        with hook.despite_storage():
            hook.notes.undo_was_told()
