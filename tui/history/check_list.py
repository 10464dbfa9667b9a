"""A list of checks. It keeps only their ids, and reads the rows that are on screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.geometry import Region, Size
from textual.message import Message
from textual.strip import Strip

from compass.model.record import Record
from compass.tui.errors import REPORTED_ERRORS
from compass.tui.widgets.lines import LineView
from compass.tui.widgets.literal import literal

CACHED_CHECKS = 300
READ_AHEAD = 60


class CheckList(LineView, can_focus=True):
    ALLOW_MAXIMIZE = False
    ALLOW_SELECT = False
    DEFAULT_CSS = """
    CheckList {
        overflow-x: hidden;
        scrollbar-gutter: stable;
    }
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("down,j", "step(1)", "Next check", show=False, id="check_next"),
        Binding("up,k", "step(-1)", "Previous check", show=False, id="check_previous"),
        Binding("pagedown", "page(1)", "A page down", show=False, id="check_page_down"),
        Binding("pageup", "page(-1)", "A page up", show=False, id="check_page_up"),
        Binding("home", "first", "Back to the top", show=False, id="check_first"),
        Binding("end", "last", "Far down", show=False, id="check_last"),
        Binding("enter", "open", "Open", tooltip="Open the check", id="check_open"),
    ]

    @dataclass
    class Moved(Message):
        """The user moved the selection, or scrolled."""

        to_top: bool = False

    @dataclass
    class NearEnd(Message):
        last_id: int

    @dataclass
    class Opened(Message):
        check: Record

    def __init__(
        self,
        read: Callable[[int], Record | None],
        row: Callable[[Record, int], Content],
        *,
        always_selected: bool = True,
    ) -> None:
        super().__init__(id="checks")
        self.ids: list[int] = []
        self._read = read
        self._row = row
        self._always_selected = always_selected  # or only while it has the focus
        self._cursor = 0
        self._cache: dict[int, Record | None] = {}
        self._when_empty = ""

    @property
    def selected(self) -> Record | None:
        return self._check(self._cursor) if self.ids else None

    def show(self, ids: Sequence[int], when_empty: str) -> None:
        """Start again from the top with these."""
        self.ids, self._cursor, self._when_empty = [], 0, when_empty
        self.extend(ids)
        self.scroll_to(y=0, animate=False, immediate=True)
        self.reread()

    def extend(self, ids: Sequence[int]) -> None:
        self.ids += ids
        self.virtual_size = Size(0, len(self.ids))

    def reread(self) -> None:
        self._cache.clear()
        self.refresh()

    def render_line(self, y: int) -> Strip:
        index, width = self.scroll_offset.y + y, self.scrollable_content_region.width
        content = self._content(index, width) if self.ids else self._empty_line(y, width)
        return self.strip_of(content, width)

    def watch_scroll_y(self, old_value: float, new_value: float) -> None:
        super().watch_scroll_y(old_value, new_value)
        if new_value > old_value:
            self.post_message(self.Moved())
            self._ask_for_more(int(new_value) + self.size.height)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is None:
            if event.y == self.outer_size.height - 1:  # the border that counts new checks
                self.action_first()
        elif (index := self.scroll_offset.y + offset.y) < len(self.ids):
            self._select(index)
            if event.chain == 2:
                self.action_open()

    def action_step(self, rows: int) -> None:
        self._select(self._cursor + rows)

    def action_page(self, pages: int) -> None:
        self.action_step(pages * max(1, self.size.height - 1))

    def action_first(self) -> None:
        self._select(-1)

    def action_last(self) -> None:
        self._select(len(self.ids) - 1)

    def action_open(self) -> None:
        if check := self.selected:
            self.post_message(self.Opened(check))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool | None:
        return action != "open" or bool(self.ids)

    def _select(self, index: int) -> None:
        self._cursor = max(0, min(index, len(self.ids) - 1))
        self.scroll_to_region(Region(0, self._cursor, 1, 1), animate=False, immediate=True)
        self.refresh()
        self.post_message(self.Moved(to_top=index < 0 or not self.ids))
        self._ask_for_more(self._cursor)

    def _ask_for_more(self, index: int) -> None:
        if index + READ_AHEAD >= len(self.ids) > 0:
            self.post_message(self.NearEnd(self.ids[-1]))

    def _check(self, index: int) -> Record | None:
        id = self.ids[index]
        if id not in self._cache:
            if len(self._cache) >= CACHED_CHECKS:
                self._cache.clear()
            try:
                self._cache[id] = self._read(id)
            except REPORTED_ERRORS:  # the screen's next poll reports it
                return None
        return self._cache[id]

    def _content(self, index: int, width: int) -> Content:
        if index >= len(self.ids):
            return Content()
        check = self._check(index)
        gone = literal("no longer in the history", "italic $text-muted")
        row = (self._row(check, width - 2) if check else gone).truncate(width - 1, pad=True)
        if index != self._cursor or not (self._always_selected or self.has_focus):
            return Content(" ") + row
        line = literal("▌", "$text-primary") + row
        return line.stylize_before("on $block-cursor-blurred-background")

    def _empty_line(self, y: int, width: int) -> Content:
        lines = literal(self._when_empty, "$text-muted").wrap(max(width - 2, 8))
        index = y - max(0, (self.size.height - len(lines)) // 3)
        return lines[index].center(width) if 0 <= index < len(lines) else Content()
