"""The dashboard: its screens, and the state that they share."""

import asyncio
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from textual.app import App
from textual.binding import Binding
from textual.filter import LineFilter
from textual.notifications import SeverityLevel
from textual.theme import Theme

from compass.base.errors import CompassError
from compass.base.text import printable
from compass.config.edit import save_setting
from compass.context import Context, open_context
from compass.model.conversation import Instructions
from compass.model.hold import Hold
from compass.session import tell
from compass.session.health import Health, HookStatus, assess
from compass.store.history.table import History
from compass.tui.feed import SpoolFeed
from compass.tui.help import Commands, help_page, status_page
from compass.tui.inbox.items import Activity
from compass.tui.inbox.recheck import Rechecks
from compass.tui.keys import NO_KEY, TABS, KeyMap, bind, open_tab
from compass.tui.reading import REPORTED_ERRORS, Refresher
from compass.tui.screen import DashboardScreen
from compass.tui.terminal import NearestOf256, TitledDriver, notify_desktop, use_full_colour_in_tmux
from compass.tui.theming import ThemeShelf
from compass.tui.timers import SureTimers
from compass.tui.widgets.dialogs import Composer, Confirm, Draft, Drafts, Question
from compass.undo.turns import Turns

if TYPE_CHECKING:
    from compass.tui.turns.screen import TurnsScreen

Value = TypeVar("Value")

HEALTH_SECONDS = 5
NEWS_SECONDS = 0.05  # busy agents wake it more often than anyone can read
_NEAREST_OF_256 = NearestOf256()


@dataclass(frozen=True, slots=True)
class Host:
    """What the dashboard needs from the parts that know the agents, which it may not import."""

    hook_status: Callable[[Context], HookStatus]
    install_hooks: Callable[[Context], str]  # says what it did, or raises `CompassError`
    describe_evaluator: Callable[[Context], list[str]]  # which one, who pays, what is sent
    instructions: Callable[[Context], Sequence[Instructions]]  # the project's files
    agents: Mapping[str, str]  # each one's title, by its name
    can_end_turn: Collection[str] = ()  # the agents whose hooks allow that


