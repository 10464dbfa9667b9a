"""The history: every check, arriving live."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from datetime import date
from functools import partial

from textual import work
from textual.app import ComposeResult
from textual.containers import Container
from textual.content import Content

from compass.config.schema import EvaluatorSettings
from compass.model.verdict import Check, Mark, Source
from compass.model.workspace import DEFAULT_AGENT
from compass.store.history.search import Filter
from compass.store.history.statistics import Statistics
from compass.store.history.table import PAGE_SIZE
from compass.tui.history.checks import (
    CHECK_BINDINGS,
    CheckList,
    CheckPane,
    check_row,
    open_turn_of,
    toggle_mark,
)
from compass.tui.history.exporting import export_checks
from compass.tui.history.filters import Choices, FilterBar, on_day, set_values, without
from compass.tui.history.statistics import Days, Summary, statistics_rows
from compass.tui.keys import bind
from compass.tui.reading import REPORTED_ERRORS, unreadable
from compass.tui.rules.adding import RuleSeed, add_rule
from compass.tui.screen import DashboardScreen
from compass.tui.widgets.dialogs import Choice, Picker, Reader
from compass.tui.widgets.panes import SearchBox
from compass.tui.widgets.text import literal
from compass.tui.words import project_name

READ_AHEAD = 60
SETTLING_SECONDS = 0.5  # a mark this soon after an arrival was meant for the check before it

_FILTER_KEYS = {
    "project": "number_sign",
    "session": "s",
    "outcome": "ctrl+o",
    "reason": "ctrl+n",
    "time": "ctrl+d",
    "answer": "ctrl+a",
    "agent": "at",
}


class HistoryScreen(DashboardScreen):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "CheckList"
    HELP = """
It opens on this project's holds and flags. The list follows new checks until you move in it. \
From then on it counts them, and Home follows them again.

A search finds the checks that have a word starting with each of yours, in the target, the names \
of the files, the command, the request or the rationale.

A flagged write went ahead in doubt. An unchecked one went ahead, and no model has answered on it.

A mark says whether Compass was right to hold a write, flag it or let it through. compass \
calibrate --from-history learns from marks. The same mark again takes it off.

