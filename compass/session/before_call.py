"""Before a call: earlier holds first, then the gate."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from compass.base.errors import CompassError
from compass.gate.gate import UNJUDGED, Screening
from compass.holds import messages
from compass.holds.overlap import repeats, touches
from compass.model.effect import Effect, Target
from compass.model.event import BeforeCall
from compass.model.hold import EarlierWrite, Hold
from compass.model.remembered import NEVER
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.session import holding, privacy, records, review
from compass.session.call_ids import expect_result
from compass.session.guards import GuardOutcome, guarded_effect
from compass.session.handling import Handling


def before_call(handling: Handling, event: BeforeCall, guards: GuardOutcome | None) -> None:
    screening = _screen(handling, event)
    if guards and guards.level in ("ask", "block"):
        _decide_with_guard(handling, screening, guards)
    elif screening:
        _decide(handling, screening, is_requested=bool(guards and guards.requested))
    if not handling.reply.is_denying:
        with handling.despite_storage():
            expect_result(event.call, handling.state)


def _decide(handling: Handling, screening: Screening, *, is_requested: bool) -> None:
    """`is_requested` where a guard asked for this very call."""
    write = _propose(handling, screening.effect)
    if _is_forbidden(handling, write) or _meets_earlier_hold(handling, write, screening.hold, []):
        return
    if screening.hold:
        _conclude(handling, write, screening.hold)
    elif is_requested:
        _conclude(handling, write, Verdict("pass", "guard"))
    else:
        _judge(handling, write)


def _decide_with_guard(
    handling: Handling, screening: Screening | None, guards: GuardOutcome
) -> None:
    workspace = handling.context.workspace
    effect = screening.effect if screening else guarded_effect(handling.call, guards, workspace)
    write = _propose(handling, effect)
    if guards.level == "block":
        handling.reply.hold("deny", guards.reason)
        records.log(handling, write, Verdict("hold", "guard", rationale=guards.reason))
        return
    if screening and _is_forbidden(handling, write):
        return
    objection = screening.hold if screening else None
    if not _meets_earlier_hold(handling, write, objection, list(guards.guard_ids)):
        _ask_for_guard(handling, write, screening, guards)


def _propose(handling: Handling, effect: Effect) -> ProposedWrite:
    return handling.gate.propose(handling.call, effect, handling.conversation(effect))


def _screen(handling: Handling, event: BeforeCall) -> Screening | None:
    if event.malformed:
        raise CompassError(event.malformed)
    if not (cause := event.over_limit):
        return handling.gate.screen(event.call)
    target = Target(event.call.path or f"tool:{event.call.tool}", "opaque")
    effect = Effect("write", (target,), "write", over_limit=cause)
    return Screening(effect, Verdict("hold", "over_limit", rationale=cause))


def _is_forbidden(handling: Handling, write: ProposedWrite) -> bool:
    """Deny a write that the user has answered with never. Nobody needs asking again."""
    remembered = handling.gate.remembered
    if problem := remembered.problem():
        handling.tell_once(problem)
    verdict = None if write.impact.scratch else remembered.verdict(write)
    if verdict is None or verdict.reason != NEVER:
        return False
    handling.reply.hold("deny", messages.for_never(verdict))
    records.log(handling, write, verdict)
    return True


def _meets_earlier_hold(
    handling: Handling, write: ProposedWrite, objection: Verdict | None, guard_ids: list[str]
) -> bool:
    """Apply what is pending, cancelled or granted for these targets. True if that settles it."""
    holds = handling.open_holds()
    if any(holding.resume(handling, hold) for hold in holds):
        return True
    _pass_on_news(handling, holds)
    related = [hold for hold in holds if hold.status != "closed" and touches(write.effect, hold)]
    if _meets_cancel(handling, write, related):
        return True
    # An answer can't lift an objection that the user was not shown. This call gets its own hold.
    alike = [
        hold
        for hold in related
        if set(guard_ids) <= set(hold.guards)
        and (objection is None or objection.reason == hold.verdict.reason)
    ]
    return _joins_pending_hold(handling, write, alike) or _uses_grant(handling, write, alike)


def _pass_on_news(handling: Handling, holds: list[Hold]) -> None:
    for problem in handling.context.storage.spool.scan(handling.session.id)[1]:
        handling.tell_once(problem)
    if "add_context" in handling.agent.abilities:
        handling.tell_of_closed(holds)


def _meets_cancel(handling: Handling, write: ProposedWrite, holds: list[Hold]) -> bool:
    for hold in holds:
        if hold.resolution == "cancel" and not write.impact.scratch:
            records.log(handling, write, _repeat_of(hold, "cancelled"), hold)
            holding.refuse(handling, hold)
            return True
    return False


def _joins_pending_hold(handling: Handling, write: ProposedWrite, holds: list[Hold]) -> bool:
    for hold in holds:
        if hold.awaits_answer and (not write.impact.scratch or hold.impact.scratch):
            records.log(handling, write, _repeat_of(hold, "pending"), hold)
            holding.hold_again(handling, write, hold)
            return True
    return False


def _uses_grant(handling: Handling, write: ProposedWrite, holds: list[Hold]) -> bool:
    for hold in holds:
        is_repeat = repeats(write.call, write.call.digest(), write.effect, hold)
        if is_repeat and holding.claim_grant(handling, hold):
            records.log(handling, write, Verdict("pass", "granted"), hold)
            return True
    return False


def _repeat_of(hold: Hold, reason: str) -> Verdict:
    return Verdict("hold", reason, concern=hold.verdict.concern, rationale=hold.verdict.rationale)


def _judge(handling: Handling, write: ProposedWrite) -> None:
    with _asking_model(handling):
        decision = handling.gate.decide_at_once(write)
        verdict = decision.verdict
        is_exempt = verdict.reason in UNJUDGED
        objections = [] if is_exempt else review.take_objections(handling, write)
        if decision.behind and handling.caller.has_worker and not objections:
            review.start_check(handling, decision.behind, verdict)
            return
        verdict = handling.gate.finish_at_once(decision)
    if objections:
        verdict = review.verdict_for(objections, verdict)
    _conclude(handling, write, verdict, objections[0].write if objections else None)


def _conclude(
    handling: Handling, write: ProposedWrite, verdict: Verdict, earlier: EarlierWrite | None = None
) -> None:
    if verdict.outcome != "hold":
        records.log(handling, write, verdict)
        return
    hold = holding.new_hold(
        handling, write, verdict, records.key_of(handling, write), [], earlier=earlier
    )
    records.log(handling, write, verdict, hold)
    holding.hold_write(handling, hold, handling.context.settings.strictness)


def _ask_for_guard(
    handling: Handling, write: ProposedWrite, screening: Screening | None, guards: GuardOutcome
) -> None:
    """One hold shows both the guard's objection and the gate's."""
    verdict = (screening and screening.hold) or Verdict("pass", "guard")
    if screening and not screening.hold and not guards.requested:
        with _asking_model(handling):
            verdict = handling.gate.finish_at_once(handling.gate.decide_at_once(write))
    strictness = handling.context.settings.strictness
    if verdict.outcome != "hold" or strictness == "warn":
        strictness = "ask"
    if verdict.outcome == "hold":
        verdict = replace(verdict, rationale=f"{verdict.rationale} {guards.reason}")
    else:
        verdict = Verdict("hold", "guard", rationale=guards.reason).with_cost_of(verdict)
    key = records.key_of(handling, write)
    hold = holding.new_hold(handling, write, verdict, key, list(guards.guard_ids))
    records.log(handling, write, verdict, hold)
    holding.hold_write(handling, hold, strictness)


@contextmanager
def _asking_model(handling: Handling) -> Iterator[None]:
    privacy.tell_if_more_is_sent(handling)
    review.tell_notices(handling)
    # Two backends may each be tried, in two rounds of samples that may each be retried.
    timeout = handling.context.settings.evaluator.sample_timeout_seconds
    with handling.caller.hurrying(8 * timeout + 60):
        yield
    handling.reply.for_user += handling.gate.failover.notices
    handling.gate.failover.notices.clear()
