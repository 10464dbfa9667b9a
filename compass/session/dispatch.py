"""From an event to its reply."""

from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from compass.base.errors import CompassError
from compass.context import Context
from compass.gate.analysis import Analysis, Screening, screen, screen_unread
from compass.gate.gate import Earlier
from compass.gate.judging import Decision
from compass.gate.remembered import Remembered
from compass.guards.results import GuardOutcome
from compass.holds import messages
from compass.model import event as events
from compass.model.event import Agent, BeforeCall, Event, Reply, ReplyDraft
from compass.model.impact import Impact
from compass.model.remembered import NEVER
from compass.model.write import ProposedWrite
from compass.session import changes, dialog, holding, privacy, review, tell, turns
from compass.session.caller import Caller
from compass.session.guards import guarded_effect, run_guards
from compass.session.hook import Hook, expect_result, storage_advice
from compass.store.database import STORAGE_ERRORS, Database, DatabaseSetAside
from compass.store.storage import Storage

_SHOWN_TO_USER = (events.Started, events.Prompted, events.BeforeCall)


def respond(
    event: Event, agent: Agent, caller: Caller, context: Context, notices: tuple[str, ...] = ()
) -> Reply:
    """`notices` are for the user, once a session."""

    def attempt(context: Context) -> ReplyDraft:
        context.storage.database.require_unlocked()
        return _handle(Hook(event, agent, caller, context), notices)

    try:
        draft = attempt(context)
    except DatabaseSetAside:
        draft = attempt(context)
    except STORAGE_ERRORS as error:
        # A full disk must neither switch the gate off nor hold every write.
        draft = attempt(replace(context, storage=_storage_in_memory(context.storage.path)))
        if isinstance(event, _SHOWN_TO_USER):
            draft.storage_advice = storage_advice(context, error)
    return draft.finished()


def _handle(hook: Hook, notices: tuple[str, ...]) -> ReplyDraft:
    with hook.despite_storage():
        if tell.hear(hook):
            turns.note_limits_later(hook)
    is_stopped = tell.apply_stop(hook)
    guards = None if is_stopped else _run_guards(hook)
    changes.before_event(hook)
    if not isinstance(event := hook.event, events.BeforeCall):
        _follow(hook)
    elif hook.context.settings.enabled and not is_stopped:
        _before_call(hook, event, guards)
    if isinstance(event, events.Started | events.Prompted) and hook.context.settings.enabled:
        privacy.tell_if_more_is_sent(hook)
    with hook.despite_storage():
        tell.deliver(hook)
    changes.after_event(hook)
    if hook.context.settings.enabled:
        _review(hook)
    if isinstance(event, _SHOWN_TO_USER):
        with hook.despite_storage():
            _report_problems(hook, notices)
    with hook.despite_storage():
        _deliver_notices(hook)
    return hook.reply


def _follow(hook: Hook) -> None:
    match event := hook.event:
        case events.Started():
            turns.started(hook, event)
        case events.Prompted():
            turns.prompted(hook, event)
        case events.AfterCall():
            turns.after_call(hook, event)
        case events.DialogOpened():
            dialog.opened(hook, event)
        case events.DialogClosed():
            dialog.closed(hook, event)
        case events.CallsEnded():
            dialog.calls_ended(hook, event)
        case events.SubagentStarted():
            hook.note_subagent_start(hook.main_conversation())
        case events.Stopped():
            turns.stopped(hook, event)
            review.end_turn(hook)
        case events.Ended():
            turns.ended(hook)
            review.end_session(hook)


def _review(hook: Hook) -> None:
    """Once the call's changes, or the turn's end, have been noted."""
    match event := hook.event:
        case events.AfterCall() if event.call.command and not hook.effect.writes_nothing:
            review.after_command(hook)
        case events.BackgroundEnded() | events.DialogClosed():
            review.after_command(hook)
        case events.Stopped() if not hook.reply.is_continuing:
            review.last_lines(hook)


def _run_guards(hook: Hook) -> GuardOutcome | None:
    settings, reply = hook.context.settings, hook.reply
    if not (settings.enabled and (settings.presets or settings.guards)):
        return None
    mid_turn = changes.is_mid_turn(hook)
    outcome = run_guards(hook.event, hook.agent, hook.context, mid_turn=mid_turn)
    if outcome.agent_context:
        reply.for_agent.append(outcome.agent_context)
    if outcome.user_message:
        reply.for_user.append(outcome.user_message)
    if outcome.continue_turn:
        reply.continue_turn(outcome.reason)
    return outcome


