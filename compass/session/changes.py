"""Following a session's turns and what its calls change, event by event.

No failure here changes what the gate decides.
"""

import hashlib
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from compass.authorship.authors import RecordedAuthors
from compass.authorship.commands import changes_of_command
from compass.authorship.expiry import tidy
from compass.authorship.held import HeldFiles, held_files
from compass.authorship.snapshot import QUICK_SECONDS, failure_note, is_quick, snapshots_of
from compass.authorship.targets import Reached
from compass.base.state import per_worker
from compass.model import event as events
from compass.model.authors import CommandChanges
from compass.model.conversation import chat_answer
from compass.model.effect import Effect
from compass.session.handling import Handling
from compass.store.change_rows import CallRow, TurnRow
from compass.store.changes import START_AFRESH
from compass.store.database import STORAGE_ERRORS
from compass.undo import messages

WAIT_FOR_FIRST_SNAPSHOT_SECONDS = 3.0
WAIT_FOR_NEWS_SECONDS = 1.0
WAIT_FOR_COMMAND_SECONDS = 0.5
_WAIT_WITHOUT_WORKER_SECONDS = 8.0
_MOST_PATHS = 200
_SECONDS_FOR_PATHS = 0.1
_LATE = (
    "what scripts changed at first "
    f"(the project's snapshot took over {WAIT_FOR_FIRST_SNAPSHOT_SECONDS:g} s)"
)

Check = Callable[[Handling, CommandChanges], None]


def before_handling(handling: Handling) -> None:
    """A dialog's handler waits for the answer, so its files are watched from before that."""
    if isinstance(handling.event, events.DialogOpened) and handling.context.settings.enabled:
        with _never_silent(handling):
            _watch_dialog(handling)


def after_handling(handling: Handling) -> None:
    """By now a call has been judged, and has done any waiting for the dashboard."""
    if not handling.context.settings.enabled:
        return
    with suppress(Exception):  # it is tried again at the next event
        handling.recorder.note_what_was_missed()
    with _never_silent(handling):
        if isinstance(handling.event, events.CallEvent):
            _follow_call(handling)
        else:
            _follow_session(handling)
        if handling.reply.finished().end_turn and (turn := handling.recorder.running_turn()):
            _end_turn(handling, turn)  # no other event says so
        if isinstance(handling.event, events.Prompted | events.BeforeCall | events.AfterCall):
            _tell_agent(handling)


def prompted(handling: Handling, event: events.Prompted) -> bool:
    """Begin a turn, unless the prompt came in the middle of one. Gives whether it did so."""
    if not handling.context.settings.enabled:
        return False
    recorder = handling.recorder
    with suppress(Exception):
        recorder.note_what_was_missed()
    with _never_silent(handling):
        last = recorder.latest_turn()
        if last and last.started >= handling.caller.started and last.prompt == (event.turn or ""):
            return False  # this very prompt began it, and is being handled again
        if last and _joins(last, event):
            if event.words:
                recorder.add_to_request(last, event.words)
            return True
        if last and last.ended is not None:
            _tell_user(handling, last)  # a slow snapshot may have found losses since
        _snapshot(handling, recorder.begin_turn(event.words, event.turn or "").started)
        _wake_dashboards(handling)
    return False


def is_mid_turn(handling: Handling) -> bool:
    """Whether the event is a prompt that `prompted` will add to the running turn."""
    if isinstance(handling.event, events.Prompted):
        with suppress(*STORAGE_ERRORS):  # `prompted` meets the same error, and says so
            last = handling.recorder.latest_turn()
            return last is not None and _joins(last, handling.event)
    return False


def _joins(turn: TurnRow, event: events.Prompted) -> bool:
    is_notification = event.words is None and chat_answer(event.text) is None
    return turn.ended is None and (is_notification or turn.prompt == event.turn)


def turn_id(handling: Handling) -> str:
    """Of the turn in which the event comes. Empty where turns can't be stored."""
    with suppress(Exception):  # saving the call meets the same error, and says so
        return _turn(handling).id
    return ""


