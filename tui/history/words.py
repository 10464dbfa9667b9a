"""How a past check is worded, in a list and in full."""

from textual.content import Content

from compass.model.reasons import standing, why
from compass.model.record import Mark, Record
from compass.tui.widgets.literal import fitted, literal
from compass.tui.words import project_name, resolution_word, standing_label, when, written

_MARKS: dict[Mark, tuple[str, str]] = {
    "right": ("✓", "bold $text-success"),
    "wrong": ("✗", "bold $text-error"),
}
WIDTH_FOR_PROJECT = 66
WIDTH_FOR_REASON = 74


def mark_label(mark: Mark) -> Content:
    sign, style = _MARKS[mark]
    return literal(f"{sign} {mark}", style)


def column(text: str, width: int, style: str = "") -> Content:
    return fitted(text, width, style).truncate(width, pad=True)


def check_row(check: Record, width: int, now: float, *, names_agent: bool = False) -> Content:
    verdict, stands = check.verdict, standing(check.verdict)
    score = "" if verdict.score is None or stands == "unchecked" else f" {verdict.score:.2f}"
    left = literal(f"{when(check.at, now)}  ", "$text-muted")
    left += (standing_label(stands) + score).truncate(13, pad=True)
    if names_agent:
        left += column(check.agent, 8, "$text-muted") + " "
    if width - 9 * names_agent >= WIDTH_FOR_PROJECT:
        left += column(project_name(check.project), 10, "$text-muted") + " "
    is_explained = width >= WIDTH_FOR_REASON and stands in ("hold", "skip")
    return with_target(left, check, width, why(verdict) if is_explained else "")


def with_target(left: Content, check: Record, width: int, note: str = "") -> Content:
    """`left`, then what was written, then what became of it or else the note."""
    answer = "undone" if check.undone else resolution_word(check)
    right = literal(answer, "$text-accent") or literal(note, "$text-muted")
    right = right.truncate(26, ellipsis=True)
    if check.mark:
        right += (" " if right else "") + mark_label(check.mark)
    room = width - left.cell_length - right.cell_length - (2 if right else 0)
    return left + column(written(check), room) + ("  " if right else "") + right
