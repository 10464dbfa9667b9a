"""Recording checks, running those behind the agent, and telling of what they find."""

import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import asdict, replace

from compass.base.state import per_worker
from compass.base.text import counted, one_line
from compass.gate.judging import CheckBehind, Objection, as_it_ran, objection_to
from compass.holds import messages
from compass.holds.capture import check_on
from compass.model.hold import Hold
from compass.model.verdict import UNCHECKED, Check, Verdict
from compass.model.write import ProposedWrite
from compass.onlooker import CheckedCall, charge_tokens, log_verdict
from compass.session import changes
from compass.session.hook import Hook
from compass.store.history.search import Filter

LONGEST_WAIT_SECONDS = 30  # for a snapshot, and before a push for the model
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


def start_check(hook: Hook, behind: CheckBehind, check: Check) -> Callable[[], None]:
    """Record the write as unchecked. Gives the work of asking the model, which must be run."""
    call, history = _checked_call(hook, behind.question.write), hook.history
    identity = check.session_id, check.key
    done: Future[None] = Future()
    running = _running()
    if running.setdefault(identity, done) is not done:
        return lambda: None

    def ask_model() -> None:
        try:
            if is_due:
                _finish(hook, behind, check.key, call)
        finally:
            del running[identity]
            done.set_result(None)

    is_due = False
    with hook.despite_storage(), hook.state.transaction():
        # A call that is delivered again is checked again only if its first check was lost.
        if history.record(check) or hook.state.get(_STARTED + check.key):
            hook.state.set(_STARTED + check.key, asdict(call))
            is_due = True
    return ask_model


def _finish(hook: Hook, behind: CheckBehind, key: str, call: CheckedCall) -> None:
    context, state = hook.context, hook.state
    started = time.perf_counter()
    verdict = hook.gate.judging.check_behind(behind)
    with state.transaction():
        hook.history.complete(key, verdict)
        if verdict.outcome == "hold":
            object_to(hook, behind.question.write, key, verdict)
        elif verdict.reason == UNCHECKED and state.get(_LATE + key):
            hook.project_notices.tell(_unchecked_line([verdict.rationale]), about=key)
        elif verdict.reason == UNCHECKED:
            state.set(_UNCHECKED + key, verdict.rationale)
        state.delete(_LATE + key)
    # A newer worker takes a check for lost while the old one still finishes it.
    log_verdict(context, call, verdict, key, unless_logged=not state.get(_STARTED + key))
    state.delete(_STARTED + key)
    context.storage.spool.wake()
    charge_tokens(context, call.session_id, verdict, (time.perf_counter() - started) * 1000)


def object_to(hook: Hook, write: ProposedWrite, key: str, verdict: Verdict) -> None:
    objection = objection_to(write, key, verdict, hook.context.settings.undo.enabled)
    hook.state.set(_OBJECTED + key, objection.model_dump(mode="json"))
    # The session may never write again, and may be over already.
    hook.project_notices.tell(_notice_of(hook, objection), about=key)


def _notice_of(hook: Hook, objection: Objection) -> str:
    return messages.for_objection(_as_it_ran(hook, objection).write, objection.verdict)


def _as_it_ran(hook: Hook, objection: Objection) -> Objection:
    earlier = as_it_ran(objection.write, changes.changes_by(hook, objection.call_id))
    return objection.model_copy(update={"write": earlier})


def count_if_unchecked(hook: Hook, check: Check) -> None:
    if check.verdict.reason == UNCHECKED:
        with hook.despite_storage():
            hook.state.set(_UNCHECKED + check.key, check.verdict.rationale)


def await_checks(hook: Hook, seconds: float) -> None:
    own = hook.session.id
    wait([done for (session, _), done in _running().copy().items() if session == own], seconds)


def flagged_among(hook: Hook, files: Sequence[str]) -> tuple[str, ...]:
    """Those that a flagged write changed, which the user has neither kept nor undone."""
    flagged: set[str] = set()
    with hook.despite_storage():
        flags = Filter(project=hook.context.workspace.project, flagged=True)
        for flag in hook.history.page(flags):
            if not (flag.mark or flag.undone):
                flagged.update(flag.paths)
    return tuple(file for file in files if file in flagged)


# The end of a turn


def end_turn(hook: Hook, seconds: float) -> None:
    """Give the turn's checks so long to finish, and say how many writes got none."""
    await_checks(hook, seconds)
    with hook.despite_storage():
        _tell_of_unchecked(hook)


def last_lines(hook: Hook) -> None:
    """After the line about undo, which may have named an objection already."""
    with hook.despite_storage():
        _tell_of_objections(hook)
        if not hook.session.attended:
            _tell_of_refusals(hook)


