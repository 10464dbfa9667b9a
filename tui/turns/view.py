"""The panels of the Turns screen, and the page of whatever is selected in them."""

import asyncio
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from textual import work
from textual.app import ComposeResult
from textual.containers import Container, Vertical
from textual.content import Content

from compass.model.turn import FileChange, Turn, TurnWrite
from compass.tui.turns.lists import TurnPanel
from compass.tui.turns.pages import (
    facts_of,
    file_rows,
    flagged_keys,
    patch_rows,
    turn_rows,
    write_rows,
)
from compass.tui.turns.reading import Patch, read_patch
from compass.tui.turns.words import file_row, turn_row, write_row
from compass.tui.widgets.panes import TextPane
from compass.tui.widgets.text import BLANK, Row, fitted, literal

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

DIFF_WAIT_SECONDS = 0.05  # past this, the page shows first and its diffs follow


@dataclass(frozen=True, slots=True)
class Viewed:
    """What the page shows, and so what undo takes back: a turn, or a file or write of it."""

    turn: Turn
    file: FileChange | None = None
    write: TurnWrite | None = None

    @property
    def noun(self) -> str:
        return "file" if self.file else "write" if self.write else "turn"

    @property
    def id(self) -> str:
        return self.write.id if self.write else self.turn.id

    @property
    def path(self) -> str:
        return self.file.path if self.file else ""

    def rows(self, patch: Patch | None, width: int) -> Iterator[Row]:
        """`patch` is None while it is being read."""
        if self.file:
            yield from file_rows(self.turn, self.file, width)
        elif self.write:
            yield from write_rows(self.write, width)
        else:
            yield from turn_rows(self.turn, width)
            yield BLANK
        if patch:
            total = 0 if self.file else len((self.write or self.turn).files)
            yield from patch_rows(patch, width, total)


class TurnsView(Container):
    def __init__(self, app: "CompassApp") -> None:
        super().__init__(id="panes")
        self._dashboard = app
        self.turns = TurnPanel[Turn]("turns", lambda turn: turn.id, self._turn_row)
        self.files = TurnPanel[FileChange]("files", lambda file: file.path, self._file_row)
        self.writes = TurnPanel[TurnWrite]("writes", lambda write: write.key, self._write_row)
        self.page = TextPane(id="page", classes="panel")
        self.chosen: TurnPanel[Any] = self.turns  # the list that last had the focus
        self.files.when_empty, self.writes.when_empty = "No file changed.", "No writes."
        self._opened: Turn | None = None
        self._flagged: frozenset[str] = frozenset()
        self._shown: Viewed | None = None
        self._has_agents = self._has_projects = False

    def compose(self) -> ComposeResult:
        yield Vertical(self.turns, self.files, self.writes, id="lists")
        yield self.page

    @property
    def viewed(self) -> Viewed | None:
        if (turn := self.turns.selected) is None:
            return None
        if self.chosen is self.files:
            return Viewed(turn, file=self.files.selected)
        return Viewed(turn, write=self.writes.selected if self.chosen is self.writes else None)

    def show_turns(self, turns: Sequence[Turn], *, from_top: bool) -> None:
        self._has_agents = len({turn.agent for turn in turns}) > 1
        self._has_projects = len({turn.project for turn in turns}) > 1
        self.turns.show(turns, from_top=from_top)
        self.set_class(not turns, "-empty")
        self.follow_selection()

    def choose(self, panel: TurnPanel[Any]) -> None:
        self.chosen = panel
        if panel is not self.turns:  # a narrow pane has room for only one of the two
            self.set_class(panel is self.writes, "-on-writes")
        self.follow_selection()

    def follow_selection(self) -> None:
        turn, before = self.turns.selected, self._opened
        if turn is not before:
            is_other = not (turn and before and turn.id == before.id)
            self._opened, self._flagged = turn, flagged_keys(turn) if turn else frozenset()
            self.files.show(turn.files if turn else (), from_top=is_other)
            self.writes.show(turn.writes if turn else (), from_top=is_other)
        for panel in (self.turns, self.files, self.writes):
            panel.is_chosen = panel in (self.turns, self.chosen)
            panel.set_class(panel is self.chosen, "-chosen").refresh()
        self._label_lists()
        if (viewed := self.viewed) != self._shown:
            self._open(viewed, self._shown)
            self._shown = viewed

    @work(exclusive=True)
    async def _open(self, viewed: Viewed | None, before: Viewed | None) -> None:
        if viewed is None:
            self.page.show(lambda _: ())
            return
        context, paths = self._dashboard.context, [viewed.path] if viewed.file else []
        reading = asyncio.create_task(asyncio.to_thread(read_patch, context, viewed.id, paths))
        is_new = before is None or (before.id, before.path) != (viewed.id, viewed.path)
        await asyncio.wait([reading], timeout=DIFF_WAIT_SECONDS)
        if is_new and not reading.done():
            self._draw(viewed, None, from_top=True)
            is_new = False
        self._draw(viewed, await reading, from_top=is_new)

    def _draw(self, viewed: Viewed, patch: Patch | None, *, from_top: bool) -> None:
        app, page = self._dashboard, self.page
        page.show(lambda width: viewed.rows(patch, width), from_top=from_top)
        name = viewed.path or viewed.id
        page.border_title = f"{viewed.noun.capitalize()} " + fitted(name, page.size.width - 12)
        page.border_subtitle = literal(facts_of(viewed.turn, app.agent_title(viewed.turn.agent)))

    def _label_lists(self) -> None:
        for panel in (self.files, self.writes):
            panel.border_title = literal(f"{str(panel.id).capitalize()} · {panel.count:,}")
            place = f"{panel.cursor + 1:,} of {panel.count:,}"
            panel.border_subtitle = place if panel is self.chosen and panel.count else ""

    def _turn_row(self, turn: Turn, width: int) -> Content:
        now = self._dashboard.clock()
        return turn_row(turn, width, now, agent=self._has_agents, project=self._has_projects)

    def _file_row(self, file: FileChange, width: int) -> Content:
        return file_row(file, width, self._flagged)

    def _write_row(self, write: TurnWrite, width: int) -> Content:
        return write_row(write, width, self._dashboard.clock())
