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
from compass.guards.event import Cause, Firing, GuardOutcome, Outcome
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
from compass.guards.state.store import STORAGE_FAILURES
from compass.model.call_format import FILE_TOOLS
from compass.model.conversation import chat_answer

_BEFORE_A_CALL: dict[Strictness, Outcome] = {"warn": "warned", "ask": "asked", "block": "denied"}


def apply_guards(scene: GuardRun, only: Collection[str] = ()) -> GuardOutcome:
    event, everyone = scene.event, scene.book.in_order

    def each(step: Callable[[Guard, GuardRun], None], guards: Iterable[Guard]) -> None:
        for guard in guards:
            if not only or guard.id in only:
                _safely(step, guard, scene)

    observe(scene)
    each(observe_for, everyone)
    if event.background_work or (event.name == "prompt" and chat_answer(event.text)):
        return GuardOutcome()
    each(_judge, scene.book.on(event.name))
    if event.name == "start":
        each(session_start.brief, everyone)
        session_start.announce(scene)
    if event.name == "prompt":
        each(_remind, everyone)
    if event.name in ("start", "prompt") and not scene.dry_run:
        session_start.tell_of_idle_guards(scene)
    if event.name == "before":
        each(note_if_requested, everyone)
    return merge(scene)


def _safely(step: Callable[[Guard, GuardRun], None], guard: Guard, scene: GuardRun) -> None:
    """A guard that crashes passes. The user hears of it once a session."""
    if not guard.trusted and scene.seconds_left < 0:
        return
    try:
        step(guard, scene)
    except STORAGE_FAILURES:
        raise
    except Exception as error:
        cause = str(error)
        if not isinstance(error, CompassError | OSError):
            cause = repr(error)
            log_crash(scene.context, scene.event.session_id, error)
        record(guard, "warn", "error", cause, scene)
        if scene.session_notes.change(f"{guard.id}/failed", True):
            scene.for_user.append(f"Compass guard {guard.id} failed, and so passed: {cause}")


def _judge(guard: Guard, scene: GuardRun) -> None:
    rule, event = guard.rule, scene.event
    if rule.kind == "check" and not rule.checks:
        return
    if rule.policy and not enforcing_server(rule.policy, scene.tool):
        return
    condition = None if throttle.has_had_its_once(guard, scene) else reason_to_apply(guard, scene)
    if condition is None:
        return
    if event.name == "stop" and not throttle.may_hold_stop(
        guard, condition, _level(guard, scene), scene
    ):
        return
    # One verdict a call: advice comes after it, and anything firmer before it.
    sees_call_twice = event.name in CALL_EVENTS and CALL_EVENTS.issubset(rule.events)
    if sees_call_twice and (_level(guard, scene) == "warn") != (event.name == "after"):
        return
    # For a check, `once` limits the runs, since those are what costs.
    if rule.kind == "check" and not throttle.take_once(guard, scene):
        return
    finding = _KINDS[rule.kind](guard, scene)
    if finding is None:
        _note_file_used(guard, scene)
    elif rule.kind == "check" or throttle.take_once(guard, scene):
        _fire(guard, condition, finding, scene)


def _validate(guard: Guard, scene: GuardRun) -> Cause | None:
    call, policy = scene.event.call, guard.rule.policy
    if call is None:
        return None
    faults = list(field_faults(guard.rule.fields, call.arguments))
    if policy and (mirror := mirror_of(guard, enforcing_server(policy, scene.tool), scene)):
        faults += policy_faults(policy, mirror, call.arguments)
    return Cause(tuple(dict.fromkeys(faults))) if faults else None


_KINDS: dict[str, Callable[[Guard, GuardRun], Cause | None]] = {
    "match": lambda guard, scene: Cause(),
    "require": require,
    "validate": _validate,
    "check": check,
}


def _level(guard: Guard, scene: GuardRun) -> Strictness:
    """The level of its next firing."""
    levels = [level_of(guard, scene.context).level]
    escalation, policy = guard.rule.escalate, guard.rule.policy
    if escalation and escalation.level and scene.tally(guard).fired + 1 >= escalation.start:
        levels.append(escalation.level)
    if policy and (mirror := mirror_of(guard, enforcing_server(policy, scene.tool), scene)):
        levels.append(mirror.strictness)
    return strictest(*levels)


def _fire(guard: Guard, condition: Condition, finding: Cause, scene: GuardRun) -> None:
    event = scene.event.name
    level = "warn" if finding.only_warns else _level(guard, scene)
    if event == "before" and level != "warn" and _may_mend_it(guard, condition, scene):
        level = "warn"
    if condition.queue:
        if not (lines := queue.claim(condition.queue, scene)):
            return
        finding = replace(finding, details=(*finding.details, *(line.strip() for line in lines)))
    with scene.editing() as ledger:
        outcome: Outcome | None = "warned"
        if event == "stop":
            outcome = throttle.hold_stop(guard, level, scene)
        elif event == "before":
            outcome = _BEFORE_A_CALL[level]
        if outcome is None:
            return
        ledger.tally(guard.id).fired += 1
    reason = message_for(guard, finding, scene.tally(guard).fired, scene)
    record(guard, level, outcome, reason, scene)


def _may_mend_it(guard: Guard, condition: Condition, scene: GuardRun) -> bool:
    """A check on every call would otherwise refuse the very edit that makes it pass."""
    if guard.rule.kind != "check" or condition.is_about_a_call:
        return False
    return scene.tool in (*FILE_TOOLS, "Read") or serves_a_waiting_guard(guard, scene)


def _note_file_used(guard: Guard, scene: GuardRun) -> None:
    if scene.event.name == "before":
        for path in filter(None, (file_shown(evidence, scene) for evidence in guard.rule.any)):
            reason = f"used {scene.workspace.shorten(path)}"
            record(guard, _level(guard, scene), "passed", reason, scene)


def _remind(guard: Guard, scene: GuardRun) -> None:
    if not (guard.rule.remind and scene.tally(guard).reminder):
        return
    with scene.editing() as ledger:
        tally = ledger.tally(guard.id)
        failures, tally.reminder = tally.reminder, []
    if failures:
        finding = Cause(tuple(failures), message=guard.rule.remind)
        record(guard, "warn", "warned", message_for(guard, finding, tally.fired, scene), scene)


def record(guard: Guard, level: Strictness, outcome: Outcome, reason: str, scene: GuardRun) -> None:
    event = scene.event
    reason = mask_secrets(printable(reason))
    firing = Firing(time.time(), event.session_id, guard.id, event.name, level, outcome, reason)
    scene.firings.append(firing)
    scene.store.record(firing)
    scene.log(
        "firing", guard=guard.id, event=event.name, level=level, outcome=outcome, reason=reason
    )
