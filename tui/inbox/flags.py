"""What the user can do about a flag. Each is also a mark for calibration.

They wait for dialogs, so run them in a worker. Each gives True if it closed the flag.
"""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from compass.base.text import one_line
from compass.model.verdict import Mark
from compass.session import tell
from compass.tui.inbox.items import Flag
from compass.tui.rules.adding import RuleSeed, add_rule
from compass.tui.turns.undoing import UndoDialog
from compass.tui.widgets.dialogs import Composer, Draft, Question
from compass.tui.words import written

if TYPE_CHECKING:
    from compass.tui.app import CompassApp


def title_of(flag: Flag) -> str:
    """A long command says less than its acts do in words."""
    check = flag.check
    return one_line(written(check if len(check.command) < 60 else replace(check, command="")))


async def keep(app: "CompassApp", flags: Sequence[Flag]) -> bool:
    return await _mark(app, flags, "wrong")


def ask_why(app: "CompassApp", flag: Flag) -> Composer:
    hint = "You see what undo would do first. The agent then gets your reason."
    question = Question("Why undo it?", hint, _reason(flag), "Next")
    return Composer(question, partial(tell.checked, app.context, flag.check.session_id))


async def undo(app: "CompassApp", flag: Flag, reason: str = "") -> bool:
    if flag.change is None:
        return False
    if reason:
        app.drafts[_reason(flag)] = reason  # until it has been sent
    result = await app.push_screen_wait(UndoDialog.undo("the flagged write", flag.change))
    if not (result and result.restored):
        return False
    await _mark(app, [flag], "right")
    if reason:
        await _send_reason(app, flag, reason)
    return True


async def make_rule(app: "CompassApp", flag: Flag) -> bool:
    return await add_rule(app, RuleSeed.of_check(flag.check)) and await _mark(app, [flag], "right")


def show_in_full(app: "CompassApp", flag: Flag) -> None:
    from compass.tui.history.checks import CheckDialog  # start-up can spare it

    app.push_screen(CheckDialog(flag.check))


async def _send_reason(app: "CompassApp", flag: Flag, reason: str) -> None:
    # The write's own words would count as the user's, and could read as asking for it again.
    note = f"I undid one of your changes. {reason}"
    if outcome := await app.attempt(partial(tell.send, app.context, flag.check.session_id, note)):
        app.drafts[_reason(flag)] = ""
        app.tell(outcome)
    else:
        app.tell(f"Not sent: {reason}", "error")


def _reason(flag: Flag) -> Draft:
    return Draft(flag.check.session_id, flag.checks[-1].key)


async def _mark(app: "CompassApp", flags: Sequence[Flag], mark: Mark) -> bool:
    def save() -> bool:
        for check in (check for flag in flags for check in flag.checks):
            app.history.mark(check.id, mark)
        return True

    if not await app.attempt(save):
        return False
    app.activity.flags = [flag for flag in app.activity.flags if flag not in flags]
    return True
