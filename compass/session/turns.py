"""The events that mark a session's course: its start, prompts, finished calls, stops, its end."""

import time

from compass.base.errors import CompassError
from compass.effects.classify import effect_of
from compass.evaluators.choice import warm_up
from compass.holds import messages, transitions
from compass.hooks.agents.claude import installer
from compass.hooks.agents.claude.transcript.reader import words_of_prompt, words_of_result
from compass.hooks.worker.housekeeping import upkeep
from compass.model.conversation import ChatAnswer, UserWords, chat_answer
from compass.model.hold import Item
from compass.session import dialog
from compass.session.handling import Visit
from compass.store.journal import fingerprint_of


def session_started(visit: Visit) -> None:
    _prepare(visit)
    if visit.context.settings.enabled and (shortfall := installer.status(visit.context).shortfall):
        visit.tell_once(shortfall)


def prompt_submitted(visit: Visit) -> None:
    _prepare(visit)
    text = words_of_prompt(visit.event.prompt)
    answer = chat_answer(visit.event.prompt)
    if text is None and answer is None:
        return  # a task notification is not the user, and answers nothing
    prompt_id = visit.event.prompt_id
    mid_turn = prompt_id is not None and visit.state.get("running_prompt") == prompt_id
    visit.state.set("running_prompt", prompt_id)
    _forget_closed_dialogs(visit)
    # The agent can schedule a prompt, and it arrives just as a typed one does.
    is_scheduled = _fingerprint(visit.event.prompt) in visit.state.get("scheduled", ())
    if text:
        visit.journal.add_words(UserWords(text, mid_turn=mid_turn))
    if answer and is_scheduled:
        visit.reply.for_user.append(messages.SCHEDULED)
    elif answer:
        _answer_from_chat(visit, answer)
    elif not is_scheduled:
        for item in visit.open_items():
            visit.answers.change(item.id, _supersede)
    for item in visit.open_items():
        if item.route == "denied" or item.status == "closed":
            visit.tell_agent(item)


def tool_succeeded(visit: Visit) -> None:
    dialog.call_ran(visit)
    call, context = visit.call, visit.context
    if call.agent_id is None and (
        words := words_of_result(call.tool_name, visit.event.tool_response)
    ):
        visit.journal.add_words(words)
    effect = effect_of(call, context.workspace, context.settings)
    if effect.is_gated:
        visit.gate.note_success(call, effect, visit.conversation())
        visit.journal.add_call(call, effect.bare_command)


def subagent_started(visit: Visit) -> None:
    visit.note_subagent_start(visit.main_conversation())


def stopped(visit: Visit) -> None:
    visit.state.delete("running_prompt")
    visit.state.set("scheduled", [_fingerprint(task.prompt) for task in visit.event.session_crons])
    if visit.event.last_assistant_message:
        visit.journal.add_agent_text(visit.event.last_assistant_message)
    for item in visit.open_items():
        if item.route == "dialog" and item.call.agent_id is None:
            visit.answers.change(item.id, dialog.dialog_is_gone)


def session_ended(visit: Visit) -> None:
    def end(item: Item) -> None:
        if visit.caller.attended:
            transitions.close(item, "expired")
            item.agent_told = True
        elif item.status != "closed":  # `claude -p --continue` can still answer it
            transitions.leave_denied(item, time.time())

    for item in visit.open_items():
        visit.answers.change(item.id, end)


def _fingerprint(prompt: str) -> str:
    return fingerprint_of(UserWords(prompt))


def _prepare(visit: Visit) -> None:
    """Do slow work while the user types or the agent thinks, and not at the first write."""
    settings = visit.context.settings
    if not settings.enabled:
        visit.tell_once(messages.PAUSED)
    elif visit.caller.has_worker:
        upkeep.schedule(visit.context)
        warm_up(settings, visit.context.env)
        visit.main_conversation()


def _forget_closed_dialogs(visit: Visit) -> None:
    """Older clients send no event for a No, but nobody can type while a dialog is open."""
    spool = visit.context.storage.spool
    for item in visit.open_items():
        has_ended = item.status == "answered" or item.is_out_of_reach(time.time())
        is_main_dialog = item.route == "dialog" and item.call.agent_id is None
        if is_main_dialog and (has_ended or not spool.is_held(item.id, "wait")):
            visit.answers.change(item.id, dialog.dialog_is_gone)


def _supersede(item: Item) -> None:
    if item.route == "denied" and item.status != "granted":
        transitions.close(item, "superseded")


def _answer_from_chat(visit: Visit, answer: ChatAnswer) -> None:
    give = visit.answers.proceed if answer == "proceed" else visit.answers.cancel
    answered, too_late = [], []
    for item in visit.open_items():
        try:
            answered.append(give(item.id, "chat").target)
        except CompassError as error:
            too_late.append(str(error))
    if answered:
        outcome = "released" if answer == "proceed" else "cancelled"
        visit.reply.for_user.append(f"Compass {outcome} {', '.join(answered)}.")
    else:
        visit.reply.for_user += too_late or [messages.NOTHING_WAITS]
