"""What the thresholds on screen would have made of past checks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.widget import Widget
from textual.widgets import Static

from compass.base.text import counted
from compass.model.verdict import Check, Standing
from compass.store.history.preview import PastScores, Preview
from compass.store.history.table import STEPS, steps_of
from compass.tui.history.checks import CheckList, with_target
from compass.tui.tuning.controls import Threshold
from compass.tui.widgets.text import literal
from compass.tui.words import standing_label

_BLOCKS = " ▁▂▃▄▅▆▇█"
_HELD, _FLAGGED, _PASSED = "$text-warning", "$text-accent", "$text-success"


class Histogram(Widget):
    ALLOW_SELECT = False

    @dataclass
    class Dragged(Message):
        setting: Threshold
        step: int

    def __init__(self, setting: Threshold, caption: str, flagging: Threshold | None = None) -> None:
        super().__init__(id=f"{caption}-histogram")
        self.setting = setting
        self._caption = caption
        self._counts: Sequence[int] = [0] * (STEPS + 1)
        self._flagging = flagging
        self._steps = dict.fromkeys(filter(None, (setting, flagging)), 0)
        self._dragged = setting

    def show(self, counts: Sequence[int], *steps: int) -> None:
        """A step for the setting, and one for the flags if it has them."""
        self._counts = counts
        for setting, step in zip(self._steps, steps, strict=True):
            self._steps[setting] = min(step, setting.last_step)
        self.refresh()

    def render(self) -> Content:
        width, rows = self.size.width, self.size.height - 1
        if width < 2:
            return Content()
        # Most checks score well. On a linear scale, the few near the threshold would vanish.
        roots = [math.sqrt(self._count_at(column)) for column in range(width)]
        eighths = [math.ceil(8 * rows * root / (max(roots) or 1)) for root in roots]
        bars = [self._bars([e - 8 * row for e in eighths]) for row in reversed(range(rows))]
        return Content("\n").join([*bars, self._axis()])

    def on_mouse_down(self, event: events.MouseDown) -> None:
        if event.button == 1:
            self.capture_mouse()
            step = self._step_at(self._column_under(event))
            self._dragged = min(self._steps, key=lambda each: abs(self._steps[each] - step))
            self._drag(event)

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if self.app.mouse_captured is self:
            if event.button:
                self._drag(event)
            else:  # it was let go outside the terminal
                self.release_mouse()

    def on_mouse_up(self) -> None:
        self.release_mouse()

    def _drag(self, event: events.MouseEvent) -> None:
        column, step = self._column_under(event), self._steps[self._dragged]
        step = step if column == self._column_of(step) else self._step_at(column)
        self.post_message(self.Dragged(self._dragged, step))

    def _column_under(self, event: events.MouseEvent) -> int:
        return max(0, min(event.get_content_offset_capture(self).x, self.size.width - 1))

    def _column_of(self, step: int) -> int:
        return round(step * (self.size.width - 1) / self.setting.last_step)

    def _step_at(self, column: float) -> int:
        last = self.setting.last_step
        return max(0, min(round(column * last / (self.size.width - 1)), last))

    def _count_at(self, column: int) -> int:
        """The largest of the column's steps. A sum would ripple, as columns differ in steps."""
        near = range(self._step_at(column - 1), self._step_at(column + 1) + 1)
        steps = [step for step in near if self._column_of(step) == column]
        return max(self._counts[step] for step in steps or [self._step_at(column)])

    def _lines(self) -> tuple[int, int | None]:
        """The columns of the two thresholds. One for flags counts only above the other."""
        line = self._column_of(self._steps[self.setting])
        flags = self._column_of(self._steps[self._flagging]) if self._flagging else line
        return line, flags if flags > line else None

    def _bars(self, eighths: list[int]) -> Content:
        cells = [_BLOCKS[max(0, min(each, 8))] for each in eighths]
        line, flags = self._lines()
        markers = [line] if flags is None else [line, flags]
        for column in markers:
            cells[column] = cells[column].strip() or "│"
        left, right = (_HELD, _PASSED) if self.setting.holds_below else (_PASSED, _HELD)
        bars = Content("".join(cells)).stylize(left, 0, line).stylize(right, line + 1)
        bars = bars.stylize(_FLAGGED, line + 1, flags) if flags else bars
        for column in markers:
            bars = bars.stylize("$text", column, column + 1)
        return bars

    def _axis(self) -> Content:
        """`score 0 ──── hold ▲ flag ──▲ pass ── 1`, less what a side has no room for."""
        line, flags = self._lines()
        sides = [("hold", _HELD), ("pass", _PASSED)]
        left, right = sides if self.setting.holds_below else reversed(sides)
        start, end = f"{self._caption} 0 ", f" {self.setting.last_step / STEPS:g}"
        mark = literal("▲", "bold $text")
        before = _side(start, f" {left[0]} ", left[1], line)
        middle = [*reversed(_side("", " flag ", _FLAGGED, flags - line - 1)), mark] if flags else []
        after = _side(end, f" {right[0]} ", right[1], self.size.width - (flags or line) - 1)
        return Content.assemble(*before, mark, *middle, *reversed(after))


