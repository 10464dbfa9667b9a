"""Putting one event to every guard."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.base.text import printable
from compass.config.schema import Strictness
from compass.guards.conditions import claim_lines, reason_to_apply
from compass.guards.definition.rulebook import Guard, level_of, strictest
from compass.guards.definition.schema import CALL_EVENTS, MAX_RETRIES, Condition
from compass.guards.kinds.check import check
from compass.guards.kinds.require import (
    file_shown,
    note_if_requested,
    require,
    serves_a_waiting_guard,
)
from compass.guards.kinds.validate import enforcing_server, field_faults, mirror_of, policy_faults
from compass.guards.messages import merge, message_for
from compass.guards.observing import announce, brief, observe, observe_for, tell_of_idle_guards
from compass.guards.results import Cause, Firing, GuardOutcome, Outcome
from compass.guards.run import GuardRun
from compass.guards.store import log_crash
from compass.model.call import EditFiles, ReadFile
from compass.model.conversation import chat_answer
from compass.model.event import BeforeCall, Event, Stopped
from compass.store.database import STORAGE_ERRORS

_BEFORE_A_CALL: dict[Strictness, Outcome] = {"warn": "warned", "ask": "asked", "block": "denied"}

_WARNED_AT_STOP = "warned at stop"


def apply_guards(run: GuardRun, only: Collection[str] = ()) -> GuardOutcome:
    moment, everyone = run.moment, run.book.in_order

    def each(step: Callable[[Guard, GuardRun], None], guards: Iterable[Guard]) -> None:
        for guard in guards:
            if not only or guard.id in only:
                _safely(step, guard, run)

    _observe(run)
    each(observe_for, everyone)
    if _waits_for_tasks(run) or (moment == "prompt" and chat_answer(run.text)):
        return merge(run)
    each(_judge, run.book.on(moment))
    if moment == "start":
        each(brief, everyone)
        announce(run)
    if moment == "prompt":
        each(_remind, everyone)
    if moment in ("start", "prompt") and not run.dry_run:
        tell_of_idle_guards(run)
    if moment == "before":
        each(note_if_requested, everyone)
    return merge(run)


def _observe(run: GuardRun) -> None:
    """Guards can judge a call even where keeping track of it fails."""
    try:
        observe(run)
    except STORAGE_ERRORS:
        raise
    except Exception as crash:
        log_crash(run.context, run.session_id, crash)
        run.for_user.append(f"Compass's guards failed to keep track of this session: {crash!r}")


def _waits_for_tasks(run: GuardRun) -> bool:
    """A task that ends wakes the agent. One that outlasts its turn, such as a server, may never."""
    if not isinstance(run.event, Stopped) or run.ledger.background != "of this turn":
        return False
    waiting = [guard.id for guard in run.book.on("stop")]
    if waiting and run.ledger.writes:
        until = "until the background tasks or the next turn end"
        run.tell_once("waited for tasks", f"Compass guards wait {until}: {', '.join(waiting)}.")
    return True


def _safely(step: Callable[[Guard, GuardRun], None], guard: Guard, run: GuardRun) -> None:
    """A guard that can't be run passes. One that Compass itself trips over asks instead."""
    if not guard.trusted and run.seconds_left < 0:
        run.tell_of_limit("ran out of time, and left out the project's untrusted ones")
        return
    try:
        step(guard, run)
    except OSError as error:  # of a guard's own file; were it the storage's, recording it fails too
        _pass_with_error(guard, str(error), run)
    except STORAGE_ERRORS:
        raise
    except CompassError as error:
        _pass_with_error(guard, str(error), run)
    except Exception as crash:
        log_crash(run.context, run.session_id, crash)
        if step is _judge and _enforces(guard, run) and may_change_something(run.event):
            reason = f"it crashed, so it can't check this call: {crash!r}"
            record(guard, "ask", "asked", reason, run)
        else:
            _pass_with_error(guard, repr(crash), run)


