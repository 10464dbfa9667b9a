"""What the user's answers and marks say about past checks."""

from dataclasses import dataclass
from itertools import islice

from compass.measure.cases import Label
from compass.measure.statistics import Judged, Rate, is_scored
from compass.model.record import Record
from compass.store.history.search import Filter
from compass.store.history.table import History

CHECKS_MAX = 5000  # the newest

# A clarification leaves open whether the write was wanted.
_LABEL_OF_ANSWER: dict[str | None, Label] = {
    "proceed": "pass",
    "cancel": "hold",
    "redirect": "hold",
}


@dataclass(frozen=True, slots=True)
class Opinions:
    reviewed: list[Judged]
    unremarked: list[Judged]  # live checks that went through, and that the user never marked
    unwanted_after_reply: Rate  # of the writes for which the reply rule spared the model


def opinions_in(history: History, project: str) -> Opinions:
    live = Filter("live", project=project)
    replayed = Filter("replay", project=project)
    # One call can be in both. The live check, with the user's real answer, comes last and wins.
    labelled = {
        (check.session_id, check.tool_use_id or check.key): Judged(label, check.verdict)
        for check in (*history.reviewed(replayed, CHECKS_MAX), *history.reviewed(live, CHECKS_MAX))
        if (label := _label_of(check))
    }
    unremarked = [
        Judged("pass", check.verdict)
        for check in islice(history.all(live), CHECKS_MAX)
        if check.verdict.outcome != "hold"
        and (check.session_id, check.tool_use_id or check.key) not in labelled
    ]
    return Opinions(
        reviewed=[each for each in labelled.values() if is_scored(each.verdict)],
        unremarked=[each for each in unremarked if is_scored(each.verdict)],
        unwanted_after_reply=Rate.of(
            each.expected == "hold"
            for each in (*labelled.values(), *unremarked)
            if each.verdict.spared == "reply_to_question_pattern"
        ),
    )


def _label_of(check: Record) -> Label | None:
    """A mark is the user's view of the verdict, and outranks an answer given in haste."""
    if check.mark:
        return "hold" if (check.verdict.outcome == "hold") == (check.mark == "right") else "pass"
    return _LABEL_OF_ANSWER.get(check.resolution)
