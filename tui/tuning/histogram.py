"""Past scores as bars, with a threshold that the mouse can drag over them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from compass.store.history.steps import STEPS
from compass.tui.tuning.controls import Threshold
from compass.tui.widgets.literal import literal

_BLOCKS = " ▁▂▃▄▅▆▇█"
_HELD, _PASSED = "$text-warning", "$text-success"


class Histogram(Widget):
    ALLOW_SELECT = False

    @dataclass
    class Dragged(Message):
        setting: Threshold
        step: int

    def __init__(self, setting: Threshold, caption: str) -> None:
        super().__init__(id=f"{caption}-histogram")
        self.setting = setting
        self._caption = caption
        self._counts: Sequence[int] = [0] * (STEPS + 1)
        self._step = 0

    def show(self, counts: Sequence[int], step: int) -> None:
        self._counts, self._step = counts, min(step, self.setting.last_step)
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
        column = max(0, min(event.get_content_offset_capture(self).x, self.size.width - 1))
        step = self._step if column == self._column_of(self._step) else self._step_at(column)
        self.post_message(self.Dragged(self.setting, step))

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

    def _bars(self, eighths: list[int]) -> Content:
        cells = [_BLOCKS[max(0, min(each, 8))] for each in eighths]
        line = self._column_of(self._step)
        marker = "│" if cells[line] == " " else cells[line]
        left, right = (_HELD, _PASSED) if self.setting.holds_below else (_PASSED, _HELD)
        return Content.assemble(
            ("".join(cells[:line]), left), (marker, "$text"), ("".join(cells[line + 1 :]), right)
        )

    def _axis(self) -> Content:
        """`score 0 ──── hold ▲ pass ── 1`, less what a side has no room for."""
        line = self._column_of(self._step)
        sides = [("hold", _HELD), ("pass", _PASSED)]
        left, right = sides if self.setting.holds_below else reversed(sides)
        start, end = f"{self._caption} 0 ", f" {self.setting.last_step / STEPS:g}"
        before = _side(start, f" {left[0]} ", left[1], line)
        after = _side(end, f" {right[0]} ", right[1], self.size.width - line - 1)
        return Content.assemble(*before, literal("▲", "bold $text"), *reversed(after))


def _side(limit: str, word: str, style: str, room: int) -> list[Content]:
    word = word if len(word) <= room else ""
    limit = limit if len(limit) + len(word) <= room else ""
    rule = "─" * (room - len(limit) - len(word))
    return [literal(limit, "$text-muted"), literal(rule, "$border-blurred"), literal(word, style)]
