"""What is pinned under the hold: where it stands, the three answers, and the clarification box."""

from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.widgets import Button, Static, TextArea

from compass.tui.inbox.status import HoldStatus
from compass.tui.widgets.text import literal
from compass.tui.words import countdown

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_RUNNING_OUT = 30


class Answer(Button, can_focus=False):
    """Never focused, so that a stray Enter or Space presses nothing."""

    def __init__(self, action: str) -> None:
        super().__init__("", id=action, compact=True, action=f"screen.{action}")
        self.active_effect_duration = 0  # the effect swallows a click that comes during it

    def name_key(self, key: str, text: str) -> None:
        label = literal(key, "bold") + f" {text}"
        if label != self.label:
            self.label = label
            self.refresh(layout=True)


class Line(Static):
    """Text that is redrawn only if it changed, since the inbox offers it anew every second."""

    _shown = Content()

    def show(self, content: Content, *, layout: bool = True) -> None:
        if not content.is_same(self._shown):
            layout = layout or len(content) != len(self._shown)
            self._shown = content
            self.update(content, layout=layout)


def standing_line(standing: HoldStatus) -> Content:
    style = standing.style if standing.word else "$text-muted"
    return literal(f"{standing.sign} ", standing.style) + literal(standing.sentence, style)


def progress_line(seconds: float) -> Content:
    frame = _SPINNER[int(seconds * 10) % len(_SPINNER)]
    return literal(f"{frame} Re-checking with your words… {seconds:.0f}s", "$text-primary")


def time_left_line(seconds: float | None) -> Content:
    if seconds is None:
        return Content()
    style = "bold $text-error" if seconds < _RUNNING_OUT else "$text-muted"
    return literal(f"{countdown(seconds)} left", style)


class Composer(TextArea):
    """The box for a clarification. A paste of several lines is kept whole."""

    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("shift+enter,ctrl+j", "break_line", "New line", key_display="^j"),
    ]

    class Sent(Message):
        pass

    def __init__(self) -> None:
        super().__init__(id="composer", compact=True, highlight_cursor_line=False)
        self.cursor_blink = False

    def on_key(self, event: events.Key) -> None:
        # Not a priority binding: that would overtake the letters typed just before it.
        if event.key == "enter":
            event.prevent_default().stop()
            self.post_message(self.Sent())

    def action_break_line(self) -> None:
        self.insert("\n")
