"""The three lists of the Turns screen."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message

from compass.tui.widgets.panes import RowList, list_bindings

Value = TypeVar("Value")
READ_AHEAD = 10


class TurnPanel(RowList, Generic[Value]):
    """The selection stays with its value as the list grows."""

    BINDINGS: ClassVar[list[BindingType]] = [
        *list_bindings("turns", "row"),
        Binding("enter", "open", "Go into it", show=False, id="turns_open"),
    ]

    class Opened(Message):
        pass

    @dataclass
    class NearEnd(Message):
        panel: RowList

    def __init__(
        self, id: str, key: Callable[[Value], str], row: Callable[[Value, int], Content]
    ) -> None:
        super().__init__(id=id, classes="panel")
        self.values: Sequence[Value] = ()
        self.is_chosen = False  # its selection is on show, or leads to the one that is
        self._key = key
        self._row = row

    @property
    def count(self) -> int:
        return len(self.values)

    @property
    def selected(self) -> Value | None:
        return self.values[self.cursor] if self.values else None

    @property
    def shows_cursor(self) -> bool:
        return self.is_chosen

    def show(self, values: Sequence[Value], *, from_top: bool = False) -> None:
        before, selected = self.cursor, self.selected
        self.values, self.cursor = values, 0
        if selected is not None and not from_top:
            self.cursor = self._index_of(self._key(selected)) or 0
        self.rows_changed()
        if from_top or self.cursor != before:  # otherwise the user may have scrolled away
            self.place_cursor(self.cursor)

    def select(self, key: str) -> bool:
        if (index := self._index_of(key)) is not None:
            self.place_cursor(index)
        return index is not None

    def row(self, index: int, width: int) -> Content:
        return self._row(self.values[index], width)

    def reached(self, index: int) -> None:
        if index + READ_AHEAD >= self.count:
            self.post_message(self.NearEnd(self))

    def action_open(self) -> None:
        self.post_message(self.Opened())

    def on_resize(self) -> None:
        self.call_after_refresh(lambda: self.place_cursor(self.cursor))

    def _index_of(self, key: str) -> int | None:
        return next((i for i, value in enumerate(self.values) if self._key(value) == key), None)
