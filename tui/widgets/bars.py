"""The bars around every screen: tabs and status above, notices and keys below."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from textual import events
from textual.app import ComposeResult
from textual.binding import ActiveBinding, Binding
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from compass.base.text import one_line
from compass.tui.keys import TABS, Tab
from compass.tui.widgets.text import literal, spread
from compass.tui.words import FLAG

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

_STATES = {  # a sign, its style, and the words for a narrow pane
    "quiet": ("●", "$text-success", "all quiet"),
    "unhooked": ("○", "bold $text-error", "no hooks"),
    "paused": ("‖", "bold $text-warning", "paused"),
    "failing": ("✗", "bold $text-error", "evaluator"),
    "broken": ("✗", "bold $text-error", "storage"),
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
        if (place := self._tab.name.find(self.dashboard.keys.display(self._tab.name))) >= 0:
            label = label.stylize("underline", place, place + 1)
        if self._tab.name == "inbox":
            waiting = self.dashboard.feed.waiting + len(self.dashboard.activity.flags)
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
        if self._shows_flags:
            flags = len(self.dashboard.activity.flags)
            return self._fitting("$text-warning", FLAG, f"{flags:,} to review", f"{flags:,}")
        sign, style, short = _STATES[health.state]
        return self._fitting(style, sign, health.headline, short)

    def on_click(self) -> None:
        health = self.dashboard.health
        if self._shows_flags or (
            self.dashboard.feed.waiting and health and health.state == "quiet"
        ):
            self.app.switch_mode("inbox")
        else:
            self.dashboard.action_status()

    @property
    def _shows_flags(self) -> bool:
        app = self.dashboard
        is_quiet = app.health is not None and app.health.state == "quiet"
        return is_quiet and bool(app.activity.flags) and not app.feed.waiting

    def _fitting(self, style: str, sign: str, words: str, short: str) -> Content:
        return literal(f"{sign} {words if len(words) + 2 <= self.size.width else short}", style)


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


@dataclass(frozen=True, slots=True)
class Action:
    id: str  # of one of the screen's bindings
    label: str
    colour: str = "primary"
    is_chosen: bool = False


class Buttons(Bar):
    """What can be done with the selection. It takes no focus, so a stray Enter presses nothing."""

    _shown: tuple[Sequence[Action], Content] = ((), Content())

    def show(self, actions: Sequence[Action], note: Content = Content()) -> None:  # noqa: B008
        if (actions, note) != self._shown or not self.display:
            self._shown = actions, note
            self.display = bool(actions)
            self.refresh()

    def render(self) -> Content:
        actions, note = self._shown
        buttons = Content(" ").join(map(self._button, actions))
        fits = buttons.cell_length + note.cell_length < self.size.width
        return spread(buttons, note if fits else Content(), self.size.width)

    def _button(self, action: Action) -> Content:
        key = self.dashboard.keys.display(action.id, self.screen)
        style = f"$text-{action.colour} on ${action.colour} 25%"
        label = Content.assemble(" ", (key and f"{key} ", "bold"), action.label, " ")
        label = label.stylize("bold $background on $primary" if action.is_chosen else style)
        return label.stylize(Style.from_meta({"binding": action.id}))

    def on_click(self, event: events.Click) -> None:
        for binding in self.dashboard.keys.bindings_of(self.screen):
            if binding.id and binding.id == event.style.meta.get("binding"):
                self.app.call_later(self.app.run_action, binding.action, self.screen)


class KeyBar(Bar):
    """The keys that work now. Unlike Textual's footer, it keeps up while the pane is unfocused."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        # Opposites, such as Right and Wrong, share an action's name and are dropped together.
        own: dict[object, dict[str, Content]] = {}
        app_wide: dict[str, Content] = {}
        more: list[Content] = []
        for node, binding, enabled, _ in self._shown_bindings():
            hints = app_wide
            if node is not self.app:
                hints = own.setdefault((node, binding.action.partition("(")[0]), {})
            hints.setdefault(binding.action, self._hint(binding, binding.description, enabled))
            if binding.id == "commands" and not more:
                more = [self._hint(binding, "More", enabled)]
        width, gap = self.size.width, Content("  ")
        left, right = [gap.join(hints.values()) for hints in own.values()], list(app_wide.values())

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

    def _shown_bindings(self) -> list[ActiveBinding]:
        """In the order of their declaration: Textual puts a remapped one last."""
        active = self.screen.active_bindings.values()
        shown = [each for each in active if each.binding.show and each.binding.description]
        nodes = list(dict.fromkeys(each.node for each in shown))
        declared = [b.action for node in nodes for b in self.dashboard.keys.bindings_of(node)]
        places = {action: place for place, action in enumerate(dict.fromkeys(declared))}
        return sorted(shown, key=lambda each: places.get(each.binding.action, -1))

    def _hint(self, binding: Binding, label: str, enabled: bool) -> Content:
        key = self.app.get_key_display(binding), "bold $text-primary" if enabled else ""
        style = Style.from_meta({"key": binding.key}) if enabled else "dim"
        return Content.assemble(key, f" {label}").stylize(style)

    def on_click(self, event: events.Click) -> None:
        if key := event.style.meta.get("key"):
            self.app.simulate_key(key)
