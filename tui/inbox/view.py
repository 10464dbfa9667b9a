"""The inbox's widgets: the list, the selected item's card, and its buttons. They decide nothing."""

from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import suppress
from functools import partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content
from textual.geometry import Size
from textual.reactive import var
from textual.widgets import Static

from compass.base.text import counted
from compass.model.hold import Hold
from compass.model.turn import Turn, TurnSummary
from compass.tui.inbox import cards, flags
from compass.tui.inbox.holds import HeldWrites, time_left
from compass.tui.inbox.items import (
    PAUSE_AFTER_CHANGE,
    Flag,
    Item,
    Line,
    Session,
    Timer,
    key_of,
    origin_of,
    session_line,
)
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.turns import receipt
from compass.tui.turns.patches import ChangePage
from compass.tui.widgets.bars import Action, Buttons
from compass.tui.widgets.dialogs import Draft
from compass.tui.widgets.panes import ItemList, Page
from compass.tui.widgets.text import Layout, fitted, literal
from compass.tui.words import FLAG, ago
from compass.undo.turns import Turns

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

TOO_SOON_SECONDS = 2
LAYOUT_SECONDS = 0.003  # or Textual would first paint a new kind of card into the old one's shape

_BUTTONS = {
    Hold: (
        Action("proceed", "Proceed", "success"),
        Action("clarify", "Clarify"),
        Action("cancel", "Cancel", "error"),
        Action("undo", "Undo", "warning"),
    ),
    Flag: (
        Action("keep", "Keep", "success"),
        Action("undo", "Undo", "error"),
        Action("undo_and_tell", "Undo and say why", "error"),
        Action("add_rule", "Rule"),
    ),
    Session: (
        Action("tell", "Tell"),
        Action("cancel", "Stop", "error"),
        Action("undo", "Undo", "warning"),
    ),
}
_SET_UP = (
    Action("install", "Install the hooks"),
    Action("demo", "Try the demo"),
    Action("resume", "Resume"),
)


class Lines(ItemList[Line], can_focus=False):
    """The screen's keys move in it."""


# Neither scrolls. Textual would lay out and paint the screen again whenever one changed its size.
class Card(Vertical):
    virtual_size = var(Size(0, 0))


class Sentence(Static):
    virtual_size = var(Size(0, 0))