def _enforces(guard: Guard, run: GuardRun) -> bool:
    return guard.definition.can_enforce and level_of(guard, run.context).level != "warn"


def may_change_something(event: Event) -> bool:
    return isinstance(event, BeforeCall) and not isinstance(event.call.action, ReadFile)


def _pass_with_error(guard: Guard, cause: str, run: GuardRun) -> None:
    record(guard, "warn", "error", cause, run)
    run.tell_once(f"{guard.id}/failed", f"Compass guard {guard.id} failed, and so passed: {cause}")


def _judge(guard: Guard, run: GuardRun) -> None:
    definition = guard.definition
    condition = _due(guard, run)
    if condition is None:
        return
    # For a check, `once` limits the runs, since those are what costs.
    if definition.kind == "check" and not _take_once(guard, run):
        return
    cause = _KINDS[definition.kind](guard, run)
    if cause is None:
        _note_file_used(guard, run)
    elif definition.kind == "check" or _take_once(guard, run):
        _fire(guard, condition, cause, run)


def _due(guard: Guard, run: GuardRun) -> Condition | None:
    """The condition by which the guard applies to this event, if it may speak now."""
    definition = guard.definition
    if definition.kind == "check" and not definition.checks:
        return None
    if definition.policy and not enforcing_server(definition.policy, run.tool):
        return None
    condition = None if _has_had_its_once(guard, run) else reason_to_apply(guard, run)
    return condition if condition and _may_speak(guard, condition, run) else None


def _may_speak(guard: Guard, condition: Condition, run: GuardRun) -> bool:
    if run.moment == "stop":
        return _may_hold_stop(guard, condition, _level(guard, run), run)
    # One verdict a call: advice comes after it, and anything firmer before it.
    if run.moment in CALL_EVENTS and CALL_EVENTS.issubset(guard.definition.events):
        return (_level(guard, run) == "warn") == (run.moment == "after")
    return True


def _validate(guard: Guard, run: GuardRun) -> Cause | None:
    call, policy = run.call, guard.definition.policy
    if call is None:
        return None
    faults = [
        f for view in run.matched for f in field_faults(guard.definition.fields, view.arguments)
    ]
    if policy and (mirror := mirror_of(guard, enforcing_server(policy, run.tool), run)):
        faults += policy_faults(policy, mirror, call.arguments)
    return Cause(tuple(dict.fromkeys(faults))) if faults else None


_KINDS: dict[str, Callable[[Guard, GuardRun], Cause | None]] = {
    "match": lambda guard, run: Cause(),
    "require": require,
    "validate": _validate,
    "check": check,
}


def _level(guard: Guard, run: GuardRun) -> Strictness:
    """The level of its next firing."""
    levels = [level_of(guard, run.context).level]
    escalation, policy = guard.definition.escalate, guard.definition.policy
    if escalation and escalation.level and run.tally(guard).fired + 1 >= escalation.start:
        levels.append(escalation.level)
    if policy and (mirror := mirror_of(guard, enforcing_server(policy, run.tool), run)):
        levels.append(mirror.strictness)
    return strictest(*levels)


def _fire(guard: Guard, condition: Condition, cause: Cause, run: GuardRun) -> None:
    level = "warn" if cause.only_warns else _level(guard, run)
    if run.moment == "before" and level != "warn" and _may_mend_it(guard, condition, run):
        level = "warn"
    if condition.queue:
        if not (lines := claim_lines(condition.queue, run)):
            return
        cause = replace(cause, details=(*cause.details, *(line.strip() for line in lines)))
    if outcome := _count_firing(guard, level, run):
        record(guard, level, outcome, message_for(guard, cause, run.tally(guard).fired, run), run)


def _count_firing(guard: Guard, level: Strictness, run: GuardRun) -> Outcome | None:
    """None where the guard may not hold this stop after all."""
    with run.editing() as ledger:
        outcome: Outcome | None = _BEFORE_A_CALL[level] if run.moment == "before" else "warned"
        if run.moment == "stop":
            outcome = _hold_stop(guard, level, run)
        ledger.tally(guard.id).fired += outcome is not None
    return outcome


