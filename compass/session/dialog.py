"""The agent's dialog: answering it from the spool, and learning how it was really answered."""

import time
from functools import partial

from compass.base.secrets import mask_secrets
from compass.holds import messages, transitions
from compass.holds.waiting import wait_for_answer
from compass.model.event import AfterCall, CallsEnded, DialogClosed, DialogOpened
from compass.model.hold import Hold, Resolution
from compass.session import holding
from compass.session.call_ids import is_made_up
from compass.session.handling import Handling

WATCH_SECONDS = 86000  # this hook is registered with a timeout of a day
HIDDEN_WATCH_SECONDS = 15  # for a dialog that stays hidden while the hook waits


def opened(handling: Handling, event: DialogOpened) -> None:
    """Watch the spool while the dialog is open. The first answer wins."""
    digest = handling.call.digest()
    hold = next((hold for hold in _in_dialog(handling) if hold.input_digest == digest), None)
    if hold is None:
        return
    caller, spool = handling.caller, handling.context.storage.spool
    hides_dialog = event.hidden
    until = caller.started + (HIDDEN_WATCH_SECONDS if hides_dialog else WATCH_SECONDS)
    caller.deadline = max(caller.deadline, until + 300)

    def keep_waiting() -> bool:
        is_useful = not hides_dialog or spool.dashboard_is_open()
        return is_useful and time.time() < until and handling.is_present()

    with spool.holding(hold.id, "wait"):
        visible_at = until if hides_dialog else None
        handling.answers.change(hold.id, partial(transitions.start_watching, until=visible_at))
        caller.is_waiting = True
        wait_for_answer(handling.context, hold, keep_waiting)
        caller.is_waiting = False
        hold = handling.answers.change(hold.id, partial(transitions.stop_watching, now=time.time()))
    # After a Yes the agent ignores a refusal, but a cancel would still stop the call halfway.
    if hold.status != "answered" or handling.agent.has_started(handling.session, hold.call.id):
        return
    if hold.releases:
        handling.reply.allow_in_dialog()
    else:
        handling.reply.hold("deny", messages.for_agent(hold))
        if hold.resolution == "cancel":
            handling.reply.end_turn(messages.CANCELLED)


def call_ran(handling: Handling, event: AfterCall) -> None:
    """That the call ran, well or not, is the only sign of a Yes."""
    holds = handling.open_holds()
    handling.tell_of_closed(holds)
    for hold in holds:
        if hold.status == "closed" or not _is_about(hold, handling):
            continue
        if handling.can_ask or hold.claimed_by is not None:
            _confirm(handling, hold)
        elif event.succeeded:
            handling.answers.change(hold.id, transitions.ran_though_held)
            handling.reply.for_user.append(messages.ran_though_held(hold))


def _confirm(handling: Handling, hold: Hold) -> None:
    hold = handling.answers.change(hold.id, partial(transitions.confirm_ran, now=time.time()))
    if hold.answered_by == "dialog" and (suggestion := messages.suggestion(hold)):
        handling.reply.for_user.append(f"Compass: {suggestion}")
    if message := messages.for_agent(hold):
        handling.reply.for_agent.append(message)


def calls_ended(handling: Handling, event: CallsEnded) -> None:
    """A call that is still open after its batch did not run."""
    for hold in handling.open_holds():
        if hold.claimed_by in event.refusals:  # a grant is for one use, whatever came of it
            handling.answers.change(hold.id, lambda hold: transitions.close(hold, "expired"))
        elif hold.route == "dialog" and hold.call.id in event.refusals:
            _settle_refusal(handling, hold, event.refusals[hold.call.id])


def closed(handling: Handling, event: DialogClosed) -> None:
    """A plain No or Esc names no call, but an agent has one dialog open at most."""
    holding.turn_is_over(handling)
    for hold in _in_dialog(handling):
        if event.refused:
            _refuse(handling, hold, "")
        else:
            handling.answers.change(hold.id, dialog_is_gone)


def dialog_is_gone(hold: Hold) -> None:
    transitions.dialog_is_gone(hold, time.time())


def _settle_refusal(handling: Handling, hold: Hold, note: str | None) -> None:
    if note is not None:
        _refuse(handling, hold, note)
    elif hold.releases:  # no dialog opened, as in a run that only seemed attended
        handling.answers.change(hold.id, lambda hold: transitions.leave_denied(hold, time.time()))
    else:
        handling.answers.change(hold.id, dialog_is_gone)


def _refuse(handling: Handling, hold: Hold, note: str) -> None:
    resolution: Resolution = "redirect" if note else "cancel"

    def refused(hold: Hold) -> None:
        if hold.route == "dialog":
            transitions.confirm_refused(hold, resolution, time.time(), mask_secrets(note))

    handling.answers.change(hold.id, refused)


def _in_dialog(handling: Handling) -> list[Hold]:
    """This agent's holds whose dialog may be open, newest first."""
    return [
        hold
        for hold in reversed(handling.open_holds())
        if hold.route == "dialog"
        and hold.status != "closed"
        and hold.call.subagent == handling.session.subagent
    ]


def _is_about(hold: Hold, handling: Handling) -> bool:
    """Whether the call that ran is the hold's. A wrong yes would pass for the user's Proceed."""
    call_id = handling.call.id
    if hold.claimed_by is not None:
        return call_id == hold.claimed_by
    if hold.route == "dialog":  # the user may have edited the input there
        return call_id == hold.call.id
    may_be_it = call_id == hold.call.id or is_made_up(call_id)
    return may_be_it and handling.call.digest() == hold.input_digest
