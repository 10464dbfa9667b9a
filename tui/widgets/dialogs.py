"""Dialogs. The user opens each one: nothing that arrives by itself may."""

from typing import ClassVar, TypeVar

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical, VerticalGroup, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Static

from compass.tui.widgets.literal import literal
from compass.tui.widgets.text_pane import Layout, TextPane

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
