"""Saving files for undo, event by event. No failure here changes what the gate decides."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from compass.authorship.expiry import tidy
from compass.authorship.held import HeldFiles, held_files
from compass.authorship.recorder import Recorder
from compass.authorship.snapshot import (
    QUICK_SECONDS,
    background_records,
    failure_note,
    record_state,
)
from compass.authorship.targets import Reached
from compass.effects.classify import effect_of
from compass.model import event as events
from compass.model.conversation import chat_answer
from compass.model.effect import Effect
from compass.session.handling import Handling
from compass.store.changes import START_AFRESH, TurnRow, WriteRow
from compass.store.database import STORAGE_ERRORS
from compass.undo import messages

WAIT_FOR_RECORD_SECONDS = 3.0
_WAIT_WITHOUT_WORKER_SECONDS = 8.0
_MOST_PATHS = 200
_SECONDS_FOR_PATHS = 0.1
_LATE = (
    f"what scripts changed at first (recording the project took over {WAIT_FOR_RECORD_SECONDS:g} s)"
)


def before_handling(handling: Handling) -> None:
    """A dialog's handler waits for the answer, so its files are watched from before that."""
    if isinstance(handling.event, events.DialogOpened) and _is_on(handling):
        with _never_silent(handling):
            _watch_dialog(handling)


def after_handling(handling: Handling) -> None:
    """By now a call has been judged, and has done any waiting for the dashboard."""
    if not _is_on(handling):
        if isinstance(handling.event, events.Started):
            _tidy_later(handling)  # what was saved earlier still expires
        return
    recorder = _recorder(handling)
    with suppress(Exception):  # it is tried again at the next event
        recorder.note_what_was_missed()
    with _never_silent(handling):
        match event := handling.event:
            case events.Started():
                _record(handling, time.time())  # so that the first turn's has little to read
            case events.Prompted():
                _prompted(handling, recorder, event)
            case events.BeforeCall() if not handling.reply.is_denying:
                _before_call(handling, recorder)
            case events.DialogOpened() if handling.reply.finished().decision == "allow":
                _released_in_dialog(handling, recorder)
            case events.AfterCall():
                _after_call(handling, recorder, event)
            case events.CallsEnded():
                _calls_ended(recorder, event)
            case events.DialogClosed() if handling.session.subagent is None:
                _interrupted(handling, recorder, event)
            case events.Stopped() if not handling.reply.is_continuing:
                _stopped(handling, recorder, event)
            case events.Ended():
                _ended(handling, recorder)
        if isinstance(event, events.Prompted | events.BeforeCall | events.AfterCall):
            _tell_agent(handling, recorder)


def turn_of(handling: Handling) -> str:
    """For a record: the id of the turn in which its call comes."""
    if _is_on(handling):
        with suppress(Exception):  # saving the call meets the same error, and says so
            return _turn(handling, _recorder(handling)).id
    return ""


def paths_of(handling: Handling, effect: Effect) -> tuple[str, ...]:
    """For a record: the files that the call would change or lose, shortened."""
    files = [target.name for target in effect.targets if target.is_path]
    if effect.kind == "destroy":
        files = Reached(handling.context, 0, _SECONDS_FOR_PATHS).by(effect.targets).files or files
    return tuple(map(handling.context.workspace.shorten, files[:_MOST_PATHS]))


def unsaved_by(handling: Handling, effect: Effect) -> list[str]:
    """For a hold: what undo could not put back if the call went ahead."""
    recorder = _recorder(handling)
    if not _is_on(handling):
        return ["anything (undo.enabled is false)"] if effect.kind == "destroy" else []
    try:
        unsaved = recorder.reached(recorder.running_turn(), effect).unsaved
        failure = record_state(recorder.store, handling.context.workspace.project).failure
    except Exception as error:
        return [f"anything (its store failed: {_cause(error)})"]
    is_vague = any(not target.exact for target in effect.targets)
    return [*unsaved, failure_note(failure)] if failure and is_vague else unsaved