def _tell_of_objections(hook: Hook) -> None:
    if not hook.session.attended:
        return  # they wait for the project's next session
    has_dashboard = hook.context.storage.spool.dashboard_is_open()
    for objection in sorted(_open_objections(hook), key=_score):
        if not hook.project_notices.withdraw(objection.write.key) or has_dashboard:
            continue
        opening = one_line(objection.verdict.rationale)[:40]
        if not any(opening in line for line in hook.reply.for_user):
            hook.reply.for_user.append(_notice_of(hook, objection))


def _tell_of_refusals(hook: Hook) -> None:
    turn = hook.recorder.latest_turn()
    checks = hook.history.of_turn(turn.id) if turn else []
    if line := messages.for_refusals(checks, hook.open_holds()):
        hook.notices.tell(line)


def end_session(hook: Hook) -> None:
    with hook.despite_storage():
        _tell_of_unchecked(hook)


def _tell_of_unchecked(hook: Hook) -> None:
    state = hook.state
    for name in state.items(_STARTED):
        key = name.removeprefix(_STARTED)
        if (hook.session.id, key) in _running():
            state.set(_LATE + key, True)
        elif call := state.get(name):
            _close_lost(hook, key, CheckedCall(**call))
    if causes := state.items(_UNCHECKED):
        hook.notices.tell(_unchecked_line(list(causes.values())))
        for name in causes:
            state.delete(name)


def _unchecked_line(causes: Sequence[str]) -> str:
    why = " ".join(list(dict.fromkeys(causes))[:2])
    return f"{counted(len(causes), 'write')} went unchecked. {why} See `compass log`."


def _close_lost(hook: Hook, key: str, call: CheckedCall) -> None:
    history = hook.history
    history.complete(key, Verdict("skip", UNCHECKED, rationale=LOST, behind=True))
    if check := history.by_key(key):
        log_verdict(hook.context, call, check.verdict, key, unless_logged=True)
        if check.verdict.rationale == LOST:
            hook.state.set(_UNCHECKED + key, LOST)
    hook.state.delete(_STARTED + key)


# The next write


def take_objections(hook: Hook, write: ProposedWrite) -> list[Objection]:
    """Those for which this write is held, the gravest first. No other write will be."""
    key, state = changes.call_key(hook), hook.state
    if not _open_objections(hook, key):
        return []
    taken = []
    with state.transaction():
        for objection in _open_objections(hook, key):
            earlier = objection.write.key
            if earlier == key:  # this very call, delivered again
                continue
            hook.project_notices.withdraw(earlier)
            if _stands(hook, objection, write):
                objection.held_write = key
                state.set(_OBJECTED + earlier, objection.model_dump(mode="json"))
                taken.append(objection)
            else:
                state.delete(_OBJECTED + earlier)
    return [_as_it_ran(hook, objection) for objection in sorted(taken, key=_score)]


def _open_objections(hook: Hook, own_key: str = "") -> list[Objection]:
    """Those that have held no write, or only the one with this key."""
    stored = hook.state.items(_OBJECTED).values()
    return [Objection(**each) for each in stored if each["held_write"] in ("", own_key)]


def _score(objection: Objection) -> float:
    return objection.verdict.score or 0


def _stands(hook: Hook, objection: Objection, write: ProposedWrite) -> bool:
    """False if the earlier write never ran, or the user has dealt with it since."""
    calls = (past for past in write.conversation.calls if past.call.id == objection.call_id)
    if objection.call_id and any(past.succeeded is False and past.call.edits for past in calls):
        return False
    if hook.gate.memory.is_accepted(objection.turn, objection.verdict):
        return False
    check = hook.history.by_key(objection.write.key)
    return check is None or not (check.undone or check.mark == "wrong")


# The history's rows


def check_of(hook: Hook, write: ProposedWrite, verdict: Verdict, hold: Hold | None = None) -> Check:
    """Of the event's own call."""
    check = new_check(hook, write, verdict, changes.call_key(hook), changes.turn_id(hook))
    latency_ms = max(check.at - hook.caller.started, 0) * 1000
    return replace(check, latency_ms=latency_ms, intervention_id=hold.id if hold else None)


def new_check(hook: Hook, write: ProposedWrite, verdict: Verdict, key: str, turn: str) -> Check:
    check = check_on(write, verdict, key, time.time(), hook.session.id)
    paths = changes.paths_of(hook, write.effect)
    return replace(check, agent=hook.session.agent, turn=turn, paths=paths)


def _checked_call(hook: Hook, write: ProposedWrite) -> CheckedCall:
    session, had_prior_turn = hook.session, write.conversation.agent_before is not None
    return CheckedCall.of(session.agent, session.id, write.call, had_prior_turn)


def log(hook: Hook, write: ProposedWrite, check: Check) -> None:
    context, verdict = hook.context, check.verdict
    history, call = hook.history, _checked_call(hook, write)
    with hook.despite_storage():
        if history.record(check):
            log_verdict(context, call, verdict, check.key)
        elif first := history.by_key(check.key):  # its worker may have died before the event
            log_verdict(context, call, first.verdict, check.key, unless_logged=True)
        charge_tokens(context, check.session_id, verdict, check.latency_ms)
