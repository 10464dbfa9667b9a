"""From an event to its reply."""

from dataclasses import replace
from functools import lru_cache
from pathlib import Path

from compass.context import Context
from compass.model import event as events
from compass.model.agent import Agent
from compass.model.event import Event
from compass.model.reply import Reply, ReplyDraft
from compass.session import changes, dialog, privacy, review, tell, turns
from compass.session.before_call import before_call
from compass.session.caller import Caller
from compass.session.guards import GuardOutcome, run_guards
from compass.session.handling import Handling, storage_advice
from compass.store.database import STORAGE_ERRORS, Database, DatabaseSetAside
from compass.store.storage import Storage

_SHOWN_TO_USER = (events.Started, events.Prompted, events.BeforeCall)


def respond(
    event: Event, agent: Agent, caller: Caller, context: Context, notices: tuple[str, ...] = ()
) -> Reply:
    """`notices` are for the user, once a session."""

    def attempt(context: Context) -> ReplyDraft:
        context.storage.database.require_unlocked()
        return _handle(Handling(event, agent, caller, context), notices)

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


def _handle(handling: Handling, notices: tuple[str, ...]) -> ReplyDraft:
    with handling.despite_storage():
        if tell.hear(handling):
            turns.note_limits_later(handling)
    is_stopped = tell.apply_stop(handling)
    guards = None if is_stopped else _run_guards(handling)
    changes.before_handling(handling)
    if not isinstance(event := handling.event, events.BeforeCall):
        _follow(handling)
    elif handling.context.settings.enabled and not is_stopped:
        before_call(handling, event, guards)
    if isinstance(event, events.Started | events.Prompted) and handling.context.settings.enabled:
        privacy.tell_if_more_is_sent(handling)
    with handling.despite_storage():
        tell.deliver(handling)
    changes.after_handling(handling)
    if handling.context.settings.enabled:
        _review(handling)
    if isinstance(event, _SHOWN_TO_USER):
        with handling.despite_storage():
            _report_problems(handling, notices)
    with handling.despite_storage():
        _deliver_notices(handling)
    return handling.reply


def _follow(handling: Handling) -> None:
    match event := handling.event:
        case events.Started():
            turns.started(handling, event)
        case events.Prompted():
            turns.prompted(handling, event)
        case events.AfterCall():
            turns.after_call(handling, event)
        case events.DialogOpened():
            dialog.opened(handling, event)
        case events.DialogClosed():
            dialog.closed(handling, event)
        case events.CallsEnded():
            dialog.calls_ended(handling, event)
        case events.SubagentStarted():
            handling.note_subagent_start(handling.main_conversation())
        case events.Stopped():
            turns.stopped(handling, event)
            review.end_turn(handling)
        case events.Ended():
            turns.ended(handling)
            review.end_session(handling)


def _review(handling: Handling) -> None:
    """Once the call's changes, or the turn's end, have been noted."""
    match event := handling.event:
        case events.AfterCall() if event.call.command and not handling.effect.writes_nothing:
            review.after_command(handling)
        case events.BackgroundEnded() | events.DialogClosed():
            review.after_command(handling)
        case events.Stopped() if not handling.reply.is_continuing:
            review.last_lines(handling)


def _run_guards(handling: Handling) -> GuardOutcome | None:
    settings, reply = handling.context.settings, handling.reply
    if not (settings.enabled and (settings.presets or settings.guards)):
        return None
    mid_turn = changes.is_mid_turn(handling)
    outcome = run_guards(handling.event, handling.agent, handling.context, mid_turn=mid_turn)
    if outcome.agent_context:
        reply.for_agent.append(outcome.agent_context)
    if outcome.user_message:
        reply.for_user.append(outcome.user_message)
    if outcome.continue_turn:
        reply.continue_turn(outcome.reason)
    return outcome


def _report_problems(handling: Handling, notices: tuple[str, ...]) -> None:
    config, from_storage = handling.context.config, handling.context.storage.database.notices
    while from_storage:
        handling.reply.for_user.append(from_storage.pop())
    for problem in (*notices, *config.problems):
        handling.tell_once(problem)
    if config.withheld:
        handling.tell_once(
            f"This project's settings for {', '.join(config.withheld)} apply only once you "
            "accept them with `compass trust`."
        )


def _deliver_notices(handling: Handling) -> None:
    event = handling.event
    if isinstance(event, events.Ended):
        handling.notices.hand_over(handling.project_notices)
    if isinstance(event, events.Started | events.Prompted) and event.session.attended:
        handling.reply.for_user += handling.project_notices.take()
    if isinstance(event, (*_SHOWN_TO_USER, events.Stopped)):
        handling.reply.for_user += handling.notices.take()


@lru_cache(maxsize=8)
def _storage_in_memory(path: Path) -> Storage:
    return Storage(path, Database(None))
