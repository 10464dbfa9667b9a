"""Scrolling lists and pages, which draw only the rows that are on screen."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import TYPE_CHECKING, Generic, TypeVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.timer import Timer
from textual.visual import Visual
from textual.widgets import Input

from compass.tui.keys import bind
from compass.tui.timers import SureTimers
from compass.tui.widgets.text import BLANK, Layout, Row, literal

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

ROWS_AHEAD = 120  # laid out beyond the top of the view, so that a long diff opens at once
MOST_ROWS_AT_ONCE = 10_000
TYPING_SECONDS = 0.15
_MOST_LINES = 300

Value = TypeVar("Value")


class LineView(ScrollView):
    """Any change of layout repaints every line, and one arrival or key can cause three."""

    app: "CompassApp"
    ALLOW_MAXIMIZE = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        self._strips: dict[object, Strip] = {}
        super().__init__(id=id, classes=classes)

    def notify_style_update(self) -> None:
        self._strips.clear()
        super().notify_style_update()

    def strip_of(self, content: Content, width: int) -> Strip:
        style = self.visual_style
        key = content.plain, tuple(content.spans), width, style, self.text_selection
        if key not in self._strips:
            if len(self._strips) >= _MOST_LINES:
                self._strips.clear()
            strips = Visual.to_strips(self, content, width, 1, style, pad=True)
            self._strips[key] = strips[0] if strips else Strip.blank(width, style.rich_style)
        return self._strips[key]


def list_bindings(name: str, noun: str) -> list[BindingType]:
    """`name` starts each binding's id, so that every list's keys can be remapped apart."""
    return [
        bind(f"{name}_next", "down,j", "step(1)", f"Next {noun}"),
        bind(f"{name}_previous", "up,k", "step(-1)", f"Previous {noun}"),
        bind(f"{name}_page_down", "pagedown", "page(1)", "A page down"),
        bind(f"{name}_page_up", "pageup", "page(-1)", "A page up"),
        bind(f"{name}_first", "home", "first", "Back to the top"),
        bind(f"{name}_last", "end", "last", "Far down"),
    ]


class ItemList(LineView, Generic[Value], can_focus=True):
    """The selection stays with its value as the list changes."""

    ALLOW_SELECT = False

    @dataclass
    class Moved(Message):
        """The user moved the selection, or scrolled."""

        to_top: bool = False

    class Opened(Message):
        """By Enter or a double click."""

    class BorderClicked(Message):
        """On its subtitle's edge."""

    def __init__(
        self, id: str, key: Callable[[Value], str], row: Callable[[Value, int], Content]
    ) -> None:
        super().__init__(id=id, classes="panel")
        self.values: Sequence[Value] = ()
        self.cursor = 0
        self.when_empty = ""
        self._key = key
        self._row = row

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def selected(self) -> Value | None:
        return self.values[self.cursor] if self.values else None

    @property
    def reach(self) -> int:
        """How far down the user has come."""
        return max(self.cursor, self.scroll_offset.y + self.size.height)

    @property
    def shows_cursor(self) -> bool:
        return True

    def show(self, values: Sequence[Value], *, from_top: bool = False) -> None:
        """If the selected value has gone, the one that took its place is selected."""
        if values == self.values:
            return
        before, selected = self.cursor, self.selected
        self.values = values
        index = None if selected is None else self._index_of(self._key(selected))
        self.cursor = min(before if index is None else index, max(0, len(values) - 1))
        self.virtual_size = Size(0, self.count)
        self.refresh()
        if from_top or self.cursor != before:  # otherwise the user may have scrolled away
            self.place_cursor(0 if from_top else self.cursor)

    def select(self, key: str) -> None:
        if (index := self._index_of(key)) not in (None, self.cursor):
            self.place_cursor(index or 0)

    def place_cursor(self, index: int) -> None:
        self.cursor = max(0, min(index, self.count - 1))
        self.scroll_to_region(Region(0, self.cursor, 1, 1), animate=False, immediate=True)
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        content = self._line(index, width) if self.count else self._empty_line(y, width)
        return self.strip_of(content, width)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value > old_value:
            self.post_message(self.Moved())

    def on_resize(self) -> None:
        self.call_after_refresh(lambda: self.place_cursor(self.cursor))

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None and event.y == self.outer_size.height - 1:
            self.post_message(self.BorderClicked())
        elif offset is not None and (index := self.scroll_offset.y + offset.y) < self.count:
            self._select(index)
            if event.chain == 2:
                self.action_open()

    def action_open(self) -> None:
        self.post_message(self.Opened())

    def action_step(self, rows: int) -> None:
        self._select(self.cursor + rows)

    def action_page(self, pages: int) -> None:
        self.action_step(pages * max(1, self.size.height - 1))

    def action_first(self) -> None:
        self._select(-1)

    def action_last(self) -> None:
        self._select(self.count - 1)

    def _select(self, index: int) -> None:
        self.place_cursor(index)
        self.post_message(self.Moved(to_top=index < 0 or not self.count))

    def _index_of(self, key: str) -> int | None:
        return next((i for i, value in enumerate(self.values) if self._key(value) == key), None)

    def _line(self, index: int, width: int) -> Content:
        if index >= self.count:
            return Content()
        row = self._row(self.values[index], width - 2).truncate(width - 1, pad=True)
        if index != self.cursor or not self.shows_cursor:
            return Content(" ") + row
        line = literal("▌", "$text-primary") + row
        return line.stylize_before("on $block-cursor-blurred-background")

    def _empty_line(self, y: int, width: int) -> Content:
        lines = literal(self.when_empty, "$text-muted").wrap(max(width - 2, 8))
        index = y - max(0, (self.size.height - len(lines)) // 3)
        return lines[index].center(width) if 0 <= index < len(lines) else Content()


class TextPane(LineView, can_focus=True):
    BINDINGS = [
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
        self._marked = ""

    def show(self, layout: Layout, *, from_top: bool = True) -> None:
        self._lay_out = layout
        if from_top:
            self.scroll_to(y=0, animate=False, immediate=True)
        self._reflow()

    def mark(self, action: str) -> None:
        """Put the cursor beside the rows that have this action, and bring them into view."""
        if action == self._marked:
            return
        self._marked = action
        self.refresh()
        while action and not any(row.action == action for row in self._rows[:-ROWS_AHEAD]):
            if not self._lay_out_more(max(ROWS_AHEAD, len(self._rows))):
                break
        if places := [y for y, row in enumerate(self._rows) if action and row.action == action]:
            top = max(0, places[0] - 1)
            height = min(places[-1] - top + 1, self.size.height)
            self.scroll_to_region(Region(0, top, 1, height), animate=False, immediate=True)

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
        row = self._rows[index] if index < len(self._rows) else BLANK
        content = row.content
        if row.action and row.action == self._marked:
            content = literal("▌", "$text-primary") + content[1:]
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

    def _lay_out_more(self, count: int) -> bool:
        more = list(islice(self._coming, count))
        self._rows += more
        self.virtual_size = Size(self._laid_out_for, len(self._rows))
        self.refresh()
        return bool(more)


class Page(TextPane, can_focus=False):
    """The screen's keys scroll it, so the focus stays where it is."""


class SearchBox(SureTimers, Input):
    class Searched(Message):
        """Sent once the typing rests, or on Enter."""

    def __init__(self, placeholder: str) -> None:
        super().__init__(placeholder=placeholder, compact=True, select_on_focus=False)
        self._typing: Timer | None = None

    @property
    def words(self) -> str:
        return self.value.strip()

    def on_input_changed(self) -> None:
        if self._typing:
            self._typing.stop()
        self._typing = self.set_timer(TYPING_SECONDS, self.on_input_submitted)

    def on_input_submitted(self) -> None:
        self.post_message(self.Searched())
