"""Turns: what each request changed, as it happens, and taking it back."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, ClassVar

from textual import events, work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.timer import Timer
from textual.widgets import Input

from compass.model.turn import Turn
from compass.tui.reading import REPORTED_ERRORS, Refresher
from compass.tui.screen import DashboardScreen
from compass.tui.turns.listing import TurnFilter, TurnListing
from compass.tui.turns.lists import TurnPanel
from compass.tui.turns.undoing import UndoDialog
from compass.tui.turns.view import TurnsView
from compass.tui.widgets.text import literal
from compass.tui.words import project_name
from compass.undo.restore import catch_up

TYPING_SECONDS = 0.15


class TurnsScreen(DashboardScreen):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "#turns"
    HELP = """
A turn is all that the agent did for one of your messages. +1 ~2 -3 counts the files that it \
added, modified and deleted, and ⚑ its writes that went ahead in doubt.

Undo takes back what is selected: the turn, one file or one write. It shows what it would do, and \
asks first. A file that has changed since is left alone unless you force it. Undo changes only \
files, never a commit or anything remote.

The agent is told which files went back, and compass calibrate --from-history learns from it.
"""
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("u", "undo", "Undo", tooltip="Undo what is selected", id="undo"),
        Binding("U,ctrl+r", "redo", "Redo", tooltip="Take back the last undo", id="redo"),
        Binding("f", "show_files", "Files", tooltip="Go to the files", id="turns_files"),
        Binding("w", "show_writes", "Writes", tooltip="Go to the writes", id="turns_writes"),
        Binding("slash", "search", "Search", tooltip="Search the turns", id="turns_search"),
        Binding("space,J", "page(1)", "Scroll the page down", show=False, id="turns_scroll_down"),
        Binding("b,K", "page(-1)", "Scroll the page up", show=False, id="turns_scroll_up"),
        Binding("right,tab", "panel(1)", "Next panel", show=False, id="panel_next"),
        Binding("left,shift+tab", "panel(-1)", "Previous panel", show=False, id="panel_previous"),
        Binding("p", "scope", "This project or all", show=False, id="turns_projects"),
        Binding("at", "agent", "Filter by agent", show=False, id="turns_agent"),
        Binding("escape", "back", "Go back, then clear filters", show=False, id="turns_back"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.view = TurnsView(self.dashboard)
        self._search = Input(placeholder="a request, a command or a file's name", compact=True)
        self._listing = TurnListing(TurnFilter())
        self._refresher = Refresher(self, self._read)
        self._following = True  # the newest turn is selected as it arrives
        self._wanted: tuple[str, str] | None = None  # a turn to select, and a write's key
        self._wants_older = False
        self._problem = ""
        self._has_left = False
        self._typing: Timer | None = None

    def compose_body(self) -> ComposeResult:
        yield self._search
        yield self.view

    def show_turn(self, turn: Turn, write_key: str = "") -> None:
        """For the screens that lead here."""
        is_elsewhere = turn.project != self.dashboard.context.workspace.project
        self._wanted, self._following = (turn.id, write_key), False
        self._search.clear()
        self._apply(TurnFilter(everywhere=is_elsewhere or self._listing.filter.everywhere))
        self.tick()

    def tick(self) -> None:
        self._refresher.request()

    def on_mount(self) -> None:
        self._catch_up()

    def on_screen_suspend(self) -> None:
        if self.app.current_mode != "turns":
            self._has_left = True

    def on_screen_resume(self) -> None:
        if self._has_left:
            self._catch_up()
        self._has_left = False

    def on_row_list_moved(self) -> None:
        self._note_following()
        self.view.follow_selection()
        self.tick()  # an older turn is read again once it is selected

    def on_descendant_focus(self, event: events.DescendantFocus) -> None:
        if isinstance(event.widget, TurnPanel) and event.widget is self.focused:
            self._choose(event.widget)
        self._search.display = self._search.has_focus or bool(self._search.value)

    def on_turn_panel_opened(self) -> None:
        view = self.view
        if view.chosen is not view.turns:
            self.set_focus(view.page)
        elif view.files.count or view.writes.count:
            self._choose(view.files if view.files.count else view.writes)

    def on_turn_panel_near_end(self, event: TurnPanel.NearEnd) -> None:
        if event.panel is self.view.turns and self._listing.has_older:
            self._wants_older = True
            self.tick()

    def on_input_changed(self) -> None:
        if self._typing:
            self._typing.stop()
        self._typing = self.set_timer(TYPING_SECONDS, self._apply_search)

    def on_input_submitted(self) -> None:
        self._apply_search()
        self._choose(self.view.turns)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        view = self.view
        if action in ("undo", "panel", "page"):
            return view.viewed is not None
        if action in ("show_files", "show_writes"):
            panel = view.files if action == "show_files" else view.writes
            return view.viewed is not None and self.focused is not panel
        return True

    def action_undo(self) -> None:
        if viewed := self.view.viewed:
            what, context = f"this {viewed.noun}", self.dashboard.context
            self.app.push_screen(UndoDialog.undo(what, context, viewed.id, viewed.path))

    def action_redo(self) -> None:
        app, turn = self.dashboard, self.view.turns.selected
        app.push_screen(UndoDialog.redo(app.context_in(turn.project) if turn else app.context))

    def action_show_files(self) -> None:
        self._choose(self.view.files)

    def action_show_writes(self) -> None:
        self._choose(self.view.writes)

    def action_panel(self, step: int) -> None:
        view = self.view
        panels: list[TurnPanel[Any]] = [view.turns, view.files, view.writes]
        self._choose(panels[(panels.index(view.chosen) + step) % len(panels)])

    def action_page(self, direction: int) -> None:
        self.view.page.turn_page(direction)

    def action_search(self) -> None:
        self._search.display = True
        self.set_focus(self._search)

    def action_scope(self) -> None:
        current = self._listing.filter
        self._apply(replace(current, everywhere=not current.everywhere))

    def action_agent(self) -> None:
        self.pick_agent(
            self._listing.filter.agent,
            lambda agent: self._apply(replace(self._listing.filter, agent=agent)),
        )

    def action_back(self) -> None:
        view = self.view
        if view.page.has_focus:
            self._choose(view.chosen)
        elif self.focused in (view.files, view.writes):
            self._choose(view.turns)
        else:
            is_searching = bool(self._search.value) or self._search.has_focus
            self._search.clear()
            self._search.display = False
            self._choose(view.turns)
            self._apply(replace(self._listing.filter, search="") if is_searching else TurnFilter())

    def _choose(self, panel: TurnPanel[Any]) -> None:
        self.view.choose(panel)
        self.set_focus(panel)
        self._note_following()
        self.refresh_bindings()

    def _note_following(self) -> None:
        self._following = self.view.chosen is self.view.turns and self.view.turns.cursor == 0

    def _apply_search(self) -> None:
        self._apply(replace(self._listing.filter, search=self._search.value.strip()))

    def _apply(self, wanted: TurnFilter) -> None:
        if wanted != self._listing.filter:
            self._listing = TurnListing(wanted)
            self.tick()

    @work(exclusive=True)
    async def _catch_up(self) -> None:
        """No event reports what changed after an interruption."""
        with suppress(*REPORTED_ERRORS):  # reading the turns meets it too, and reports it
            await asyncio.to_thread(catch_up, self.dashboard.context)

    async def _read(self) -> None:
        listing, context, wanted = self._listing, self.dashboard.context, self._wanted
        is_first, before, problem = not listing.is_read, listing.turns, ""
        selected = None if is_first else self.view.turns.selected
        try:
            turn_id = wanted[0] if wanted else selected.id if selected else None
            await asyncio.to_thread(listing.refresh, context, turn_id)
            if self._wants_older:
                await asyncio.to_thread(listing.read_older, context)
                self._wants_older = False
        except REPORTED_ERRORS as error:
            problem = f"The turns can't be read: {error}"
        is_news = is_first or wanted or listing.turns is not before or problem != self._problem
        if listing is self._listing and is_news:
            self._problem = problem
            self._show([] if problem else listing.turns, from_top=is_first or self._following)
            if wanted and wanted is self._wanted:
                self._select(*wanted)

    def _select(self, turn_id: str, write_key: str) -> None:
        view, self._wanted = self.view, None
        view.turns.select(turn_id)
        view.follow_selection()
        self._choose(view.writes if view.writes.select(write_key) else view.turns)

    def _show(self, turns: list[Turn], *, from_top: bool) -> None:
        app, view, wanted = self.dashboard, self.view, self._listing.filter
        view.show_turns(turns, from_top=from_top)
        view.turns.when_empty = self._problem or self._why_empty()
        place = "all projects" if wanted.everywhere else project_name(app.context.workspace.project)
        parts = ["Turns", place, app.agent_title(wanted.agent) if wanted.agent else ""]
        view.turns.border_title = literal(" · ".join(filter(None, parts)))
        if not turns and not self._search.has_focus:
            self._choose(view.turns)
        self.refresh_bindings()

    def _why_empty(self) -> str:
        app, wanted = self.dashboard, self._listing.filter
        key = partial(app.keys.display, node=self)
        if wanted.search or wanted.agent:
            return f"No turns match.\n{key('turns_back')} clears the search, then the filters."
        if not app.context.settings.undo.enabled:
            return "No turns are kept, since undo.enabled is false."
        others = "" if wanted.everywhere else f"\n{key('turns_projects')} shows all projects."
        return f"No turns yet. What the agent does for each of your messages appears here.{others}"
