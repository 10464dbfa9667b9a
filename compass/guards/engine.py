"""Putting one event to every guard, and merging what they say."""

import time
from collections.abc import Callable, Collection, Iterable
from dataclasses import replace

from compass.base.errors import CompassError
from compass.base.secrets import mask_secrets
from compass.base.text import printable
from compass.config.schema import Strictness
from compass.guards import session_start, throttle
from compass.guards.conditions import reason_to_apply
from compass.guards.definition.levels import level_of, strictest
from compass.guards.definition.rulebook import Guard
from compass.guards.definition.schema import CALL_EVENTS, Condition
from compass.guards.event import Cause, Firing, GuardEvent, GuardOutcome, Outcome
from compass.guards.kinds import queue
from compass.guards.kinds.check import check
from compass.guards.kinds.policy import enforcing_server, mirror_of, policy_faults
from compass.guards.kinds.require import (
    file_shown,
    note_if_requested,
    require,
    serves_a_waiting_guard,
)
from compass.guards.kinds.validate import field_faults
from compass.guards.messages import message_for
from compass.guards.outcome import merge
from compass.guards.run import GuardRun
from compass.guards.state.log import log_crash
from compass.guards.state.observing import observe, observe_for
from compass.model.call import EditFiles, ReadFile
from compass.model.conversation import chat_answer
from compass.store.database import STORAGE_ERRORS

_BEFORE_A_CALL: dict[Strictness, Outcome] = {"warn": "warned", "ask": "asked", "block": "denied"}


def apply_guards(run: GuardRun, only: Collection[str] = ()) -> GuardOutcome:
    event, everyone = run.event, run.book.in_order

    def each(step: Callable[[Guard, GuardRun], None], guards: Iterable[Guard]) -> None:
        for guard in guards:
            if not only or guard.id in only:
                _safely(step, guard, run)

    _observe(run)
    each(observe_for, everyone)
    if _waits_for_tasks(run) or (event.name == "prompt" and chat_answer(event.text)):
        return merge(run)
    each(_judge, run.book.on(event.name))
    if event.name == "start":
        each(session_start.brief, everyone)
        session_start.announce(run)
    if event.name == "prompt":
        each(_remind, everyone)
    if event.name in ("start", "prompt") and not run.dry_run:
        session_start.tell_of_idle_guards(run)
    if event.name == "before":
        each(note_if_requested, everyone)
    return merge(run)


def _observe(run: GuardRun) -> None:
    """Guards can judge a call even where keeping track of it fails."""
    try:
        observe(run)
    except STORAGE_ERRORS:
        raise
    except Exception as crash:
        log_crash(run.context, run.event.session_id, crash)
        run.for_user.append(f"Compass's guards failed to keep track of this session: {crash!r}")


def _waits_for_tasks(run: GuardRun) -> bool:
    """A task that ends wakes the agent. One that outlasts its turn, such as a server, may never."""
    if not run.event.background_work or run.ledger.background_since != run.ledger.prompts:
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
        log_crash(run.context, run.event.session_id, crash)
        enforces = guard.definition.can_enforce and level_of(guard, run.context).level != "warn"
        if step is _judge and enforces and may_change_something(run.event):
            record(
                guard, "ask", "asked", f"it crashed, so it can't check this call: {crash!r}", run
            )
        else:
            _pass_with_error(guard, repr(crash), run)


def may_change_something(event: GuardEvent) -> bool:
    call = event.call
    return event.name == "before" and call is not None and not isinstance(call.action, ReadFile)


def _pass_with_error(guard: Guard, cause: str, run: GuardRun) -> None:
    record(guard, "warn", "error", cause, run)
    run.tell_once(f"{guard.id}/failed", f"Compass guard {guard.id} failed, and so passed: {cause}")


def _judge(guard: Guard, run: GuardRun) -> None:
    definition = guard.definition
    condition = _due(guard, run)
    if condition is None:
        return
    # For a check, `once` limits the runs, since those are what costs.
    if definition.kind == "check" and not throttle.take_once(guard, run):
        return
    cause = _KINDS[definition.kind](guard, run)
    if cause is None:
        _note_file_used(guard, run)
    elif definition.kind == "check" or throttle.take_once(guard, run):
        _fire(guard, condition, cause, run)


def _due(guard: Guard, run: GuardRun) -> Condition | None:
    """The condition by which the guard applies to this event, if it may speak now."""
    definition, event = guard.definition, run.event
    if definition.kind == "check" and not definition.checks:
        return None
    if definition.policy and not enforcing_server(definition.policy, run.tool):
        return None
    condition = None if throttle.has_had_its_once(guard, run) else reason_to_apply(guard, run)
    if condition and event.name == "stop":
        return (
            condition if throttle.may_hold_stop(guard, condition, _level(guard, run), run) else None
        )
    # One verdict a call: advice comes after it, and anything firmer before it.
    if condition and event.name in CALL_EVENTS and CALL_EVENTS.issubset(definition.events):
        return condition if (_level(guard, run) == "warn") == (event.name == "after") else None
    return condition


def _validate(guard: Guard, run: GuardRun) -> Cause | None:
    call, policy = run.event.call, guard.definition.policy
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
    event = run.event.name
    level = "warn" if cause.only_warns else _level(guard, run)
    if event == "before" and level != "warn" and _may_mend_it(guard, condition, run):
        level = "warn"
    if condition.queue:
        if not (lines := queue.claim(condition.queue, run)):
            return
        cause = replace(cause, details=(*cause.details, *(line.strip() for line in lines)))
    with run.editing() as ledger:
        outcome: Outcome | None = "warned"
        if event == "stop":
            outcome = throttle.hold_stop(guard, level, run)
        elif event == "before":
            outcome = _BEFORE_A_CALL[level]
        if outcome is None:
            return
        ledger.tally(guard.id).fired += 1
    reason = message_for(guard, cause, run.tally(guard).fired, run)
    record(guard, level, outcome, reason, run)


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
    if run.event.name == "before":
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
    event = run.event
    reason = mask_secrets(printable(reason))
    firing = Firing(time.time(), event.session_id, guard.id, event.name, level, outcome, reason)
    run.firings.append(firing)
    run.store.record(firing)
    run.log("firing", guard=guard.id, event=event.name, level=level, outcome=outcome, reason=reason)
