"""Turns: what each request changed. Enter leads from a turn to its files, and on to their hunks."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Literal

from textual import work
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from compass.base.text import counted, one_line
from compass.model.turn import FileChange, Turn, TurnWrite
from compass.tui.keys import NO_KEY, at_once, bind
from compass.tui.reading import REPORTED_ERRORS, Refresher
from compass.tui.screen import DashboardScreen
from compass.tui.terminal import open_editor
from compass.tui.turns import receipt
from compass.tui.turns.listing import (
    Column,
    Entry,
    TurnFilter,
    TurnListing,
    columns_for,
    entry_line,
)
from compass.tui.turns.patches import Change, ChangePage, Place
from compass.tui.turns.undoing import UndoDialog
from compass.tui.widgets.dialogs import Composer, Draft, Question
from compass.tui.widgets.panes import ItemList, SearchBox, list_bindings
from compass.tui.widgets.text import fitted, literal
from compass.tui.words import project_name
from compass.undo.restore import catch_up
from compass.undo.turns import Turns

Level = Literal["turns", "files", "writes"]
Line = Entry | FileChange | TurnWrite

READ_AHEAD = 10
_LEVELS: tuple[Level, ...] = ("turns", "files", "writes")
_LOOKED_AT = "looked_at"


def _key_of(line: Line) -> str:
    return line.path if isinstance(line, FileChange) else line.key


class TurnList(ItemList[Line]):
    BINDINGS = [
        *list_bindings("turns", "row"),
        bind("turns_open", "enter", "open", "Go into it", "Open"),
    ]


class TurnsScreen(DashboardScreen):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "TurnList"
    HELP = """
A turn is all that the agent did for one of your messages. Enter leads from a turn to its files, \
and from a file to its hunks. Turns that changed nothing are folded away.

Undo takes back what is selected: the turn, a file, a write or a hunk. It shows what it would do, \
and asks first. What has changed since is left alone unless you force it. Undo changes only \
files, never a commit or anything remote. The agent is told what went back.