class InboxView(Container):
    app: "CompassApp"

    def __init__(self, holds: HeldWrites) -> None:
        super().__init__(id="inbox")
        self._holds = holds
        self.lines = Lines("lines", lambda line: key_of(line.item), self._row)
        self.page = ChangePage(id="page")
        self._footer = Page(id="footer")
        self._card = Card(self.page, self._footer, classes="panel")
        self._sentence = Sentence()
        self._buttons = Buttons()
        self._origins: list[tuple[str, ...]] = []
        self._shown: dict[str, object] = {}
        self._too_soon, self._rows_moved = Timer(self.app.clock), Timer(self.app.clock)
        self._turn: Turn | None = None  # the selected session's or flag's, once it has been read
        self._undone: set[str] = set()  # the keys of holds' earlier writes that were taken back

    def compose(self) -> ComposeResult:
        yield from (self.lines, self._card, self._sentence, self._buttons)

    @property
    def rows_just_moved(self) -> bool:
        return self._rows_moved.left > 0

    @property
    def can_undo_flag(self) -> bool:
        return bool(self.page.patch.files) or not self.page.is_read

    def is_undone(self, hold: Hold) -> bool:
        return hold.earlier is not None and hold.earlier.key in self._undone

    def say_too_soon(self) -> None:
        self._too_soon.start(TOO_SOON_SECONDS)

    def needs_detail(self, item: Item | None) -> bool:
        """True once for each item, and again after each change to the turns or the history."""
        return self._is_new("detail", (item, self.app.activity.stamp.stored))

    def read_detail(self, item: Item | None) -> None:
        """Read what the item's card lacks. It runs in a thread."""
        context = self.app.context
        with suppress(*REPORTED_ERRORS):  # the status, or the Turns screen, says why
            if isinstance(item, Session):
                self._turn = Turns(context).get(item.turn.id)
            elif isinstance(item, Flag) and item.check.turn:
                self._turn = Turns(context).get(item.check.turn)
            elif isinstance(item, Hold) and item.earlier:
                check = context.storage.history.by_key(item.earlier.key)
                self._undone = {check.key} if check and check.undone else set()

    def show_list(self, items: Sequence[Item], selected: Item | None, agent: str | None) -> None:
        app, lines = self.app, list(map(self._line, items))
        if len(lines) != self.lines.count:
            self._rows_moved.start(PAUSE_AFTER_CHANGE)
        self._origins = list({line.origin for line in lines})
        self.lines.show(lines)
        self.lines.select(key_of(selected) if selected else "")
        self.lines.display = bool(lines or agent)
        hidden = app.feed.waiting - sum(isinstance(i, Hold) and i.awaits_answer for i in items)
        only = f"Only {app.agent_title(agent)}. {hidden} more held." if agent else ""
        if self._is_new("title", (title := _counts(items), only)):
            self.lines.border_title = literal(title)
            self.lines.border_subtitle = literal(only, "bold $text-warning")

    def show_item(self, item: Item | None) -> None:
        if self._is_new("kind", type(item)):
            self.app.delay_update(LAYOUT_SECONDS)
        title, footer = "", None
        if isinstance(item, Hold):
            title, footer = item.title, self._show_hold(item)
        elif isinstance(item, Flag):
            title, footer = flags.title_of(item), self._show_flag(item)
        elif item:
            title = self._show_session(item.turn)
        else:
            self._show_rest()
        width = self._card.outer_size.width - 6
        if self._is_new("card", (title, width, item)):
            self._card.border_title = fitted(title, width)
            self._card.border_subtitle = fitted(self._origin_in_words(item), width)
            self._footer.show(footer or (lambda _: ()))
        if self._is_new("sentence", sentence := self._sentence_of(item)):
            self._sentence.update(sentence)
            self._sentence.display = bool(sentence)

    def show_buttons(self, item: Item | None, usable: Collection[str]) -> None:
        offered = [*(_BUTTONS[type(item)] if item else ()), *_SET_UP]
        actions = [each for each in offered if each.id in usable or each.id == "add_rule"]
        if isinstance(item, Hold) and item.resolution in ("cancel", "redirect"):
            actions.append(Action("add_rule", "Make it a rule"))
        left = time_left(item, self.app.clock()) if isinstance(item, Hold) else Content()
        self._buttons.show(actions, left)

    def _is_new(self, part: str, state: object) -> bool:
        """Each part is offered anew every second, and drawn only if it has changed."""
        is_new = part not in self._shown or self._shown[part] != state
        self._shown[part] = state
        return is_new

    def _row(self, line: Line, width: int) -> Content:
        return line.content(width, self._origins)

    def _line(self, item: Item) -> Line:
        app = self.app
        if isinstance(item, Hold):
            return self._holds.line(item)
        session_id = origin_of(item).session_id
        if isinstance(item, Session):
            own = [hold for hold in app.feed.holds.values() if hold.session_id == session_id]
            is_waiting = any(hold.awaits_answer for hold in own)
            has_draft = bool(app.drafts[Draft(session_id)])
            return session_line(item, is_waiting=is_waiting, has_draft=has_draft)
        score, count = item.check.verdict.score, len(item.checks)
        detail = f"{'' if score is None else f'{score:.2f}'} {ago(app.clock() - item.check.at):>3}"
        word = "flag" if count == 1 else f"{count} flags"
        branch = session.branch if (session := app.activity.sessions.get(session_id)) else ""
        return Line(item, FLAG, word, "$text-warning", flags.title_of(item), detail, branch)

    def _show_hold(self, hold: Hold) -> Layout:
        card = cards.HoldCard(hold, self.page.size.height, self.is_undone(hold))
        self.page.open((hold.id, len(hold.state.rechecks)), card, card.rows)
        return card.footer

    def _show_flag(self, flag: Flag) -> Layout:
        turn = self._turn if self._turn and self._turn.id == flag.check.turn else None
        self.page.open(
            key_of(flag), (flag, turn), partial(cards.flag_rows, flag, turn), flag.change
        )
        settings = self.app.context.settings
        thresholds = settings.flag_threshold, settings.stddev_threshold
        return partial(cards.score_rows, flag.check.verdict, *thresholds)

    def _show_session(self, summary: TurnSummary) -> str:
        turn, title = self._turn, "Running turn" if summary.running else "Last turn"
        if turn is None or turn.id != summary.id:
            self.page.open(summary.id, None, partial(receipt.title_rows, summary.title))
            return title
        # An undone hunk changes the diff, and nothing that the turn says of itself.
        version = turn, summary.was_undone and self.app.activity.stamp.stored
        words = partial(receipt.turn_rows, turn)
        self.page.open(turn.id, version, words, *receipt.change_shown(turn))
        return f"{title} · undone" if turn.undone else title

    def _show_rest(self) -> None:
        app, judge = self.app, ""
        if app.health and app.health.state == "quiet":
            # `compass up` has nowhere else to say who pays: Claude Code clears the screen.
            hint = f"Press {app.keys.display('status')} to see what is sent."
            judge = "\n".join([*app.evaluator[:2], hint])
        state = app.health, judge, self.page.size.height
        self.page.open("rest", state, partial(cards.rest_rows, *state))

    def _origin_in_words(self, item: Item | None) -> str:
        if item is None:
            return ""
        origin = origin_of(item)
        agent = self.app.agent_title(origin.agent)
        if isinstance(item, Hold):
            agent = f"{item.agent_title} subagent" if item.call.subagent else item.agent_title
        _, project, branch = self._line(item).origin
        return " · ".join(filter(None, [project[:20], branch[:24], agent, origin.session_id[:8]]))

    def _sentence_of(self, item: Item | None) -> Content:
        if self._too_soon.left and not (isinstance(item, Hold) and not item.awaits_answer):
            return literal("Too soon after it changed, so ignored. Answer again.", "$text-warning")
        if isinstance(item, Hold):
            return self._holds.sentence(item, self.app.keys.display("always", self.screen))
        if isinstance(item, Session) and item.notes:
            when = "at its next step" if item.turn.running else "with your next prompt"
            return literal(f"The agent gets {counted(item.notes, 'note')} {when}.", "$text-accent")
        return Content()


def _counts(items: Sequence[Item]) -> str:
    holds = sum(isinstance(item, Hold) and item.awaits_answer for item in items)
    kinds = Counter(map(type, items))
    needs = [
        f"{count} {words}"
        for count, words in ((holds, "held"), (kinds[Flag], "to review"))
        if count
    ]
    sessions = [counted(kinds[Session], "session")] if kinds[Session] else []
    return " · ".join([*(needs or ["Nothing needs you"]), *sessions])
