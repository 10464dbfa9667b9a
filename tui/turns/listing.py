"""The turns that the screen has read so far."""

from collections.abc import Iterable
from dataclasses import dataclass

from compass.context import Context
from compass.model.turn import Turn
from compass.tui.turns.reading import stamp_of
from compass.undo.turns import Turns

PAGE_SIZE = 20


@dataclass(frozen=True, slots=True)
class TurnFilter:
    everywhere: bool = False  # or only in the dashboard's project
    agent: str | None = None
    search: str = ""


class TurnListing:
    """One thread at a time calls it. Only the newest page and the selected turn are kept fresh."""

    def __init__(self, filter: TurnFilter) -> None:
        self.filter = filter
        self.turns: list[Turn] = []  # newest first; replaced, never changed
        self.has_older = False
        self.is_read = False
        self._paged_until: float | None = None
        self._stamp: object = None
        self._fresh: set[str] = set()

    def refresh(self, context: Context, selected: str | None) -> None:
        """`selected` is listed even if no page has reached it yet."""
        if (stamp := stamp_of(context)) != self._stamp:
            self._read_newest(context)
            self._stamp = stamp
        if selected and selected not in self._fresh:
            turn = Turns(context).get(selected)
            self._merge([turn] if turn else [], (t for t in self.turns if t.id != selected))
        self.is_read = True

    def read_older(self, context: Context) -> None:
        if self.has_older:
            page = self._page(context, self._paged_until)
            self._note_end(page)
            self._merge(page, self.turns)

    def _read_newest(self, context: Context) -> None:
        page, known = self._page(context, None), {turn.id for turn in self.turns}
        is_joined = len(page) == PAGE_SIZE and any(turn.id in known for turn in page)
        self._fresh = set()
        if is_joined:
            self._merge(page, (turn for turn in self.turns if turn.started < page[-1].started))
        else:
            self._note_end(page)
            self._merge(page, ())

    def _page(self, context: Context, before: float | None) -> list[Turn]:
        wanted = self.filter
        return Turns(context).recent(
            PAGE_SIZE, wanted.agent, wanted.everywhere, before, wanted.search
        )

    def _note_end(self, page: list[Turn]) -> None:
        self.has_older = len(page) == PAGE_SIZE
        self._paged_until = page[-1].started if page else None

    def _merge(self, fresh: list[Turn], others: Iterable[Turn]) -> None:
        by_id = {turn.id: turn for turn in (*others, *fresh)}
        self._fresh.update(turn.id for turn in fresh)
        self.turns = sorted(by_id.values(), key=lambda turn: turn.started, reverse=True)
