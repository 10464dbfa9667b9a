"""Checks behind the agent: running them, and what the user and the next write hear of them."""

import time
from collections.abc import Sequence
from concurrent.futures import Future, wait
from dataclasses import asdict

from compass.base.state import per_worker
from compass.base.text import counted
from compass.gate.judging import CheckBehind
from compass.gate.objections import Objection, objection_to
from compass.holds import messages
from compass.model.verdict import UNCHECKED, Verdict
from compass.model.write import ProposedWrite
from compass.onlooker.events import CheckedCall, log_verdict
from compass.onlooker.governor import charge_tokens
from compass.session import records
from compass.session.changes import call_key
from compass.session.handling import Handling
from compass.store.history.table import History

END_OF_TURN_SECONDS = 3
LOST = "Compass was stopped before the model answered."

# Keys of the session's state, each followed by the write's key in the history.
_STARTED = "behind:started:"
_LATE = "behind:late:"  # its turn ended first
_OBJECTED = "behind:objected:"
_UNCHECKED = "behind:unchecked:"  # with the cause, until the user is told


@per_worker
def _running() -> dict[tuple[str, str], Future[None]]:
    """Checks by session and key. One that was started, and is not here, is lost."""
    return {}


def start_check(handling: Handling, behind: CheckBehind, unchecked: Verdict) -> None:
    """Record the write as unchecked, and ask the model once the agent has its reply."""
    write = behind.question.write
    record = records.record_of(handling, write, unchecked)
    call, history = records.checked_call(handling, write), _history(handling)
    identity = record.session_id, record.key
    done: Future[None] = Future()
    running = _running()
    if running.setdefault(identity, done) is not done:
        return

    def check() -> None:
        try:
            if is_due:
                _check(handling, behind, record.key, call)
        finally:
            del running[identity]
            done.set_result(None)

    is_due = False
    handling.caller.follow_ups.append(check)
    with handling.despite_storage(), handling.state.transaction():
        # A call that is delivered again is checked again only if its first check was lost.
        if history.record(record) or handling.state.get(_STARTED + record.key):
            handling.state.set(_STARTED + record.key, asdict(call))
            is_due = True


def _check(handling: Handling, behind: CheckBehind, key: str, call: CheckedCall) -> None:
    context, state = handling.context, handling.state
    started = time.perf_counter()
    verdict = handling.gate.judging.check_behind(behind)
    with state.transaction():
        _history(handling).complete(key, verdict)
        if verdict.outcome == "hold":
            _object(handling, behind.question.write, key, verdict)
        elif verdict.reason == UNCHECKED and state.get(_LATE + key):
            handling.project_notices.tell(_unchecked_line([verdict.rationale]), about=key)
        elif verdict.reason == UNCHECKED:
            state.set(_UNCHECKED + key, verdict.rationale)
        state.delete(_LATE + key)
    # A newer worker takes a check for lost while the old one still finishes it.
    log_verdict(context, call, verdict, key, unless_logged=not state.get(_STARTED + key))
    state.delete(_STARTED + key)
    context.storage.spool.ring()
    charge_tokens(context, call.session_id, verdict, (time.perf_counter() - started) * 1000)


def _object(handling: Handling, write: ProposedWrite, key: str, verdict: Verdict) -> None:
    objection = objection_to(write, key, verdict, handling.context.settings.undo.enabled)
    handling.state.set(_OBJECTED + key, objection.model_dump(mode="json"))
    # The session may never write again, and may be over already.
    notice = messages.for_objection(objection.write, objection.verdict)
    handling.project_notices.tell(notice, about=key)


def count_if_unchecked(handling: Handling, write: ProposedWrite, verdict: Verdict) -> None:
    if verdict.reason == UNCHECKED:
        with handling.despite_storage():
            handling.state.set(_UNCHECKED + call_key(handling), verdict.rationale)


def end_turn(handling: Handling) -> None:
    """Give the turn's checks a moment to finish, and say how many writes got none."""
    session_id = handling.session.id
    running = [done for (session, _), done in _running().copy().items() if session == session_id]
    wait(running, END_OF_TURN_SECONDS)
    with handling.despite_storage():
        _tell_of_unchecked(handling)
        objections = _open_objections(handling)
        # The undo line names the gravest, unless a dashboard shows it.
        if objections and handling.session.attended and handling.context.settings.undo.enabled:
            gravest = min(objections, key=_score)
            if not _is_from_earlier_turn(handling, gravest):
                handling.project_notices.withdraw(gravest.write.key)


def end_session(handling: Handling) -> None:
    with handling.despite_storage():
        _tell_of_unchecked(handling)


def _is_from_earlier_turn(handling: Handling, objection: Objection) -> bool:
    return objection.turn != handling.main_conversation().turn_id


def _tell_of_unchecked(handling: Handling) -> None:
    state = handling.state
    for name in state.items(_STARTED):
        key = name.removeprefix(_STARTED)
        if (handling.session.id, key) in _running():
            state.set(_LATE + key, True)
        elif call := state.get(name):
            _close_lost(handling, key, CheckedCall(**call))
    if causes := state.items(_UNCHECKED):
        handling.notices.tell(_unchecked_line(list(causes.values())))
        for name in causes:
            state.delete(name)


def _unchecked_line(causes: Sequence[str]) -> str:
    why = " ".join(list(dict.fromkeys(causes))[:2])
    return f"{counted(len(causes), 'write')} went unchecked. {why} See `compass log`."


def _close_lost(handling: Handling, key: str, call: CheckedCall) -> None:
    history = _history(handling)
    history.complete(key, Verdict("skip", UNCHECKED, rationale=LOST, behind=True))
    if record := history.by_key(key):
        log_verdict(handling.context, call, record.verdict, key, unless_logged=True)
        if record.verdict.rationale == LOST:
            handling.state.set(_UNCHECKED + key, LOST)
    handling.state.delete(_STARTED + key)


def take_objections(handling: Handling, write: ProposedWrite) -> list[Objection]:
    """Those for which this write is held, the gravest first. No other write will be."""
    key, state = call_key(handling), handling.state
    if not _open_objections(handling, key):
        return []
    taken = []
    with state.transaction():
        for objection in _open_objections(handling, key):
            earlier = objection.write.key
            if earlier == key:  # this very call, delivered again
                continue
            handling.project_notices.withdraw(earlier)
            if _stands(handling, objection, write):
                objection.held_write = key
                state.set(_OBJECTED + earlier, objection.model_dump(mode="json"))
                taken.append(objection)
            else:
                state.delete(_OBJECTED + earlier)
    return sorted(taken, key=_score)


def _open_objections(handling: Handling, own_key: str = "") -> list[Objection]:
    """Those that have held no write, or only the one with this key."""
    stored = handling.state.items(_OBJECTED).values()
    return [Objection(**each) for each in stored if each["held_write"] in ("", own_key)]


def _score(objection: Objection) -> float:
    return objection.verdict.score or 0


def _stands(handling: Handling, objection: Objection, write: ProposedWrite) -> bool:
    """False if the earlier write never ran, or the user has dealt with it since."""
    calls = (past for past in write.conversation.calls if past.call.id == objection.call_id)
    if objection.call_id and any(past.succeeded is False and past.call.edits for past in calls):
        return False
    if handling.gate.memory.is_accepted(objection.turn, objection.verdict):
        return False
    record = _history(handling).by_key(objection.write.key)
    return record is None or not (record.undone or record.mark == "wrong")


def _history(handling: Handling) -> History:
    return History(handling.context.storage.database)