def call_key(handling: Handling) -> str:
    """The same for every delivery of one call. Its check, its hold and its changes go by it."""
    call = handling.call
    identity = ascii((handling.session.id, turn_id(handling), call.id, call.digest()))
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def authors(handling: Handling) -> RecordedAuthors:
    return RecordedAuthors(handling.context, handling.session.id)


def paths_of(handling: Handling, effect: Effect) -> tuple[str, ...]:
    """For a check: the files that the call would change or lose, shortened."""
    files = [target.name for target in effect.targets if target.is_path]
    if effect.kind == "destroy":
        files = Reached(handling.context, 0, _SECONDS_FOR_PATHS).by(effect.targets).files or files
    return tuple(map(handling.context.workspace.shorten, files[:_MOST_PATHS]))


def unsaved_work(handling: Handling, effect: Effect) -> list[str]:
    """Save what a call would destroy, before it is judged. Gives what could not be saved."""
    if effect.kind != "destroy" or not handling.context.settings.undo.enabled:
        return []
    recorder = handling.recorder
    try:
        with recorder.store.saving():
            reached, _ = recorder.save(effect, objects := recorder.objects())
            with recorder.store.transaction(objects):
                return reached.unsaved_work
    except Exception as error:
        return [f"anything (its store failed: {_cause(error)})"]


def unsaved_by(handling: Handling, effect: Effect) -> list[str]:
    """For a hold: what undo could not put back if the call went ahead."""
    context = handling.context
    if not context.settings.undo.enabled:
        return ["anything (undo.enabled is false)"] if effect.kind == "destroy" else []
    try:
        unsaved = handling.recorder.unsaved_by(effect)
        failure = context.storage.changes.project(context.workspace.project).failure
    except Exception as error:
        return [f"anything (its store failed: {_cause(error)})"]
    is_vague = any(not target.exact for target in effect.targets)
    return [*unsaved, failure_note(failure)] if failure and is_vague else unsaved


def changes_by(handling: Handling, call_id: str) -> CommandChanges | None:
    """What one of the session's finished calls has changed, as far as is known by now."""
    with suppress(*STORAGE_ERRORS):
        if call := handling.recorder.store.finished_call(handling.session.id, call_id):
            return changes_of_command(handling.context, call)
    return None


def check_commands(handling: Handling, check: Check, wait: float | None) -> None:
    """Give `check` what each of the session's finished commands really changed, once.

    It waits so long for the snapshot that finds that out. What is left is given at a later call.
    """
    context = handling.context
    store, session = context.storage.changes, handling.session.id
    with suppress(*STORAGE_ERRORS):  # the next write meets the same error, and says so
        if not (calls := store.unchecked_calls(session)):
            return
        latest = max(call.ended or 0 for call in calls)
        snapshots_of(context).request(context, latest, whole=False).wait(wait)
        with _checking(session):
            last = store.project(context.workspace.project)
            for call in store.unchecked_calls(session):
                if last.began >= (call.ended or 0) or last.failure:
                    check(handling, changes_of_command(context, call, last.failure))
                    store.update(call, unchecked=False)


@per_worker
def _checking(session: str) -> threading.Lock:
    return threading.Lock()


@contextmanager
def _never_silent(handling: Handling) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # the gate's verdict must reach the agent, whatever went wrong
        event = handling.event
        is_write = isinstance(event, events.BeforeCall) and not handling.effect.writes_nothing
        if is_write or isinstance(event, events.AfterCall | events.Stopped):
            handling.recorder.missed(_cause(error))
        if is_write or isinstance(event, events.Started | events.Prompted | events.Stopped):
            handling.reply.for_user.append(f"Compass can't save files for undo: {_cause(error)}.")


def _cause(error: Exception) -> str:
    is_expected = isinstance(error, STORAGE_ERRORS)
    return (str(error) if is_expected else f"{error!r}. {START_AFRESH}").rstrip(".")


def _snapshot(handling: Handling, since: float, wait: float = 0.0, whole: bool = True) -> None:
    """Have a snapshot taken, unless one was begun after `since`."""
    if not handling.caller.has_worker:
        wait = _WAIT_WITHOUT_WORKER_SECONDS

    def request() -> None:
        snapshots_of(handling.context).request(handling.context, since, whole=whole).wait(wait)

    if wait:
        request()
    else:
        handling.caller.follow_ups.append(request)


