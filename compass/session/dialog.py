"""The agent's dialog: answering it from the spool, and learning how it was really answered."""

import time

from compass.base.secrets import mask_secrets
from compass.holds import messages, transitions
from compass.model.event import AfterCall, CallsEnded, DialogClosed, DialogOpened
from compass.model.hold import Hold
from compass.session import holding
from compass.session.hook import Hook, is_made_up

WATCH_SECONDS = 86000  # this hook is registered with a timeout of a day
HIDDEN_WATCH_SECONDS = 15  # for a dialog that stays hidden while the hook waits


def opened(hook: Hook, event: DialogOpened) -> None:
    """Watch the spool while the dialog is open. The first answer wins."""
    hold = _hold_of_dialog(hook)
    if hold is None:
        return
    caller, spool = hook.caller, hook.context.storage.spool
    hides_dialog = event.hidden
    until = caller.started + (HIDDEN_WATCH_SECONDS if hides_dialog else WATCH_SECONDS)
    caller.deadline = max(caller.deadline, until + 300)

    def keep_waiting() -> bool:
        is_useful = not hides_dialog or spool.dashboard_is_open()
        return is_useful and time.time() < until and hook.is_present()

    with spool.holding(hold.id, "wait"):
        visible_at = until if hides_dialog else None
        hook.answers.change(hold.id, transitions.start_watching, visible_at)
        caller.is_waiting = True
        hook.answers.wait(hold, keep_waiting)
        caller.is_waiting = False
        hold = hook.answers.change(hold.id, transitions.stop_watching)
    if hold.state.name == "sent_to_dialog":
        _pass_on_answer(hook, hold)


def _hold_of_dialog(hook: Hook) -> Hold | None:
    """A dialog names no call, and another hook may have rewritten the call's input."""
    call, holds = hook.call, _in_dialog(hook)
    for hold in holds:
        if hold.input_digest == call.digest():
            return hold
    spool = hook.context.storage.spool
    unwatched = [h for h in holds if h.call.tool == call.tool and not spool.is_held(h.id, "wait")]
    return _hold_of_rewritten(hook, unwatched)


def _hold_of_rewritten(hook: Hook, unwatched: list[Hold]) -> Hold | None:
    call = hook.call
    for hold in unwatched:
        # An answer that was given before this dialog opened is to other text than it shows.
        if holding.does_the_same(hook.effect, hold) and (hold.awaits_answer or not call.edits):
            return hold
    # This may be theirs, rewritten to do something else, which an answer to them doesn't cover.
    for hold in unwatched:
        hook.answers.change(hold.id, transitions.stop_watching)
    return None


def _pass_on_answer(hook: Hook, hold: Hold) -> None:
    # After a Yes the agent ignores a refusal, but a cancel would still stop the call halfway.
    if hook.agent.has_started(hook.session, hold.call.id):
        return
    if hold.releases:
        hook.reply.allow_in_dialog()
    else:
        hook.reply.hold("deny", messages.for_agent(hold))
        if hold.resolution == "cancel":
            hook.reply.end_turn(messages.CANCELLED)


def call_ran(hook: Hook, event: AfterCall) -> Hold | None:
    """That the call ran, well or not, is the only sign of a Yes. Gives the hold that had one."""
    holds, released = hook.open_holds(), None
    hook.tell_of_closed(holds)
    for hold in holds:
        if hold.is_closed or not _is_about(hold, hook):
            continue
        if hook.can_ask or hold.state.claimed_by is not None:
            _confirm(hook, released := hold)
        elif event.succeeded:
            hook.answers.change(hold.id, transitions.close, "warned")  # nobody's Proceed
            hook.reply.for_user.append(messages.ran_though_held(hold))
    return released


def _confirm(hook: Hook, hold: Hold) -> None:
    hold = hook.answers.change(hold.id, transitions.confirm_ran)
    if hold.state.answered_by == "dialog" and (suggestion := messages.suggestion(hold)):
        hook.reply.for_user.append(f"Compass: {suggestion}")
    if message := messages.for_agent(hold):
        hook.reply.for_agent.append(message)


def calls_ended(hook: Hook, event: CallsEnded) -> None:
    """A call that is still open after its batch did not run."""
    for hold in hook.open_holds():
        if hold.state.claimed_by in event.refusals:  # a grant is for one use, whatever came of it
            hook.answers.change(hold.id, transitions.close)
        elif hold.is_in_dialog and hold.call.id in event.refusals:
            _settle_refusal(hook, hold, event.refusals[hold.call.id])


def _settle_refusal(hook: Hook, hold: Hold, note: str | None) -> None:
    if note is not None:
        hook.answers.change(hold.id, transitions.confirm_refused, mask_secrets(note))
    elif hold.releases:  # no dialog opened, as in a run that only seemed attended
        hook.answers.change(hold.id, transitions.leave_denied)
    else:
        hook.answers.change(hold.id, transitions.dialog_is_gone)


def closed(hook: Hook, event: DialogClosed) -> None:
    """A plain No or Esc names no call, but an agent has one dialog open at most."""
    holding.turn_is_over(hook)
    for hold in _in_dialog(hook):
        if event.refused:
            hook.answers.change(hold.id, transitions.confirm_refused)
        else:
            hook.answers.change(hold.id, transitions.dialog_is_gone)


def _in_dialog(hook: Hook) -> list[Hold]:
    """This agent's holds whose dialog may be open, newest first."""
    return [
        hold
        for hold in reversed(hook.open_holds())
        if hold.is_in_dialog and hold.call.subagent == hook.session.subagent
    ]


def _is_about(hold: Hold, hook: Hook) -> bool:
    """Whether the call that ran is the hold's. A wrong yes would pass for the user's Proceed."""
    call_id = hook.call.id
    if hold.state.claimed_by is not None:
        return call_id == hold.state.claimed_by
    if hold.is_in_dialog:  # the user may have edited the input there
        return call_id == hold.call.id
    may_be_it = call_id == hold.call.id or is_made_up(call_id)
    return may_be_it and hook.call.digest() == hold.input_digest
