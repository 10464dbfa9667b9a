"""The help and status pages."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from textual.binding import Binding
from textual.content import Content

from compass import __version__
from compass.session.health import summary
from compass.tui.screen import DashboardScreen
from compass.tui.widgets.dialogs import Reader
from compass.tui.widgets.literal import literal, spread
from compass.tui.widgets.text_pane import BLANK, Row, hanging, paragraph

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

_REMAPPING = (
    "To change a key, give the name on its right a new one:\n"
    "compass config set dashboard.keys.proceed y"
)


def help_page(screen: DashboardScreen) -> Reader:
    app = screen.dashboard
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
        for label, text in facts.items():
            yield from hanging(literal(f"{label:<12}", "$text-muted"), literal(text), width)

    return Reader("Status", lay_out)
