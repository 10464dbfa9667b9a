"""The events that mark a session's course: its start, prompts, finished calls, stops, its end."""

import re
import time
from contextlib import suppress

from compass.base.errors import CompassError
from compass.base.text import one_line
from compass.evaluators.choice import warm_up
from compass.gate import skips
from compass.gate.memory import Judged
from compass.holds import messages, transitions
from compass.holds.in_force import drop_limits, note_limits, reminder_of_rules
from compass.holds.notify import tell_of_failure
from compass.model.conversation import ChatAnswer, UserWords, chat_answer
from compass.model.event import AfterCall, Prompted, Started, Stopped
from compass.model.remembered import Lasting
from compass.session import changes, dialog, holding
from compass.session.hook import Hook
from compass.store.database import STORAGE_ERRORS

_LASTING_ANSWER = re.compile(r"\W*+compass\s*+:\s*+(always|never)\W*+", re.IGNORECASE)


def started(hook: Hook, event: Started) -> None:
    prepare(hook)
    if not hook.context.settings.enabled:
        return
    conversation = hook.main_conversation() if event.context_lost else None
    if reminder := reminder_of_rules(hook.context, conversation):
        hook.reply.for_agent.append(reminder)


def prompted(hook: Hook, event: Prompted) -> None:
    prepare(hook)
    mid_turn = changes.prompted(hook, event)
    text = event.words
    answer = chat_answer(event.text)
    if text is None and answer is None:
        return  # a task notification is not the user, and answers nothing
    _forget_closed_dialogs(hook)
    if text:
        hook.journal.add_words(UserWords(text, mid_turn=mid_turn))
        note_limits_later(hook)
        _tell_if_turn_is_skipped(hook, text)
    tell_of_failure(hook.context, hook.notices)
    _take_as_answer(hook, event.text, mid_turn)
    for hold in hook.open_holds():
        if not (hold.is_in_dialog or hold.has_waiting_hook):
            hook.tell_agent(hold)


def _tell_if_turn_is_skipped(hook: Hook, text: str) -> None:
    if hook.context.settings.enabled and skips.has_sentinel(text):
        conversation = hook.main_conversation()
        skips.tell_if_turn_is_skipped(conversation, hook.gate.memory, hook.notices)


def _take_as_answer(hook: Hook, prompt: str, mid_turn: bool) -> None:
    """What the prompt means for the session's open holds."""
    answer, is_scheduled = chat_answer(prompt), hook.gate.memory.is_scheduled(prompt)
    if answer and is_scheduled:
        hook.reply.for_user.append(messages.SCHEDULED)
    elif answer:
        _answer_from_chat(hook, answer)
    elif lasting := _LASTING_ANSWER.fullmatch(prompt):
        _refuse_lasting_answer(hook, "always" if lasting[1].lower() == "always" else "never")
    elif not is_scheduled:
        _move_on(hook, mid_turn)


def _refuse_lasting_answer(hook: Hook, answer: Lasting) -> None:
    waiting = [hold for hold in hook.open_holds() if hold.awaits_answer]
    hook.reply.for_user.append(messages.not_in_chat(answer, waiting))


def _move_on(hook: Hook, mid_turn: bool) -> None:
    """The user sent an ordinary message, and gave no answer."""
    if not mid_turn:
        holding.turn_is_over(hook)
    for hold in hook.open_holds():
        hook.answers.change(hold.id, transitions.supersede)


def after_call(hook: Hook, event: AfterCall) -> None:
    call, effect = event.call, hook.effect
    released = dialog.call_ran(hook, event)
    if call.command and (effect.is_gated or released):
        judged = Judged.of(effect, released, hook.context.workspace.project)
        hook.gate.memory.note_judged(call.id, judged)
    if not event.succeeded:
        return
    if event.words:
        hook.journal.add_words(event.words)
        note_limits_later(hook)
    if effect.is_gated:
        hook.gate.note_success(effect, hook.conversation(effect))
        hook.journal.add_call(call, effect.bare_command)


def stopped(hook: Hook, event: Stopped) -> None:
    hook.gate.memory.note_scheduled(event.scheduled_prompts)
    if event.text:
        hook.journal.add_agent_text(event.text)
    tell_of_failure(hook.context, hook.notices)
    holding.turn_is_over(hook)
    for hold in hook.open_holds():
        if hold.is_in_dialog and hold.call.subagent is None:
            hook.answers.change(hold.id, transitions.dialog_is_gone)


def ended(hook: Hook) -> None:
    # An unattended run can be continued, and its holds answered then.
    end = transitions.expire if hook.session.attended else transitions.leave_denied
    for hold in hook.open_holds():
        hook.answers.change(hold.id, end)
    drop_limits(hook.context, hook.session.id)


def prepare(hook: Hook) -> None:
    """Do slow work while the user types or the agent thinks, and not at the first write."""
    context = hook.context
    if not context.settings.enabled:
        hook.notices.tell_once(messages.PAUSED)
    elif hook.caller.has_worker:
        warm_up(context.settings, context.env, context.workspace.project, hook.session.agent)
        hook.main_conversation()


def note_limits_later(hook: Hook) -> None:
    """Reading the user's words here also spares the turn's first write that work."""
    if not (hook.caller.has_worker and hook.context.settings.enabled):
        return
    session, conversation = hook.session, hook.main_conversation()

    def note() -> None:
        with suppress(*STORAGE_ERRORS):  # only the listing needs it
            note_limits(hook.context, session.id, session.pid, conversation)

    hook.caller.follow_ups.append(note)


def _forget_closed_dialogs(hook: Hook) -> None:
    """Not every agent sends an event for a No, but nobody can type while a dialog is open."""
    spool = hook.context.storage.spool
    for hold in hook.open_holds():
        if not hold.is_in_dialog or hold.call.subagent is not None:
            continue
        is_watched = spool.is_held(hold.id, "wait") and not hold.is_out_of_reach(time.time())
        if not (hold.awaits_answer and is_watched):
            hook.answers.change(hold.id, transitions.dialog_is_gone)


def _answer_from_chat(hook: Hook, answer: ChatAnswer) -> None:
    give = hook.answers.proceed if answer == "proceed" else hook.answers.cancel
    answered, too_late = [], []
    for hold in hook.open_holds():
        try:
            answered.append(give(hold.id, "chat"))
        except CompassError as error:
            too_late.append(str(error))
    if answered:
        outcome = "released" if answer == "proceed" else "cancelled"
        acts = one_line("; ".join(hold.what for hold in answered))
        hook.reply.for_user.append(f"Compass {outcome}: {acts}.")
        hook.reply.for_user += filter(None, map(messages.suggestion, answered))
    else:
        hook.reply.for_user += too_late or [messages.NOTHING_WAITS]
