"""PreToolUse: earlier holds first, then the gate."""

import hashlib
import time
from dataclasses import replace

from compass.gate.gate import Screening
from compass.gate.live import charge_tokens
from compass.holds.capture import request_of
from compass.holds.overlap import repeats, touches
from compass.hooks.agents.claude.payloads import check_tool_input
from compass.hooks.client import PAYLOAD_LIMIT
from compass.model.effect import Effect, Target
from compass.model.hold import Item
from compass.model.record import Check
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.onlooker.events import log_verdict
from compass.session import holding
from compass.session.guards import GuardOutcome
from compass.session.handling import Visit
from compass.store.history.table import History


def before_tool(visit: Visit, guards: GuardOutcome | None) -> None:
    level = guards.level if guards else None
    screening = _screen(visit)
    if screening is None and level not in ("ask", "block"):
        return
    effect = screening.effect if screening else _guarded_effect(visit, guards)
    write = visit.gate.propose(visit.call, effect, visit.conversation())
    if guards and level == "block":
        visit.reply.hold("deny", guards.reason)
        _log(visit, write, Verdict("hold", "guard", rationale=guards.reason))
        return
    guard_ids = list(guards.guard_ids) if guards and level == "ask" else []
    if _meets_earlier_hold(visit, write, screening.hold if screening else None, guard_ids):
        return

    verdict = _judge(visit, write, screening, guards)
    strictness = visit.context.settings.strictness
    if guards and level == "ask":
        if verdict.outcome != "hold" or strictness == "warn":
            strictness = "ask"
        verdict = _with_guard_reason(verdict, guards.reason)
    if verdict.outcome != "hold":
        _log(visit, write, verdict)
        return
    item = holding.new_item(visit, write, verdict, _check_key(visit, write), guard_ids)
    _log(visit, write, verdict, item)
    holding.hold(visit, item, strictness)


def _screen(visit: Visit) -> Screening | None:
    size = visit.caller.payload_size
    if size <= PAYLOAD_LIMIT:
        check_tool_input(visit.call)
        return visit.gate.screen(visit.call)
    target = Target(visit.call.path or f"tool:{visit.call.tool_name}", "opaque")
    cause = f"The call is {size >> 20} MiB, and Compass reads at most {PAYLOAD_LIMIT >> 20} MiB."
    effect = Effect("write", (target,), "write", over_limit=cause)
    return Screening(effect, Verdict("hold", "over_limit", rationale=cause))


def _guarded_effect(visit: Visit, guards: GuardOutcome | None) -> Effect:
    """For a call that only a guard objects to."""
    names = ",".join(guards.guard_ids) if guards else ""
    return Effect("write", (Target(f"{visit.call.tool_name}:guard:{names}", "opaque"),), "call")


def _meets_earlier_hold(
    visit: Visit, write: ProposedWrite, objection: Verdict | None, guard_ids: list[str]
) -> bool:
    """Apply what is pending, cancelled or granted for these targets. True if that settles it."""
    for problem in visit.context.storage.spool.scan(visit.event.session_id)[1]:
        visit.tell_once(problem)
    call, related = visit.call, []
    for item in visit.open_items():
        if item.call.tool_use_id == call.tool_use_id and holding.resume(visit, item):
            return True
        if item.status == "closed" and item.call.agent_id == call.agent_id:
            visit.tell_agent(item)
        elif touches(write.effect, item):
            related.append(item)
    for item in related:
        if item.resolution == "cancel" and not write.reach.scratch:
            _log(visit, write, _repeat_of(item, "cancelled"), item)
            holding.refuse(visit, item)
            return True
    # An answer can't lift an objection that the user was not shown. This call gets its own item.
    related = [
        item
        for item in related
        if set(guard_ids) <= set(item.guards)
        and (objection is None or objection.reason == item.verdict.reason)
    ]
    for item in related:
        if item.awaits_answer and (not write.reach.scratch or item.reach.scratch):
            _log(visit, write, _repeat_of(item, "pending"), item)
            holding.hold_again(visit, write, item)
            return True
    for item in related:
        is_repeat = repeats(call, visit.event.input_digest(), write.effect, item)
        if is_repeat and holding.claim_grant(visit, item):
            _log(visit, write, Verdict("pass", "granted"), item)
            return True
    return False


def _repeat_of(item: Item, reason: str) -> Verdict:
    return Verdict("hold", reason, concern=item.verdict.concern, rationale=item.verdict.rationale)


def _judge(
    visit: Visit, write: ProposedWrite, screening: Screening | None, guards: GuardOutcome | None
) -> Verdict:
    if screening and screening.hold:
        return screening.hold
    if screening is None or (guards and guards.requested):
        return Verdict("pass", "guard")
    # Two backends may each be tried, and each may retry once.
    with visit.caller.hurrying(4 * visit.context.settings.evaluator.sample_timeout_seconds + 60):
        verdict = visit.gate.decide(write)
    visit.reply.for_user += visit.gate.panel.notices
    return verdict


def _with_guard_reason(verdict: Verdict, reason: str) -> Verdict:
    if verdict.outcome == "hold":
        return replace(verdict, rationale=f"{verdict.rationale} {reason}")
    return Verdict("hold", "guard", rationale=reason, sent=verdict.sent, tokens=verdict.tokens)


def _check_key(visit: Visit, write: ProposedWrite) -> str:
    event = visit.event
    call_id = event.tool_use_id or visit.caller.started
    identity = ascii((event.session_id, write.conversation.turn_id, call_id, event.input_digest()))
    return hashlib.sha256(identity.encode()).hexdigest()[:32]


def _log(visit: Visit, write: ProposedWrite, verdict: Verdict, item: Item | None = None) -> None:
    context, call, session_id = visit.context, visit.call, visit.event.session_id
    names = dict.fromkeys(context.workspace.shorten(t.name) for t in write.effect.targets)
    now = time.time()
    check = Check(
        key=_check_key(visit, write),
        at=now,
        session_id=session_id,
        project=context.workspace.project,
        tool_use_id=call.tool_use_id,
        tool_name=call.tool_name,
        target=", ".join(names),
        verdict=verdict,
        operation=write.effect.operation,
        command=write.effect.bare_command,
        request=request_of(write.conversation),
        latency_ms=max(now - visit.caller.started, 0) * 1000,
        intervention_id=item.id if item else None,
    )
    with visit.despite_storage():
        if History(context.storage.database).record(check):
            had_prior_turn = write.conversation.agent_before is not None
            log_verdict(context, session_id, call, verdict, had_prior_turn)
        charge_tokens(context, session_id, verdict, check.latency_ms)
