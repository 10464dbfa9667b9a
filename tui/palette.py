"""What the command palette offers."""

from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, cast

from textual.app import SystemCommand
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.dom import DOMNode

from compass.base.text import one_line
from compass.tui.screen import DashboardScreen
from compass.tui.widgets.literal import literal

if TYPE_CHECKING:
    from compass.tui.app import CompassApp


class Commands(Provider):
    async def discover(self) -> Hits:
        for command in self._commands():
            if command.discover:
                yield DiscoveryHit(_line(command), command.callback, text=command.title)

    async def search(self, query: str) -> Hits:
        matcher = self.matcher(query)
        for command in self._commands():
            if score := matcher.match(command.title):
                yield Hit(score, _line(command), command.callback, text=command.title)

    def _commands(self) -> Iterator[SystemCommand]:
        app, screen = cast("CompassApp", self.app), self.screen
        # Help comes first, so that Enter in a palette opened by mistake changes nothing.
        yield SystemCommand("Help", app.keys.display("help"), app.action_help)
        yield from self._keys_of(screen)
        if isinstance(screen, DashboardScreen):
            yield from screen.commands()
        yield from self._keys_of(app)
        enabled = app.context.settings.enabled
        switch = partial(app.save_for_user, "enabled", not enabled)
        yield SystemCommand(f"{'Pause' if enabled else 'Resume'} the gate everywhere", "", switch)
        for name in sorted(app.themes.names, key=lambda name: not name.startswith("compass-")):
            choose = partial(app.save_for_user, "dashboard.theme", name)
            yield SystemCommand(f"Theme: {name}", "in use" if name == app.theme else "", choose)

    def _keys_of(self, node: DOMNode) -> Iterator[SystemCommand]:
        app = cast("CompassApp", self.app)
        usable = {(a.node, a.binding.id) for a in self.screen.active_bindings.values() if a.enabled}
        for binding in app.keys.bindings_of(node):
            if (node, binding.id) in usable and binding.id not in (None, "commands", "help"):
                run = partial(app.run_action, binding.action, node)
                title = binding.tooltip or binding.description
                yield SystemCommand(title, app.keys.display_all(binding), run)


def _line(command: SystemCommand) -> Content:
    return literal(one_line(command.title)) + literal(f"  {command.help}", "not bold $text-muted")
