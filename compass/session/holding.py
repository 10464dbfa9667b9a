"""Holding a write: into the spool, then by dialog, by waiting for a dashboard, or by denial."""

import time
from dataclasses import replace
from functools import partial
from typing import Any

from compass.base.processes import is_running
from compass.base.secrets import mask_secrets
from compass.config.schema import Strictness
from compass.effects.paths import covers
from compass.gate.analysis import Analysis
from compass.gate.judging import Decision
from compass.holds import messages, transitions
from compass.holds.capture import describe_write, undoable
from compass.holds.notify import notify
from compass.model.effect import Effect, Target
from compass.model.hold import Hold, HoldState, Route
from compass.model.impact import Push
from compass.model.verdict import EARLIER_WRITE, Verdict
from compass.model.workspace import is_within
from compass.model.write import ProposedWrite
from compass.session.changes import call_key, unsaved_by
from compass.session.hook import Hook
from compass.store.database import STORAGE_ERRORS

# No evaluator can lift these, or a guard's objection, so text given in answer is a redirect.
_BEYOND_RECHECK = ("self_protection", "over_limit", EARLIER_WRITE)
_REMOVING = ("delete", "discard", "move")


def earlier_hold(hook: Hook, analysis: Analysis) -> Decision | None:
    """What is cancelled, granted or pending for the write's targets."""
    write, holds = analysis.write, hook.open_holds()
    _pass_on_news(hook, holds)
    related = [hold for hold in holds if not hold.is_closed and _touches(write, hold)]
    for hold in related:
        if hold.resolution == "cancel":
            return Decision(_repeat_of(hold, "cancelled"), hold=hold)
    alike = [hold for hold in related if _shows_objections_of(hold, analysis)]
    return _granted(hook, write, alike) or _pending_hold(write, alike)


def _granted(hook: Hook, write: ProposedWrite, holds: list[Hold]) -> Decision | None:
    for hold in holds:
        if _repeats(write, hold) and _claim_grant(hook, hold):
            return Decision(Verdict("pass", "granted"), hold=hold)
    return None


def _pending_hold(write: ProposedWrite, holds: list[Hold]) -> Decision | None:
    pending = [hold for hold in holds if hold.awaits_answer]
    if not pending:
        return None
    for hold in pending:
        if not _is_graver(write, hold):
            return Decision(_repeat_of(hold, "pending"), hold=hold)
    rationale = f"It reaches {pending[0].target}, where a write still waits for your answer."
    return Decision(Verdict("hold", "pending", concern="scope", rationale=rationale))


def _pass_on_news(hook: Hook, holds: list[Hold]) -> None:
    for problem in hook.context.storage.spool.scan(hook.session.id)[1]:
        hook.notices.tell_once(problem)
    if "add_context" in hook.agent.abilities:
        hook.tell_of_closed(holds)


def _shows_objections_of(hold: Hold, analysis: Analysis) -> bool:
    """An answer can't lift an objection that the user was not shown."""
    if analysis.hold and analysis.hold.reason != hold.verdict.reason:
        return False
    return set(_asking_guards(analysis)) <= set(hold.guards)


def _asking_guards(analysis: Analysis) -> list[str]:
    return list(analysis.guards.guard_ids) if analysis.guards.level == "ask" else []


def _repeat_of(hold: Hold, reason: str) -> Verdict:
    return Verdict("hold", reason, concern=hold.verdict.concern, rationale=hold.verdict.rationale)


def apply_earlier_hold(hook: Hook, analysis: Analysis, hold: Hold) -> None:
    if hold.resolution == "cancel":
        _refuse(hook, hold)
    elif hold.awaits_answer:
        _hold_again(hook, analysis, hold)


def new_hold(hook: Hook, analysis: Analysis, decision: Decision) -> Hold:
    settings, session, verdict = hook.context.settings, hook.session, decision.verdict
    check_key, guard_ids = call_key(hook), _asking_guards(analysis)
    can_recheck = not guard_ids and verdict.reason not in _BEYOND_RECHECK
    pid, strictness = session.pid, _strictness(hook, verdict, guard_ids)
    return Hold(
        id=hook.context.storage.spool.id_for(session.id, check_key),
        created_at=time.time(),
        agent=session.agent,
        agent_title=hook.agent.title,
        session_id=session.id,
        check_key=check_key,
        state=HoldState() if strictness == "warn" else HoldState(*_route(hook, strictness)),
        rechecks_allowed=settings.intervention.recheck_limit if can_recheck else 0,
        verdict=verdict,
        guards=guard_ids,
        earlier=decision.earlier,
        confidence_threshold=settings.confidence_threshold,
        stddev_threshold=settings.stddev_threshold,
        transcript_path=session.transcript,
        client_pid=pid if pid and session.attended and is_running(pid) else None,
        **_capture(hook, analysis),
    )


