"""The turns that the screen has read so far, and those since the user last looked."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from textual.content import Content

from compass.base.text import counted, one_line
from compass.context import Context
from compass.model.turn import TurnSummary
from compass.store.history.search import Filter
from compass.tui.widgets.text import literal, spread
from compass.tui.words import FLAG, project_name, when
from compass.undo.turns import Turns

PAGE_SIZE = 40

Column = Callable[[TurnSummary], str]
_COLUMNS: tuple[Column, ...] = (
    lambda turn: f"{turn.agent:8.8}",
    lambda turn: f"{one_line(project_name(turn.project)):8.8}",
    lambda turn: f"{one_line(turn.session_id):4.4}",
)


class Stamp(NamedTuple):
    """It differs whenever a turn may read differently."""

    stored: object = None
    period: float = 0  # an agent that is killed says nothing, so lists are read again in time


def stamp_of(context: Context) -> Stamp:
    revision = context.storage.history.revision()
    return Stamp((Turns(context).stamp(), revision, context.config), time.time() // 10)


@dataclass(frozen=True, slots=True)
class TurnFilter:
    everywhere: bool = False  # or only in the dashboard's project
    agent: str | None = None
    search: str = ""


@dataclass(frozen=True, slots=True)
class Entry:
    """A turn, or a turn with all the later ones of its session."""

    turn: TurnSummary
    flags: int = 0
    holds: int = 0
    turns: int = 1

    @property
    def since(self) -> bool:
        return self.turns > 1

    @property
    def key(self) -> str:
        return f"since {self.turn.id}" if self.since else self.turn.id

    @property
    def is_empty(self) -> bool:
        turn = self.turn
        return not (turn.files or turn.was_undone or turn.has_acts or self.flags or self.holds)


class TurnListing:
    """One thread at a time calls it. Only the newest page is kept fresh."""

    def __init__(self, filter: TurnFilter) -> None:
        self.filter = filter
        self.entries: list[Entry] = []  # newest first; replaced, never changed
        self.has_older = False
        self.stamp = Stamp()

    def refresh(self, context: Context) -> None:
        if (stamp := stamp_of(context)) == self.stamp:
            return
        page, known = self._page(context, None), {entry.key for entry in self.entries}
        if len(page) == PAGE_SIZE and page[-1].key in known:
            page += [each for each in self.entries if each.turn.started < page[-1].turn.started]
        else:
            self.has_older = len(page) == PAGE_SIZE
        self.entries, self.stamp = page, stamp

    def read_older(self, context: Context) -> None:
        page = self._page(context, self.entries[-1].turn.started)
        self.entries, self.has_older = [*self.entries, *page], len(page) == PAGE_SIZE

    def unseen(self, looked_at: float) -> Iterator[Entry]:
        """One for each session that has changed things in several turns since then."""
        sessions = defaultdict(list)
        for entry in self.entries:
            if entry.turn.last_at > looked_at and not entry.is_empty:
                sessions[entry.turn.session_id].append(entry)
        for entries in sessions.values():
            if len(entries) > 1:
                flags = sum(entry.flags for entry in entries)
                yield replace(entries[-1], flags=flags, turns=len(entries))

    def _page(self, context: Context, before: float | None) -> list[Entry]:
        wanted, history = self.filter, context.storage.history
        turns = Turns(context).summaries(
            PAGE_SIZE, wanted.agent, wanted.everywhere, before, wanted.search
        )
        return [
            Entry(
                turn,
                flags=history.count(Filter(turn=turn.id, flagged=True), 99),
                holds=history.count(Filter(turn=turn.id, outcome="hold", flagged=False), 99),
            )
            for turn in turns
        ]


def columns_for(entries: Sequence[Entry]) -> list[Column]:
    """Those that tell the rows apart. An agent's name mostly does that for its session too."""
    differing = [each for each in _COLUMNS if len({each(entry.turn) for entry in entries}) > 1]
    return [each for each in differing if each is not _COLUMNS[-1]] or differing


def entry_line(entry: Entry, width: int, now: float, columns: Sequence[Column]) -> Content:
    turn = entry.turn
    if entry.since or turn.running:
        left = literal(" • new " if entry.since else " ▸ now ", "bold $text-primary")
    else:
        left = literal(f"{when(turn.started, now)} ", "$text-muted")
    left += literal("".join(f"{each(turn)} " for each in columns), "$text-muted")
    if entry.since:
        left += literal("Since you last looked: ", "bold")
    left += literal(one_line(turn.title) or "(no request)", "$text-muted" if entry.is_empty else "")
    flags = literal(f" {FLAG} {entry.flags}  " if entry.flags else " ", "$text-warning")
    return spread(left, flags + _size(entry), width)


def _size(entry: Entry) -> Content:
    if entry.since:
        return literal(counted(entry.turns, "turn"), "$text-muted")
    if entry.turn.files:
        return literal(counted(entry.turn.files, "file"), "$text-muted")
    if entry.turn.was_undone:
        return literal("undone", "$text-accent")
    return literal("" if entry.is_empty else "no files", "$text-muted")
