"""Before a call: earlier holds first, then the gate."""

import hashlib
import time
from dataclasses import replace

from compass.base.errors import CompassError
from compass.gate.gate import Screening
from compass.gate.live import charge_tokens
from compass.holds.capture import request_of
from compass.holds.overlap import repeats, touches
from compass.model.effect import Effect, Target
from compass.model.event import BeforeCall
from compass.model.hold import Hold
from compass.model.record import Record
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.onlooker.events import log_verdict
from compass.session import holding
from compass.session.guards import GuardOutcome
from compass.session.handling import Handling
from compass.store.history.table import History


def before_call(handling: Handling, event: BeforeCall, guards: GuardOutcome | None) -> None:
    level = guards.level if guards else None
    screening = _screen(handling, event)
    if screening is None and level not in ("ask", "block"):
        return
    effect = screening.effect if screening else _guarded_effect(handling, guards)
    write = handling.gate.propose(handling.call, effect, handling.conversation(effect))
    if guards and level == "block":
        handling.reply.hold("deny", guards.reason)
        _log(handling, write, Verdict("hold", "guard", rationale=guards.reason))
        return
    guard_ids = list(guards.guard_ids) if guards and level == "ask" else []
    if _meets_earlier_hold(handling, write, screening.hold if screening else None, guard_ids):
        return

    verdict = _judge(handling, write, screening, guards)
    strictness = handling.context.settings.strictness
    if guards and level == "ask":
        if verdict.outcome != "hold" or strictness == "warn":
            strictness = "ask"
        verdict = _with_guard_reason(verdict, guards.reason)
    if verdict.outcome != "hold":
        _log(handling, write, verdict)
        return
    hold = holding.new_hold(handling, write, verdict, _check_key(handling, write), guard_ids)
    _log(handling, write, verdict, hold)
    holding.hold_write(handling, hold, strictness)


def _screen(handling: Handling, event: BeforeCall) -> Screening | None:
    if event.malformed:
        raise CompassError(event.malformed)
    if not (cause := event.over_limit):
        return handling.gate.screen(event.call)
    target = Target(event.call.path or f"tool:{event.call.tool}", "opaque")
    effect = Effect("write", (target,), "write", over_limit=cause)
    return Screening(effect, Verdict("hold", "over_limit", rationale=cause))


def _guarded_effect(handling: Handling, guards: GuardOutcome | None) -> Effect:
    """For a call that only a guard objects to."""
    names = ",".join(guards.guard_ids) if guards else ""
    return Effect("write", (Target(f"{handling.call.tool}:guard:{names}", "opaque"),), "call")


def _meets_earlier_hold(
    handling: Handling, write: ProposedWrite, objection: Verdict | None, guard_ids: list[str]
) -> bool:
    """Apply what is pending, cancelled or granted for these targets. True if that settles it."""
    for problem in handling.context.storage.spool.scan(handling.session.id)[1]:
        handling.tell_once(problem)
    call, related = handling.call, []
    for hold in handling.open_holds():
        if hold.call.id == call.id and holding.resume(handling, hold):
            return True
        if hold.status == "closed" and hold.call.subagent == call.subagent:
            handling.tell_agent(hold)
        elif touches(write.effect, hold):
            related.append(hold)
    for hold in related:
        if hold.resolution == "cancel" and not write.impact.scratch:
            _log(handling, write, _repeat_of(hold, "cancelled"), hold)
            holding.refuse(handling, hold)
            return True
    # An answer can't lift an objection that the user was not shown. This call gets its own hold.
    related = [
        hold
        for hold in related
        if set(guard_ids) <= set(hold.guards)
        and (objection is None or objection.reason == hold.verdict.reason)
    ]
    for hold in related:
        if hold.awaits_answer and (not write.impact.scratch or hold.impact.scratch):
            _log(handling, write, _repeat_of(hold, "pending"), hold)
            holding.hold_again(handling, write, hold)
            return True
    for hold in related:
        is_repeat = repeats(call, handling.call.digest(), write.effect, hold)
        if is_repeat and holding.claim_grant(handling, hold):
            _log(handling, write, Verdict("pass", "granted"), hold)
            return True
    return False


def _repeat_of(hold: Hold, reason: str) -> Verdict:
    return Verdict("hold", reason, concern=hold.verdict.concern, rationale=hold.verdict.rationale)


def _judge(
    handling: Handling,
    write: ProposedWrite,
    screening: Screening | None,
    guards: GuardOutcome | None,
) -> Verdict:
    if screening and screening.hold:
        return screening.hold
    if screening is None or (guards and guards.requested):
        return Verdict("pass", "guard")
    # Two backends may each be tried, and each may retry once.
    with handling.caller.hurrying(
        4 * handling.context.settings.evaluator.sample_timeout_seconds + 60
    ):
        verdict = handling.gate.decide(write)
    handling.reply.for_user += handling.gate.failover.notices
    return verdict


def _with_guard_reason(verdict: Verdict, reason: str) -> Verdict:
    if verdict.outcome == "hold":
        return replace(verdict, rationale=f"{verdict.rationale} {reason}")
    return Verdict("hold", "guard", rationale=reason, sent=verdict.sent, tokens=verdict.tokens)


def _check_key(handling: Handling, write: ProposedWrite) -> str:
    call = handling.call
    call_id = call.id or handling.caller.started
    identity = ascii((handling.session.id, write.conversation.turn_id, call_id, call.digest()))
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _log(
    handling: Handling, write: ProposedWrite, verdict: Verdict, hold: Hold | None = None
) -> None:
    context, call, session_id = handling.context, handling.call, handling.session.id
    names = dict.fromkeys(context.workspace.shorten(t.name) for t in write.effect.targets)
    now = time.time()
    check = Record(
        key=_check_key(handling, write),
        at=now,
        session_id=session_id,
        project=context.workspace.project,
        tool_use_id=call.id,
        tool_name=call.tool,
        target=", ".join(names),
        verdict=verdict,
        operation=write.effect.operation,
        command=write.effect.bare_command,
        request=request_of(write.conversation),
        latency_ms=max(now - handling.caller.started, 0) * 1000,
        agent=handling.session.agent,
        intervention_id=hold.id if hold else None,
    )
    with handling.despite_storage():
        if History(context.storage.database).record(check):
            had_prior_turn = write.conversation.agent_before is not None
            log_verdict(context, session_id, call, verdict, had_prior_turn)
        charge_tokens(context, session_id, verdict, check.latency_ms)
