"""From an event to its reply."""

import time
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path

from compass.base.errors import CompassError
from compass.context import Context, Storage
from compass.gate.analysis import Analysis, Screening, screen, screen_unread
from compass.gate.gate import Earlier
from compass.gate.judging import Decision
from compass.gate.remembered import Remembered
from compass.guards.results import GuardOutcome
from compass.holds import messages
from compass.model import event as events
from compass.model.effect import Effect
from compass.model.event import Agent, BeforeCall, Event, Reply
from compass.model.impact import Impact
from compass.model.remembered import NEVER
from compass.model.write import ProposedWrite
from compass.session import afterwards, changes, dialog, holding, privacy, review, tell, turns
from compass.session.guards import guarded_effect, run_guards
from compass.session.hook import Caller, Hook, expect_result
from compass.store.database import STORAGE_ERRORS, Database, DatabaseSetAside
from compass.store.notices import take_database_notices

END_OF_TURN_SECONDS = 3  # that a stop waits for the turn's checks
_SHOWN_TO_USER = (events.Started, events.Prompted, events.BeforeCall)


def respond(
    event: Event, agent: Agent, caller: Caller, context: Context, notices: tuple[str, ...] = ()
) -> Reply:
    """`notices` are for the user, once a session."""

    def attempt(context: Context, failure: Exception | None = None) -> Reply:
        context.storage.database.require_unlocked()
        hook = Hook(event, agent, caller, context)
        _handle(hook, notices)
        if failure and isinstance(event, _SHOWN_TO_USER):
            hook.notices.tell_of_storage(failure, context.storage.path)
        hook.reply.for_user[:0] = hook.notices.take_unstored()
        return hook.reply.finished()

    try:
        return attempt(context)
    except DatabaseSetAside:
        return attempt(context)
    except STORAGE_ERRORS as error:
        # A full disk must neither switch the gate off nor hold every write.
        return attempt(replace(context, storage=_storage_in_memory(context.storage.path)), error)


def _handle(hook: Hook, notices: tuple[str, ...]) -> None:
    event, is_enabled = hook.event, hook.context.settings.enabled
    has_news = hook.notes.is_in_use()
    is_stopped = has_news and _hear_user(hook)
    guards = None if is_stopped else _run_guards(hook)
    is_harmless = False
    if not isinstance(event, events.BeforeCall):
        changes.before_event(hook)
        _follow(hook)
    elif is_enabled and not is_stopped:
        is_harmless = _before_call(hook, event, guards or GuardOutcome())
    with hook.despite_storage():
        if hook.notes.any():
            tell.deliver(hook)
    if is_enabled and (has_news or not is_harmless):
        changes.after_event(hook)
        _review(hook)
    if isinstance(event, _SHOWN_TO_USER):
        with hook.despite_storage():
            _report_problems(hook, notices)
    with hook.despite_storage():
        _deliver_notices(hook)


def _hear_user(hook: Hook) -> bool:
    """Their notes, and their stop. True if that leaves nothing to decide."""
    with hook.despite_storage():
        if tell.hear(hook):
            turns.note_limits_later(hook)
    return tell.apply_stop(hook)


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
            give_up = time.monotonic() + END_OF_TURN_SECONDS
            afterwards.check_commands(hook, END_OF_TURN_SECONDS)
            review.end_turn(hook, give_up - time.monotonic())
        case events.Ended():
            turns.ended(hook)
            review.end_session(hook)
    if isinstance(event, events.Started | events.Prompted) and hook.context.settings.enabled:
        privacy.tell_if_more_is_sent(hook)


def _review(hook: Hook) -> None:
    """Once the call's changes, or the turn's end, have been noted."""
    match event := hook.event:
        case events.AfterCall() if event.call.command and not hook.effect.writes_nothing:
            afterwards.after_command(hook)
        case events.BackgroundEnded() | events.DialogClosed():
            afterwards.after_command(hook)
        case events.Prompted():
            afterwards.after_prompt(hook)
        case events.Stopped() if not hook.reply.is_continuing:
            afterwards.after_turn(hook)
            review.last_lines(hook)


def _run_guards(hook: Hook) -> GuardOutcome | None:
    settings, reply = hook.context.for_guards().settings, hook.reply
    if not (hook.context.settings.enabled and (settings.presets or settings.guards)):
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
    config = hook.context.config
    hook.reply.for_user += take_database_notices(hook.context.storage.database)
    for problem in (*notices, *config.problems):
        hook.notices.tell_once(problem)
    if config.withheld:
        hook.notices.tell_once(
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


def _before_call(hook: Hook, event: BeforeCall, guards: GuardOutcome) -> bool:
    """True for a call that changes nothing and meets no objection. It needs no gate or record."""
    if event.malformed:
        raise CompassError(event.malformed)
    is_harmless = not event.over_limit and _needs_no_gate(hook, guards)
    analysis = None if is_harmless else _analyse(hook, event, guards)
    if analysis:
        _put_to_the_gate(hook, analysis)
    if not hook.reply.is_denying:
        with hook.despite_storage():
            expect_result(event.call, hook.state)
    return is_harmless


def _put_to_the_gate(hook: Hook, analysis: Analysis) -> None:
    impact = analysis.write.impact
    hook.intake = impact.intake or hook.intake
    if impact.git_problem:
        hook.notices.tell_once(impact.git_problem, about="git")
    if not holding.resume(hook):
        _act_on(hook, analysis, _decide(hook, analysis))


def _needs_no_gate(hook: Hook, guards: GuardOutcome) -> bool:
    if guards.level in ("ask", "block") or not hook.effect.writes_nothing:
        return False
    files = hook.context.answer_files()
    if not (hook.call.command and any(file.has_command_rule() for file in files)):
        return True
    return not Remembered(*files).gated(hook.call, hook.effect, hook.context.workspace).is_gated


def _analyse(hook: Hook, event: BeforeCall, guards: GuardOutcome) -> Analysis | None:
    """None for a call that is not gated."""
    call, workspace = event.call, hook.context.workspace
    if event.over_limit:
        screening = screen_unread(call, event.over_limit)
    else:
        effect = Remembered.of_project(hook.context).gated(call, hook.effect, workspace)
        screening = screen(call, effect, workspace)
    if screening.effect.unread or screening.effect.cleans:
        said = partial(hook.conversation, screening.effect)
        screening = hook.gate.with_limited_runs(call, screening, said)
    if not screening.effect.is_gated:
        if guards.level not in ("ask", "block"):
            return None
        screening = Screening(guarded_effect(call, guards, workspace))
        guards = replace(guards, requested=True)  # so that only the guard decides
    _catch_up(hook, screening.effect)
    conversation, authors = hook.conversation(screening.effect), changes.authors(hook)
    analysis = hook.gate.analyse(call, screening, conversation, authors)
    write = replace(analysis.write, impact=_with_stored_facts(hook, analysis.write))
    return replace(analysis, write=write, guards=guards)


def _catch_up(hook: Hook, effect: Effect) -> None:
    """A push can't be taken back, so it waits for every check in flight."""
    is_push = any(target.push for target in effect.targets)
    longest = min(review.LONGEST_WAIT_SECONDS, (hook.caller.deadline - time.time()) / 4)
    if changes.has_unchecked_commands(hook):
        afterwards.check_commands(hook, longest if is_push else afterwards.BRIEF_WAIT_SECONDS)
    if is_push:
        review.await_checks(hook, longest)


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
