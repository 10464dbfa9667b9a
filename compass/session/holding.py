"""Holding a write: into the spool, then by dialog, by waiting for a dashboard, or by denial."""

import time

from compass.config.schema import Strictness
from compass.holds import messages, transitions
from compass.holds.capture import describe_write
from compass.holds.expiry import is_running
from compass.holds.waiting import wait_for_answer
from compass.model.hold import Item, Route
from compass.model.verdict import Verdict
from compass.model.write import ProposedWrite
from compass.session.handling import STORAGE_ERRORS, Visit, storage_advice

TIME_TO_REPLY_SECONDS = 30


def new_item(
    visit: Visit, write: ProposedWrite, verdict: Verdict, check_key: str, guard_ids: list[str]
) -> Item:
    settings, caller = visit.context.settings, visit.caller
    # An evaluator can't lift a guard's objection or Compass's own, so text there is a redirect.
    can_recheck = not guard_ids and verdict.reason not in ("self_protection", "over_limit")
    pid = caller.client_pid
    return Item(
        id=visit.context.storage.spool.id_for(visit.event.session_id, check_key),
        created_at=time.time(),
        session_id=visit.event.session_id,
        check_key=check_key,
        rechecks_allowed=settings.intervention.recheck_limit if can_recheck else 0,
        verdict=verdict,
        guards=guard_ids,
        confidence_threshold=settings.confidence_threshold,
        stddev_threshold=settings.stddev_threshold,
        input_digest=visit.event.input_digest(),
        transcript_path=visit.event.transcript_path or "",
        client_pid=pid if pid and caller.attended and is_running(pid) else None,
        **describe_write(write),
    )


def hold(visit: Visit, item: Item, strictness: Strictness) -> None:
    if strictness == "warn":
        with visit.despite_storage():
            visit.context.storage.spool.add(item)
            visit.answers.change(item.id, lambda item: transitions.close(item, "warned"))
        visit.reply.for_user.append(messages.for_warning(item))
        visit.reply.for_agent.append(messages.for_warning(item))
        return
    try:
        item.route, item.wait_until = _route(visit, strictness)
        visit.context.storage.spool.add(item)
    except STORAGE_ERRORS as error:
        # Nothing could deliver an answer, so only the dialog can release this write.
        visit.reply.for_user.append(storage_advice(visit.context, error))
        item.route = "dialog" if visit.caller.attended else "denied"
    _present(visit, item)


def hold_again(visit: Visit, write: ProposedWrite, item: Item) -> None:
    """A pending target stays held, as the same item."""
    route, wait_until = _route(visit, visit.context.settings.strictness)
    is_taken = visit.context.storage.spool.is_held(item.id, "wait")
    if is_taken and item.route == "dialog":
        visit.reply.hold("deny", messages.for_call_behind_dialog(item))
        return
    if route == "denied" or is_taken:
        visit.reply.hold("deny", messages.for_denial(item))
        return
    shown = describe_write(write) | {"input_digest": visit.event.input_digest()}

    def take_over(item: Item) -> None:
        if item.awaits_answer:  # the user must see the call that an answer would release
            for name, value in shown.items():
                setattr(item, name, value)
            item.route, item.wait_until = route, wait_until

    item = visit.answers.change(item.id, take_over)
    if item.awaits_answer:
        _present(visit, item)
    else:
        visit.reply.hold("deny", messages.for_agent(item) or messages.for_denial(item))


def resume(visit: Visit, item: Item) -> bool:
    """Go on with the item's own call, which arrives again after a worker died. True if it did."""
    if not visit.call.tool_use_id or item.input_digest != visit.event.input_digest():
        return False
    if item.route == "waiting" and item.claimed_by is None:
        _wait_for_dashboard(visit, item)
    elif item.resolution == "redirect":
        refuse(visit, item)
    else:
        return False
    return True


def claim_grant(visit: Visit, item: Item) -> bool:
    call_id = visit.call.tool_use_id

    def claim(item: Item) -> None:
        if item.releases and item.status != "closed" and item.claimed_by is None:
            if item.route == "dialog":  # its agent has moved on, so no dialog let the call run
                transitions.leave_denied(item, time.time())
            item.claimed_by = call_id

    may_be_running = item.route == "dialog" and item.call.agent_id != visit.call.agent_id
    # The item stays open until the call ends, in case this reply never arrives.
    if may_be_running or item.claimed_by not in (None, call_id or None):
        return False
    return visit.answers.change(item.id, claim).claimed_by == call_id


def refuse(visit: Visit, item: Item) -> None:
    """Deliver a cancel or a redirect as the call's denial."""
    visit.reply.hold("deny", messages.for_agent(item))
    if item.resolution == "cancel":
        visit.reply.end_turn(messages.CANCELLED)

    def delivered(item: Item) -> None:
        item.agent_told = True
        if item.route == "waiting":
            transitions.leave_denied(item, time.time())

    visit.answers.change(item.id, delivered)


def _route(visit: Visit, strictness: Strictness) -> tuple[Route, float | None]:
    caller, intervention = visit.caller, visit.context.settings.intervention
    if caller.attended and strictness != "block":
        return "dialog", None
    may_wait = intervention.wait_seconds and (caller.attended or intervention.wait_unattended)
    if may_wait and visit.context.storage.spool.dashboard_is_open():
        latest = caller.deadline - TIME_TO_REPLY_SECONDS
        return "waiting", min(time.time() + intervention.wait_seconds, latest)
    return "denied", None


def _present(visit: Visit, item: Item) -> None:
    if item.route == "dialog":
        visit.reply.hold("ask", messages.for_dialog(item))
    elif item.route == "waiting":
        _wait_for_dashboard(visit, item)
    else:
        visit.reply.hold("deny", messages.for_denial(item))


def _wait_for_dashboard(visit: Visit, item: Item) -> None:
    caller, spool = visit.caller, visit.context.storage.spool
    until = item.wait_until or 0

    def keep_waiting() -> bool:
        return time.time() < until and caller.is_present() and spool.dashboard_is_open()

    def settle(item: Item) -> None:
        if item.releases and item.status != "closed" and caller.is_present():
            item.claimed_by, item.wait_until = visit.call.tool_use_id, None
        else:
            transitions.leave_denied(item, time.time())

    with spool.holding(item.id, "wait"):
        caller.is_waiting = True
        wait_for_answer(visit.context, item, keep_waiting)
        caller.is_waiting = False
        item = visit.answers.change(item.id, settle)
    if item.claimed_by is not None:
        return
    if item.resolution in ("cancel", "redirect") and caller.is_present():
        refuse(visit, item)
    else:
        visit.reply.hold("deny", messages.for_denial(item))
