"""Scrolling text that is laid out for its width, and drawn only where it is visible."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Size
from textual.message import Message
from textual.strip import Strip

from compass.tui.widgets.lines import LineView


@dataclass(frozen=True, slots=True)
class Row:
    content: Content
    action: str = ""  # what a click on it runs


Layout = Callable[[int], Iterable[Row]]
BLANK = Row(Content())
ROWS_AHEAD = 120  # laid out beyond the top of the view, so that a long diff opens at once
MOST_ROWS_AT_ONCE = 10_000


def hanging(label: Content, text: Content, width: int, action: str = "") -> Iterator[Row]:
    """The text wrapped beside its label."""
    indent = label.cell_length
    for line in text.wrap(max(width - indent, 8)) or [Content()]:
        yield Row(label + line, action)
        label = Content(" " * indent)


def paragraph(text: Content, width: int) -> Iterator[Row]:
    return hanging(Content(), text, width)


class TextPane(LineView, can_focus=True):
    ALLOW_MAXIMIZE = False
    DEFAULT_CSS = """
    TextPane {
        overflow-x: hidden;
        scrollbar-size: 0 1;
        scrollbar-gutter: stable;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "scroll_down", show=False),
        Binding("k", "scroll_up", show=False),
    ]

    class Reflowed(Message):
        """Its size, or that of its text, has changed."""

    def __init__(
        self, layout: Layout = lambda _: (), *, id: str | None = None, classes: str | None = None
    ) -> None:
        super().__init__(id=id, classes=classes)
        self._lay_out = layout
        self._rows: list[Row] = []
        self._coming: Iterator[Row] = iter(())
        self._laid_out_for = 0

    def show(self, layout: Layout, *, from_top: bool = True) -> None:
        self._lay_out = layout
        if from_top:
            self.scroll_to(y=0, animate=False, immediate=True)
        self._reflow()

    def turn_page(self, direction: int) -> None:
        self.scroll_relative(y=direction * max(1, self.size.height - 2), animate=False)

    def action_scroll_end(self) -> None:
        self._lay_out_more(MOST_ROWS_AT_ONCE)
        super().action_scroll_end()

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value + 2 * self.size.height > len(self._rows):
            self._lay_out_more(ROWS_AHEAD + self.size.height)

    def on_resize(self) -> None:
        if self._width != self._laid_out_for:
            self._reflow()
        self.post_message(self.Reflowed())

    def render_line(self, y: int) -> Strip:
        index = self.scroll_offset.y + y
        content = self._rows[index].content if index < len(self._rows) else Content()
        return self.strip_of(content, self._width + 1)

    async def on_click(self, event: events.Click) -> None:
        if (offset := event.get_content_offset(self)) is None:
            return
        index = self.scroll_offset.y + offset.y
        if index < len(self._rows) and (action := self._rows[index].action):
            await self.run_action(action)

    @property
    def _width(self) -> int:
        return max(0, self.scrollable_content_region.width - 1)  # clear of the scrollbar

    def _reflow(self) -> None:
        self._laid_out_for = width = self._width
        self._rows, self._coming = [], iter(self._lay_out(width) if width else ())
        self._lay_out_more(self.scroll_offset.y + max(ROWS_AHEAD, 3 * self.size.height))

    def _lay_out_more(self, count: int) -> None:
        self._rows += islice(self._coming, count)
        self.virtual_size = Size(self._laid_out_for, len(self._rows))
        self.refresh()
