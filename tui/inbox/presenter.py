"""What the inbox shows in its present state, and which of its actions can be used."""

from functools import partial
from typing import TYPE_CHECKING

from textual.content import Content

from compass.tui.inbox.empty import evaluator_in_words, today_in_words
from compass.tui.inbox.live_turn import LiveTurn
from compass.tui.inbox.state import InboxState
from compass.tui.inbox.status import seconds_left
from compass.tui.inbox.view import InboxView
from compass.tui.widgets.text import literal

if TYPE_CHECKING:
    from compass.tui.screen import DashboardScreen

_ABOUT_WHAT_IS_SHOWN = (
    *("proceed", "clarify", "cancel", "always", "never", "reading", "click_reading"),
    *("undo", "expand", "send", "back"),
)


class Presenter:
    def __init__(self, screen: "DashboardScreen", view: InboxView, state: InboxState) -> None:
        self._screen = screen
        self._app = screen.dashboard
        self._view = view
        self._state = state

    @property
    def live_turn(self) -> LiveTurn | None:
        """Trouble goes first: a turn would suggest that the gate is at work."""
        health = self._app.health
        return self._state.turn.live if health and health.state in ("quiet", "failing") else None

    def allows(self, action: str, parameters: tuple[object, ...] = ()) -> bool:
        state, app, hold = self._state, self._app, self._state.hold
        if state.typing:
            return action in ("send", "back")
        match action:
            case "step":
                return len(state.holds) > (hold is not None)
            case "page":
                return self._view.page.max_scroll_y > 0
            case "install":
                return app.hooks is not None and not app.hooks.registered
            case "demo":
                return app.health is not None and app.health.state == "unhooked"
            case "resume":
                return not app.context.settings.enabled
        if action not in _ABOUT_WHAT_IS_SHOWN:
            return True
        if hold:
            return state.allows(hold, action, parameters)
        if (live := self.live_turn) and action == "undo":
            return bool(live.turn.files) and not live.turn.undone
        return live is not None and action == "expand"

    def draw(self) -> None:
        app, view, state, hold = self._app, self._view, self._state, self._state.hold
        key = partial(app.keys.display, node=self._screen)
        view.show_queue(state.entries(), hold)
        view.show_filter(self._filter_note())
        if hold:
            place, undone = state.place_in_queue(hold), state.is_undone(hold)
            view.show_hold(hold, key("expand"), place, undone=undone)
            view.show_standing(state.sentence(hold, key("always")), seconds_left(hold, app.clock()))
        elif live := self.live_turn:
            today = today_in_words(app.context, app.clock())
            view.show_turn(live, app.agent_title(live.turn.agent), today)
        else:
            judge = evaluator_in_words(app.evaluator, app.keys.display("status"))
            view.show_rest(app.health, today_in_words(app.context, app.clock()), judge)
        self._draw_buttons()

    def _filter_note(self) -> Content:
        app, agent, hidden = self._app, self._state.agent, self._state.hidden
        if agent is None:
            return Content()
        key = app.keys.display("inbox_agent", self._screen)
        note = literal(f"Only {app.agent_title(agent)}. {key} changes that.", "$text-muted")
        return note + literal(f" {hidden} more held." if hidden else "", "bold $text-warning")

    def _draw_buttons(self) -> None:
        hold = self._state.hold
        if self._state.typing:
            enabled = ["send", "back"] if self._state.is_open(hold) else ["back"]
            self._view.show_buttons({"send": "⏎", "back": "esc"}, enabled)
            return
        answers = ["proceed", "clarify", "cancel"] if hold else []
        others = ["undo"] if hold else ["undo", "expand", "install", "demo", "resume"]
        enabled = [action for action in (*answers, *others) if self.allows(action)]
        key = partial(self._app.keys.display, node=self._screen)
        self._view.show_buttons({action: key(action) for action in (*answers, *enabled)}, enabled)
