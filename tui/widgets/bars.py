"""The bars around every screen: tabs and status above, notices and keys below."""

from typing import TYPE_CHECKING, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from compass.base.text import one_line
from compass.tui.tabs import TABS, Tab
from compass.tui.widgets.literal import literal, spread

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

_STATE_SIGNS = {
    "quiet": ("●", "$text-success"),
    "unhooked": ("○", "bold $text-error"),
    "paused": ("‖", "bold $text-warning"),
    "failing": ("✗", "bold $text-error"),
    "broken": ("✗", "bold $text-error"),
}


class Bar(Widget):
    """One line that is drawn from the app's state."""

    ALLOW_SELECT = False

    @property
    def dashboard(self) -> "CompassApp":
        return cast("CompassApp", self.app)


class TabLabel(Bar):
    def __init__(self, tab: Tab) -> None:
        super().__init__(id=f"tab-{tab.name}")
        self._tab = tab

    def render(self) -> Content:
        label = Content(self._tab.title)
        if self.dashboard.keys.display(self._tab.name) == self._tab.name[0]:
            label = label.stylize("underline", 0, 1)
        if self._tab.name == "inbox":
            waiting = self.dashboard.feed.waiting
            count = " " if not waiting else str(waiting) if waiting < 10 else "+"
            label += Content.assemble(" ", (count, "bold"))
        return label

    def on_mount(self) -> None:
        self.set_class(self.app.current_mode == self._tab.name, "-current")

    def on_click(self) -> None:
        self.app.switch_mode(self._tab.name)


class Status(Bar):
    def render(self) -> Content:
        health, waiting = self.dashboard.health, self.dashboard.feed.waiting
        if health is None:
            return Content()
        if waiting and health.state == "quiet":
            return literal(f"▲ {waiting} held", "bold $text-warning")
        sign, style = _STATE_SIGNS[health.state]
        return literal(f"{sign} {health.headline}", style)

    def on_click(self) -> None:
        self.dashboard.action_status()


class TopBar(HorizontalGroup):
    def compose(self) -> ComposeResult:
        yield from map(TabLabel, TABS)
        yield Status()


class Notices(Bar):
    """The first of the things that are wrong. It takes no room while there are none."""

    def render(self) -> Content:
        problems = self.dashboard.problems
        if not problems:
            return Content()
        more = f"+{len(problems) - 1} " if len(problems) > 1 else ""
        hint = Content.assemble(more, (self.dashboard.keys.display("status"), "bold"), " details")
        return spread(literal(one_line(problems[0])), hint, self.size.width)

    def on_click(self) -> None:
        self.dashboard.action_status()


class KeyBar(Bar):
    """The keys that work now. Unlike Textual's footer, it keeps up while the pane is unfocused."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        own: dict[str, Content] = {}
        app_wide: dict[str, Content] = {}
        more: list[Content] = []
        for node, binding, enabled, _ in self.screen.active_bindings.values():
            if binding.show and binding.description:
                hint = self._hint(binding, binding.description, enabled)
                (app_wide if node is self.app else own).setdefault(binding.action, hint)
                if binding.id == "commands" and not more:
                    more = [self._hint(binding, "More", enabled)]
        width, gap = self.size.width, Content("  ")
        left, right = list(own.values()), list(app_wide.values())

        def overflows() -> bool:
            return gap.join([*left, *right]).cell_length > width

        # The last app-wide key stays, since it opens the help.
        while overflows() and len(right) > 1:
            del right[0]
        if overflows():  # the palette lets the mouse reach what is dropped
            right = [*more, *right]
        while overflows() and left:
            del left[-1]
        return spread(gap.join(left), gap.join(right), width)

    def _hint(self, binding: Binding, label: str, enabled: bool) -> Content:
        key = self.app.get_key_display(binding), "bold $text-primary" if enabled else ""
        style = Style.from_meta({"key": binding.key}) if enabled else "dim"
        return Content.assemble(key, f" {label}").stylize(style)

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)