def _may_mend_it(guard: Guard, condition: Condition, run: GuardRun) -> bool:
    """A check on every call would otherwise refuse the very edit that makes it pass."""
    if guard.definition.kind != "check" or condition.is_about_a_call:
        return False
    return (
        isinstance(run.action, EditFiles)
        or bool(run.files_read)
        or serves_a_waiting_guard(guard, run)
    )


def _note_file_used(guard: Guard, run: GuardRun) -> None:
    if run.moment == "before":
        for path in filter(
            None, (file_shown(requirement, run) for requirement in guard.definition.any)
        ):
            reason = f"used {run.workspace.shorten(path)}"
            record(guard, _level(guard, run), "passed", reason, run)


def _remind(guard: Guard, run: GuardRun) -> None:
    if not (guard.definition.remind and run.tally(guard).reminder):
        return
    with run.editing() as ledger:
        tally = ledger.tally(guard.id)
        failures, tally.reminder = tally.reminder, []
    if failures:
        cause = Cause(tuple(failures), message=guard.definition.remind)
        record(guard, "warn", "warned", message_for(guard, cause, tally.fired, run), run)


def record(guard: Guard, level: Strictness, outcome: Outcome, reason: str, run: GuardRun) -> None:
    reason = mask_secrets(printable(reason))
    firing = Firing(time.time(), run.session_id, guard.id, run.moment, level, outcome, reason)
    run.firings.append(firing)
    run.store.record(firing)
    run.log("firing", guard=guard.id, event=run.moment, level=level, outcome=outcome, reason=reason)


# How often a guard may fire. These rules are what keeps the agent out of loops.


def _has_had_its_once(guard: Guard, run: GuardRun) -> bool:
    event = run.moment
    match guard.definition.once:
        case "turn":
            return event in run.tally(guard).done_this_turn
        case "session":
            return event in run.tally(guard).done
        case "project":
            return bool(run.store.project_notes.get(f"{guard.id}/once {event}"))
    return False


def _take_once(guard: Guard, run: GuardRun) -> bool:
    """True for only one of the calls that race for it."""
    if guard.definition.once is None:
        return True
    event = run.moment
    with run.editing() as ledger:
        if _has_had_its_once(guard, run):
            return False
        tally = ledger.tally(guard.id)
        if guard.definition.once == "project":
            run.store.project_notes.set(f"{guard.id}/once {event}", True)
        else:
            done = tally.done if guard.definition.once == "session" else tally.done_this_turn
            done.append(event)
    return True


def _may_hold_stop(guard: Guard, condition: Condition, level: Strictness, run: GuardRun) -> bool:
    """Stop fires after every reply, also after one that only answered a question."""
    if not (run.ledger.writes or condition.changed or condition.skill):
        return False
    tally = run.tally(guard)
    if tally.rests_at == run.ledger.writes:
        return False
    if level == "warn" and _WARNED_AT_STOP in tally.done:
        return False
    return level == "block" or not (run.is_continuing or tally.holds)


def _hold_stop(guard: Guard, level: Strictness, run: GuardRun) -> Outcome | None:
    """Count a refused stop. Call it while editing the ledger."""
    tally, continuing = run.tally(guard), run.is_continuing
    if tally.rests_at is not None and not continuing:
        tally.holds, tally.rests_at = 0, None  # a turn that no prompt started
    if level == "block":
        if max(tally.holds, continuing) >= min(guard.definition.retries, MAX_RETRIES):
            tally.rests_at = run.ledger.writes
            return "released"
    elif continuing or (level == "warn" and _WARNED_AT_STOP in tally.done):
        return None
    elif level == "warn":
        tally.done.append(_WARNED_AT_STOP)
    else:
        tally.rests_at = run.ledger.writes
    tally.holds += 1
    return "continued"
