"""Every change to a hold's state. Each function edits the hold and touches nothing else."""

from collections.abc import Mapping
from typing import Any

from compass.base.errors import CompassError
from compass.model.hold import Answerer, Hold, Recheck, Resolution, Route
from compass.model.remembered import Lasting
from compass.model.verdict import Verdict

GRANT_SECONDS = 600


class AlreadyAnswered(CompassError):
    def __init__(self, hold: Hold) -> None:
        if hold.answered_by:
            how = f"was already answered: {hold.resolution}, from the {hold.answered_by}"
        else:
            how = f"no longer waits for an answer: {hold.resolution}"
        super().__init__(f"{hold.id} {how}.")
        self.hold = hold


def answer(hold: Hold, resolution: Resolution, by: Answerer, now: float, text: str = "") -> None:
    _check_answerable(hold, now)
    _record(hold, resolution, by, now, text)
    hold.status = "answered"
    if hold.route == "denied":
        leave_denied(hold, now)


def answer_for_good(hold: Hold, lasting: Lasting, by: Answerer, now: float) -> None:
    """Always is a Proceed and never a Cancel. Either can also follow the same one-off answer."""
    resolution: Resolution = "proceed" if lasting == "always" else "cancel"
    if hold.resolution != resolution:
        answer(hold, resolution, by, now)
    hold.remembered = lasting


def suggest_always(hold: Hold) -> None:
    hold.suggests_always = True


def clarify(hold: Hold, text: str, by: Answerer, now: float) -> None:
    """Start a re-check. Once those are used up, the text refuses the write."""
    _check_answerable(hold, now)
    if hold.status == "rechecking":
        raise CompassError(f"{hold.id} is being re-checked. Wait for the new score.")
    if len(hold.rechecks) >= hold.rechecks_allowed:
        answer(hold, "redirect", by, now, text)
    else:
        hold.rechecks.append(Recheck(text=text, by=by, at=now))
        hold.status, hold.agent_told = "rechecking", False


def finish_recheck(hold: Hold, verdict: Verdict | None, now: float) -> None:
    """`verdict` is None where the re-check was cut short."""
    if hold.status != "rechecking":
        return  # the user answered meanwhile
    hold.rechecks[-1] = hold.rechecks[-1].model_copy(update={"verdict": verdict})
    hold.status = "pending"
    if verdict and verdict.outcome != "hold" and not hold.is_out_of_reach(now):
        answer(hold, "clarify", hold.rechecks[-1].by, now)


def leave_denied(hold: Hold, now: float) -> None:
    """The call was refused and nothing waits. An answer that it missed now applies to a retry."""
    if hold.route != "denied":
        hold.route, hold.wait_until = "denied", None
    if hold.status != "answered":
        return
    if hold.releases:
        hold.status, hold.wait_until = "granted", now + GRANT_SECONDS
    else:
        hold.status = "cancelled" if hold.resolution == "cancel" else "closed"


def confirm_ran(hold: Hold, now: float) -> None:
    """The call ran. Unless Compass released it, the user said Yes in the dialog."""
    if not hold.releases:
        _let_dialog_win(hold, "proceed", now)
    hold.status, hold.wait_until, hold.agent_told = "closed", None, True


def confirm_refused(hold: Hold, resolution: Resolution, now: float, note: str = "") -> None:
    """The dialog closed with a No (`cancel`), or with a No and a note (`redirect`)."""
    if hold.resolution != resolution or note:
        _let_dialog_win(hold, resolution, now, note)
    hold.status = "answered"
    hold.agent_told = not hold.rechecks
    leave_denied(hold, now)


def close(hold: Hold, unanswered: Resolution) -> None:
    """End the hold. One that has an answer keeps it."""
    if hold.resolution is None:
        hold.resolution = unanswered
    hold.status, hold.wait_until = "closed", None


def expire(hold: Hold) -> None:
    """Its session is over, so there is no agent left to tell."""
    close(hold, "expired")
    mark_told(hold)


def supersede(hold: Hold) -> None:
    """The user sent an ordinary message after the denial."""
    if hold.route == "denied" and hold.status != "granted":
        close(hold, "superseded")


def end_session(hold: Hold, attended: bool, now: float) -> None:
    """An unattended run can be continued, and its holds answered then."""
    if attended:
        expire(hold)
    elif hold.status != "closed":
        leave_denied(hold, now)


def mark_told(hold: Hold) -> None:
    hold.agent_told = True


def send_by(hold: Hold, route: Route, wait_until: float | None = None) -> None:
    hold.route, hold.wait_until = route, wait_until


def take_over(hold: Hold, shown: Mapping[str, Any], route: Route, wait_until: float | None) -> None:
    """Another call on the same target. The user must see the one that an answer would release."""
    if hold.awaits_answer:
        for name, value in shown.items():
            setattr(hold, name, value)
        send_by(hold, route, wait_until)


def start_watching(hold: Hold, until: float | None) -> None:
    """A hook watches the spool while the dialog is open."""
    if hold.awaits_answer:
        hold.wait_until = until


def stop_watching(hold: Hold, now: float) -> None:
    if hold.awaits_answer and hold.route == "dialog":
        hold.wait_until = now


def dialog_is_gone(hold: Hold, now: float) -> None:
    """No event said how the dialog closed, so an answer from the spool stands."""
    if hold.status == "answered" and hold.releases:
        close(hold, "expired")
    elif hold.route == "dialog":
        hold.agent_told = hold.status == "answered"
        leave_denied(hold, now)


def claim_grant(hold: Hold, call_id: str, now: float) -> None:
    """A retry uses up the answer, unless another has."""
    if hold.releases and hold.status != "closed" and hold.claimed_by is None:
        if hold.route == "dialog":  # its agent has moved on, so no dialog let the call run
            leave_denied(hold, now)
        hold.claimed_by = call_id


def end_wait(hold: Hold, call_id: str | None, now: float) -> None:
    """`call_id` is None where the agent has stopped listening to the hook that waited."""
    is_released = hold.releases and hold.status != "closed"
    if is_released and hold.route == "waiting" and call_id is not None:
        hold.claimed_by, hold.wait_until = call_id, None
    else:
        leave_denied(hold, now)


def give_up_wait(hold: Hold, now: float) -> None:
    if hold.route == "waiting" and hold.claimed_by is None:
        leave_denied(hold, now)


def ran_though_held(hold: Hold) -> None:
    """The agent ignored the denial. That is nobody's Proceed."""
    close(hold, "warned")


def deliver_refusal(hold: Hold, now: float) -> None:
    mark_told(hold)
    if hold.route == "waiting":
        leave_denied(hold, now)


def _check_answerable(hold: Hold, now: float) -> None:
    if not hold.awaits_answer:
        raise AlreadyAnswered(hold)
    if hold.is_out_of_reach(now):
        raise CompassError(f"Only the dialog in {hold.agent_title} can answer {hold.id} now.")


def _let_dialog_win(hold: Hold, resolution: Resolution, now: float, note: str = "") -> None:
    hold.overruled = hold.resolution
    _record(hold, resolution, "dialog", now, note)


def _record(hold: Hold, resolution: Resolution, by: Answerer, now: float, text: str) -> None:
    hold.resolution, hold.answered_by, hold.answered_at = resolution, by, now
    hold.answer_text, hold.agent_told = text, False
