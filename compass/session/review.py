"""Recording checks, running those behind the agent, and telling of what they find."""

import hashlib
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import asdict, replace
from functools import partial
from itertools import takewhile
from threading import Thread

from compass.base.state import per_worker
from compass.base.text import counted, one_line
from compass.gate.afterwards import decide_changes
from compass.gate.judging import CheckBehind
from compass.gate.objections import Objection, as_it_ran, objection_to
from compass.holds import messages
from compass.holds.capture import request_of
from compass.model.authors import CommandChanges
from compass.model.conversation import Conversation
from compass.model.effect import Effect
from compass.model.hold import Hold
from compass.model.record import Record
from compass.model.verdict import UNCHECKED, Verdict
from compass.model.write import ProposedWrite
from compass.onlooker import CheckedCall, charge_tokens, log_verdict
from compass.session import changes
from compass.session.handling import Handling
from compass.store.database import STORAGE_ERRORS
from compass.store.history.search import Filter
from compass.store.history.table import History

END_OF_TURN_SECONDS = 3
LONGEST_WAIT_SECONDS = 30  # for a snapshot, and before a push for the model
_MOST_FILES_FOR_RULES = 200  # whose folders are searched for instruction files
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


def start_check(handling: Handling, behind: CheckBehind, record: Record) -> Callable[[], None]:
    """Record the write as unchecked. Gives the work of asking the model, which must be run."""
    call, history = _checked_call(handling, behind.question.write), _history(handling)
    identity = record.session_id, record.key
    done: Future[None] = Future()
    running = _running()
    if running.setdefault(identity, done) is not done:
        return lambda: None

    def check() -> None:
        try:
            if is_due:
                _check(handling, behind, record.key, call)
        finally:
            del running[identity]
            done.set_result(None)

    is_due = False
    with handling.despite_storage(), handling.state.transaction():
        # A call that is delivered again is checked again only if its first check was lost.
        if history.record(record) or handling.state.get(_STARTED + record.key):
            handling.state.set(_STARTED + record.key, asdict(call))
            is_due = True
    return check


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
    context.storage.spool.wake()
    charge_tokens(context, call.session_id, verdict, (time.perf_counter() - started) * 1000)


def _object(handling: Handling, write: ProposedWrite, key: str, verdict: Verdict) -> None:
    objection = objection_to(write, key, verdict, handling.context.settings.undo.enabled)
    handling.state.set(_OBJECTED + key, objection.model_dump(mode="json"))
    # The session may never write again, and may be over already.
    handling.project_notices.tell(_notice_of(handling, objection), about=key)


def _notice_of(handling: Handling, objection: Objection) -> str:
    return messages.for_objection(_as_it_ran(handling, objection).write, objection.verdict)


def _as_it_ran(handling: Handling, objection: Objection) -> Objection:
    earlier = as_it_ran(objection.write, changes.changes_by(handling, objection.call_id))
    return objection.model_copy(update={"write": earlier})


def count_if_unchecked(handling: Handling, record: Record) -> None:
    if record.verdict.reason == UNCHECKED:
        with handling.despite_storage():
            handling.state.set(_UNCHECKED + record.key, record.verdict.rationale)


# What a command really changed


def after_command(handling: Handling) -> None:
    """The hook waits for no snapshot."""
    handling.caller.follow_ups.append(partial(_check_commands, handling, LONGEST_WAIT_SECONDS))


def catch_up(handling: Handling, effect: Effect) -> None:
    """Before a write. A push can't be taken back, so it waits for every check in flight."""
    if not any(target.push for target in effect.targets):
        _check_commands(handling, changes.WAIT_FOR_COMMAND_SECONDS)
        return
    seconds = min(LONGEST_WAIT_SECONDS, (handling.caller.deadline - time.time()) / 4)
    _check_commands(handling, seconds)
    _await_checks(handling, seconds)


def _check_commands(handling: Handling, seconds: float) -> None:
    changes.check_commands(handling, _check_changes_or_tell, seconds)


def _check_changes_or_tell(handling: Handling, done: CommandChanges) -> None:
    try:
        check_changes(handling, done)
    except STORAGE_ERRORS:
        raise
    except Exception as error:  # or each later write would meet it again, and be held for it
        failed = replace(done, why_unknown=f"its check failed with {error!r}")
        handling.notices.tell_once(messages.for_unseen_changes(failed), about="failed changes")


def _await_checks(handling: Handling, seconds: float) -> None:
    own = handling.session.id
    wait([done for (session, _), done in _running().copy().items() if session == own], seconds)


def check_changes(handling: Handling, done: CommandChanges) -> None:
    """A breach is recorded by the time this returns. Any other reading by a model goes on."""
    if done.why_unknown:
        handling.notices.tell_once(messages.for_unseen_changes(done), about="unseen changes")
    if not done.edits:
        return
    outcome = decide_changes(handling.gate, done, _conversation_of(handling, done))
    if outcome is None:
        return
    write, verdict, behind = outcome.write, outcome.decision.verdict, outcome.decision.behind
    record = _record_of_changes(handling, write, verdict, done)
    if behind and handling.caller.has_worker:
        Thread(target=start_check(handling, behind, record), daemon=True).start()
    elif behind:
        start_check(handling, behind, record)()
    elif _history(handling).by_key(record.key) is None:
        with handling.state.transaction():
            log(handling, write, record)
            count_if_unchecked(handling, record)
            if verdict.outcome == "hold":
                _object(handling, write, record.key, verdict)
        handling.context.storage.spool.wake()


