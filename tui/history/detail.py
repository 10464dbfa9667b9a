"""One past check in full, and the user's mark on it."""

import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.widgets import Button

from compass.base.text import counted
from compass.model.record import Mark, Record
from compass.store.history.export import public_id
from compass.store.history.table import History
from compass.tui.errors import REPORTED_ERRORS
from compass.tui.history.words import mark_label, outcome_label, resolution_word
from compass.tui.widgets.code import command_content
from compass.tui.widgets.dialogs import Dialog
from compass.tui.widgets.literal import literal
from compass.tui.widgets.text_pane import BLANK, Row, TextPane, hanging, paragraph
from compass.tui.words import CONCERNS, other_facts, sample_lines, why

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

LABEL_WIDTH = 9
MARK_BINDINGS: list[BindingType] = [
    Binding("r", "mark('right')", "Right", tooltip="Mark the verdict right", id="mark_right"),
    Binding("w", "mark('wrong')", "Wrong", tooltip="Mark the verdict wrong", id="mark_wrong"),
]


def toggle_mark(app: "CompassApp", check: Record, mark: Mark) -> Record:
    """Give the check this mark, or take it off if it has it."""
    marked = replace(check, mark=None if check.mark == mark else mark)
    try:
        History(app.context.storage.database).mark(check.id, marked.mark)
    except REPORTED_ERRORS as error:
        app.tell(f"The mark was not saved: {error}", "error")
        return check
    return marked


def detail_rows(check: Record, width: int) -> Iterator[Row]:
    verdict = check.verdict

    def field(label: str, *entries: Content) -> Iterator[Row]:
        for entry in filter(None, entries):
            yield from hanging(literal(label.ljust(LABEL_WIDTH), "$text-muted"), entry, width)
            label = ""

    concern = CONCERNS[verdict.concern] if verdict.outcome == "hold" else ""
    grounds = "".join(f" · {part}" for part in (concern, why(verdict)) if part)
    headline = outcome_label(verdict.outcome).stylize("bold") + literal(grounds, "$text-muted")
    yield from paragraph(headline, width)
    yield from field("Answer", _answer(check))
    yield from field("Marked", mark_label(check.mark) if check.mark else Content())
    yield from field("You", literal(check.request, "bold"))
    yield from field("Write", literal(f"{check.operation or check.tool_name} {check.target}"))
    yield from field("Command", command_content(check.command) if check.command else Content())
    yield from field("Score", _figures(check))
    yield from field("Why", literal(verdict.rationale))
    yield from field("Meant?", *_bulleted(verdict.readings))
    yield from field("Evidence", *_bulleted(other_facts(verdict)))
    yield from field("Samples", *map(literal, sample_lines(verdict)))
    yield BLANK
    yield from field("Time", literal(time.strftime("%a %d %b %Y %X", time.localtime(check.at))))
    yield from field("Judge", _cost(check))
    yield from field("Project", literal(check.project))
    yield from field("Session", literal(check.session_id))
    yield from field("Call", literal(f"{check.tool_name} {check.tool_use_id}"))
    yield from field("Id", literal(public_id(check)))
    yield BLANK
    yield from _sent(verdict.sent, width)


def _answer(check: Record) -> Content:
    if not check.resolution:
        return Content()
    place = "command line" if check.resolved_by == "cli" else check.resolved_by
    word = literal(resolution_word(check), "$text-accent")
    return word + literal(f" from the {place}" if place else "")


def _figures(check: Record) -> Content:
    score, stddev = check.verdict.score, check.verdict.stddev
    if score is None:
        return Content()
    spread = "" if stddev is None else f"  stddev {stddev:.2f}"
    return literal(f"{score:.2f}", "bold") + literal(spread)


def _bulleted(entries: Iterable[str]) -> Iterator[Content]:
    return (literal("• ", "$text-muted") + literal(entry) for entry in entries)


def _cost(check: Record) -> Content:
    verdict = check.verdict
    parts = [verdict.backend or "a rule"]
    if check.latency_ms:
        parts.append(f"{check.latency_ms:,.0f} ms")
    if verdict.tokens:
        parts.append(counted(verdict.tokens, "token"))
    if verdict.spared:
        parts.append(f"model spared by {verdict.spared}")
    return literal(" · ".join(parts))


def _sent(sent: str, width: int) -> Iterator[Row]:
    if not sent:
        yield from paragraph(literal("Nothing was sent to a model.", "$text-muted"), width)
        return
    title = literal("Sent to the model ", "bold")
    yield Row(title + literal("─" * (width - title.cell_length), "$border-blurred"))
    yield from paragraph(literal(sent), width)


class CheckDialog(Dialog[None]):
    AUTO_FOCUS = "TextPane"
    BINDINGS: ClassVar[list[BindingType]] = [
        *MARK_BINDINGS,
        Binding("q,enter", "close", show=False),
    ]

    def __init__(self, dashboard: "CompassApp", check: Record) -> None:
        super().__init__()
        self._dashboard = dashboard
        self._check = check

    def compose(self) -> ComposeResult:
        key = partial(self._dashboard.keys.display, node=self)
        with Vertical(classes="dialog -full") as box:
            box.border_title = "Check"
            yield TextPane(partial(detail_rows, self._check))
            with HorizontalGroup(classes="buttons"):
                for mark in ("right", "wrong"):
                    label = literal(f"{key(f'mark_{mark}')} {mark.capitalize()}")
                    yield Button(label, id=mark, compact=True, action=f"screen.mark('{mark}')")
                yield Button("esc Close", id="close", compact=True, action="screen.close")

    def action_mark(self, mark: Mark) -> None:
        self._check = toggle_mark(self._dashboard, self._check, mark)
        self.query_one(TextPane).show(partial(detail_rows, self._check))