class CompassApp(SureTimers, App[str]):
    """Exits with "demo" if the user asks for the demo."""

    TITLE = "Compass"
    CSS_PATH = Path(__file__).with_name("app.tcss")
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (100, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (28, "-tall")]
    MODES = {tab: partial(open_tab, tab) for tab in TABS}
    COMMANDS = {Commands}
    DEFAULT_MODE = "inbox"
    BINDINGS = [
        bind("inbox", "i", "switch_mode('inbox')", "Open the inbox"),
        bind("turns", "t", "switch_mode('turns')", "Open the turns"),
        bind("history", "h", "switch_mode('history')", "Open the history"),
        bind("rules", "l", "switch_mode('rules')", "Open the rules"),
        bind("tuning", "g", "switch_mode('tuning')", "Open tuning"),
        bind("next_screen", "]", "step_tab(1)", "Next screen"),
        bind("previous_screen", "[", "step_tab(-1)", "Previous screen"),
        bind("status", "!", "status", "Show status and problems"),
        bind("quit", "q,ctrl+c", "quit", "Quit, which decides nothing", "Quit"),
        bind("commands", ":,ctrl+p", "command_palette", "Commands", "Commands"),
        bind("help", "?", "help", "Help", "Help"),
    ]

    def __init__(
        self,
        env: Mapping[str, str],
        project: str,
        host: Host,
        clock: Callable[[], float] = time.time,
    ) -> None:
        use_full_colour_in_tmux()
        super().__init__(driver_class=TitledDriver)
        self.animation_level = "none"
        self.host = host
        self.clock = clock
        self.context = open_context(env, project)
        self.project = self.context.workspace.project
        self.hooks: HookStatus | None = None  # like `health`, None until first looked at
        self.health: Health | None = None
        self.evaluator: list[str] = []  # which one, who pays and what is sent
        self.activity = Activity()
        self.keys = KeyMap(self, {})
        self.feed = SpoolFeed(lambda: self.context, self._spool_changed, self.look_for_news)
        self.rechecks = Rechecks()
        self.drafts = Drafts(lambda: self.context)
        self.themes = ThemeShelf(self)
        self._desktop_problem = ""
        self._flags_shown = 0
        self._styled_as: Theme | None = None
        self._news = Refresher(self, self._take_news)
        self.open_screens: list[DashboardScreen] = []  # each adds itself once it is mounted
        self.themes.update(self.context)

    @property
    def history(self) -> History:
        return self.context.storage.history

    @property
    def problems(self) -> list[str]:
        found = [*(self.health.details if self.health else ()), *self.feed.problems]
        found += [*self.themes.problems, *self.keys.problems, self._desktop_problem]
        return [problem for problem in found if problem]

    def get_line_filters(self) -> Sequence[LineFilter]:
        filters = super().get_line_filters()
        is_limited = self.console.color_system == "256" and not self.is_headless
        return [*filters, _NEAREST_OF_256] if is_limited else filters

    def get_key_display(self, binding: Binding) -> str:
        return "" if binding.key.startswith(NO_KEY) else super().get_key_display(binding)

    def refresh_css(self, animate: bool = True) -> None:
        """Textual asks twice for each screen that opens, and would parse every sheet again."""
        if self.current_theme != self._styled_as:
            self._styled_as = self.current_theme
            super().refresh_css(animate)

    def on_mount(self) -> None:
        self._apply_settings()
        self.run_worker(self.feed.follow())
        self.run_worker(self._keep_time())
        self.look_for_news()

    def tell(self, text: str, severity: SeverityLevel = "information") -> None:
        self.notify(printable(text), severity=severity, markup=False)

    @contextmanager
    def reporting(self, lead: str = "") -> Iterator[None]:
        """If the block fails, say why and go on."""
        try:
            yield
        except REPORTED_ERRORS as error:
            self.tell(f"{lead}{error}", "error")

    async def attempt(self, job: Callable[[], Value]) -> Value | None:
        """Do it off the event loop. If it fails, say why and give None."""
        with self.reporting():
            return await asyncio.to_thread(job)
        return None

    async def install_hooks(self, question: str) -> None:
        """Run it in a worker, since it waits for the answer."""
        if await self.push_screen_wait(Confirm(question, "Install")):
            if done := await self.attempt(lambda: self.host.install_hooks(self.context)):
                self.tell(done)
            await self.check_health()

    def agent_title(self, name: str) -> str:
        return self.host.agents.get(name, name)

    async def open_turn(self, id: str, part: str = "") -> None:
        """`part` is the path of one of its files, or the key of one of its writes."""
        with self.reporting():
            if turn := await asyncio.to_thread(Turns(self.context).get, id):
                await self.switch_mode("turns")
                cast("TurnsScreen", self.screen_stack[0]).show_turn(turn, part)
            else:
                self.tell("Its turn is no longer kept. See undo.keep_days and undo.max_mb.")

    async def compose_note(self, session_id: str, agent: str, start: str = "") -> None:
        def send(text: str) -> None:
            self.tell(tell.send(self.context, session_id, text))

        hint = "It counts as your own words. ctrl+j starts a new line."
        question = Question(f"Tell {self.agent_title(agent)}", hint, Draft(session_id), start=start)
        await self.push_screen(Composer(question, send))

    def look_for_news(self) -> None:
        self._news.request()

    def reload_settings(self) -> None:
        """Apply any change to the settings or to the theme files."""
        before = self.context
        self.context = open_context(before.env, self.project)
        if self.context.config is not before.config:
            self._apply_settings()
            for screen in self.open_screens:
                screen.settings_changed()
            self.run_worker(self.check_health())
        elif not self.themes.update(self.context):
            return
        self._refresh_bars()

    async def check_health(self) -> None:
        context = self.context

        def look() -> tuple[HookStatus, Health, list[str]]:
            hooks = self.host.hook_status(context)
            return hooks, assess(context, hooks), self.host.describe_evaluator(context)

        found = await asyncio.to_thread(look)
        is_current = context.config is self.context.config
        if is_current and found != (self.hooks, self.health, self.evaluator):
            self.hooks, self.health, self.evaluator = found
            self._refresh_bars()
            self._tick_screen()

    def action_step_tab(self, step: int) -> None:
        self.switch_mode(TABS[(TABS.index(self.current_mode) + step) % len(TABS)])

    def action_help(self) -> None:
        if isinstance(self.screen, DashboardScreen):
            self.push_screen(help_page(self.screen))

    def action_status(self) -> None:
        if isinstance(self.screen, DashboardScreen):
            self.push_screen(status_page(self))

    def save_for_user(self, key: str, value: str | bool) -> None:
        with self.reporting():
            change = save_setting(self.context.env, self.project, key, value, "user")
            self.reload_settings()
            if change.overridden_by:
                self.tell(f"Saved, but {change.overridden_by} overrides it.", "warning")

    def _apply_settings(self) -> None:
        self.keys = KeyMap(self, self.context.settings.dashboard.keys)
        self.set_keymap(self.keys.remapped)
        self.themes.update(self.context)
        self._desktop_problem = ""

    async def _keep_time(self) -> None:
        while True:
            await self.check_health()
            for _ in range(HEALTH_SECONDS):
                await asyncio.sleep(1)
                self.reload_settings()
                self.look_for_news()

    async def _take_news(self) -> None:
        await asyncio.to_thread(self.activity.refresh, self.context)
        if self._flags_shown != len(self.activity.flags):
            self._refresh_bars()
        self._tick_screen()
        await asyncio.sleep(NEWS_SECONDS)

    def _tick_screen(self) -> None:
        for screen in self.open_screens:
            if screen.is_current:
                screen.call_later(screen.tick)

    def _spool_changed(self, arrivals: Sequence[Hold]) -> None:
        self.title = f"({self.feed.waiting}) Compass" if self.feed.waiting else "Compass"
        self._refresh_bars()
        for screen in self.open_screens:
            screen.spool_changed()
        settings = self.context.settings.dashboard
        if arrivals and settings.bell:
            self.bell()
        if arrivals and settings.desktop_notifications:
            self.run_worker(self._notify_desktop(arrivals[0]))

    async def _notify_desktop(self, hold: Hold) -> None:
        try:
            await notify_desktop("Compass is holding a write", hold.title, self.context.env)
        except CompassError as error:
            self._desktop_problem = str(error)
            self._refresh_bars()

    def _refresh_bars(self) -> None:
        self._flags_shown = len(self.activity.flags)
        for screen in self.open_screens:
            screen.refresh_bars()
