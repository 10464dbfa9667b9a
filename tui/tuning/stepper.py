"""A labelled value with an arrow on each side."""

from dataclasses import dataclass
from typing import ClassVar

from textual import events
from textual.binding import Binding, BindingType
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widget import Widget

from compass.tui.tuning.controls import Control, OneOf, Threshold
from compass.tui.widgets.literal import literal

LABEL_WIDTH = 12
WORD_WIDTH = 9


class Stepper(Widget, can_focus=True):
    ALLOW_SELECT = False
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("left,minus", "step(-1)", "Less", tooltip="Lower, or the one before", id="less"),
        Binding("right,plus", "step(1)", "More", tooltip="Higher, or the next one", id="more"),
        Binding("shift+left", "step(-5)", "Five lower", show=False, id="much_less"),
        Binding("shift+right", "step(5)", "Five higher", show=False, id="much_more"),
        Binding("enter,space", "cycle", "The next choice", show=False, id="next_choice"),
        Binding("down,j", "app.focus_next", "Next setting", show=False, id="setting_next"),
        Binding(
            "up,k", "app.focus_previous", "Previous setting", show=False, id="setting_previous"
        ),
    ]

    @dataclass
    class Stepped(Message):
        setting: Control
        steps: int

    def __init__(self, setting: Control) -> None:
        super().__init__(id=setting.key.rpartition(".")[2])
        self.setting = setting
        self._word = ""
        self._overridden = False

    def show(self, word: str, overridden: bool) -> None:
        if (word, overridden) != (self._word, self._overridden):
            self._word, self._overridden = word, overridden
            self.refresh()

    def render(self) -> Content:
        label, word = f"{self.setting.label} ", self._word
        if not isinstance(self.setting, Threshold):
            label, word = label.ljust(LABEL_WIDTH), word.center(WORD_WIDTH)
        arrows = "bold $text-primary" if self.has_focus else "$text-muted"
        return Content.assemble(
            literal("▌" if self.has_focus else " ", "$text-primary"),
            label,
            _button("◂ ", -1, arrows),
            _button(word, 1 if isinstance(self.setting, OneOf) else 0, "bold"),
            _button(" ▸", 1, arrows),
            literal(" !" if self._overridden else "  ", "bold $text-warning"),
        )

    def on_click(self, event: events.Click) -> None:
        if steps := event.style.meta.get("steps"):
            self.action_step(steps)

    def action_step(self, steps: int) -> None:
        self.post_message(self.Stepped(self.setting, steps))

    def action_cycle(self) -> None:
        if isinstance(self.setting, OneOf):
            self.action_step(1)


def _button(text: str, steps: int, style: str) -> Content:
    return literal(text, style).stylize(Style.from_meta({"steps": steps}))
