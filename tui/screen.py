"""What every screen of the dashboard is built on."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult, SystemCommand
from textual.containers import Container
from textual.screen import Screen

from compass.tui.timers import SureTimers
from compass.tui.widgets.bars import Bar, KeyBar, Notices, TopBar
from compass.tui.widgets.dialogs import Choice, Picker

if TYPE_CHECKING:
    from compass.tui.app import CompassApp


class DashboardScreen(SureTimers, Screen[None]):
    app: "CompassApp"
    HELP: ClassVar[str] = ""  # plain text, shown above the screen's keys
    _usable: object = None

    def compose(self) -> ComposeResult:
        yield TopBar()
        with Container(id="body"):
            yield from self.compose_body()
        yield Notices()
        yield KeyBar()

    def compose_body(self) -> ComposeResult:
        raise NotImplementedError

    def commands(self) -> Iterable[SystemCommand]:
        """For the palette, which lists the screen's remappable keys by itself."""
        return ()

    def tick(self) -> None:
        """Runs when the screen is shown, and while it is: each second, and on any hook's news."""

    def settings_changed(self) -> None:
        """Runs on every screen that has been opened, shown or not."""
        self.tick()

    def spool_changed(self) -> None:
        """Runs on each of them too, when a held write arrives or changes."""

    def key_for(self, binding_id: str) -> str:
        return self.app.keys.display(binding_id, self)

    def pick_agent(self, current: str | None, apply: Callable[[str | None], None]) -> None:
        """`apply` gets the agent's name, or None for any."""
        titles = {"": "Any agent", **self.app.host.agents}
        choices = [Choice(title, name) for name, title in titles.items()]

        def picked(name: str | None) -> None:
            if name is not None:
                apply(name or None)

        self.app.push_screen(Picker("Agent", choices, current or ""), picked)

    def on_mount(self) -> None:
        self.app.open_screens.append(self)
        self.refresh_bars()

    def on_unmount(self) -> None:
        self.app.open_screens.remove(self)

    def on_screen_resume(self) -> None:
        self.call_later(self.tick)

    def refresh_keys(self, usable: object) -> None:
        """Redraw the key bar, unless `usable` is as it was: a screen offers it every second."""
        if usable != self._usable:
            self._usable = usable
            self.refresh_bindings()

    def refresh_bars(self) -> None:
        self.query(Notices).set(display=bool(self.app.problems))
        self.query(Bar).refresh()
