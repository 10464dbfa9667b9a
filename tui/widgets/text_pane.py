"""Scrolling text that is laid out for its width, and drawn only where it is visible."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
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
        self._laid_out_for = 0

    def show(self, layout: Layout, *, from_top: bool = True) -> None:
        self._lay_out = layout
        self._reflow()
        if from_top:
            self.scroll_to(y=0, animate=False, immediate=True)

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
        self._rows = list(self._lay_out(width)) if width else []
        self.virtual_size = Size(width, len(self._rows))
        self.refresh()
