"""Past checks in a list. It keeps only their ids, and reads the rows that are on screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual.binding import BindingType
from textual.content import Content
from textual.message import Message

from compass.model.verdict import Check, Mark, standing, why
from compass.tui.keys import bind
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.widgets.panes import RowList, list_bindings
from compass.tui.widgets.text import column, literal
from compass.tui.words import project_name, resolution_word, standing_label, when, written

CACHED_CHECKS = 300
READ_AHEAD = 60


class CheckList(RowList):
    BINDINGS: ClassVar[list[BindingType]] = [
        *list_bindings("check", "check"),
        bind("check_open", "enter", "open", "Open the check", "Open"),
    ]

    @dataclass
    class NearEnd(Message):
        last_id: int

    @dataclass
    class Opened(Message):
        check: Check

    def __init__(
        self,
        read: Callable[[int], Check | None],
        row: Callable[[Check, int], Content],
        *,
        always_selected: bool = True,
    ) -> None:
        super().__init__(id="checks")
        self.ids: list[int] = []
        self._read = read
        self._row = row
        self._always_selected = always_selected  # or only while it has the focus
        self._cache: dict[int, Check | None] = {}

    @property
    def count(self) -> int:
        return len(self.ids)

    @property
    def selected(self) -> Check | None:
        return self._check(self.cursor) if self.ids else None

    @property
    def shows_cursor(self) -> bool:
        return self._always_selected or self.has_focus

    def show(self, ids: Sequence[int], when_empty: str) -> None:
        """Start again from the top with these."""
        self.ids, self.cursor, self.when_empty = [], 0, when_empty
        self.extend(ids)
        self.scroll_to(y=0, animate=False, immediate=True)
        self.reread()

    def extend(self, ids: Sequence[int]) -> None:
        self.ids += ids
        self.rows_changed()

    def reread(self) -> None:
        self._cache.clear()
        self.refresh()

    def row(self, index: int, width: int) -> Content:
        if check := self._check(index):
            return self._row(check, width)
        return literal("no longer in the history", "italic $text-muted")

    def reached(self, index: int) -> None:
        if self.ids and index + READ_AHEAD >= len(self.ids):
            self.post_message(self.NearEnd(self.ids[-1]))

    def action_open(self) -> None:
        if check := self.selected:
            self.post_message(self.Opened(check))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "open" or bool(self.ids)

    def _check(self, index: int) -> Check | None:
        id = self.ids[index]
        if id not in self._cache:
            if len(self._cache) >= CACHED_CHECKS:
                self._cache.clear()
            try:
                self._cache[id] = self._read(id)
            except REPORTED_ERRORS:  # the screen's next poll reports it
                return None
        return self._cache[id]


_MARKS: dict[Mark, tuple[str, str]] = {
    "right": ("✓", "bold $text-success"),
    "wrong": ("✗", "bold $text-error"),
}
WIDTH_FOR_PROJECT = 66
WIDTH_FOR_REASON = 74


def mark_label(mark: Mark) -> Content:
    sign, style = _MARKS[mark]
    return literal(f"{sign} {mark}", style)


def check_row(check: Check, width: int, now: float, *, names_agent: bool = False) -> Content:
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


def with_target(left: Content, check: Check, width: int, note: str = "") -> Content:
    """`left`, then what was written, then what became of it or else the note."""
    answer = "undone" if check.undone else resolution_word(check)
    right = literal(answer, "$text-accent") or literal(note, "$text-muted")
    right = right.truncate(26, ellipsis=True)
    if check.mark:
        right += (" " if right else "") + mark_label(check.mark)
    room = width - left.cell_length - right.cell_length - (2 if right else 0)
    return left + column(written(check), room) + ("  " if right else "") + right
