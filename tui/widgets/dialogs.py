"""Dialogs. The user opens each one: nothing that arrives by itself may."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Generic, TypeVar

from textual import events, on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup, VerticalGroup, VerticalScroll
from textual.message import Message
from textual.screen import ModalScreen
from textual.widget import Widget
from textual.widgets import Button, OptionList, Static, TextArea
from textual.widgets.button import ButtonVariant

from compass.context import Context
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.widgets.panes import TextPane
from compass.tui.widgets.text import Layout, fitted, literal, spread

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

MAX_WIDTH = 72  # of any dialog

Value = TypeVar("Value")


def button(label: str, action: str, *, is_primary: bool = False) -> Button:
    """It takes no focus, so that a stray Enter presses nothing."""
    variant: ButtonVariant = "primary" if is_primary else "default"
    made = Button(literal(label), variant, compact=True, action=f"screen.{action}")
    made.can_focus = False
    return made


def framed(title: str, *body: Widget, buttons: Sequence[Button], is_full: bool = False) -> Widget:
    row = HorizontalGroup(*buttons, classes="buttons")
    box = VerticalGroup(*body, row, classes="dialog -full" if is_full else "dialog")
    box.border_title = literal(title)
    return box


class Dialog(ModalScreen[Value]):
    """Escape or a click beside it closes it with None."""

    app: "CompassApp"
    BINDINGS = [Binding("escape", "close", "Close")]

    def action_close(self, result: Value | None = None) -> None:
        if self.is_current:  # a repeated key must not close the screen underneath
            self.dismiss(result)

    def on_click(self, event: events.Click) -> None:
        if self.get_widget_at(*event.screen_offset)[0] is self:
            self.action_close()


class Confirm(Dialog[bool]):
    BINDINGS = [Binding("y", "close(True)"), Binding("n,enter", "close")]

    def __init__(self, question: str, yes_label: str = "Yes") -> None:
        super().__init__()
        self._question = question
        self._yes = button(f"y {yes_label}", "close(True)", is_primary=True)

    def compose(self) -> ComposeResult:
        question = VerticalScroll(Static(literal(self._question)), classes="question")
        yield framed("", question, buttons=[self._yes, button("n Go back", "close")])


class Reader(Dialog[str]):
    """Text that fills the screen."""

    AUTO_FOCUS = "TextPane"
    BINDINGS = [Binding("q,question_mark", "close", show=False)]

    def __init__(self, title: str, layout: Layout) -> None:
        super().__init__()
        self._heading = title
        self._lay_out = layout

    def compose(self) -> ComposeResult:
        close = button("esc Close", "close")
        yield framed(self._heading, TextPane(self._lay_out), buttons=[close], is_full=True)


@dataclass(frozen=True, slots=True)
class Choice(Generic[Value]):
    label: str
    value: Value
    note: str = ""
    key: str = ""  # as the key bar spells it; it picks this choice at once


class Picker(Dialog[Value]):
    BINDINGS = [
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
        self.action_close(self._choices[event.option_index].value)

    def on_key(self, event: events.Key) -> None:
        pressed = self.app.get_key_display(Binding(event.key, ""))
        for choice in self._choices:
            if choice.key == pressed:
                event.stop()
                self.action_close(choice.value)

    async def action_step(self, direction: str) -> None:
        await self.query_one(OptionList).run_action(f"cursor_{direction}")


@dataclass(frozen=True, slots=True)
class Draft:
    """Which text it is. It is kept with its session's state, and expires with that."""

    session: str
    about: str = "note"


class Drafts:
    """What the user has typed and not sent. It outlasts the dashboard."""

    def __init__(self, context: Callable[[], Context]) -> None:
        self._context = context
        self._texts: dict[Draft, str] = {}  # they stay here even if the storage fails

    def __getitem__(self, draft: Draft) -> str:
        if draft not in self._texts:
            with suppress(*REPORTED_ERRORS):
                state = self._context().storage.session(draft.session)
                self._texts[draft] = state.get(f"draft:{draft.about}", "")
        return self._texts.get(draft, "")

    def __setitem__(self, draft: Draft, text: str) -> None:
        self._texts[draft] = text = text if text.strip() else ""
        with suppress(*REPORTED_ERRORS):
            state = self._context().storage.session(draft.session)
            if text:
                state.set(f"draft:{draft.about}", text)
            else:
                state.delete(f"draft:{draft.about}")


class _TextBox(TextArea):
    """A paste of several lines is kept whole."""

    BINDINGS = [Binding("shift+enter,ctrl+j", "break_line")]

    class Sent(Message):
        pass

    def on_key(self, event: events.Key) -> None:
        # Not a priority binding: that would overtake the letters typed just before it.
        if event.key == "enter":
            event.prevent_default().stop()
            self.post_message(self.Sent())

    def action_break_line(self) -> None:
        self.insert("\n")


@dataclass(frozen=True, slots=True)
class Question:
    title: str
    hint: str  # what will become of the text
    draft: Draft
    verb: str = "Send"
    start: str = ""  # of the text, where there is no draft


class Composer(Dialog[str]):
    """Asks for text, and closes with it once `submit` has taken it. Until then it is a draft."""

    AUTO_FOCUS = "_TextBox"

    def __init__(self, question: Question, submit: Callable[[str], object]) -> None:
        super().__init__()
        self._question = question
        self._submit = submit
        self._is_taken = False
        self._hint = Static(literal(question.hint, "$text-muted"))
        text = self.app.drafts[question.draft] or question.start
        self._box = _TextBox(text, compact=True, highlight_cursor_line=False)
        self._box.cursor_blink = False

    def compose(self) -> ComposeResult:
        buttons = [
            button(f"⏎ {self._question.verb}", "send", is_primary=True),
            button("esc Back", "close"),
        ]
        yield framed(self._question.title, self._box, self._hint, buttons=buttons)

    def on_mount(self) -> None:
        self._box.move_cursor(self._box.document.end)
        self.set_focus(self._box)  # at once: the next key may already be here

    def on_unmount(self) -> None:
        self._keep_draft()

    def action_close(self, result: str | None = None) -> None:
        self._keep_draft()
        super().action_close(result)

    @on(_TextBox.Sent)
    async def action_send(self) -> None:
        text = self._box.text.strip()
        if not text or self._is_taken:
            return
        try:
            await asyncio.to_thread(self._submit, text)
        except REPORTED_ERRORS as error:
            self._hint.update(literal(str(error), "$text-error"))
            return
        self._is_taken = True
        self.app.drafts[self._question.draft] = ""
        self.dismiss(text)

    def _keep_draft(self) -> None:
        if not self._is_taken:
            text = self._box.text
            self.app.drafts[self._question.draft] = "" if text == self._question.start else text
