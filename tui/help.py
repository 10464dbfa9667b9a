"""The help and status pages, and what the command palette offers."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from textual.app import SystemCommand
from textual.binding import Binding
from textual.command import DiscoveryHit, Hit, Hits, Provider
from textual.content import Content
from textual.dom import DOMNode

from compass import __version__
from compass.base.text import one_line
from compass.session.health import summary
from compass.tui.screen import DashboardScreen
from compass.tui.widgets.dialogs import Reader
from compass.tui.widgets.text import BLANK, Row, fact_rows, hanging, literal, paragraph, spread

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

_REMAPPING = (
    "To change a key, give the name on its right a new one:\n"
    "compass config set dashboard.keys.proceed y"
)


def help_page(screen: DashboardScreen) -> Reader:
    app = screen.app
    focused = screen.focused.ancestors_with_self if screen.focused else []
    nodes = dict.fromkeys([screen, *(node for node in focused if node is not app)])
    own = [binding for node in nodes for binding in app.keys.bindings_of(node)]

    key_width = max(len(app.keys.display_all(b)) for b in [*own, *app.keys.bindings_of(app)])
    key_width = min(key_width, 10)

    def key_rows(bindings: Iterable[Binding], width: int) -> Iterator[Row]:
        for binding in filter(lambda binding: binding.tooltip or binding.description, bindings):
            keys = literal(
                app.keys.display_all(binding).ljust(key_width) + " ", "bold $text-primary"
            )
            name = literal(binding.id or "", "$text-muted")
            text = literal(binding.tooltip or binding.description)
            first, *rest = hanging(keys, text, width - name.cell_length - 1)
            yield Row(spread(first.content, name, width))
            yield from rest

    def lay_out(width: int) -> Iterator[Row]:
        yield Row(literal(app.current_mode.capitalize(), "bold"))
        yield from key_rows(own, width)
        yield from (BLANK, Row(literal("Everywhere", "bold")))
        yield from key_rows(app.keys.bindings_of(app), width)
        for text in (screen.HELP.strip(), _REMAPPING):
            if text:
                yield BLANK
                yield from paragraph(literal(text), width)

    return Reader("Help", lay_out)


def status_page(app: "CompassApp") -> Reader:
    context = app.context
    problems = app.problems
    waiting = [hold for hold in app.feed.holds.values() if hold.awaits_answer]
    facts = {
        "Status": summary(app.health, waiting) if app.health else "starting",
        "Strictness": context.settings.strictness,
        "Evaluator": "\n".join(app.evaluator).removeprefix("Evaluator: "),
        "Project": context.workspace.project,
        "Storage": context.workspace.shorten(str(context.config.storage_path)),
        "Version": __version__,
    }

    def lay_out(width: int) -> Iterator[Row]:
        for problem in problems:
            yield from hanging(Content.styled("! ", "bold $text-warning"), literal(problem), width)
            yield BLANK
        yield from fact_rows(facts, width)

    return Reader("Status", lay_out)


class Commands(Provider):
    app: "CompassApp"  # type: ignore[assignment]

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
        app, screen = self.app, self.screen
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
        app = self.app
        usable = {(a.node, a.binding.id) for a in self.screen.active_bindings.values() if a.enabled}
        for binding in app.keys.bindings_of(node):
            if (node, binding.id) in usable and binding.id not in (None, "commands", "help"):
                run = partial(app.run_action, binding.action, node)
                title = binding.tooltip or binding.description
                yield SystemCommand(title, app.keys.display_all(binding), run)


def _line(command: SystemCommand) -> Content:
    return literal(one_line(command.title)) + literal(f"  {command.help}", "not bold $text-muted")