def _conversation_of(handling: Handling, done: CommandChanges) -> Conversation:
    """A limit that was stated after the command's turn is not one that it broke."""
    paths = tuple(edit.path for edit in done.edits[:_MOST_FILES_FOR_RULES])
    conversation = handling.with_instructions(handling.main_conversation(), paths)
    turn = handling.recorder.store.turn(done.turn)
    if turn is None or (ended := turn.ended) is None:
        return conversation
    entries = takewhile(lambda entry: (entry.at or 0) <= ended, conversation.entries)
    return replace(conversation, entries=tuple(entries))


def flagged_among(handling: Handling, files: Sequence[str]) -> tuple[str, ...]:
    """Those that a flagged write changed, which the user has neither kept nor undone."""
    flagged: set[str] = set()
    with handling.despite_storage():
        flags = Filter(project=handling.context.workspace.project, flagged=True)
        for flag in _history(handling).page(flags):
            if not (flag.mark or flag.undone):
                flagged.update(flag.paths)
    return tuple(file for file in files if file in flagged)


# The end of a turn


def end_turn(handling: Handling) -> None:
    """Give the turn's checks a moment to finish, and say how many writes got none."""
    give_up = time.monotonic() + END_OF_TURN_SECONDS
    _check_commands(handling, END_OF_TURN_SECONDS)
    _await_checks(handling, give_up - time.monotonic())
    with handling.despite_storage():
        _tell_of_unchecked(handling)


def last_lines(handling: Handling) -> None:
    """After the line about undo, which may have named an objection already."""
    with handling.despite_storage():
        _tell_of_objections(handling)
        if not handling.session.attended:
            _tell_of_refusals(handling)


def _tell_of_objections(handling: Handling) -> None:
    if not handling.session.attended:
        return  # they wait for the project's next session
    has_dashboard = handling.context.storage.spool.dashboard_is_open()
    for objection in sorted(_open_objections(handling), key=_score):
        if not handling.project_notices.withdraw(objection.write.key) or has_dashboard:
            continue
        opening = one_line(objection.verdict.rationale)[:40]
        if not any(opening in line for line in handling.reply.for_user):
            handling.reply.for_user.append(_notice_of(handling, objection))


def _tell_of_refusals(handling: Handling) -> None:
    turn = handling.recorder.latest_turn()
    checks = _history(handling).of_turn(turn.id) if turn else []
    if line := messages.for_refusals(checks, handling.open_holds()):
        handling.notices.tell(line)


def end_session(handling: Handling) -> None:
    with handling.despite_storage():
        _tell_of_unchecked(handling)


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


# The next write


def take_objections(handling: Handling, write: ProposedWrite) -> list[Objection]:
    """Those for which this write is held, the gravest first. No other write will be."""
    key, state = changes.call_key(handling), handling.state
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
    return [_as_it_ran(handling, objection) for objection in sorted(taken, key=_score)]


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


# The history's rows


def record_of(
    handling: Handling, write: ProposedWrite, verdict: Verdict, hold: Hold | None = None
) -> Record:
    """Of the event's own call."""
    record = _record(
        handling, write, verdict, changes.call_key(handling), changes.turn_id(handling)
    )
    latency_ms = max(record.at - handling.caller.started, 0) * 1000
    return replace(record, latency_ms=latency_ms, intervention_id=hold.id if hold else None)


def _record_of_changes(
    handling: Handling, write: ProposedWrite, verdict: Verdict, done: CommandChanges
) -> Record:
    """The command may have a row already, for what it said that it would do."""
    identity = ascii((done.key, [target.name for target in write.effect.targets]))
    key = hashlib.sha256(identity.encode()).hexdigest()[:32]
    return _record(handling, write, verdict, key, done.turn)


def _record(
    handling: Handling, write: ProposedWrite, verdict: Verdict, key: str, turn: str
) -> Record:
    workspace, call = handling.context.workspace, write.call
    names = dict.fromkeys(workspace.shorten(target.name) for target in write.effect.targets)
    return Record(
        key=key,
        at=time.time(),
        session_id=handling.session.id,
        project=workspace.project,
        tool_use_id=call.id,
        tool_name=call.tool,
        target=", ".join(names),
        verdict=verdict,
        operation=write.effect.operation,
        command=write.effect.bare_command,
        request=request_of(write.conversation),
        agent=handling.session.agent,
        turn=turn,
        paths=changes.paths_of(handling, write.effect),
    )


def _checked_call(handling: Handling, write: ProposedWrite) -> CheckedCall:
    session, had_prior_turn = handling.session, write.conversation.agent_before is not None
    return CheckedCall.of(session.agent, session.id, write.call, had_prior_turn)


def log(handling: Handling, write: ProposedWrite, record: Record) -> None:
    context, verdict = handling.context, record.verdict
    history, call = History(context.storage.database), _checked_call(handling, write)
    with handling.despite_storage():
        if history.record(record):
            log_verdict(context, call, verdict, record.key)
        elif first := history.by_key(record.key):  # its worker may have died before the event
            log_verdict(context, call, first.verdict, record.key, unless_logged=True)
        charge_tokens(context, record.session_id, verdict, record.latency_ms)