"Overridden" means answered with proceed. The statistics follow the project filter only, and \
count every flag. The top bar counts those that still wait in the inbox, from all projects.
"""
    BINDINGS = [
        *CHECK_BINDINGS,
        bind("show_all", "full_stop", "show_all", "All checks, or holds and flags", "All"),
        bind("add_rule", "plus", "add_rule", "Make it a rule"),
        bind("history_search", "slash", "search", "Search", "Search"),
        bind("history_filter", "f", "choose_filter", "Choose a filter", "Filter"),
        bind("history_export", "ctrl+e", "export", "Export these checks", "Export"),
        bind("history_statistics", "percent_sign", "statistics", "Show statistics", "Stats"),
        *(
            bind(f"history_{name}", key, f"filter('{name}')", f"Filter by {name}")
            for name, key in _FILTER_KEYS.items()
        ),
        bind("history_source", "v", "switch_source", "Live or replayed checks"),
        bind("history_clear", "escape", "clear", "Clear the search, then the filters"),
    ]

    def __init__(self) -> None:
        super().__init__()
        project = self.app.project
        self.filter = self._home = Filter(project=project, in_doubt=True)
        self.checks = CheckList(self._row)
        self._search = SearchBox("/ search")
        self._detail = CheckPane(id="detail", classes="panel")
        self._has_agents = False
        self._following = True
        self._arrivals = 0
        self._settled_at = 0.0
        self._has_older = False
        self._seen: object = None

    def compose_body(self) -> ComposeResult:
        with Container(id="filters"):
            yield self._search
            yield FilterBar()
        with Container(id="panes"):
            yield self.checks
            yield self._detail
        yield Summary()

    def settings_changed(self) -> None:
        self._seen = None  # the prices may have

    def tick(self) -> None:
        with self._reading():
            state = self.app.history.revision(), self._today
            if state != self._seen:
                self._seen = state
                self._catch_up()

    def on_item_list_moved(self, event: CheckList.Moved) -> None:
        self._following, self._settled_at = event.to_top, 0.0
        with self._reading():
            if event.to_top:
                self._load_newest(self.app.history.page(self.filter))
            elif self._has_older and self.checks.reach + READ_AHEAD >= self.checks.count:
                self._load_older()
            self._show_selected()

    def on_item_list_border_clicked(self) -> None:
        self.checks.action_first()

    def on_item_list_opened(self) -> None:
        self._following = False

    def on_descendant_focus(self) -> None:
        if self._detail.has_focus:
            self._following = False
            self._show_selected()

    def on_search_box_searched(self) -> None:
        if (words := self._search.words) != self.filter.search:
            self._apply(replace(self.filter, search=words, in_doubt=False))

    def on_input_submitted(self) -> None:
        self.checks.focus()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action not in ("mark", "turn", "add_rule", "export") or bool(self.checks.values)

    def action_search(self) -> None:
        self.set_focus(self._search)

    def action_clear(self) -> None:
        """The search first, and then the filters."""
        self.set_focus(self.checks)
        if self._search.value:
            self._search.clear()
            self.on_search_box_searched()
        else:
            self._apply(Filter(self.filter.source))

    def action_show_all(self) -> None:
        self._apply(replace(without(self.filter, "outcome"), in_doubt=not self.filter.in_doubt))

    def action_switch_source(self) -> None:
        source: Source = "replay" if self.filter.source == "live" else "live"
        self._apply(replace(self.filter, source=source))

    @work
    async def action_choose_filter(self) -> None:
        other = "Replayed" if self.filter.source == "live" else "Live"
        entries = [
            (f"{name.capitalize():9}{value}", f"filter('{name}')", self.key_for(f"history_{name}"))
            for name, value in set_values(self.filter).items()
        ]
        entries.append((f"{other} checks", "switch_source", self.key_for("history_source")))
        entries.append(("Clear", "clear", ""))  # its key would close the menu
        choices = [Choice(label, action, key=shortcut) for label, action, shortcut in entries]
        if action := await self.app.push_screen_wait(Picker("Filter by", choices)):
            await self.run_action(action)

    def action_filter(self, name: str) -> None:
        app, selected = self.app, self.checks.check
        database, agents = app.context.storage.database, app.host.agents
        with self._reading():
            choices = Choices(database, self.filter, selected, app.clock(), agents).of(name)
            self.app.push_screen(Picker(name.capitalize(), choices, self.filter), self._apply)

    def action_unfilter(self, name: str) -> None:
        self._apply(without(self.filter, name))

    def action_mark(self, mark: Mark) -> None:
        self._following = False
        if time.monotonic() < self._settled_at:
            self.app.tell("Not marked: a new check had just arrived.", "warning")
        elif check := self.checks.check:
            toggle_mark(self.app, check, mark)
            self.checks.reread()
        self._show_selected()

    def action_turn(self) -> None:
        if check := self.checks.check:
            self._following = False
            self.app.call_later(open_turn_of, self.app, check)

    def action_add_rule(self) -> None:
        if check := self.checks.check:
            self._following = False
            self.run_worker(add_rule(self.app, RuleSeed.of_check(check)))

    @work
    async def action_statistics(self) -> None:
        source = "Statistics" if self.filter.source == "live" else "Statistics of replays"
        with self._reading():
            rows = partial(statistics_rows, self._days(), self._prices)
            if day := await self.app.push_screen_wait(Reader(f"{source} · {self._scope}", rows)):
                self._apply(on_day(self.filter, date.fromisoformat(day)))

    def action_export(self) -> None:
        self.run_worker(export_checks(self.app, self.app.history.all(self.filter), self._today))

    @property
    def _prices(self) -> EvaluatorSettings:
        return self.app.context.settings.evaluator

    @property
    def _scope(self) -> str:
        return project_name(self.filter.project or "all projects")

    @property
    def _today(self) -> date:
        return date.fromtimestamp(self.app.clock())

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except REPORTED_ERRORS as error:
            self._seen, self._following, self._has_older = None, True, False
            self.checks.start_over([], unreadable(error))
            self._show_selected()

    def _row(self, check: Check, width: int) -> Content:
        return check_row(check, width, self.app.clock(), names_agent=self._has_agents)

    def _days(self) -> Days:
        statistics = Statistics(self.app.context.storage.database)
        return statistics.days(self.filter.source, self.filter.project)

    def _apply(self, wanted: Filter | None) -> None:
        if wanted is not None:
            self.filter, self._following, self._seen = wanted, True, None
            self.checks.start_over([], "")
            self.tick()

    def _catch_up(self) -> None:
        self._has_agents = self._finds_other_agents()
        self.query_one(FilterBar).show(self.filter, has_agents=self._has_agents)
        newest, ids = self.app.history.page(self.filter), self.checks.values
        if self._following or not ids:
            if ids and newest and newest[0].id != ids[0]:
                self._settled_at = time.monotonic() + SETTLING_SECONDS
            self._load_newest(newest)
        else:
            listed = set(ids[:PAGE_SIZE])
            self._arrivals = sum(c.id not in listed and c.id > min(listed) for c in newest)
            self.checks.reread()
        today = self._today if self.filter.source == "live" else None
        self.query_one(Summary).show(self._days(), today, self._prices, self._scope)
        self._show_selected()

    def _finds_other_agents(self) -> bool:
        others = (name for name in self.app.host.agents if name != DEFAULT_AGENT)
        return any(self.app.history.count(Filter(self.filter.source, agent=n), 1) for n in others)

    def _load_newest(self, newest: list[Check]) -> None:
        self._following, self._arrivals, self._has_older = True, 0, len(newest) == PAGE_SIZE
        self.checks.start_over([check.id for check in newest], self._why_empty())
        self.refresh_bindings()

    def _load_older(self) -> None:
        older = self.app.history.older_ids(self.filter, self.checks.values[-1])
        self._has_older = len(older) == PAGE_SIZE
        self.checks.show([*self.checks.values, *older])

    def _why_empty(self) -> str:
        if self.filter == self._home:
            hint = f"{self.key_for('show_all')} shows every check."
            return f"Nothing was held or flagged in this project.\n{hint}"
        if replace(self.filter, project=None) != Filter(self.filter.source):
            hint = f"{self.key_for('history_clear')} clears the search, then the filters."
            if self.filter.search:
                turns = self.app.keys.display("turns")
                hint += f"\nThe search in Turns ({turns}) also finds what a script changed."
            return f"No checks match.\n{hint}"
        if self.filter.source == "replay":
            return "No replayed checks.\ncompass replay --save judges your past sessions."
        return (
            "No checks yet. Each write that Compass judges appears here.\n"
            f"{self.key_for('history_source')} shows those from compass replay --save."
        )

    def _show_selected(self) -> None:
        self._detail.show_check(self.checks.check)
        title = "Checks" if self.filter.source == "live" else "Replayed checks"
        count = f" · {self.checks.count:,}{'+' if self._has_older else ''}"
        self.checks.border_title = literal(title + (count if self.checks.values else ""))
        home = self.app.keys.display("check_first", self.checks)
        if self._following:
            status = literal("following" if self.filter.source == "live" else "")
        elif self._arrivals:
            more = "+" if self._arrivals == PAGE_SIZE else ""
            status = literal(f"↑ {self._arrivals}{more} new · {home}", "bold $text-primary")
        else:
            status = literal(f"{home} follows")
        self.checks.border_subtitle = status
