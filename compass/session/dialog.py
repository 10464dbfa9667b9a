"""Claude Code's dialog: answering it from the spool, and learning how it was really answered."""

import time

from compass.base.secrets import mask_secrets
from compass.holds import messages, transitions
from compass.holds.waiting import wait_for_answer
from compass.hooks.agents.claude.transcript.reader import has_started
from compass.hooks.agents.claude.transcript.words import is_refusal, words_of_refusal
from compass.model.hold import Item, Resolution
from compass.session.handling import Visit

WATCH_SECONDS = 86000  # this hook is registered with a timeout of a day
SUBAGENT_WATCH_SECONDS = 15  # its dialog stays hidden while the hook waits


def permission_request(visit: Visit) -> None:
    """Watch the spool while the dialog is open. The first answer wins."""
    digest = visit.event.input_digest()
    item = next((item for item in _in_dialog(visit) if item.input_digest == digest), None)
    if item is None:
        return
    caller, spool = visit.caller, visit.context.storage.spool
    hides_dialog = visit.event.agent_id is not None
    until = caller.started + (SUBAGENT_WATCH_SECONDS if hides_dialog else WATCH_SECONDS)
    caller.deadline = max(caller.deadline, until + 300)

    def keep_waiting() -> bool:
        is_useful = not hides_dialog or spool.dashboard_is_open()
        return is_useful and time.time() < until and caller.is_present()

    def start_watching(item: Item) -> None:
        if item.awaits_answer:
            item.wait_until = until if hides_dialog else None

    def stop_watching(item: Item) -> None:
        if item.awaits_answer and item.route == "dialog":
            item.wait_until = time.time()

    with spool.holding(item.id, "wait"):
        visit.answers.change(item.id, start_watching)
        caller.is_waiting = True
        wait_for_answer(visit.context, item, keep_waiting)
        caller.is_waiting = False
        item = visit.answers.change(item.id, stop_watching)
    # After a Yes the client ignores a refusal, but a cancel would still stop the call halfway.
    if item.status != "answered" or has_started(item.transcript_path, item.call.tool_use_id):
        return
    if item.releases:
        visit.reply.allow_in_dialog()
    else:
        visit.reply.deny_in_dialog(messages.for_agent(item), interrupt=item.resolution == "cancel")


def call_ran(visit: Visit) -> None:
    """PostToolUse and PostToolUseFailure: the only sign of a Yes."""
    for item in visit.open_items():
        if item.status != "closed" and _is_about(item, visit):
            item = visit.answers.change(item.id, lambda i: transitions.confirm_ran(i, time.time()))
            if message := messages.for_agent(item):
                visit.reply.for_agent.append(message)


def batch_ended(visit: Visit) -> None:
    """A call that is still open after its batch did not run."""
    responses = {call.tool_use_id: call.tool_response for call in visit.event.tool_calls}
    for item in visit.open_items():
        if item.claimed_by in responses:  # a grant is for one use, whatever came of it
            visit.answers.change(item.id, lambda item: transitions.close(item, "expired"))
        elif item.route == "dialog" and item.call.tool_use_id in responses:
            _settle_refusal(visit, item, str(responses[item.call.tool_use_id]))


def interrupted(visit: Visit) -> None:
    """A plain No or Esc names no call, but an agent has one dialog open at most."""
    for item in _in_dialog(visit):
        if visit.event.reason == "permission_denied":
            _refuse(visit, item, "")
        else:
            visit.answers.change(item.id, dialog_is_gone)


def dialog_is_gone(item: Item) -> None:
    """No event said how the dialog closed, so an answer from the spool stands."""
    if item.status == "answered" and item.releases:
        transitions.close(item, "expired")
    elif item.route == "dialog":
        item.agent_told = item.status == "answered"
        transitions.leave_denied(item, time.time())


def _settle_refusal(visit: Visit, item: Item, response: str) -> None:
    if is_refusal(response):
        _refuse(visit, item, words_of_refusal(response) or "")
    elif item.releases:  # no dialog opened, as in a run that only seemed attended
        visit.answers.change(item.id, lambda item: transitions.leave_denied(item, time.time()))
    else:
        visit.answers.change(item.id, dialog_is_gone)


def _refuse(visit: Visit, item: Item, note: str) -> None:
    resolution: Resolution = "redirect" if note else "cancel"

    def refused(item: Item) -> None:
        if item.route == "dialog":
            transitions.confirm_refused(item, resolution, time.time(), mask_secrets(note))

    visit.answers.change(item.id, refused)


def _in_dialog(visit: Visit) -> list[Item]:
    """This agent's items whose dialog may be open, newest first."""
    return [
        item
        for item in reversed(visit.open_items())
        if item.route == "dialog"
        and item.status != "closed"
        and item.call.agent_id == visit.event.agent_id
    ]


def _is_about(item: Item, visit: Visit) -> bool:
    """Whether the call that ran is the item's. A wrong yes would pass for the user's Proceed."""
    call_id = visit.call.tool_use_id
    if item.claimed_by is not None:
        return call_id == item.claimed_by
    if call_id and item.route == "dialog":  # the user may have edited the input there
        return call_id == item.call.tool_use_id
    return call_id == item.call.tool_use_id and visit.event.input_digest() == item.input_digest
