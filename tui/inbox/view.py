"""The inbox's widgets, drawn from its state. They decide nothing."""

from collections.abc import Collection, Sequence

from textual.app import ComposeResult
from textual.containers import Container, HorizontalGroup, Vertical, VerticalGroup
from textual.content import Content

from compass.model.hold import Hold
from compass.session.health import Health
from compass.tui.inbox.controls import Answer, Composer, Line, time_left_line
from compass.tui.inbox.detail import Glance, HoldPage
from compass.tui.inbox.empty import rest_page
from compass.tui.inbox.live_turn import LiveTurn
from compass.tui.inbox.queue import Entry, Queue
from compass.tui.turns.pages import facts_of
from compass.tui.widgets.panes import TextPane
from compass.tui.widgets.text import fitted, literal
from compass.tui.words import project_name

BUTTONS = {
    "proceed": "Proceed",
    "clarify": "Clarify",
    "cancel": "Cancel",
    "undo": "Undo",
    "expand": "Expand",
    "send": "Send",
    "back": "Back",
    "install": "Install the hooks",
    "demo": "Try the demo",
    "resume": "Resume",
}


class Page(TextPane, can_focus=False):
    """The screen's keys scroll it, so focus has only one place to be: the clarification box."""


class InboxView(Container):
    def __init__(self) -> None:
        super().__init__(id="inbox")
        self.queue = Queue()
        self.queue.border_title = "Held writes"
        self.page = Page(id="detail", classes="panel")
        self.composer = Composer()
        self.sentence = Line(id="state")
        self.time_left = Line(id="time-left")
        self._filter_note = Line(id="filter")
        self._answers = HorizontalGroup(id="answers")
        self._buttons = {action: Answer(action) for action in BUTTONS}
        self._shown: object = None
        self._shown_id: str | None = None

    def compose(self) -> ComposeResult:
        yield self.queue
        with Vertical(id="hold"):
            yield self._filter_note
            yield self.page
            with VerticalGroup(id="controls"):
                yield self.sentence
                yield self.composer
                with self._answers:
                    yield from self._buttons.values()
                    yield self.time_left

    def show_filter(self, note: Content) -> None:
        self._filter_note.display = bool(note)
        self._filter_note.show(note)

    def show_queue(self, entries: Sequence[Entry], selected: Hold | None) -> None:
        self.queue.display = bool(entries)
        self.queue.show(entries, selected.id if selected else None)

    def show_hold(self, hold: Hold, expand_key: str, place: str, *, undone: bool) -> None:
        width, glance = self.page.outer_size.width - 6, Glance(self.page.size.height, expand_key)
        if (shown := (hold, glance, place, width, undone)) == self._shown:
            return
        progressed = self._shown_id != hold.id or hold.is_rechecking
        self._shown, self._shown_id = shown, hold.id
        self.page.show(HoldPage(hold, glance, undone=undone), from_top=progressed)
        self.page.border_title = fitted(hold.what, width)
        project = fitted(project_name(hold.workspace.project), 20).plain
        agent = f"{hold.agent_title} subagent" if hold.call.subagent else hold.agent_title
        parts = (project, agent, hold.session_id[:8], place)
        self.page.border_subtitle = fitted(" · ".join(filter(None, parts)), width)

    def show_turn(self, live: LiveTurn, agent_title: str, today: str) -> None:
        turn = live.turn
        self.show_standing(literal(today, "$text-muted"), None)
        if live is self._shown:
            return
        self.page.show(live.rows, from_top=self._shown_id != turn.id)
        self._shown, self._shown_id = live, turn.id
        title = literal("Running turn", "$text-primary") if turn.running else literal("Last turn")
        notes = [project_name(turn.project), *["undone"] * turn.undone]
        self.page.border_title = title + literal(" · " + " · ".join(notes), "not bold")
        self.page.border_subtitle = literal(facts_of(turn, agent_title))

    def show_standing(self, sentence: Content, seconds_left: float | None) -> None:
        self.sentence.display = bool(sentence)
        self.sentence.show(sentence)
        self.time_left.show(time_left_line(seconds_left), layout=False)

    def show_rest(self, health: Health | None, today: str, evaluator: str) -> None:
        if (shown := (health, today, evaluator, self.page.size.height)) != self._shown:
            self._shown, self._shown_id = shown, None
            self.page.show(rest_page(*shown))
            self.page.border_title = self.page.border_subtitle = Content()
            self.sentence.display = False
            self.time_left.show(Content())

    def show_buttons(self, keys: dict[str, str], enabled: Collection[str]) -> None:
        """`keys` has the key of each button that is on show."""
        self._answers.display = bool(keys)
        for action, button in self._buttons.items():
            button.display = action in keys
            if action in keys:
                button.name_key(keys[action], BUTTONS[action])
                button.disabled = action not in enabled

    def open_composer(self, draft: str, hint: str) -> None:
        self.composer.placeholder = literal(hint)
        self.composer.load_text(draft)
        self.composer.move_cursor(self.composer.document.end)
        self.composer.display = True
        self.screen.set_focus(self.composer)  # at once: the next key may already be here

    def close_composer(self) -> str:
        self.screen.set_focus(None)
        self.composer.display = False
        return self.composer.text
