"""The guards: their levels, what they wait for, and what they did."""

import asyncio
from collections.abc import Callable, Iterator
from typing import ClassVar, TypeVar

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Container, HorizontalGroup, Vertical
from textual.widgets import Button, Static

from compass.base.text import counted
from compass.config.edit import Scope, save_setting
from compass.config.schema import Strictness
from compass.context import Context
from compass.guards.audit import audit_guard, audit_scene
from compass.guards.definition.levels import LEVELS, level_of
from compass.guards.definition.loading import rulebook
from compass.guards.state.reset import reset_guard
from compass.guards.state.store import store_of
from compass.guards.status import GuardStatus, how_to_begin, statuses
from compass.tui.guards.detail import detail_rows
from compass.tui.guards.listing import GuardList
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.screen import DashboardScreen
from compass.tui.widgets.dialogs import Confirm, Reader
from compass.tui.widgets.panes import TextPane
from compass.tui.widgets.text import BLANK, Row, literal, paragraph

Value = TypeVar("Value")


class GuardsScreen(DashboardScreen):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "GuardList"
    HELP = (
        "Guards are workflow rules. At warn the agent is told, at ask the call arrives in the "
        "inbox, and at block it is refused. A new level is saved at once and applies from the "
        "next call. What a guard needs is shown for one session at a time."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("w", "level('warn')", "Set the level to warn", show=False, id="guard_warn"),
        Binding("a", "level('ask')", "Set the level to ask", show=False, id="guard_ask"),
        Binding("b", "level('block')", "Set the level to block", show=False, id="guard_block"),
        Binding("r", "run_checks", "Run", tooltip="Run the guard's checks", id="guard_run"),
        Binding("x", "reset", "Reset", tooltip="Make the guard forget", id="guard_reset"),
        Binding("s", "next_session", "Session", tooltip="Show another session", id="guard_session"),
        Binding("f", "fix_hooks", "Register the missing hooks", show=False, id="guard_fix"),
        Binding(
            "p", "problems", "Show the guards that are not running", show=False, id="guard_off"
        ),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._statuses: dict[str, GuardStatus] = {}
        self._sessions: list[str] = []
        self._chosen_session: str | None = None  # None follows the latest
        self._trouble = ""
        self._auditing: set[str] = set()
        self._looking = asyncio.Lock()

    def compose_body(self) -> ComposeResult:
        with HorizontalGroup(id="hooks", classes="banner"):
            yield Static()
            yield Button("Install", "warning", compact=True, action="screen.fix_hooks", id="fix")
        with HorizontalGroup(id="faults", classes="banner"):
            yield Static()
            yield Button("Show", compact=True, action="screen.problems", id="show")
        with Container(id="panes"):
            yield GuardList(classes="panel")
            with Vertical(id="detail", classes="panel"):
                with HorizontalGroup(id="levels"):
                    for level in LEVELS:
                        action = f"screen.level('{level}')"
                        yield Button(level, compact=True, action=action, id=level)
                yield TextPane()

    def tick(self) -> None:
        if not self._looking.locked():
            self._look()

    def settings_changed(self) -> None:
        self._look()

    @work
    async def _look(self) -> None:
        async with self._looking:
            try:
                self._sessions, found = await asyncio.to_thread(self._read, self.dashboard.context)
                self._statuses, self._trouble = {each.guard.id: each for each in found}, ""
            except REPORTED_ERRORS as error:
                self._statuses, self._trouble = {}, f"The guards can't be read: {error}"
            if self.is_attached:
                self._show()

    def _read(self, context: Context) -> tuple[list[str], list[GuardStatus]]:
        sessions = store_of(context).sessions()
        return sessions, statuses(context, self._session_among(sessions))

    def _session_among(self, sessions: list[str]) -> str:
        return (
            self._chosen_session if self._chosen_session in sessions else next(iter(sessions), "")
        )

    @property
    def _selected(self) -> GuardStatus | None:
        return self._statuses.get(self.query_one(GuardList).selected_id or "")

    @property
    def _is_closing(self) -> bool:
        """On quitting, the widgets go before the screen's workers are cancelled."""
        return not (self.app.is_running and self.query(GuardList))

    def _show(self) -> None:
        if self._is_closing:
            return
        listing, session = self.query_one(GuardList), self._session_among(self._sessions)
        listing.show(list(self._statuses.values()))
        listing.display = self.query_one("#levels").display = bool(self._statuses)
        if self._statuses and self.focused is None:
            listing.focus()
        listing.border_title = counted(len(self._statuses), "guard")
        listing.border_subtitle = literal(f"session {session[:8]}" if session else "no session yet")
        faults = self._faults()
        self._banner("#hooks", self._hook_problem(), "#fix", "guard_fix", "Install")
        more = f"({len(faults)}) " if len(faults) > 1 else ""
        self._banner("#faults", more + next(iter(faults), ""), "#show", "guard_off", "Show")
        for level in LEVELS:
            self._label(f"#{level}", f"guard_{level}", level)
        self._show_detail(from_top=False)

    def _banner(self, selector: str, text: str, button: str, binding_id: str, label: str) -> None:
        banner = self.query_one(selector)
        banner.display = bool(text)
        banner.query_one(Static).update(literal(text))
        self._label(button, binding_id, label)

    def _label(self, selector: str, binding_id: str, label: str) -> None:
        key = self.dashboard.keys.display(binding_id, self)
        self.query_one(selector, Button).label = literal(f"{key} {label}")

    def _hook_problem(self) -> str:
        hooks = self.dashboard.hooks
        if hooks is None or hooks.disabled or not self._statuses:
            return ""
        if not hooks.registered:
            return "No guard runs until the hooks are installed."
        return "Some guards need hooks that are not registered." if hooks.problem else ""

    def _faults(self) -> list[str]:
        context = self.dashboard.context
        book = rulebook(context.config)
        lines = [*book.problems, *(f"Waits for `compass trust`: {line}" for line in book.withheld)]
        project, home = context.workspace.project, context.workspace.home
        return [line.replace(f"{project}/", "").replace(f"{home}/", "~/") for line in lines]

    def _show_detail(self, *, from_top: bool) -> None:
        if self._is_closing:
            return
        status, panel = self._selected, self.query_one("#detail")
        workspace, now = self.dashboard.context.workspace, self.dashboard.clock()
        document = self.query_one(TextPane)
        if status is None:
            panel.border_title = "Guards"
            text = literal(self._trouble or how_to_begin(), "$text-muted")
            document.show(lambda width: paragraph(text, width))
            return
        guard_id = status.guard.id
        panel.border_title = literal(guard_id + (" (running…)" * (guard_id in self._auditing)))
        for level in LEVELS:
            self.query_one(f"#{level}").set_class(level == status.setting.level, "-chosen")
        document.show(lambda width: detail_rows(status, workspace, now, width), from_top=from_top)

    def on_option_list_option_highlighted(self) -> None:
        self._show_detail(from_top=True)

    def on_mount(self) -> None:
        for button in self.query(Button):
            button.can_focus = False

    def action_level(self, level: Strictness) -> None:
        if (status := self._selected) is None:
            return
        guard, context = status.guard, self.dashboard.context
        if status.setting.overrides_files:
            self.dashboard.tell(f"{status.setting.source} sets this guard's level.", "warning")
            return
        scope: Scope = "project" if guard.in_project else "user"
        key = f"guards.{guard.id}.level"
        try:
            change = save_setting(context.env, context.workspace.project, key, level, scope)
        except REPORTED_ERRORS as error:
            self.dashboard.tell(str(error), "error")
            return
        self.dashboard.reload_settings()
        context = self.dashboard.context
        saved = f"Saved in {context.workspace.shorten(str(change.path))}"
        now = level_of(rulebook(context.config).guards.get(guard.id, guard), context)
        if now.level == level:
            self.dashboard.tell(f"{guard.id} is at {level}. {saved}.")
        else:
            source = context.workspace.shorten(now.source)
            self.dashboard.tell(f"{saved}, but {source} keeps it at {now.level}.", "warning")

    @work
    async def action_run_checks(self) -> None:
        if (status := self._selected) is None or status.guard.id in self._auditing:
            return
        guard, context = status.guard, self.dashboard.context
        if not rulebook(context.config).checks_of(guard):
            self.dashboard.tell(f"{guard.id} has no checks to run.", "warning")
            return
        self._auditing.add(guard.id)
        self._show_detail(from_top=True)
        await self._in_background(lambda: audit_guard(guard, audit_scene(context)))
        self._auditing.discard(guard.id)
        self._look()

    @work
    async def action_reset(self) -> None:
        if (status := self._selected) is None:
            return
        guard, store = status.guard, store_of(self.dashboard.context)
        question = f"Make {guard.id} forget what it has seen in this project's sessions?"
        if await self.app.push_screen_wait(Confirm(question, "Reset")):
            await self._in_background(lambda: reset_guard(guard, store, store.sessions()))
            self._look()

    def action_next_session(self) -> None:
        sessions = sorted(self._sessions)
        if len(sessions) < 2:
            self.dashboard.tell("Guards have seen no other session in this project.")
            return
        following = sessions.index(self._session_among(self._sessions)) + 1
        session = sessions[following % len(sessions)]
        self._chosen_session = None if session == self._sessions[0] else session
        self._look()

    @work
    async def action_fix_hooks(self) -> None:
        dashboard = self.dashboard
        if not (self._hook_problem() and dashboard.hooks):
            dashboard.tell("No hook is missing.")
            return
        question = f"{dashboard.hooks.problem} Register the hooks in Claude Code's settings now?"
        if await self.app.push_screen_wait(Confirm(question.strip(), "Install")):
            done = await self._in_background(
                lambda: dashboard.host.install_hooks(dashboard.context)
            )
            if done:
                dashboard.tell(done)
            await dashboard.check_health()

    def action_problems(self) -> None:
        faults = self._faults() or ["Every guard is valid, and none waits for your trust."]

        def layout(width: int) -> Iterator[Row]:
            for fault in faults:
                yield from paragraph(literal(fault), width)
                yield BLANK

        self.app.push_screen(Reader("Guards that are not running", layout))

    async def _in_background(self, job: Callable[[], Value]) -> Value | None:
        try:
            return await asyncio.to_thread(job)
        except REPORTED_ERRORS as error:
            self.dashboard.tell(str(error), "error")
            return None
