"""Every change to a hold's state. Each function returns the new hold, and touches nothing else."""

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Literal

from compass.base.errors import CompassError
from compass.model.hold import Answerer, Hold, Recheck, Resolution, Route, StateName
from compass.model.remembered import Lasting
from compass.model.verdict import Verdict

GRANT_SECONDS = 600

Event = Literal[
    "answered",  # in the dashboard, the chat or `compass resolve`
    "call_gone",  # the held call was refused, or its hook or dialog is no more
    "claimed",  # a call is let through on the answer
    "moved_on",  # the user sent an ordinary message
    "ran",
    "ended",
]

# Where an answer leads once no call waits for it. The table says `settled` for this.
_SETTLED: dict[Resolution | None, StateName] = {
    "proceed": "granted",
    "clarify": "granted",
    "cancel": "cancelled",
    "redirect": "closed",
}
_OVER: dict[Event, StateName] = {"ran": "closed", "ended": "closed"}

# An event that a state doesn't list leaves the hold as it is.
TRANSITIONS: dict[StateName, Mapping[Event, StateName | Literal["settled"]]] = {
    "asking": {"answered": "sent_to_dialog", "call_gone": "denied", **_OVER},
    "waiting": {"answered": "sent_to_hook", "call_gone": "denied", **_OVER},
    "denied": {"answered": "settled", "moved_on": "closed", **_OVER},
    "sent_to_dialog": {"call_gone": "settled", "claimed": "running", **_OVER},
    "sent_to_hook": {"call_gone": "settled", "claimed": "running", **_OVER},
    "granted": {"claimed": "running", "ran": "closed", "ended": "lapsed"},
    "running": _OVER,
    "cancelled": {"moved_on": "closed", **_OVER},
    "lapsed": {},
    "closed": {},
}


class AlreadyAnswered(CompassError):
    def __init__(self, hold: Hold) -> None:
        if by := hold.state.answered_by:
            how = f"was already answered: {hold.resolution}, from the {by}"
        else:
            how = f"no longer waits for an answer: {hold.resolution}"
        super().__init__(f"{hold.id} {how}.")
        self.hold = hold


def _after(hold: Hold, event: Event, **changes: Any) -> Hold:
    name = TRANSITIONS[hold.state.name].get(event)
    if name is None:
        return hold
    hold = _with(hold, **changes)
    if name == "settled":
        name = _SETTLED[hold.resolution]
    if name in ("sent_to_dialog", "sent_to_hook"):
        return _with(hold, name=name)
    return _with(hold, name=name, until=time.time() + GRANT_SECONDS if name == "granted" else None)


def _with(hold: Hold, **changes: Any) -> Hold:
    return hold.model_copy(update={"state": replace(hold.state, **changes)})


# The user's answers


def answer(hold: Hold, resolution: Resolution, by: Answerer, text: str = "") -> Hold:
    _check_answerable(hold)
    return _after(_with_answer(hold, resolution, by, text), "answered")


def answer_for_good(hold: Hold, lasting: Lasting, by: Answerer) -> Hold:
    """Always is a Proceed and never a Cancel. Either can also follow the same one-off answer."""
    resolution: Resolution = "proceed" if lasting == "always" else "cancel"
    if hold.resolution != resolution:
        hold = answer(hold, resolution, by)
    return _with(hold, remembered=lasting)


def suggest_always(hold: Hold) -> Hold:
    return _with(hold, suggests_always=True)


def clarify(hold: Hold, text: str, by: Answerer) -> Hold:
    """Start a re-check. Once those are used up, the text refuses the write."""
    _check_answerable(hold)
    if hold.is_rechecking:
        raise CompassError(f"{hold.id} is being re-checked. Wait for the new score.")
    if not hold.rechecks_left:
        return answer(hold, "redirect", by, text)
    rechecks = (*hold.state.rechecks, Recheck(text, by, time.time()))
    return _with(hold, rechecks=rechecks, recheck_runs=True, agent_told=False)


