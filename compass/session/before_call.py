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
from compass.model.impact import Impact
from compass.model.remembered import NEVER
from compass.model.write import ProposedWrite
from compass.session import changes, holding, privacy, review
from compass.session.conversation import expect_result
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
    review.catch_up(handling, screening.effect)
    conversation, authors = handling.conversation(screening.effect), changes.authors(handling)
    analysis = handling.gate.analyse(call, screening, conversation, authors)
    write = replace(analysis.write, impact=_with_stored_facts(handling, analysis.write))
    return replace(analysis, write=write, guards=guards)


def _with_stored_facts(handling: Handling, write: ProposedWrite) -> Impact:
    """What undo could not save of a loss, and the open flags among a push's files."""
    impact = write.impact
    if impact.loses_work is not False:
        impact = replace(impact, unsaved=tuple(changes.unsaved_work(handling, write.effect)))
    if outgoing := impact.outgoing:
        flagged = review.flagged_among(handling, outgoing.files)
        impact = replace(impact, outgoing=replace(outgoing, flagged=flagged))
    return impact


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
        record = review.record_of(handling, write, verdict)
        handling.caller.follow_ups.append(review.start_check(handling, decision.behind, record))
        return
    is_refused = verdict.reason == NEVER or analysis.guards.level == "block"
    hold = decision.hold
    if verdict.outcome == "hold" and not (hold or is_refused):
        hold = holding.new_hold(handling, analysis, decision)
    record = review.record_of(handling, write, verdict, hold)
    review.log(handling, write, record)
    if decision.hold:
        holding.apply_earlier_hold(handling, analysis, decision.hold)
    elif hold:
        holding.hold_write(handling, hold)
    elif is_refused:
        handling.reply.hold("deny", messages.for_refusal(verdict))
    else:
        review.count_if_unchecked(handling, record)