def _capture(hook: Hook, analysis: Analysis) -> dict[str, Any]:
    write = analysis.write
    unsaved = list(write.impact.unsaved) or unsaved_by(hook, write.effect)
    is_on = hook.context.settings.undo.enabled
    return describe_write(write, analysis.evidence.broken_limits) | {
        "input_digest": hook.call.digest(),
        "unsaved": unsaved,
        "undo": undoable(write.effect, unsaved) if is_on else "none",
    }


def _strictness(hook: Hook, verdict: Verdict, guards: list[str]) -> Strictness:
    strictness = hook.context.settings.strictness
    if guards and (verdict.reason == "guard" or strictness == "warn"):
        return "ask"  # the guard's own level
    return strictness


def hold_write(hook: Hook, hold: Hold) -> None:
    if _strictness(hook, hold.verdict, hold.guards) == "warn":
        _warn(hook, hold)
        return
    try:
        is_new = hook.context.storage.spool.add(hold)
    except STORAGE_ERRORS as error:
        # Nothing could deliver an answer, so only the dialog can release this write.
        hook.notices.tell_of_storage(error, hook.context.storage.path)
        hold = transitions.send_by(hold, "asking" if hook.can_ask else "denied")
    else:
        if is_new:
            _notify(hook, hold)
    _present(hook, hold)


def _warn(hook: Hook, hold: Hold) -> None:
    with hook.despite_storage():
        hook.context.storage.spool.add(hold)
        hook.answers.change(hold.id, transitions.close, "warned")
    hook.reply.for_user.append(messages.for_warning(hold))
    hook.reply.for_agent.append(messages.for_warning(hold))


def _hold_again(hook: Hook, analysis: Analysis, hold: Hold) -> None:
    """A pending target stays held, as the same hold."""
    route, until = _route(hook, hook.context.settings.strictness)
    is_taken = hook.context.storage.spool.is_held(hold.id, "wait")
    if is_taken and hold.is_in_dialog:
        hook.reply.hold("deny", messages.for_call_behind_dialog(hold))
        return
    if route == "denied" or is_taken:
        hook.reply.hold("deny", messages.for_denial(hold))
        return
    capture = _capture(hook, analysis)
    hold = hook.answers.change(hold.id, transitions.take_over, capture, route, until)
    if hold.awaits_answer:
        _present(hook, hold)
    else:
        hook.reply.hold("deny", messages.for_agent(hold) or messages.for_denial(hold))


def resume(hook: Hook) -> bool:
    """Go on with a hold's own call, which arrives again after a worker died. True if it did."""
    for hold in hook.open_holds():
        if hold.call.id != hook.call.id or hold.input_digest != hook.call.digest():
            continue
        if hold.has_waiting_hook:
            _wait_for_dashboard(hook, hold)
            return True
        if hold.resolution == "redirect":
            _refuse(hook, hold)
            return True
    return False


def _claim_grant(hook: Hook, hold: Hold) -> bool:
    if hold.is_in_dialog and hold.call.subagent != hook.call.subagent:
        return False  # the dialog may have let the other's call run
    # The hold stays open until the call ends, in case this reply never arrives.
    hold = hook.answers.change(hold.id, transitions.claim_grant, hook.call.id)
    return hold.state.claimed_by == hook.call.id


def _refuse(hook: Hook, hold: Hold) -> None:
    """Deliver a cancel or a redirect as the call's denial."""
    hook.reply.hold("deny", messages.for_agent(hold))
    if hold.resolution == "cancel":
        hook.reply.end_turn(messages.CANCELLED)
    hook.answers.change(hold.id, transitions.deliver_refusal)


def turn_is_over(hook: Hook) -> None:
    """Some agents would still run a call whose hook answers after its turn, so its wait ends."""
    for hold in hook.open_holds():
        if hold.has_waiting_hook and hold.call.subagent is None:
            hook.answers.change(hold.id, transitions.give_up_wait)


def _notify(hook: Hook, hold: Hold) -> None:
    if not (command := hook.context.settings.intervention.notify_command):
        return
    if hold.has_waiting_hook:  # its reply comes only with the answer
        notify(hook.context, command, hold)
    else:
        hook.caller.follow_ups.append(partial(notify, hook.context, command, hold))


