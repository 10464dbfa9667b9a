"""Dialogs. The user opens each one: nothing that arrives by itself may."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Generic, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical, VerticalGroup, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, OptionList, Static

from compass.tui.widgets.panes import TextPane
from compass.tui.widgets.text import Layout, fitted, literal, spread

Result = TypeVar("Result")


class Dialog(ModalScreen[Result]):
    """Escape or a click beside it closes it with None. Put the content in a `.dialog`."""

    BINDINGS: ClassVar[list[BindingType]] = [Binding("escape", "close", "Close")]

    def action_close(self) -> None:
        if self.is_current:  # a repeated key must not close the screen underneath
            self.dismiss(None)

    def on_click(self, event: events.Click) -> None:
        if event.widget is self:
            self.action_close()


class Confirm(Dialog[bool]):
    AUTO_FOCUS = "#no"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("y", "answer(True)", "Yes"),
        Binding("n", "answer(False)", "No"),
        Binding("left", "app.focus_previous", show=False),
        Binding("right", "app.focus_next", show=False),
    ]

    def __init__(self, question: str, yes_label: str = "Yes") -> None:
        super().__init__()
        self._question = question
        self._yes_label = yes_label

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog"):
            yield VerticalScroll(Static(literal(self._question)), classes="question")
            with HorizontalGroup(classes="buttons"):
                yield Button(literal(f"y {self._yes_label}"), "primary", id="yes", compact=True)
                yield Button("n Go back", id="no", compact=True)

    def on_button_pressed(self, event: Button.Pressed) -> None:
        self.action_answer(event.button.id == "yes")

    def action_answer(self, yes: bool) -> None:
        if self.is_current:
            self.dismiss(yes)


class Reader(Dialog[None]):
    """Text that fills the screen."""

    AUTO_FOCUS = "TextPane"
    BINDINGS: ClassVar[list[BindingType]] = [Binding("q,question_mark", "close", show=False)]

    def __init__(self, title: str, layout: Layout) -> None:
        super().__init__()
        self._heading = title
        self._lay_out = layout

    def compose(self) -> ComposeResult:
        with Vertical(classes="dialog -full") as box:
            box.border_title = literal(self._heading)
            yield TextPane(self._lay_out)
            with HorizontalGroup(classes="buttons"):
                yield Button("esc Close", id="close", compact=True, action="screen.close")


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
