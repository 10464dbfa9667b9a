"""What the user's answers, marks and undos say about past checks."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from itertools import islice
from typing import Literal

from compass.measure.cases import Label
from compass.measure.statistics import Judged, Rate, is_scored
from compass.model.verdict import EARLIER_WRITE, Check
from compass.store.history.search import Filter
from compass.store.history.table import History

CHECKS_MAX = 5000  # the newest

# A clarification leaves open whether the write was wanted.
_LABEL_OF_ANSWER: dict[str | None, Label] = {
    "proceed": "pass",
    "always": "pass",
    "never": "hold",
    "cancel": "hold",
    "redirect": "hold",
}


@dataclass(frozen=True, slots=True)
class Opinions:
    reviewed: list[Judged]
    unremarked: list[Judged]  # live checks that went through, and were never marked or undone
    unwanted_after_reply: Rate  # of the writes for which the reply rule spared the model


def opinions_in(history: History, project: str) -> Opinions:
    labelled = _labelled(history, project)
    unremarked = [
        Judged("pass", record.verdict)
        for record in islice(history.all(Filter("live", project=project)), CHECKS_MAX)
        if _went_through(record) and _call_of(record) not in labelled
    ]
    return Opinions(
        reviewed=_scored_among(labelled.values()),
        unremarked=_scored_among(unremarked),
        unwanted_after_reply=Rate.of(
            each.expected == "hold"
            for each in (*labelled.values(), *unremarked)
            if each.verdict.spared == "reply_to_question_pattern"
        ),
    )


def _labelled(history: History, project: str) -> dict[tuple[str, str], Judged]:
    # One call can be in both. The live check, with the user's real answer, comes last and wins.
    sources = Filter("replay", project=project), Filter("live", project=project)
    reviewed = [
        _as_judged(record, history)
        for source in sources
        for record in history.reviewed(source, CHECKS_MAX)
    ]
    blamed = _likeliest_causes(record for record in reviewed if record.undone)
    labels = ((record, _label_of(record, record.id in blamed)) for record in reviewed)
    return {_call_of(record): Judged(label, record.verdict) for record, label in labels if label}


def _went_through(record: Check) -> bool:
    return record.verdict.outcome != "hold" and not record.undone


def _scored_among(judged: Iterable[Judged]) -> list[Judged]:
    return [each for each in judged if is_scored(each.verdict)]


def _as_judged(record: Check, history: History) -> Check:
    """The answer to a hold for an earlier write is about that write, which has the score."""
    if record.verdict.reason != EARLIER_WRITE:
        return record
    objected_to = Filter(session=record.session_id, outcome="hold", flagged=True)
    for earlier in history.page(objected_to, before=record.id, limit=1):
        return replace(earlier, resolution=record.resolution, mark=earlier.mark or record.mark)
    return record


def _call_of(record: Check) -> tuple[str, str]:
    return record.session_id, record.tool_use_id or record.key


def _likeliest_causes(undone: Iterable[Check]) -> set[int]:
    """The lowest score of each turn. Undoing twenty writes doesn't say that all twenty were bad."""
    scored = (record for record in undone if is_scored(record.verdict))
    falling = sorted(scored, key=lambda record: record.verdict.score or 0.0, reverse=True)
    return set({record.turn: record.id for record in falling}.values())


def _label_of(record: Check, caused_undo: bool) -> Label | Literal["flag"] | None:
    """A mark is the user's view of the verdict. It outranks an undo, and that a hasty answer."""
    verdict, is_right = record.verdict, record.mark == "right"
    if record.mark is None:
        return "hold" if caused_undo else _LABEL_OF_ANSWER.get(record.resolution)
    if verdict.outcome == "hold":
        return "hold" if is_right else "pass"
    if verdict.flagged:
        return ("hold" if caused_undo else "flag") if is_right else "pass"
    return "pass" if is_right else "hold"
