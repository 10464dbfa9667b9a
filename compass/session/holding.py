"""Holding a write: into the spool, then by dialog, by waiting for a dashboard, or by denial."""

import time
from functools import partial

from compass.base.processes import is_running
from compass.config.schema import Strictness
from compass.holds import messages, transitions
from compass.holds.capture import describe_write
from compass.holds.notify import notify
from compass.holds.waiting import wait_for_answer
from compass.model.hold import EarlierWrite, Hold, Route
from compass.model.verdict import EARLIER_WRITE, Verdict
from compass.model.write import ProposedWrite
from compass.session.handling import Handling, storage_advice
from compass.session.snapshots import unsaved_by
from compass.store.database import STORAGE_ERRORS

# No evaluator can lift these, or a guard's objection, so text given in answer is a redirect.
_BEYOND_RECHECK = ("self_protection", "over_limit", EARLIER_WRITE)


def new_hold(
    handling: Handling,
    write: ProposedWrite,
    verdict: Verdict,
    check_key: str,
    guard_ids: list[str],
    *,
    earlier: EarlierWrite | None = None,
) -> Hold:
    settings, session = handling.context.settings, handling.session
    can_recheck = not guard_ids and verdict.reason not in _BEYOND_RECHECK
    pid = session.pid
    return Hold(
        id=handling.context.storage.spool.id_for(handling.session.id, check_key),
        created_at=time.time(),
        agent=session.agent,
        agent_title=handling.agent.title,
        session_id=handling.session.id,
        check_key=check_key,
        rechecks_allowed=settings.intervention.recheck_limit if can_recheck else 0,
        verdict=verdict,
        guards=guard_ids,
        earlier=earlier,
        unsaved=unsaved_by(handling, write.effect),
        confidence_threshold=settings.confidence_threshold,
        stddev_threshold=settings.stddev_threshold,
        input_digest=handling.call.digest(),
        transcript_path=handling.session.transcript,
        client_pid=pid if pid and session.attended and is_running(pid) else None,
        **describe_write(write),
    )


def hold_write(handling: Handling, hold: Hold, strictness: Strictness) -> None:
    if strictness == "warn":
        with handling.despite_storage():
            handling.context.storage.spool.add(hold)
            handling.answers.change(hold.id, lambda hold: transitions.close(hold, "warned"))
        handling.reply.for_user.append(messages.for_warning(hold))
        handling.reply.for_agent.append(messages.for_warning(hold))
        return
    spool = handling.context.storage.spool
    try:
        transitions.send_by(hold, *_route(handling, strictness))
        is_new = spool.add(hold)
    except STORAGE_ERRORS as error:
        # Nothing could deliver an answer, so only the dialog can release this write.
        handling.reply.storage_advice = storage_advice(handling.context, error)
        transitions.send_by(hold, "dialog" if handling.can_ask else "denied")
    else:
        if is_new:
            _notify(handling, hold)
    _present(handling, hold)


def hold_again(handling: Handling, write: ProposedWrite, hold: Hold) -> None:
    """A pending target stays held, as the same hold."""
    route, wait_until = _route(handling, handling.context.settings.strictness)
    is_taken = handling.context.storage.spool.is_held(hold.id, "wait")
    if is_taken and hold.route == "dialog":
        handling.reply.hold("deny", messages.for_call_behind_dialog(hold))
        return
    if route == "denied" or is_taken:
        handling.reply.hold("deny", messages.for_denial(hold))
        return
    shown = describe_write(write) | {
        "input_digest": handling.call.digest(),
        "unsaved": unsaved_by(handling, write.effect),
    }
    hold = handling.answers.change(
        hold.id, lambda hold: transitions.take_over(hold, shown, route, wait_until)
    )
    if hold.awaits_answer:
        _present(handling, hold)
    else:
        handling.reply.hold("deny", messages.for_agent(hold) or messages.for_denial(hold))


def resume(handling: Handling, hold: Hold) -> bool:
    """Go on with the hold's own call, which arrives again after a worker died. True if it did."""
    if hold.call.id != handling.call.id or hold.input_digest != handling.call.digest():
        return False
    if hold.route == "waiting" and hold.claimed_by is None:
        _wait_for_dashboard(handling, hold)
    elif hold.resolution == "redirect":
        refuse(handling, hold)
    else:
        return False
    return True


def claim_grant(handling: Handling, hold: Hold) -> bool:
    call_id = handling.call.id
    may_be_running = hold.route == "dialog" and hold.call.subagent != handling.call.subagent
    # The hold stays open until the call ends, in case this reply never arrives.
    if may_be_running or hold.claimed_by not in (None, call_id):
        return False
    claim = partial(transitions.claim_grant, call_id=call_id, now=time.time())
    return handling.answers.change(hold.id, claim).claimed_by == call_id


def refuse(handling: Handling, hold: Hold) -> None:
    """Deliver a cancel or a redirect as the call's denial."""
    handling.reply.hold("deny", messages.for_agent(hold))
    if hold.resolution == "cancel":
        handling.reply.end_turn(messages.CANCELLED)
    handling.answers.change(hold.id, partial(transitions.deliver_refusal, now=time.time()))


def turn_is_over(handling: Handling) -> None:
    """Some agents would still run a call whose hook answers after its turn, so its wait ends."""
    for hold in handling.open_holds():
        if hold.route == "waiting" and hold.call.subagent is None:
            handling.answers.change(hold.id, partial(transitions.give_up_wait, now=time.time()))


def _notify(handling: Handling, hold: Hold) -> None:
    def start() -> None:
        notify(handling.context, hold)

    if hold.route == "waiting":  # its reply comes only with the answer
        start()
    else:
        handling.caller.follow_ups.append(start)


def _route(handling: Handling, strictness: Strictness) -> tuple[Route, float | None]:
    caller, intervention = handling.caller, handling.context.settings.intervention
    if handling.can_ask and strictness != "block":
        # A dialog that no hook can answer is out of the dashboard's reach from the start.
        return "dialog", None if "answer_dialog" in handling.agent.abilities else time.time()
    may_wait = intervention.wait_seconds and (
        handling.session.attended or intervention.wait_unattended
    )
    if may_wait and handling.context.storage.spool.dashboard_is_open():
        return "waiting", min(time.time() + intervention.wait_seconds, caller.latest_wait)
    return "denied", None


def _present(handling: Handling, hold: Hold) -> None:
    if hold.route == "dialog":
        handling.reply.hold("ask", messages.for_dialog(hold, handling.agent.dialog_hint))
    elif hold.route == "waiting":
        _wait_for_dashboard(handling, hold)
    else:
        handling.reply.hold("deny", messages.for_denial(hold))


def _wait_for_dashboard(handling: Handling, hold: Hold) -> None:
    caller, spool = handling.caller, handling.context.storage.spool
    until = hold.wait_until or 0

    def keep_waiting() -> bool:
        return time.time() < until and handling.is_present() and spool.dashboard_is_open()

    def settle(hold: Hold) -> None:
        transitions.end_wait(hold, handling.call.id if handling.is_present() else None, time.time())

    with spool.holding(hold.id, "wait"):
        caller.is_waiting = True
        wait_for_answer(handling.context, hold, keep_waiting)
        caller.is_waiting = False
        hold = handling.answers.change(hold.id, settle)
    if hold.claimed_by is not None:
        return
    if hold.resolution in ("cancel", "redirect") and handling.is_present():
        refuse(handling, hold)
    else:
        handling.reply.hold("deny", messages.for_denial(hold))