def _side(limit: str, word: str, style: str, room: int) -> list[Content]:
    word = word if len(word) <= room else ""
    limit = limit if len(limit) + len(word) <= room else ""
    rule = "─" * (room - len(limit) - len(word))
    return [literal(limit, "$text-muted"), literal(rule, "$border-blurred"), literal(word, style)]


LISTED = 50


class FlipList(CheckList):
    @property
    def shows_cursor(self) -> bool:
        return self.has_focus


class Flips(Vertical):
    def __init__(self) -> None:
        super().__init__(classes="panel")
        self.checks = FlipList(self._row).remove_class("panel")
        self._counts = Static(id="counts")
        self._steps = (0, 0, 0)

    def compose(self) -> ComposeResult:
        yield self._counts
        yield self.checks

    def show(self, scores: PastScores, steps: tuple[int, int, int], note: str) -> None:
        """`steps` are the thresholds for the score, the spread and flags."""
        self._steps, preview = steps, scores.preview(*steps)
        ids = [check.id for check in scores.flipped_checks(preview, LISTED)]
        self.border_title = literal(
            f"Would hold {preview.would_hold:,} of {counted(preview.checks, 'check')}"
            f" ({preview.would_hold / preview.checks:.1%}), flag {preview.would_flag:,}{note}"
        )
        flips = preview.released + preview.newly_held + preview.newly_flagged + preview.unflagged
        self.border_subtitle = f"the {LISTED} closest calls of {flips:,}" if flips > LISTED else ""
        self._counts.update(_counts(preview) if flips else "")
        self._list(ids, "No past check would flip.\nMove a threshold to see which would.")

    def show_nothing(self, why: str) -> None:
        self.border_title, self.border_subtitle = "Preview", ""
        self._counts.update("")
        self._list([], why)

    def _row(self, check: Check, width: int) -> Content:
        verdict, becomes = check.verdict, standing_label(self._standing_of(check))
        figures = f" {verdict.score:.2f} ±{verdict.stddev:.2f}  "
        left = Content.assemble(("→", "$text-muted"), becomes[1:], figures)
        return with_target(left, check, width)

    def _standing_of(self, check: Check) -> Standing:
        score, spread = (step or 0 for step in steps_of(check.verdict))
        lowest, widest, flagged_below = self._steps
        if score < lowest or spread > widest:
            return "hold"
        return "flag" if score < flagged_below else "pass"

    def _list(self, ids: list[int], when_empty: str) -> None:
        self._counts.display = bool(self._counts.content)
        self.checks.can_focus = bool(ids)
        if ids and ids == self.checks.values:  # keep the user's place
            self.checks.reread()
        else:
            self.checks.start_over(ids, when_empty)


def _counts(preview: Preview) -> Content:
    return Content.assemble(
        _count(preview.released, "would go ahead", "bold $text-success"),
        ": ",
        _count(preview.released_overridden, "overridden", "$text-accent"),
        ", ",
        _count(preview.released_cancelled, "cancelled", "bold $text-error"),
        "\n",
        _count(preview.newly_held, "more held", "bold $text-warning"),
        " · flags: ",
        _count(preview.newly_flagged + preview.holds_flagged, "more", "$text-accent"),
        ", ",
        _count(preview.unflagged + preview.flags_held, "fewer", "$text-accent"),
    )


def _count(count: int, words: str, style: str) -> Content:
    return literal(f"{count:,} {words}", style if count else "$text-muted")