def finish_recheck(hold: Hold, verdict: Verdict | None) -> Hold:
    """`verdict` is None where the re-check was cut short."""
    if not hold.is_rechecking:
        return hold  # the user answered meanwhile
    *earlier, last = hold.state.rechecks
    hold = _with(hold, rechecks=(*earlier, replace(last, verdict=verdict)), recheck_runs=False)
    if verdict is None or verdict.outcome == "hold" or hold.is_out_of_reach(time.time()):
        return hold
    return answer(hold, "clarify", last.by)


def supersede(hold: Hold) -> Hold:
    return _after(hold, "moved_on", resolution=hold.resolution or "superseded")


def _check_answerable(hold: Hold) -> None:
    if not hold.awaits_answer:
        raise AlreadyAnswered(hold)
    if hold.is_out_of_reach(time.time()):
        raise CompassError(f"Only the dialog in {hold.agent_title} can answer {hold.id} now.")


def _with_answer(hold: Hold, resolution: Resolution, by: Answerer, text: str = "") -> Hold:
    return _with(
        hold,
        resolution=resolution,
        answered_by=by,
        answer_text=text,
        overruled=hold.resolution,
        agent_told=False,
    )


# The agent's dialog


def start_watching(hold: Hold, until: float | None) -> Hold:
    """A hook watches the spool while the dialog is open."""
    return _with(hold, until=until) if hold.state.name == "asking" else hold


def stop_watching(hold: Hold) -> Hold:
    return start_watching(hold, time.time())


def confirm_ran(hold: Hold) -> Hold:
    """The call ran. Unless Compass released it, the user said Yes in the dialog."""
    if not hold.releases:
        hold = _with_answer(hold, "proceed", "dialog")
    return mark_told(_after(hold, "ran"))


def confirm_refused(hold: Hold, note: str = "") -> Hold:
    """The dialog closed with a No, which cancels, or with a No and a note, which redirects."""
    if not hold.is_in_dialog:
        return hold
    resolution: Resolution = "redirect" if note else "cancel"
    if hold.resolution != resolution or note:
        hold = _with_answer(hold, resolution, "dialog", note)
    return _after(_after(hold, "answered"), "call_gone", agent_told=not hold.state.rechecks)


def dialog_is_gone(hold: Hold) -> Hold:
    """No event said how the dialog closed, so an answer from the spool stands."""
    if not hold.is_in_dialog:
        return hold
    if hold.releases:
        return close(hold)
    return _after(hold, "call_gone", agent_told=not hold.awaits_answer)


# Calls and their hooks


def send_by(hold: Hold, route: Route, until: float | None = None) -> Hold:
    return _with(hold, name=route, until=until) if hold.awaits_answer else hold


def take_over(hold: Hold, capture: Mapping[str, Any], route: Route, until: float | None) -> Hold:
    """Another call on the same target. The user must see the one that an answer would release."""
    return send_by(hold.model_copy(update=capture), route, until) if hold.awaits_answer else hold


def leave_denied(hold: Hold) -> Hold:
    """The call was refused and nothing waits. An answer that it missed now applies to a retry."""
    return _after(hold, "call_gone")


def claim_grant(hold: Hold, call_id: str) -> Hold:
    """A retry uses up the answer, unless another has."""
    return _after(hold, "claimed", claimed_by=call_id) if hold.releases else hold


def end_wait(hold: Hold, call_id: str | None) -> Hold:
    """`call_id` is None where the agent has stopped listening to the hook that waited."""
    if hold.has_waiting_hook and hold.releases and call_id is not None:
        return claim_grant(hold, call_id)
    return leave_denied(hold)


def give_up_wait(hold: Hold) -> Hold:
    return leave_denied(hold) if hold.has_waiting_hook else hold


def deliver_refusal(hold: Hold) -> Hold:
    return give_up_wait(mark_told(hold))


def mark_told(hold: Hold) -> Hold:
    return _with(hold, agent_told=True)


# The end


def close(hold: Hold, unanswered: Resolution = "expired") -> Hold:
    """One that has an answer keeps it."""
    return _after(hold, "ended", resolution=hold.resolution or unanswered)


def expire(hold: Hold) -> Hold:
    """Its session is over, so there is no agent left to tell."""
    return mark_told(close(hold))


def lose(hold: Hold) -> Hold:
    """Its file is gone, so nobody knows what became of it."""
    return _with(hold, name="closed", resolution=None)