def _route(hook: Hook, strictness: Strictness) -> tuple[Route, float | None]:
    caller, intervention = hook.caller, hook.context.settings.intervention
    if hook.can_ask and strictness != "block":
        # A dialog that no hook can answer is out of the dashboard's reach from the start.
        return "asking", None if "answer_dialog" in hook.agent.abilities else time.time()
    may_wait = intervention.wait_seconds and (hook.session.attended or intervention.wait_unattended)
    if may_wait and hook.context.storage.spool.dashboard_is_open():
        return "waiting", min(time.time() + intervention.wait_seconds, caller.latest_wait)
    return "denied", None


def _present(hook: Hook, hold: Hold) -> None:
    if hold.is_in_dialog:
        hook.reply.hold("ask", messages.for_dialog(hold, hook.agent.dialog_hint))
    elif hold.has_waiting_hook:
        _wait_for_dashboard(hook, hold)
    else:
        hook.reply.hold("deny", messages.for_denial(hold))


def _wait_for_dashboard(hook: Hook, hold: Hold) -> None:
    caller, spool = hook.caller, hook.context.storage.spool
    until = hold.state.until or 0

    def keep_waiting() -> bool:
        return time.time() < until and hook.is_present() and spool.dashboard_is_open()

    with spool.holding(hold.id, "wait"):
        caller.is_waiting = True
        hook.answers.wait(hold, keep_waiting)
        caller.is_waiting = False
        call_id = hook.call.id if hook.is_present() else None
        hold = hook.answers.change(hold.id, transitions.end_wait, call_id)
    if hold.state.claimed_by == hook.call.id:
        return
    if hold.resolution in ("cancel", "redirect") and hook.is_present():
        _refuse(hook, hold)
    else:
        hook.reply.hold("deny", messages.for_denial(hold))


# Whether a new call is, by any tool, a write that was held before


def _touches(write: ProposedWrite, hold: Hold) -> bool:
    if write.impact.scratch and not hold.impact.scratch:
        return False  # the held call only used that file on its way
    return any(_overlap(new, held) for new in write.effect.targets for held in hold.effect.targets)


def _is_graver(write: ProposedWrite, hold: Hold) -> bool:
    """Whether it does harm of which the hold says nothing."""
    if write.effect.kind == "destroy" and hold.effect.kind != "destroy":
        return True
    return not set(write.impact.consequences) <= set(hold.impact.consequences)


def does_the_same(effect: Effect, hold: Hold) -> bool:
    """The same effect on the same targets, however it is spelt."""
    if effect.kind != hold.effect.kind or _outline(effect) != _outline(hold.effect):
        return False
    held_pushes = _pushes(hold.effect)  # a hold of spool version 1 has none
    return not held_pushes or held_pushes == _pushes(effect)


def _repeats(write: ProposedWrite, hold: Hold) -> bool:
    """Whether a grant for the hold covers the write."""
    call, effect = write.call, write.effect
    if not does_the_same(effect, hold):
        return False
    # Where targets don't say what the call does, the user approved only what they saw.
    if hold.verdict.reason == "self_protection" or any(
        target.action == "opaque" for target in effect.targets
    ):
        if not call.command:
            return call.digest() == hold.input_digest
        return mask_secrets(call.command).strip() == hold.call.command.strip()
    return True


def _outline(effect: Effect) -> set[tuple[str, str]]:
    return {
        (target.name, "write" if target.action == "edit" else target.action)
        for target in effect.targets
    }


def _pushes(effect: Effect) -> set[Push]:
    """A push's name has only its remote, and another branch is another write."""
    pushes = (target.push for target in effect.targets if target.push)
    return {replace(push, current_branch=None, folder="") for push in pushes}


def _overlap(new: Target, held: Target) -> bool:
    if not (new.is_path and held.is_path):
        shorter, longer = sorted((f"{new.name}:", f"{held.name}:"), key=len)
        return longer.startswith(shorter)
    if new.name == held.name or _covers(new, held.name):
        return True
    # A held folder is not reached by an ordinary edit inside it, but by removing it piecemeal.
    return held.action in _REMOVING and new.action in _REMOVING and _covers(held, new.name)


def _covers(target: Target, path: str) -> bool:
    if target.exact and target.action in ("write", "edit") and is_within(path, target.name):
        return False  # such as making the folder that holds it
    return covers(target.name, path)
