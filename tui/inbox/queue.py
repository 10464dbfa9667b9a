"""The list of held writes."""

from collections.abc import Sequence
from dataclasses import dataclass

from textual import events
from textual.content import Content
from textual.message import Message
from textual.widget import Widget

from compass.model.hold import Hold
from compass.tui.inbox.status import HoldStatus
from compass.tui.widgets.text import fitted, literal, spread
from compass.tui.words import project_name


@dataclass(frozen=True, slots=True)
class Entry:
    hold: Hold
    standing: HoldStatus
    age: str
    has_draft: bool
    agent: str = ""  # named only where there are several


class Queue(Widget):
    """One row a hold, or two where it is a column beside the detail."""

    ALLOW_SELECT = False

    @dataclass
    class Chosen(Message):
        hold_id: str

    @dataclass
    class Stepped(Message):
        step: int

    def __init__(self) -> None:
        super().__init__(id="queue")
        self._entries: Sequence[Entry] = ()
        self._selected: str | None = None
        self._drawn: list[str] = []  # the id on each row, as the user sees them

    def show(self, entries: Sequence[Entry], selected: str | None) -> None:
        if (entries, selected) != (self._entries, self._selected):
            resized = len(entries) != len(self._entries)
            self._entries, self._selected = entries, selected
            self.refresh(layout=resized)

    def get_content_height(self, *_: object) -> int:
        return len(self._entries)

    def render(self) -> Content:
        column = self.screen.has_class("-wide")
        width, height = self.size
        lines, self._drawn = [], []
        for entry in self._window(max(1, height // 2 if column else height)):
            selected = entry.hold.id == self._selected
            for line in (self._two_rows if column else self._one_row)(entry, width - 3):
                line = literal("▌" if selected else " ", "$text-primary") + line + "  "
                style = "on $block-cursor-blurred-background" if selected else ""
                lines.append(line.stylize_before(style) if style else line)
                self._drawn.append(entry.hold.id)
        return Content("\n").join(lines)

    def on_click(self, event: events.Click) -> None:
        offset = event.get_content_offset(self)
        if offset is not None and offset.y < len(self._drawn):
            self.post_message(self.Chosen(self._drawn[offset.y]))

    def on_mouse_scroll_down(self) -> None:
        self.post_message(self.Stepped(1))

    def on_mouse_scroll_up(self) -> None:
        self.post_message(self.Stepped(-1))

    def _window(self, count: int) -> Sequence[Entry]:
        """Around the selection, or else the latest."""
        ids = [entry.hold.id for entry in self._entries]
        index = ids.index(self._selected) if self._selected in ids else len(ids)
        start = max(0, min(index - (count - 1) // 2, len(ids) - count))
        return self._entries[start : start + count]

    def _one_row(self, entry: Entry, width: int) -> list[Content]:
        right = _state(entry)
        if not entry.standing.word or width > 70:
            right = _origin(entry, 18 if entry.agent else 12) + "  " + right
        return [spread(_title(entry, width - right.cell_length - 2), right, width)]

    def _two_rows(self, entry: Entry, width: int) -> list[Content]:
        right = _state(entry)
        left = Content("  ") + _origin(entry, width - right.cell_length - 4)
        return [spread(_title(entry, width), Content(), width), spread(left, right, width)]


def _title(entry: Entry, width: int) -> Content:
    sign = literal(f"{entry.standing.sign} ", entry.standing.style)
    style = "" if entry.hold.awaits_answer else "$text-muted"
    return sign + fitted(entry.hold.what, width - sign.cell_length, style)


def _origin(entry: Entry, width: int) -> Content:
    names = (entry.agent, project_name(entry.hold.workspace.project))
    return fitted(" · ".join(filter(None, names)), width, "$text-muted")


def _state(entry: Entry) -> Content:
    if entry.standing.word:
        return literal(entry.standing.word, entry.standing.style)
    score = entry.hold.current_verdict.score
    figure = "guard" if entry.hold.guards else "" if score is None else f"{score:.2f}"
    draft = literal("draft  " if entry.has_draft else "", "italic $text-primary")
    return draft + literal(figure, "$text-warning") + literal(f"{entry.age:>5}", "$text-muted")
