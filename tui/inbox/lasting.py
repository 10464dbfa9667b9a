"""Always and never: when they can be given, and what is asked before one is saved."""

from compass.base.errors import CompassError
from compass.context import Context
from compass.holds.answers import Answers
from compass.holds.lasting import offer
from compass.model.hold import Hold
from compass.model.remembered import Lasting
from compass.tui.words import project_name

_ONE_OFF = {"always": "proceed", "never": "cancel"}
_CONSEQUENCES = {
    "always": "Such a write then goes ahead without asking",
    "never": "Such a write is then refused without asking",
}


def can_follow(hold: Hold, answer: Lasting) -> bool:
    """Whether the hold has had the same answer for this once."""
    return hold.resolution == _ONE_OFF[answer] and not hold.state.remembered


def question_for(hold: Hold, answer: Lasting, rules_key: str) -> str:
    this_one = ", this one included" if hold.awaits_answer else ""
    return (
        f"{answer.capitalize()} {offer(hold, answer).words}?\n\n"
        f"{_CONSEQUENCES[answer]}{this_one}. That applies to every session in "
        f"{project_name(hold.workspace.project)}, until you forget it in Rules ({rules_key})."
    )


def remember_as_shown(context: Context, answer: Lasting, answers: Answers, shown: Hold) -> Hold:
    """Another call on the same target can take a hold over while the question is open."""
    current = context.storage.spool.get(shown.id) or shown
    if current.input_digest != shown.input_digest:
        raise CompassError("The held write changed meanwhile, so nothing was saved.")
    return answers.remember(shown.id, answer, "dashboard")


def suggestion_for(hold: Hold, key: str) -> str:
    """Empty unless this hold's Proceed was the second on its kind of act."""
    if not hold.state.suggests_always or hold.state.remembered:
        return ""
    return f"You have allowed this twice. Press {key} to always {offer(hold, 'always').words}."
