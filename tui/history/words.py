"""How a past check is worded, in a list and in full."""

import os
import time

from textual.content import Content

from compass.model.record import Mark, Record
from compass.model.verdict import Outcome
from compass.tui.widgets.literal import fitted, literal

_OUTCOMES: dict[Outcome, tuple[str, str]] = {
    "hold": ("▲", "$text-warning"),
    "pass": ("●", "$text-success"),
    "skip": ("○", "$text-muted"),
}
_MARKS: dict[Mark, tuple[str, str]] = {
    "right": ("✓", "bold $text-success"),
    "wrong": ("✗", "bold $text-error"),
}
RESOLUTIONS = {
    "proceed": "overridden",
    "cancel": "cancelled",
    "clarify": "clarified",
    "redirect": "redirected",
    "superseded": "superseded",
    "expired": "expired",
    "warned": "warned",
}
WIDTH_FOR_PROJECT = 66
WIDTH_FOR_REASON = 74


def outcome_label(outcome: Outcome) -> Content:
    sign, style = _OUTCOMES[outcome]
    return literal(f"{sign} {outcome}", style)


def mark_label(mark: Mark) -> Content:
    sign, style = _MARKS[mark]
    return literal(f"{sign} {mark}", style)


def resolution_word(check: Record) -> str:
    return RESOLUTIONS.get(check.resolution or "", check.resolution or "")


def project_name(project: str) -> str:
    return os.path.basename(project) or project


def when(moment: float, now: float) -> str:
    """The time of day for today, and otherwise the date. Always six cells."""
    then = time.localtime(moment)
    today = then[:3] == time.localtime(now)[:3]
    return time.strftime(" %H:%M" if today else "%e %b", then)


def column(text: str, width: int, style: str = "") -> Content:
    return fitted(text, width, style).truncate(width, pad=True)


def check_row(check: Record, width: int, now: float) -> Content:
    verdict = check.verdict
    score = "" if verdict.score is None else f"{verdict.score:.2f}"
    left = Content.assemble(
        (when(check.at, now), "$text-muted"), "  ", outcome_label(verdict.outcome), f" {score:4}  "
    )
    if width >= WIDTH_FOR_PROJECT:
        left += column(project_name(check.project), 10, "$text-muted") + " "
    explained = width >= WIDTH_FOR_REASON and verdict.outcome != "pass"
    return with_target(left, check, width, verdict.reason if explained else "")


def with_target(left: Content, check: Record, width: int, note: str = "") -> Content:
    """`left`, then what was written, then what became of it or else the note."""
    answer = resolution_word(check)
    right = literal(answer, "$text-accent") if answer else fitted(note, 22, "$text-muted")
    if check.mark:
        right += (" " if right else "") + mark_label(check.mark)
    room = width - left.cell_length - right.cell_length - (2 if right else 0)
    return left + column(check.command or check.target, room) + ("  " if right else "") + right