Comments gather in one note, each with its file and line. Tell sends it.
"""
    BINDINGS = [
        at_once(bind("turns_next", "down,j", "step_hunk(1)", "")),
        at_once(bind("turns_previous", "up,k", "step_hunk(-1)", "")),
        bind("turns_back", "escape", "back", "Go back, then clear filters", "Back"),
        bind("undo", "u", "undo", "Undo what is selected", "Undo"),
        at_once(bind("comment", "c", "comment", "Comment on the hunk", "Comment")),
        bind("edit", "e", "edit", "Open the hunk in $EDITOR", "Editor"),
        at_once(bind("tell", "m", "tell", "Send the agent a note", "Tell")),
        bind("redo", "z,ctrl+r", "redo", "Take back the last undo", "Redo"),
        bind("turns_search", "slash", "search", "Search the turns", "Search"),
        bind("show_all", "full_stop", "show_all", "Show or fold empty turns"),
        bind("turns_scroll_down", "space,J", "page(1)", "Scroll the page down"),
        bind("turns_scroll_up", "b,K", "page(-1)", "Scroll the page up"),
        bind("panel_next", "right,tab", "step_level(1)", "Turns, files or writes"),
        bind("panel_previous", "left,shift+tab", "step_level(-1)", "The list before"),
        bind("turns_files", f"{NO_KEY}files", "level('files')", "Go to the files"),
        bind("turns_writes", f"{NO_KEY}writes", "level('writes')", "Go to the writes"),
        bind("turns_projects", "number_sign", "scope", "This project or all"),
        bind("turns_agent", "at", "agent", "Filter by agent"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._search = SearchBox("a request, a command or a file's name")
        self._list = TurnList("lines", _key_of, self._line)
        self._page = ChangePage(classes="panel")
        self._listing = TurnListing(TurnFilter())
        self._refresher = Refresher(self, self._read)
        self._level: Level = "turns"
        self._entry: Entry | None = None  # the selected one
        self._turn: Turn | None = None  # the same in full, once it has been read
        self._turn_key = ""
        self._turn_stamp: object = None
        self._hunk: int | None = None  # its place among those on the page
        self._following = True  # the newest turn is selected as it arrives
        self._shows_empty = False
        self._wanted: tuple[Turn, str] | None = None  # a turn to open, and a file or write of it
        self._looked_at: float | None = None  # before this visit; None between visits
        self._columns: list[Column] = []
        self._problem = ""
        self._seen: object = None  # what the last read found

    def compose_body(self) -> ComposeResult:
        yield self._search
        yield Container(self._list, self._page, id="panes")

    def show_turn(self, turn: Turn, part: str = "") -> None:
        """For the screens that lead here. `part` is a file's path or a write's key."""
        is_elsewhere = turn.project != self.app.project
        self._wanted, self._following = (turn, part), False
        self._search.clear()
        self._apply(TurnFilter(everywhere=is_elsewhere or self._listing.filter.everywhere))

    def tick(self) -> None:
        self._refresher.request()

    def on_screen_resume(self) -> None:
        if self._looked_at is None:
            self._looked_at = self._note_look()
            self._catch_up()

    def on_screen_suspend(self) -> None:
        if self.app.screen_stack[0] is not self:  # else a dialog covers it
            self.on_unmount()

    def on_unmount(self) -> None:
        if self._looked_at is not None:
            self._note_look()
            self._looked_at = None

    def on_item_list_moved(self) -> None:
        self._hunk = None
        if isinstance(line := self._list.selected, Entry):
            self._entry, self._following = line, self._list.cursor == 0
            self.tick()
        self._draw()

    def on_text_pane_reflowed(self) -> None:
        self._draw()

    def on_item_list_opened(self) -> None:
        turn = self._selected_turn
        if self._level == "turns" and turn:
            self.action_level("files" if turn.files else "writes")
        elif self._page.patch.places:
            self._select_hunk(0)

    def on_item_list_border_clicked(self) -> None:
        if self._level == "turns":
            self.action_show_all()
        else:
            self.action_step_level(1)

    def on_search_box_searched(self) -> None:
        self._apply(replace(self._listing.filter, search=self._search.words))

    def on_input_submitted(self) -> None:
        self.set_focus(self._list)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        match action:
            case "step_hunk":
                return self._hunk is not None
            case "comment" | "edit":
                return self._place is not None
            case "undo" | "tell" | "step_level" | "level":
                return self._selected_turn is not None
            case "back":
                is_filtered = self._listing.filter != TurnFilter() or self._search.has_focus
                return is_filtered or self._level != "turns" or self._hunk is not None
        return True

    def action_level(self, level: Level) -> None:
        self._level, self._hunk = level, None
        self._following = False
        self._list.values, self._list.cursor = (), 0
        self._show_lines()
        self._draw()

    def action_step_level(self, step: int) -> None:
        self.action_level(_LEVELS[(_LEVELS.index(self._level) + step) % len(_LEVELS)])

    def action_open_part(self, key: str) -> None:
        for level in _LEVELS[1:]:
            if key in map(_key_of, self._parts(level)):
                self.action_level(level)
                self._list.select(key)
                self._draw()

    def action_pick_hunk(self, path: str, hunk_id: str) -> None:
        for index, place in enumerate(self._page.patch.places):
            if (place.path, place.hunk.id) == (path, hunk_id):
                self._select_hunk(index)

    def action_step_hunk(self, step: int) -> None:
        self._select_hunk((self._hunk or 0) + step)

    def action_page(self, direction: int) -> None:
        self._page.turn_page(direction)

    def action_back(self) -> None:
        if self._hunk is not None:
            self._hunk = None
            self._draw()
        elif self._level != "turns" and not self._search.has_focus:
            self.action_level("turns")
        else:
            is_searching = bool(self._search.value) or self._search.has_focus
            self._search.clear()
            self.set_focus(self._list)
            self._apply(replace(self._listing.filter, search="") if is_searching else TurnFilter())

    def action_undo(self) -> None:
        app, change = self.app, self._change
        if self._hunk is not None and (place := self._place):
            change = replace(change, paths=(place.path,))
            app.push_screen(UndoDialog.undo("this hunk", change, place.hunk.id))
        elif self._hunk is None:
            noun = "these turns" if change.since else "this turn"
            what = f"this {self._level.removesuffix('s')}" if self._part else noun
            app.push_screen(UndoDialog.undo(what, change))

    def action_redo(self) -> None:
        app, entry = self.app, self._entry
        context = app.context.in_project(entry.turn.project) if entry else app.context
        app.push_screen(UndoDialog.redo(context))

    async def action_comment(self) -> None:
        app, turn, place = self.app, self._selected_turn, self._place
        if turn is None or place is None:
            return
        note = Draft(turn.session_id)

        def add(text: str) -> None:
            comment = f"{place.name}: {one_line(text)}"
            app.drafts[note] = f"{app.drafts[note].rstrip()}\n{comment}".lstrip()

        hint = f"It joins your note to the agent, which {self.key_for('tell')} sends."
        question = Question(place.name, hint, Draft(turn.session_id, place.name), "Add")
        await app.push_screen(Composer(question, add))

    async def action_tell(self) -> None:
        if turn := self._selected_turn:
            await self.app.compose_note(turn.session_id, turn.agent)

    def action_edit(self) -> None:
        if (turn := self._selected_turn) and (place := self._place):
            with self.app.reporting():
                open_editor(self.app, turn.project, place.path, place.line)

    def action_search(self) -> None:
        self.action_level("turns")
        self._search.display = True
        self.set_focus(self._search)

    def action_show_all(self) -> None:
        self._shows_empty = not self._shows_empty
        self.action_level("turns")

    def action_scope(self) -> None:
        current = self._listing.filter
        self._apply(replace(current, everywhere=not current.everywhere))

    def action_agent(self) -> None:
        current = self._listing.filter
        self.pick_agent(current.agent, lambda agent: self._apply(replace(current, agent=agent)))

    @property
    def _selected_turn(self) -> Turn | None:
        """None until the selected one has been read."""
        is_read = self._entry and self._turn and self._turn_key == self._entry.key
        return self._turn if is_read else None

    @property
    def _part(self) -> FileChange | TurnWrite | None:
        line = self._list.selected
        return None if isinstance(line, Entry) else line

    @property
    def _change(self) -> Change:
        assert self._entry is not None
        if isinstance(part := self._part, TurnWrite):
            return Change(part.id)
        return Change(self._entry.turn.id, (part.path,) if part else (), self._entry.since)

    @property
    def _place(self) -> Place | None:
        """The selected hunk, or else the first of the selected file or write."""
        places = self._page.patch.places
        if not places or (self._hunk is None and self._part is None):
            return None
        return places[min(self._hunk or 0, len(places) - 1)]

    def _parts(self, level: Level) -> Sequence[Line]:
        turn = self._selected_turn
        return () if turn is None else turn.files if level == "files" else turn.writes

    def _select_hunk(self, index: int) -> None:
        self._hunk = max(0, min(index, len(self._page.patch.places) - 1))
        self._following = False
        self._draw()

    def _apply(self, wanted: TurnFilter) -> None:
        self._search.display = self._search.has_focus or bool(wanted.search)
        if wanted != self._listing.filter:
            self._listing, self._level, self._hunk = TurnListing(wanted), "turns", None
        self.tick()

    def _note_look(self) -> float:
        """Gives the time of the look before."""
        context, now = self.app.context, self.app.clock()
        with suppress(*REPORTED_ERRORS):
            state = context.storage.session(f"project:{context.workspace.project}")
            before = float(state.get(_LOOKED_AT, now))
            state.set(_LOOKED_AT, now)
            return before
        return now

    @work(exclusive=True, group="catching up")
    async def _catch_up(self) -> None:
        """No event reports what changed after an interruption."""
        with suppress(*REPORTED_ERRORS):  # reading the turns meets it too, and reports it
            await asyncio.to_thread(catch_up, self.app.context)

    async def _read(self) -> None:
        listing, wanted, self._problem = self._listing, self._wanted, ""
        try:
            await self._read_listing(listing, wanted[0] if wanted else None)
            state = listing, listing.entries, listing.stamp.stored, self._entry, self._looked_at
            if state == self._seen and not wanted:
                return
            self._seen = state
            if listing is self._listing:
                self._show_lines()
                await self._read_turn(listing)
        except REPORTED_ERRORS as error:
            self._problem = f"The turns can't be read: {error}"
            self._listing, self._level = TurnListing(listing.filter), "turns"
            self._show_lines()
        if wanted and wanted is self._wanted:
            self._wanted = None
            self.action_open_part(wanted[1])
        self._draw()

    async def _read_listing(self, listing: TurnListing, wanted: Turn | None) -> None:
        context = self.app.context
        await asyncio.to_thread(listing.refresh, context)
        while listing.has_older and self._needs_older(listing, wanted):
            await asyncio.to_thread(listing.read_older, context)
        if wanted:
            self._level, self._hunk = "turns", None
            self._entry = next((each for each in listing.entries if each.key == wanted.id), None)

    def _needs_older(self, listing: TurnListing, wanted: Turn | None) -> bool:
        if wanted:
            return listing.entries[-1].turn.started > wanted.started
        needed = self._list.reach + READ_AHEAD
        return self._level == "turns" and len(self._entries(listing)) < needed

    async def _read_turn(self, listing: TurnListing) -> None:
        entry = self._entry
        if entry and (stamp := (entry, listing.stamp.stored)) != self._turn_stamp:
            turns = Turns(self.app.context)
            self._turn = await asyncio.to_thread(turns.get, entry.turn.id, entry.since)
            self._turn_key, self._turn_stamp = entry.key, stamp
            self._show_lines()

    def _entries(self, listing: TurnListing) -> list[Entry]:
        if listing.filter.search:
            return listing.entries
        chosen = None if self._following or not self._entry else self._entry.key
        shown = [
            entry
            for entry in listing.entries
            if self._shows_empty or entry.turn.running or entry.key == chosen or not entry.is_empty
        ]
        return [*listing.unseen(self._looked_at or self.app.clock()), *shown]

    def _show_lines(self) -> None:
        lines = self._list
        if self._level != "turns":
            lines.when_empty = "No file changed." if self._level == "files" else "No writes."
            lines.show(self._parts(self._level))
            return
        entries, before = self._entries(self._listing), self._entry
        self._columns = columns_for(entries)
        lines.when_empty = self._problem or self._why_empty()
        lines.show(entries, from_top=self._following)
        if before and not self._following:
            lines.select(before.key)
        self._entry = entries[lines.cursor] if entries else None

    def _line(self, line: Line, width: int) -> Content:
        if isinstance(line, Entry):
            return entry_line(line, width, self.app.clock(), self._columns)
        if isinstance(line, TurnWrite):
            return receipt.write_line(line, width, self.app.clock())
        return receipt.file_line(self._turn, line, width) if self._turn else Content()

    def _draw(self) -> None:
        self.set_class(self._entry is None, "-empty")
        self.set_class(self._level != "turns", "-in-turn")
        self._label_list()
        if turn := self._selected_turn:
            self._draw_page(turn)
        place = self._place if self._hunk is not None else None
        self._page.mark(place.action if place else "")
        self.set_class(place is not None, "-on-hunk")
        self.refresh_keys([self.check_action(each, ()) for each in ("back", "undo", "edit")])

    def _draw_page(self, turn: Turn) -> None:
        app, page, part, subject = self.app, self._page, self._part, self._change
        change: Change | None = subject
        if isinstance(part, FileChange):
            title, words, total = f"File {part.path}", partial(receipt.file_rows, turn, part), 0
        elif part:
            title, words = f"Write {part.id}", partial(receipt.write_rows, part)
            change, total = subject if part.files else None, len(part.files)
        else:
            title = f"Turns since {turn.id}" if subject.since else f"Turn {turn.id}"
            words = partial(receipt.turn_rows, turn)
            change, total = receipt.change_shown(turn, subject.since)
        note = app.drafts[Draft(turn.session_id)]
        page.open(subject, self._turn_stamp, words, change, total, note)
        page.border_title = fitted(title, max(20, page.size.width - 4))
        facts = f"{app.agent_title(turn.agent)} · {receipt.facts_of(turn)}"
        unsent = f"{self.key_for('tell')} sends your note · " if note else ""
        page.border_subtitle = literal(unsent, "bold $text-accent") + literal(facts)

    def _label_list(self) -> None:
        app, lines, wanted = self.app, self._list, self._listing.filter
        if self._level != "turns":
            title = one_line(self._entry.turn.title) if self._entry else ""
            lines.border_title = literal(f"{self._level.capitalize()} · {lines.count:,} · {title}")
            following = "writes" if self._level == "files" else "turns"
            lines.border_subtitle = literal(f"{self.key_for('panel_next')} {following}")
            return
        place = "all projects" if wanted.everywhere else project_name(app.project)
        parts = ["Turns", place, app.agent_title(wanted.agent or "")]
        lines.border_title = literal(" · ".join(filter(None, parts)))
        folded = len({each.key for each in self._listing.entries} - set(map(_key_of, lines.values)))
        note = f"{counted(folded, 'turn')} changed nothing" if folded else ""
        note = "Fold empty turns" if self._shows_empty else note
        lines.border_subtitle = literal(note and f"{note}: press {self.key_for('show_all')}")

    def _why_empty(self) -> str:
        wanted, back = self._listing.filter, self.key_for("turns_back")
        if wanted.search or wanted.agent:
            return f"No turns match.\n{back} clears the search, then the filters."
        if self._listing.entries:
            return "No turn has changed anything yet."
        others = f"\n{self.key_for('turns_projects')} shows all projects." * (not wanted.everywhere)
        return f"No turns yet. What the agent does for each of your messages appears here.{others}"
