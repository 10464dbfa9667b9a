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
from compass.session.handling import Handling
from compass.store.database import STORAGE_ERRORS

_LASTING_ANSWER = re.compile(r"\W*+compass\s*+:\s*+(always|never)\W*+", re.IGNORECASE)


def started(handling: Handling, event: Started) -> None:
    prepare(handling)
    if not handling.context.settings.enabled:
        return
    conversation = handling.main_conversation() if event.context_lost else None
    if reminder := reminder_of_rules(handling.context, conversation):
        handling.reply.for_agent.append(reminder)


def prompted(handling: Handling, event: Prompted) -> None:
    prepare(handling)
    mid_turn = changes.prompted(handling, event)
    text = event.words
    answer = chat_answer(event.text)
    if text is None and answer is None:
        return  # a task notification is not the user, and answers nothing
    _forget_closed_dialogs(handling)
    if text:
        handling.journal.add_words(UserWords(text, mid_turn=mid_turn))
        note_limits_later(handling)
        _tell_if_turn_is_skipped(handling, text)
    tell_of_failure(handling.context, handling.notices)
    _take_as_answer(handling, event.text, mid_turn)
    for hold in handling.open_holds():
        if not (hold.is_in_dialog or hold.has_waiting_hook):
            handling.tell_agent(hold)


def _tell_if_turn_is_skipped(handling: Handling, text: str) -> None:
    if handling.context.settings.enabled and skips.has_sentinel(text):
        conversation = handling.main_conversation()
        skips.tell_if_turn_is_skipped(conversation, handling.gate.memory, handling.notices)


def _take_as_answer(handling: Handling, prompt: str, mid_turn: bool) -> None:
    """What the prompt means for the session's open holds."""
    answer, is_scheduled = chat_answer(prompt), handling.gate.memory.is_scheduled(prompt)
    if answer and is_scheduled:
        handling.reply.for_user.append(messages.SCHEDULED)
    elif answer:
        _answer_from_chat(handling, answer)
    elif lasting := _LASTING_ANSWER.fullmatch(prompt):
        _refuse_lasting_answer(handling, "always" if lasting[1].lower() == "always" else "never")
    elif not is_scheduled:
        _move_on(handling, mid_turn)


def _refuse_lasting_answer(handling: Handling, answer: Lasting) -> None:
    waiting = [hold for hold in handling.open_holds() if hold.awaits_answer]
    handling.reply.for_user.append(messages.not_in_chat(answer, waiting))


def _move_on(handling: Handling, mid_turn: bool) -> None:
    """The user sent an ordinary message, and gave no answer."""
    if not mid_turn:
        holding.turn_is_over(handling)
    for hold in handling.open_holds():
        handling.answers.change(hold.id, transitions.supersede)


def after_call(handling: Handling, event: AfterCall) -> None:
    call, effect = event.call, handling.effect
    released = dialog.call_ran(handling, event)
    if call.command and (effect.is_gated or released):
        judged = Judged.of(effect, released, handling.context.workspace.project)
        handling.gate.memory.note_judged(call.id, judged)
    if not event.succeeded:
        return
    if event.words:
        handling.journal.add_words(event.words)
        note_limits_later(handling)
    if effect.is_gated:
        handling.gate.note_success(effect, handling.conversation(effect))
        handling.journal.add_call(call, effect.bare_command)


def stopped(handling: Handling, event: Stopped) -> None:
    handling.gate.memory.note_scheduled(event.scheduled_prompts)
    if event.text:
        handling.journal.add_agent_text(event.text)
    tell_of_failure(handling.context, handling.notices)
    holding.turn_is_over(handling)
    for hold in handling.open_holds():
        if hold.is_in_dialog and hold.call.subagent is None:
            handling.answers.change(hold.id, transitions.dialog_is_gone)


def ended(handling: Handling) -> None:
    # An unattended run can be continued, and its holds answered then.
    end = transitions.expire if handling.session.attended else transitions.leave_denied
    for hold in handling.open_holds():
        handling.answers.change(hold.id, end)
    drop_limits(handling.context, handling.session.id)


def prepare(handling: Handling) -> None:
    """Do slow work while the user types or the agent thinks, and not at the first write."""
    context = handling.context
    if not context.settings.enabled:
        handling.tell_once(messages.PAUSED)
    elif handling.caller.has_worker:
        warm_up(context.settings, context.env, context.workspace.project, handling.session.agent)
        handling.main_conversation()


def note_limits_later(handling: Handling) -> None:
    """Reading the user's words here also spares the turn's first write that work."""
    if not (handling.caller.has_worker and handling.context.settings.enabled):
        return
    session, conversation = handling.session, handling.main_conversation()

    def note() -> None:
        with suppress(*STORAGE_ERRORS):  # only the listing needs it
            note_limits(handling.context, session.id, session.pid, conversation)

    handling.caller.follow_ups.append(note)


def _forget_closed_dialogs(handling: Handling) -> None:
    """Not every agent sends an event for a No, but nobody can type while a dialog is open."""
    spool = handling.context.storage.spool
    for hold in handling.open_holds():
        if not hold.is_in_dialog or hold.call.subagent is not None:
            continue
        is_watched = spool.is_held(hold.id, "wait") and not hold.is_out_of_reach(time.time())
        if not (hold.awaits_answer and is_watched):
            handling.answers.change(hold.id, transitions.dialog_is_gone)


def _answer_from_chat(handling: Handling, answer: ChatAnswer) -> None:
    give = handling.answers.proceed if answer == "proceed" else handling.answers.cancel
    answered, too_late = [], []
    for hold in handling.open_holds():
        try:
            answered.append(give(hold.id, "chat"))
        except CompassError as error:
            too_late.append(str(error))
    if answered:
        outcome = "released" if answer == "proceed" else "cancelled"
        acts = one_line("; ".join(hold.what for hold in answered))
        handling.reply.for_user.append(f"Compass {outcome}: {acts}.")
        handling.reply.for_user += filter(None, map(messages.suggestion, answered))
    else:
        handling.reply.for_user += too_late or [messages.NOTHING_WAITS]