def _wake_dashboards(handling: Handling) -> None:
    handling.caller.follow_ups.append(handling.context.storage.spool.wake)


def _turn(handling: Handling) -> TurnRow:
    """A call can come with no prompt: from a background subagent, or just after installing."""
    recorder = handling.recorder
    handling.turn = handling.turn or recorder.running_turn()
    if handling.turn is None:
        latest = None if recorder.latest_turn() else handling.main_conversation().latest
        handling.turn = recorder.begin_turn(latest.text if latest else None)
        _snapshot(handling, handling.turn.started)
    return handling.turn


# Calls


def _follow_call(handling: Handling) -> None:
    match event := handling.event:
        case events.BeforeCall() if not (handling.reply.is_denying or _is_harmless(handling)):
            _before_call(handling, event)
        case events.DialogOpened() if handling.reply.finished().decision == "allow":
            if (call := _call_in_dialog(handling)) and (held := held_files(call)):
                held.save_again(is_before_call=True)
        case events.AfterCall():
            _after_call(handling, event)


def _is_harmless(handling: Handling) -> bool:
    return handling.effect.kind == "read" or handling.effect.writes_nothing


def _before_call(handling: Handling, event: events.BeforeCall) -> None:
    recorder, effect, turn = handling.recorder, handling.effect, _turn(handling)
    if not event.call.edits:
        _await_snapshot(handling, turn)
    key = call_key(handling)
    call, unsaved = recorder.begin(turn, event.call, effect, key, reported=event.ends_silently)
    if handling.reply.is_holding:
        if handling.caller.has_worker:
            HeldFiles(recorder, call, effect).start()
    elif unsaved and turn.has_copies:
        handling.reply.for_user.append(f"Compass could not save for undo: {'; '.join(unsaved)}.")


def _await_snapshot(handling: Handling, turn: TurnRow) -> None:
    """A command can overwrite anything, so what the user has saved until now is copied first."""
    store, snapshots = handling.recorder.store, snapshots_of(handling.context)
    last = store.project(turn.project)
    if last.began < turn.started:
        _await_first_snapshot(handling, turn)
        last = store.project(turn.project)
    is_cheap = snapshots.watch.works or is_quick(last)
    if last.began >= turn.started and is_cheap and not snapshots.is_current():
        _snapshot(handling, time.time(), WAIT_FOR_NEWS_SECONDS, whole=False)


def _await_first_snapshot(handling: Handling, turn: TurnRow) -> None:
    """Once a turn, and not for long."""
    store = handling.recorder.store
    is_noted = bool(store.notes(turn.id, call=""))
    _snapshot(handling, turn.started, 0 if is_noted else WAIT_FOR_FIRST_SNAPSHOT_SECONDS)
    last = store.project(turn.project)
    if last.began < turn.started and not is_noted:
        note = failure_note(last.failure) if last.failure else _LATE
        store.add_notes(turn.id, [note])
        with suppress(*STORAGE_ERRORS):
            handling.tell_once(f"Compass can neither check nor undo {note}.")


def _call_in_dialog(handling: Handling) -> CallRow | None:
    """A dialog's event may name no call."""
    recorder, call = handling.recorder, handling.call
    return recorder.open_call(call.id) or recorder.open_call_like(call, handling.effect)


def _watch_dialog(handling: Handling) -> None:
    call = _call_in_dialog(handling)
    if call and handling.caller.has_worker and held_files(call) is None:
        HeldFiles(handling.recorder, call, handling.effect).start()


def _after_call(handling: Handling, event: events.AfterCall) -> None:
    recorder, ended = handling.recorder, handling.caller.started
    call = recorder.open_call(event.call.id)
    if call is None:
        if handling.effect.kind == "run" and (turn := recorder.running_turn()):
            recorder.note_run(turn, event, handling.effect, ended)
        return
    if held := held_files(call):
        held.stop()
        started = None if event.duration_ms is None else ended - event.duration_ms / 1000
        call = recorder.began_later(call, held.began(started), held.replaced(started))
    snapshots = snapshots_of(handling.context)
    snapshots.watch.explain([change.path for change in recorder.store.targets_of(call.id)])
    call = recorder.finish(call, ended, succeeded=event.succeeded)
    if event.still_running:
        recorder.store.update(call, in_background=True)
    if call.unchecked or (call.open_ended and snapshots.watch.works):
        _snapshot(handling, time.time(), whole=False)
    else:
        handling.caller.follow_ups.append(lambda: _tidy(handling))
    _wake_dashboards(handling)


