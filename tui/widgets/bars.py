"""The bars around every screen: tabs and status above, notices and keys below."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import ActiveBinding
from textual.containers import HorizontalGroup
from textual.content import Content
from textual.dom import DOMNode
from textual.reactive import reactive
from textual.widget import Widget

from compass.base.text import counted, one_line
from compass.tui.keys import TABS
from compass.tui.widgets.text import clickable, literal, spread
from compass.tui.words import FLAG

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

_GAP = Content("  ")
_STATES = {  # a sign, its style, and the words for a narrow pane
    "quiet": ("●", "$text-success", "all quiet"),
    "unhooked": ("○", "bold $text-error", "no hooks"),
    "paused": ("‖", "bold $text-warning", "paused"),
    "failing": ("✗", "bold $text-error", "evaluator"),
    "broken": ("✗", "bold $text-error", "storage"),
}


class Bar(Widget):
    """A line or two of text, parts of which may take a click."""

    app: "CompassApp"
    ALLOW_SELECT = False
    auto_links = reactive(False)


class TabLabel(Bar):
    def __init__(self, tab: str) -> None:
        super().__init__(id=f"tab-{tab}")
        self._tab = tab

    def render(self) -> Content:
        label = Content(self._tab.capitalize())
        if (place := self._tab.find(self.app.keys.display(self._tab))) >= 0:
            label = label.stylize("underline", place, place + 1)
        if self._tab == "inbox":
            waiting = self.app.feed.waiting + len(self.app.activity.flags)
            count = " " if not waiting else str(waiting) if waiting < 10 else "+"
            label += Content.assemble(" ", (count, "bold"))
        return label

    def on_mount(self) -> None:
        # From Python 3.12, a screen is mounted before the app's mode is changed to it.
        self.set_class(self.screen.id == f"{self._tab}-screen", "-current")

    def on_click(self) -> None:
        self.app.switch_mode(self._tab)


class Status(Bar):
    def render(self) -> Content:
        health, waiting, flags = self.app.health, self.app.feed.waiting, self.app.activity.flags
        if health is None:
            return Content()
        if not self._is_about_inbox:
            sign, style, short = _STATES[health.state]
            return self._fitting(style, sign, health.headline, short)
        if waiting:
            return literal(f"▲ {waiting} held", "bold $text-warning")
        words = f"{counted(len(flags), 'flag')} to review"
        return self._fitting("$text-warning", FLAG, words, f"{len(flags):,} to review")

    def on_click(self) -> None:
        if self._is_about_inbox:
            self.app.switch_mode("inbox")
        else:
            self.app.action_status()

    @property
    def _is_about_inbox(self) -> bool:
        app = self.app
        is_quiet = app.health is not None and app.health.state == "quiet"
        return is_quiet and bool(app.feed.waiting or app.activity.flags)

    def _fitting(self, style: str, sign: str, words: str, short: str) -> Content:
        return literal(f"{sign} {words if len(words) + 2 <= self.size.width else short}", style)


class TopBar(HorizontalGroup):
    def compose(self) -> ComposeResult:
        yield from map(TabLabel, TABS)
        yield Status()


class Notices(Bar):
    """The first of the things that are wrong. It takes no room while there are none."""

    def render(self) -> Content:
        problems = self.app.problems
        if not problems:
            return Content()
        more = f"+{len(problems) - 1} " if len(problems) > 1 else ""
        hint = Content.assemble(more, (self.app.keys.display("status"), "bold"), " details")
        return spread(literal(one_line(problems[0])), hint, self.size.width)

    def on_click(self) -> None:
        self.app.action_status()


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
        key = self.app.keys.display(action.id, self.screen)
        style = f"$text-{action.colour} on ${action.colour} 25%"
        label = Content.assemble(" ", (key and f"{key} ", "bold"), action.label, " ")
        label = label.stylize("bold $background on $primary" if action.is_chosen else style)
        return clickable(label, f"screen.{self.app.keys.binding(action.id, self.screen).action}")


class KeyBar(Bar):
    """The keys that work now. Unlike Textual's footer, it keeps up while the pane is unfocused."""

    def on_mount(self) -> None:
        self.screen.bindings_updated_signal.subscribe(self, lambda _: self.refresh())

    def render(self) -> Content:
        shown = self._shown_bindings()
        # Opposites, such as Right and Wrong, share an action's name and are dropped together.
        own = (each for each in shown if each.node is not self.app)
        pairs = groupby(own, lambda each: each.binding.action.partition("(")[0])
        left = [_GAP.join(map(self._hint, pair)) for _, pair in pairs]
        right = [self._hint(each) for each in shown if each.node is self.app]
        more = [self._hint(each, "More") for each in shown if each.binding.id == "commands"]
        return _fitted_hints(left, right, more, self.size.width)

    def _shown_bindings(self) -> list[ActiveBinding]:
        """One for each action, as they were declared: Textual puts a remapped one last."""
        active: dict[tuple[DOMNode, str], ActiveBinding] = {}
        for each in self.screen.active_bindings.values():
            if each.binding.show and each.binding.description:
                active.setdefault((each.node, each.binding.action), each)
        nodes = dict.fromkeys(node for node, _ in active)
        declared = [b.action for node in nodes for b in self.app.keys.bindings_of(node)]
        places = {action: place for place, action in enumerate(dict.fromkeys(declared))}
        return sorted(active.values(), key=lambda each: places.get(each.binding.action, -1))

    def _hint(self, active: ActiveBinding, label: str = "") -> Content:
        binding = active.binding
        key = self.app.get_key_display(binding), "bold $text-primary"
        hint = Content.assemble(key, f" {label or binding.description}")
        return clickable(hint, f"app.simulate_key({binding.key!r})")


def _fitted_hints(
    left: list[Content], right: list[Content], more: list[Content], width: int
) -> Content:
    def overflows() -> bool:
        return _GAP.join([*left, *right]).cell_length > width

    while overflows() and len(right) > 1:  # the last stays, since it opens the help
        del right[0]
    if overflows():  # the palette lets the mouse reach what is dropped
        right = [*more, *right]
    while overflows() and left:
        del left[-1]
    return spread(_GAP.join(left), _GAP.join(right), width)
