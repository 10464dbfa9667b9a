"""Choosing one of a few things."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.widgets import OptionList

from compass.tui.widgets.dialogs import Dialog
from compass.tui.widgets.literal import fitted, literal, spread

Value = TypeVar("Value")
MAX_WIDTH = 60


@dataclass(frozen=True, slots=True)
class Choice(Generic[Value]):
    label: str
    value: Value
    note: str = ""
    key: str = ""  # as the key bar spells it; it picks this choice at once


class Picker(Dialog[Value]):
    DEFAULT_CSS = f"""
    Picker OptionList.dialog {{
        height: auto;
        max-width: {MAX_WIDTH};
        max-height: 90%;
        background-tint: transparent;
    }}
    """
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("j", "step('down')", show=False),
        Binding("k", "step('up')", show=False),
        Binding("q", "close", show=False),
    ]

    def __init__(
        self, title: str, choices: Sequence[Choice[Value]], current: Value | None = None
    ) -> None:
        super().__init__()
        self._heading = title
        self._choices = choices
        self._current = current

    def compose(self) -> ComposeResult:
        width = min(MAX_WIDTH, self.app.size.width - 2) - 7  # less frame, scrollbar and sign
        options = OptionList(classes="dialog")
        options.border_title = literal(self._heading)
        for index, choice in enumerate(self._choices):
            sign = "● " if choice.value == self._current else "  "
            note = literal(choice.note, "$text-muted") + literal(choice.key, "bold $text-primary")
            row = spread(fitted(choice.label, width - note.cell_length - 2), note, width)
            options.add_option(literal(sign, "$text-primary") + row)
            if index == 0 or choice.value == self._current:
                options.highlighted = index
        yield options

    def on_option_list_option_selected(self, event: OptionList.OptionSelected) -> None:
        if self.is_current:
            self.dismiss(self._choices[event.option_index].value)

    def on_key(self, event: events.Key) -> None:
        pressed = self.app.get_key_display(Binding(event.key, ""))
        for choice in self._choices:
            if choice.key == pressed and self.is_current:
                event.stop()
                self.dismiss(choice.value)

    async def action_step(self, direction: str) -> None:
        await self.query_one(OptionList).run_action(f"cursor_{direction}")