def _report_problems(hook: Hook, notices: tuple[str, ...]) -> None:
    config, from_storage = hook.context.config, hook.context.storage.database.notices
    while from_storage:
        hook.reply.for_user.append(from_storage.pop())
    for problem in (*notices, *config.problems):
        hook.tell_once(problem)
    if config.withheld:
        hook.tell_once(
            f"This project's settings for {', '.join(config.withheld)} apply only once you "
            "accept them with `compass trust`."
        )


def _deliver_notices(hook: Hook) -> None:
    event = hook.event
    if isinstance(event, events.Ended):
        hook.notices.hand_over(hook.project_notices)
    if isinstance(event, events.Started | events.Prompted) and event.session.attended:
        hook.reply.for_user += hook.project_notices.take()
    if isinstance(event, (*_SHOWN_TO_USER, events.Stopped)):
        hook.reply.for_user += hook.notices.take()


@lru_cache(maxsize=8)
def _storage_in_memory(path: Path) -> Storage:
    return Storage(path, Database(None))


# Before a call: putting it to the gate, and acting on the decision


def _before_call(hook: Hook, event: BeforeCall, guards: GuardOutcome | None) -> None:
    analysis = _analyse(hook, event, guards or GuardOutcome())
    if analysis and (problem := analysis.write.impact.git_problem):
        hook.notices.tell_once(problem, about="git")
    if analysis and not holding.resume(hook):
        _act_on(hook, analysis, _decide(hook, analysis))
    if not hook.reply.is_denying:
        with hook.despite_storage():
            expect_result(event.call, hook.state)


def _analyse(hook: Hook, event: BeforeCall, guards: GuardOutcome) -> Analysis | None:
    """None for a call that is not gated."""
    call, workspace = event.call, hook.context.workspace
    if event.malformed:
        raise CompassError(event.malformed)
    if event.over_limit:
        screening = screen_unread(call, event.over_limit)
    else:
        effect = Remembered.of_project(hook.context).gated(call, hook.effect, workspace)
        screening = screen(call, effect, workspace)
    if screening.effect.unread:
        said = partial(hook.conversation, screening.effect)
        screening = hook.gate.with_limited_runs(call, screening, said)
    if not screening.effect.is_gated:
        if guards.level not in ("ask", "block"):
            return None
        screening = Screening(guarded_effect(call, guards, workspace))
        guards = replace(guards, requested=True)  # so that only the guard decides
    review.catch_up(hook, screening.effect)
    conversation, authors = hook.conversation(screening.effect), changes.authors(hook)
    analysis = hook.gate.analyse(call, screening, conversation, authors)
    write = replace(analysis.write, impact=_with_stored_facts(hook, analysis.write))
    return replace(analysis, write=write, guards=guards)


def _with_stored_facts(hook: Hook, write: ProposedWrite) -> Impact:
    """What undo could not save of a loss, and the open flags among a push's files."""
    impact = write.impact
    if impact.loses_work is not False:
        impact = replace(impact, unsaved=tuple(changes.unsaved_work(hook, write.effect)))
    if outgoing := impact.outgoing:
        flagged = review.flagged_among(hook, outgoing.files)
        impact = replace(impact, outgoing=replace(outgoing, flagged=flagged))
    return impact


def _decide(hook: Hook, analysis: Analysis) -> Decision:
    earlier = Earlier(
        hold=partial(holding.earlier_hold, hook, analysis),
        objections=partial(review.take_objections, hook, analysis.write),
    )
    privacy.tell_if_more_is_sent(hook)
    # Two backends may each be tried, in two rounds of samples that may each be retried.
    timeout = hook.context.settings.evaluator.sample_timeout_seconds
    with hook.caller.hurrying(8 * timeout + 60):
        decision = hook.gate.decide(analysis, earlier)
        if decision.behind and not hook.caller.has_worker:
            return Decision(hook.gate.judging.finish_at_once(decision))
    return decision


def _act_on(hook: Hook, analysis: Analysis, decision: Decision) -> None:
    write, verdict = analysis.write, decision.verdict
    if decision.behind:
        check = review.check_of(hook, write, verdict)
        hook.caller.follow_ups.append(review.start_check(hook, decision.behind, check))
        return
    is_refused = verdict.reason == NEVER or analysis.guards.level == "block"
    hold = decision.hold
    if verdict.outcome == "hold" and not (hold or is_refused):
        hold = holding.new_hold(hook, analysis, decision)
    check = review.check_of(hook, write, verdict, hold)
    review.log(hook, write, check)
    if decision.hold:
        holding.apply_earlier_hold(hook, analysis, decision.hold)
    elif hold:
        holding.hold_write(hook, hold)
    elif is_refused:
        hook.reply.hold("deny", messages.for_refusal(verdict))
    else:
        review.count_if_unchecked(hook, check)
