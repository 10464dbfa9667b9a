"""How an item's state changes. Each function edits the item and touches nothing else."""

from compass.base.errors import CompassError
from compass.model.hold import Answerer, Item, Recheck, Resolution
from compass.model.verdict import Verdict

GRANT_SECONDS = 600


class AlreadyAnswered(CompassError):
    def __init__(self, item: Item) -> None:
        if item.answered_by:
            how = f"was already answered: {item.resolution}, from the {item.answered_by}"
        else:
            how = f"no longer waits for an answer: {item.resolution}"
        super().__init__(f"{item.id} {how}.")
        self.item = item


def answer(item: Item, resolution: Resolution, by: Answerer, now: float, text: str = "") -> None:
    _check_answerable(item, now)
    _record(item, resolution, by, now, text)
    item.status = "answered"
    if item.route == "denied":
        leave_denied(item, now)


def clarify(item: Item, text: str, by: Answerer, now: float) -> None:
    """Start a re-check. Once those are used up, the text refuses the write."""
    _check_answerable(item, now)
    if item.status == "rechecking":
        raise CompassError(f"{item.id} is being re-checked. Wait for the new score.")
    if len(item.rechecks) >= item.rechecks_allowed:
        answer(item, "redirect", by, now, text)
    else:
        item.rechecks.append(Recheck(text=text, by=by, at=now))
        item.status, item.agent_told = "rechecking", False


def finish_recheck(item: Item, verdict: Verdict | None, now: float) -> None:
    """`verdict` is None where the re-check was cut short."""
    if item.status != "rechecking":
        return  # the user answered meanwhile
    item.rechecks[-1] = item.rechecks[-1].model_copy(update={"verdict": verdict})
    item.status = "pending"
    if verdict and verdict.outcome != "hold" and not item.is_out_of_reach(now):
        answer(item, "clarify", item.rechecks[-1].by, now)


def leave_denied(item: Item, now: float) -> None:
    """The call was refused and nothing waits. An answer that it missed now applies to a retry."""
    if item.route != "denied":
        item.route, item.wait_until = "denied", None
    if item.status != "answered":
        return
    if item.releases:
        item.status, item.wait_until = "granted", now + GRANT_SECONDS
    else:
        item.status = "cancelled" if item.resolution == "cancel" else "closed"


def confirm_ran(item: Item, now: float) -> None:
    """The call ran. Unless Compass released it, the user said Yes in the dialog."""
    if not item.releases:
        _let_dialog_win(item, "proceed", now)
    item.status, item.wait_until, item.agent_told = "closed", None, True


def confirm_refused(item: Item, resolution: Resolution, now: float, note: str = "") -> None:
    """The dialog closed with a No (`cancel`), or with a No and a note (`redirect`)."""
    if item.resolution != resolution or note:
        _let_dialog_win(item, resolution, now, note)
    item.status = "answered"
    item.agent_told = not item.rechecks
    leave_denied(item, now)


def close(item: Item, unanswered: Resolution) -> None:
    """End the item. One that has an answer keeps it."""
    if item.resolution is None:
        item.resolution = unanswered
    item.status, item.wait_until = "closed", None


def _check_answerable(item: Item, now: float) -> None:
    if not item.awaits_answer:
        raise AlreadyAnswered(item)
    if item.is_out_of_reach(now):
        raise CompassError(f"Only the dialog in Claude Code can answer {item.id} now.")


def _let_dialog_win(item: Item, resolution: Resolution, now: float, note: str = "") -> None:
    item.overruled = item.resolution
    _record(item, resolution, "dialog", now, note)


def _record(item: Item, resolution: Resolution, by: Answerer, now: float, text: str) -> None:
    item.resolution, item.answered_by, item.answered_at = resolution, by, now
    item.answer_text, item.agent_told = text, False