def _is_on(handling: Handling) -> bool:
    return handling.context.settings.enabled and handling.context.settings.undo.enabled


def _recorder(handling: Handling) -> Recorder:
    session = handling.session
    return Recorder(handling.context, session.agent, session.id, session.pid)


def _effect(handling: Handling) -> Effect:
    return effect_of(handling.call, handling.context.workspace, handling.context.settings)


@contextmanager
def _never_silent(handling: Handling) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the gate's verdict must reach the agent, whatever went wrong
        event = handling.event
        is_write = isinstance(event, events.BeforeCall) and _effect(handling).kind != "read"
        if is_write or isinstance(event, events.AfterCall | events.Stopped):
            _recorder(handling).missed(_cause(error))
        if is_write or isinstance(event, events.Started | events.Prompted | events.Stopped):
            handling.reply.for_user.append(f"Compass can't save files for undo: {_cause(error)}.")


def _cause(error: Exception) -> str:
    is_expected = isinstance(error, STORAGE_ERRORS)
    return (str(error) if is_expected else f"{error!r}. {START_AFRESH}").rstrip(".")


def _record(handling: Handling, since: float, wait: float = 0.0) -> None:
    """Have the project recorded, unless that was begun after `since`."""
    if not handling.caller.has_worker:
        wait = _WAIT_WITHOUT_WORKER_SECONDS

    def request() -> None:
        background_records.request(handling.context, since).wait(wait)

    if wait:
        request()
    else:
        handling.caller.follow_ups.append(request)


def _tidy_later(handling: Handling) -> None:
    def work() -> None:
        with suppress(*STORAGE_ERRORS):  # the next write meets the same error, and says so
            tidy(handling.context)

    handling.caller.follow_ups.append(work)


def _ring(handling: Handling) -> None:
    handling.caller.follow_ups.append(handling.context.storage.spool.ring)


def _turn(handling: Handling, recorder: Recorder) -> TurnRow:
    """A call can come with no prompt: from a background subagent, or just after installing."""
    if (turn := recorder.running_turn()) is None:
        latest = None if recorder.latest_turn() else handling.main_conversation().latest
        turn = recorder.begin_turn(latest.text if latest else None)
        _record(handling, turn.started)
    return turn


def _prompted(handling: Handling, recorder: Recorder, event: events.Prompted) -> None:
    last = recorder.latest_turn()
    is_notification = event.words is None and chat_answer(event.text) is None
    if last and last.ended is None and (is_notification or last.prompt == event.turn):
        if event.words:
            recorder.add_to_request(last, event.words)
        return
    if last and last.ended is not None:
        _tell_user(handling, recorder, last)  # a slow record may have found losses since
    _record(handling, recorder.begin_turn(event.words, event.turn or "").started)
    _ring(handling)


def _before_call(handling: Handling, recorder: Recorder) -> None:
    effect = _effect(handling)
    if effect.kind == "read":
        return
    turn = _turn(handling, recorder)
    if not handling.call.edits:
        _await_record(handling, recorder, turn, effect)
    write, unsaved = recorder.begin(turn, handling.call, effect)
    if handling.reply.is_holding:
        if handling.caller.has_worker:
            HeldFiles(recorder, write, effect).start()
    elif unsaved:
        handling.reply.for_user.append(f"Compass could not save for undo: {'; '.join(unsaved)}.")


def _await_record(handling: Handling, recorder: Recorder, turn: TurnRow, effect: Effect) -> None:
    """A command can change anything, so it waits for the turn's record: once, and not for long."""
    store, project = recorder.store, turn.project
    if record_state(store, project).began >= turn.started:
        return
    is_noted = store.query("SELECT 1 FROM notes WHERE turn = ? AND write = ''", turn.id)
    _record(handling, turn.started, 0 if is_noted else WAIT_FOR_RECORD_SECONDS)
    state = record_state(store, project)
    if state.began < turn.started and not is_noted:
        note = failure_note(state.failure) if state.failure else _LATE
        store.note(turn.id, [note])
        with suppress(*STORAGE_ERRORS):
            handling.tell_once(f"Compass could not save for undo: {note}.")