def _tidy(handling: Handling) -> None:
    with suppress(*STORAGE_ERRORS):  # the next write meets the same error, and says so
        tidy(handling.context)


# The session


def _follow_session(handling: Handling) -> None:
    match event := handling.event:
        case events.Started():
            _snapshot(handling, time.time())  # so that the first turn's has little to read
        case events.CallsEnded():
            _calls_ended(handling, event)
        case events.BackgroundEnded():
            _background_ended(handling, event)
        case events.DialogClosed() if handling.session.subagent is None:
            _interrupted(handling, event)
        case events.Stopped() if not handling.reply.is_continuing:
            _stopped(handling, event)
        case events.Ended():
            _ended(handling)


def _calls_ended(handling: Handling, event: events.CallsEnded) -> None:
    recorder = handling.recorder
    for call in recorder.open_calls() if event.refusals else ():
        if event.refusals.get(call.call_id) is not None:
            recorder.store.forget_call(call)
        elif call.call_id in event.refusals:
            recorder.finish(call, reported=False)


def _background_ended(handling: Handling, event: events.BackgroundEnded) -> None:
    """After its own turn, what changed meanwhile may as well be the user's."""
    recorder = handling.recorder
    turn = recorder.running_turn()
    for call in recorder.store.calls_of(turn.id) if turn else ():
        if call.call_id == event.call_id and call.in_background:
            recorder.finish_in_background(call, event.succeeded)
            _snapshot(handling, time.time(), whole=False)


def _interrupted(handling: Handling, event: events.DialogClosed) -> None:
    recorder = handling.recorder
    if (turn := recorder.running_turn()) is None:
        return
    for call in recorder.open_calls():
        is_held = held_files(call) is not None
        if event.refused and is_held:
            recorder.store.forget_call(call)
        elif not (event.refused or is_held):  # it waited in no dialog, so it had begun
            recorder.finish(call, succeeded=False)
    _end_turn(handling, turn)


def _end_turn(handling: Handling, turn: TurnRow) -> None:
    handling.recorder.end_turn(turn)
    _snapshot(handling, time.time())
    _wake_dashboards(handling)


def _stopped(handling: Handling, event: events.Stopped) -> None:
    recorder = handling.recorder
    if (turn := recorder.running_turn()) is None:
        return
    turn = recorder.end_turn(turn, background=event.background_work, text=event.text)
    last = recorder.store.project(turn.project)
    ends = [call.ended or 0 for call in recorder.store.calls_of(turn.id) if call.open_ended]
    is_cheap = snapshots_of(handling.context).watch.works or is_quick(last)
    if is_cheap and max(ends, default=0) > last.began:
        _snapshot(handling, max(ends), QUICK_SECONDS, whole=False)
    _snapshot(handling, time.time())
    _tell_user(handling, turn)
    _wake_dashboards(handling)


def _ended(handling: Handling) -> None:
    if turn := handling.recorder.latest_turn():
        handling.recorder.end_session(turn)
        _snapshot(handling, time.time() if turn.background_until else turn.last_at)
        _wake_dashboards(handling)


def _tell_user(handling: Handling, turn: TurnRow) -> None:
    if not turn.told and (line := messages.line_for_user(handling.context, turn)):
        handling.recorder.store.update(turn, told=True)
        if not handling.context.storage.spool.dashboard_is_open():
            handling.reply.for_user.append(line)


def _tell_agent(handling: Handling) -> None:
    if handling.session.subagent is not None:
        return
    store = handling.recorder.store
    for undo in store.untold_undos(handling.session.id):
        store.update(undo, told=True)
        if news := messages.news_for_agent(handling.context, undo):
            handling.reply.for_agent.append(news)
