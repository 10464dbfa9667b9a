"""How a hold's state changes. Each function edits the hold and touches nothing else."""

from compass.base.errors import CompassError
from compass.model.hold import Answerer, Hold, Recheck, Resolution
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


def _check_answerable(hold: Hold, now: float) -> None:
    if not hold.awaits_answer:
        raise AlreadyAnswered(hold)
    if hold.is_out_of_reach(now):
        raise CompassError(f"Only the dialog in Claude Code can answer {hold.id} now.")


def _let_dialog_win(hold: Hold, resolution: Resolution, now: float, note: str = "") -> None:
    hold.overruled = hold.resolution
    _record(hold, resolution, "dialog", now, note)


def _record(hold: Hold, resolution: Resolution, by: Answerer, now: float, text: str) -> None:
    hold.resolution, hold.answered_by, hold.answered_at = resolution, by, now
    hold.answer_text, hold.agent_told = text, False