def _dialog_write(handling: Handling, recorder: Recorder) -> WriteRow | None:
    """A dialog's event may name no call."""
    return recorder.open_write(handling.call.id) or recorder.open_write_like(
        handling.call, _effect(handling)
    )


def _watch_dialog(handling: Handling) -> None:
    recorder = _recorder(handling)
    write = _dialog_write(handling, recorder)
    if write and handling.caller.has_worker and held_files(write) is None:
        HeldFiles(recorder, write, _effect(handling)).start()


def _released_in_dialog(handling: Handling, recorder: Recorder) -> None:
    if (write := _dialog_write(handling, recorder)) and (held := held_files(write)):
        held.save_again(is_before_call=True)


def _after_call(handling: Handling, recorder: Recorder, event: events.AfterCall) -> None:
    write = recorder.open_write(event.call.id)
    if write is None:
        return
    if held := held_files(write):
        held.stop()
        duration = event.duration_ms
        started = None if duration is None else handling.caller.started - duration / 1000
        write = recorder.began_later(write, held.began(started), held.replaced(started))
    recorder.finish(write, succeeded=event.succeeded)
    if (
        write.open_ended
        and record_state(recorder.store, handling.context.workspace.project).is_quick
    ):
        _record(handling, time.time())
    elif handling.caller.has_worker:
        _tidy_later(handling)
    _ring(handling)


def _calls_ended(recorder: Recorder, event: events.CallsEnded) -> None:
    for call_id, note in event.refusals.items():
        if write := recorder.open_write(call_id):
            if note is None:
                recorder.finish(write, reported=False)
            else:
                recorder.refused(write)


def _interrupted(handling: Handling, recorder: Recorder, event: events.DialogClosed) -> None:
    if turn := recorder.running_turn():
        waiting = recorder.store.writes("turn = ? AND ended IS NULL", turn.id)
        for write in [write for write in waiting if event.refused and held_files(write)][-1:]:
            recorder.refused(write)
        recorder.end_turn(turn)
        _record(handling, time.time())
        _ring(handling)


def _stopped(handling: Handling, recorder: Recorder, event: events.Stopped) -> None:
    if (turn := recorder.running_turn()) is None:
        return
    recorder.end_turn(turn, background=event.background_work)
    state = record_state(recorder.store, turn.project)
    unseen = recorder.store.writes("turn = ? AND open_ended AND ended > ?", turn.id, state.began)
    _record(handling, time.time(), QUICK_SECONDS if unseen and state.is_quick else 0)
    _tell_user(handling, recorder, recorder.latest_turn() or turn)
    _ring(handling)


def _ended(handling: Handling, recorder: Recorder) -> None:
    if turn := recorder.latest_turn():
        if turn.ended is None:
            recorder.end_turn(turn, reported=False)
        recorder.end_background()
        _record(handling, time.time() if turn.background_until else turn.last_at)
        _ring(handling)


def _tell_user(handling: Handling, recorder: Recorder, turn: TurnRow) -> None:
    if not turn.told and (line := messages.line_for_user(handling.context, turn)):
        recorder.store.run("UPDATE turns SET told = 1 WHERE id = ?", turn.id)
        if not handling.context.storage.spool.dashboard_is_open():
            handling.reply.for_user.append(line)


def _tell_agent(handling: Handling, recorder: Recorder) -> None:
    if handling.session.subagent is not None:
        return
    store = recorder.store
    untold = "session = ? AND kind IN ('undo', 'redo') AND NOT told AND ended ORDER BY last_at"
    for undo in store.turns(untold, handling.session.id):
        store.run("UPDATE turns SET told = 1 WHERE id = ?", undo.id)
        if news := messages.news_for_agent(handling.context, store, undo):
            handling.reply.for_agent.append(news)
