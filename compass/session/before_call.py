"""Before a call: putting it to the gate, and acting on the decision."""

from dataclasses import replace
from functools import partial

from compass.base.errors import CompassError
from compass.gate.analysis import Analysis, Screening, screen, screen_unread
from compass.gate.gate import Earlier
from compass.gate.judging import Decision
from compass.gate.remembered import Remembered
from compass.holds import messages
from compass.model.event import BeforeCall
from compass.model.remembered import NEVER
from compass.session import holding, privacy, records, review
from compass.session.call_ids import expect_result
from compass.session.guards import GuardOutcome, guarded_effect
from compass.session.handling import Handling


def before_call(handling: Handling, event: BeforeCall, guards: GuardOutcome | None) -> None:
    analysis = _analyse(handling, event, guards or GuardOutcome())
    if analysis and (problem := analysis.write.impact.git_problem):
        handling.notices.tell_once(problem, about="git")
    if analysis and not holding.resume(handling):
        _act_on(handling, analysis, _decide(handling, analysis))
    if not handling.reply.is_denying:
        with handling.despite_storage():
            expect_result(event.call, handling.state)


def _analyse(handling: Handling, event: BeforeCall, guards: GuardOutcome) -> Analysis | None:
    """None for a call that is not gated."""
    call, workspace = event.call, handling.context.workspace
    if event.malformed:
        raise CompassError(event.malformed)
    if event.over_limit:
        screening = screen_unread(call, event.over_limit)
    else:
        effect = Remembered.of_project(handling.context).gated(call, handling.effect, workspace)
        screening = screen(call, effect, workspace)
    if not screening.effect.is_gated:
        if guards.level not in ("ask", "block"):
            return None
        screening = Screening(guarded_effect(call, guards, workspace))
        guards = replace(guards, requested=True)  # so that only the guard decides
    conversation = handling.conversation(screening.effect)
    return replace(handling.gate.analyse(call, screening, conversation), guards=guards)


def _decide(handling: Handling, analysis: Analysis) -> Decision:
    earlier = Earlier(
        hold=partial(holding.earlier_hold, handling, analysis),
        objections=partial(review.take_objections, handling, analysis.write),
    )
    privacy.tell_if_more_is_sent(handling)
    # Two backends may each be tried, in two rounds of samples that may each be retried.
    timeout = handling.context.settings.evaluator.sample_timeout_seconds
    with handling.caller.hurrying(8 * timeout + 60):
        decision = handling.gate.decide(analysis, earlier)
        if decision.behind and not handling.caller.has_worker:
            return Decision(handling.gate.judging.finish_at_once(decision))
    return decision


def _act_on(handling: Handling, analysis: Analysis, decision: Decision) -> None:
    write, verdict = analysis.write, decision.verdict
    if decision.behind:
        review.start_check(handling, decision.behind, verdict)
    elif decision.hold:
        records.log(handling, write, verdict, decision.hold)
        holding.apply_earlier_hold(handling, analysis, decision.hold)
    elif verdict.outcome != "hold":
        records.log(handling, write, verdict)
        review.count_if_unchecked(handling, write, verdict)
    elif verdict.reason == NEVER:
        records.log(handling, write, verdict)
        handling.reply.hold("deny", messages.for_never(verdict))
    elif analysis.guards.level == "block":
        records.log(handling, write, verdict)
        handling.reply.hold("deny", verdict.rationale)
    else:
        hold = holding.new_hold(handling, analysis, decision)
        records.log(handling, write, verdict, hold)
        holding.hold_write(handling, hold)
