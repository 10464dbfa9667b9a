"""Telling a session's agent something, or stopping it, from outside its chat."""

from collections.abc import Collection
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from compass.base.errors import CompassError
from compass.base.text import head_and_tail, one_line, printable
from compass.context import Context
from compass.holds.answers import LONGEST_TEXT, Answers
from compass.model import event as events
from compass.model.conversation import UserWords
from compass.model.hold import Answerer
from compass.model.turn import TurnSummary
from compass.store.notices import AgentNotes
from compass.undo.turns import Turns

if TYPE_CHECKING:  # the dashboard sends notes, and starts without the gate
    from compass.session.hook import Hook

STOPPED = "Compass: the user stopped this turn."
_STOP_NOW = f"{STOPPED} Make no further call, and wait for their next message."
NOTE_LEAD = "The user sent you this note through Compass. These are their own words:"


def find_session(context: Context, start: str = "") -> TurnSummary:
    """The session whose id starts so, or else the one at work in the project."""
    turns = Turns(context)
    if not start:
        return _at_work(context)
    named = turns.sessions_named(start) or turns.sessions_named(start.lower())
    named = [session for session in named if session.session_id == start] or named
    if not named:
        raise CompassError(f"No session's id starts with {start!r}.")
    if not (session := _only(named)).session_is_live:
        raise CompassError(f"Session {session.session_id[:8]} has ended.")
    return session


def _at_work(context: Context) -> TurnSummary:
    live = Turns(context).live_sessions(everywhere=False)
    if not live:
        raise CompassError(f"No session is open in {context.workspace.project}.")
    return _only([session for session in live if session.running] or live)


def _only(sessions: list[TurnSummary]) -> TurnSummary:
    if len({session.session_id for session in sessions}) == 1:
        return sessions[0]
    lines = [
        f"  {session.session_id}  {session.agent}  {head_and_tail(one_line(session.title), 60)}"
        for session in sessions[:20]
    ]
    raise CompassError("\n".join(["Several sessions fit. Choose one with --session:", *lines]))


def checked(context: Context, session_id: str, text: str) -> TurnSummary:
    """The session, if the note can be sent to it."""
    if not printable(text).strip():
        raise CompassError("The note is empty.")
    if len(text) > LONGEST_TEXT:
        raise CompassError(f"The note has {len(text):,} characters; the limit is {LONGEST_TEXT:,}.")
    return find_session(context, session_id)


def send(context: Context, session_id: str, text: str) -> str:
    """Says when the agent will get the note."""
    session = checked(context, session_id, text)
    AgentNotes(context.storage.session(session.session_id)).add(printable(text).strip())
    if session.running:
        return "The agent gets your note at its next step."
    return "The agent is idle, so it gets your note with your next prompt."


def stop(context: Context, session_id: str, by: Answerer, can_end_turn: Collection[str]) -> str:
    """Says what will happen. `can_end_turn` names the agents whose hooks allow that."""
    session = find_session(context, session_id)
    if not session.running:
        return "No turn is running, so there is nothing to stop."
    AgentNotes(context.storage.session(session.session_id)).stop()
    answers = Answers(context)
    for hold in answers.sweep(session.session_id):
        if hold.awaits_answer:  # its agent would wait, and never come to a next step
            with suppress(CompassError):  # it was answered meanwhile
                answers.cancel(hold.id, by)
    if session.agent in can_end_turn:
        return "The turn ends at the agent's next step. A command that has begun runs to its end."
    return (
        f"The hooks of {session.agent} can't end a turn. Until your next prompt, Compass refuses "
        "each call that it sees, and asks the agent to stop."
    )


def hear(hook: "Hook") -> bool:
    """Take new notes as the user's words, before this event is judged. True if there were any."""
    if not hook.notes.waiting():
        return False
    with hook.state.transaction():
        texts = hook.notes.take_unheard()
        for text in texts:
            hook.journal.add_words(UserWords(text, "note"))
    return bool(texts)


def apply_stop(hook: "Hook") -> bool:
    """It lasts until the user's next prompt. True if it leaves nothing to decide."""
    notes, event = hook.notes, hook.event
    if not notes.is_stopped:
        return False
    if isinstance(event, events.Ended) or (isinstance(event, events.Prompted) and event.words):
        notes.lift_stop()
        return False
    if isinstance(event, events.BeforeCall):
        hook.reply.hold("deny", _STOP_NOW)
    is_step = isinstance(event, events.BeforeCall | events.AfterCall | events.CallsEnded)
    if is_step and "end_turn" in hook.agent.abilities:
        hook.reply.end_turn(STOPPED)
    return isinstance(event, events.BeforeCall | events.Stopped)


def deliver(hook: "Hook") -> None:
    """Put the waiting notes into the reply, if it will bring them to the agent."""
    notes, event, reply = hook.notes, hook.event, hook.reply
    if not (isinstance(event, events.Ended) or _can_carry(hook)):
        return
    carrier = f"{type(event).__name__} {hook.caller.started!r}"
    if not (texts := notes.carry(carrier)):
        return
    hook.caller.follow_ups.append(partial(notes.drop, carrier))
    if isinstance(event, events.Ended):
        for text in texts:
            hook.project_notices.tell(f"A session ended before it got your note: {text}")
        return
    message = "\n\n".join([NOTE_LEAD, *texts])
    if isinstance(event, events.Stopped):
        reply.continue_turn(f"{message}\n\n{reply.finished().continue_turn}".strip())
    else:
        reply.for_agent.append(message)


def _can_carry(hook: "Hook") -> bool:
    event, reply = hook.event, hook.reply.finished()
    if hook.session.subagent or not hook.is_present():
        return False
    if isinstance(event, events.Stopped):
        is_over = hook.notes.is_stopped or bool(reply.end_turn)
        return hook.agent.takes_note(event) and not is_over
    if reply.end_turn and "keep_context" not in hook.agent.abilities:
        return False
    # A No in the dialog would drop it.
    return reply.decision != "ask" and hook.agent.takes_note(event)
