"""A list with a cursor, which draws only the rows that are on screen."""

from dataclasses import dataclass

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from compass.tui.widgets.lines import LineView
from compass.tui.widgets.literal import literal


def list_bindings(name: str, noun: str) -> list[BindingType]:
    """`name` starts each binding's id, so that every list's keys can be remapped apart."""
    return [
        Binding("down,j", "step(1)", f"Next {noun}", show=False, id=f"{name}_next"),
        Binding("up,k", "step(-1)", f"Previous {noun}", show=False, id=f"{name}_previous"),
        Binding("pagedown", "page(1)", "A page down", show=False, id=f"{name}_page_down"),
        Binding("pageup", "page(-1)", "A page up", show=False, id=f"{name}_page_up"),
        Binding("home", "first", "Back to the top", show=False, id=f"{name}_first"),
        Binding("end", "last", "Far down", show=False, id=f"{name}_last"),
    ]


class RowList(LineView, can_focus=True):
    ALLOW_MAXIMIZE = False
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    RowList {
        overflow-x: hidden;
        scrollbar-gutter: stable;
    }
    """

    @dataclass
    class Moved(Message):
        """The user moved the selection, or scrolled."""

        to_top: bool = False

    def __init__(self, *, id: str | None = None, classes: str | None = None) -> None:
        super().__init__(id=id, classes=classes)
        self.cursor = 0
        self.when_empty = ""

    @property
    def count(self) -> int:
        raise NotImplementedError

    @property
    def shows_cursor(self) -> bool:
        return True

    def row(self, index: int, width: int) -> Content:
        raise NotImplementedError

    def reached(self, index: int) -> None:
        """The user has come this far down. A list that has pages loads the next one here."""

    def action_open(self) -> None:
        """What Enter or a double click does."""

    def rows_changed(self) -> None:
        self.virtual_size = Size(0, self.count)
        self.refresh()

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
            self.reached(int(new_value) + self.size.height)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and (index := self.scroll_offset.y + offset.y) < self.count:
            self._select(index)
            if event.chain == 2:
                self.action_open()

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
        self.reached(self.cursor)

    def _line(self, index: int, width: int) -> Content:
        if index >= self.count:
            return Content()
        row = self.row(index, width - 2).truncate(width - 1, pad=True)
        if index != self.cursor or not self.shows_cursor:
            return Content(" ") + row
        line = literal("▌", "$text-primary") + row
        return line.stylize_before("on $block-cursor-blurred-background")

    def _empty_line(self, y: int, width: int) -> Content:
        lines = literal(self.when_empty, "$text-muted").wrap(max(width - 2, 8))
        index = y - max(0, (self.size.height - len(lines)) // 3)
        return lines[index].center(width) if 0 <= index < len(lines) else Content()
