"""One past check in full, and the user's mark on it."""

import asyncio
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, cast

from textual import work
from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import HorizontalGroup, Vertical
from textual.content import Content
from textual.widgets import Button

from compass.base.text import counted
from compass.context import Context
from compass.model.reasons import reason_words, standing, why
from compass.model.record import Mark, Record
from compass.store.history.export import public_id
from compass.store.history.statistics import dollars
from compass.store.history.table import History
from compass.tui.history.checks import mark_label
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.turns.patches import Change, Patch, patch_rows, read_patch
from compass.tui.widgets.code import command_content, diff_rows, diff_size
from compass.tui.widgets.dialogs import Dialog
from compass.tui.widgets.panes import TextPane
from compass.tui.widgets.text import BLANK, Row, bullets, field, label, literal, paragraph, rule
from compass.tui.words import (
    CONCERNS,
    other_facts,
    resolution_word,
    sample_lines,
    standing_label,
    written,
)

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

LISTED_PATHS = 8
CHECK_BINDINGS: list[BindingType] = [
    Binding("r", "mark('right')", "Right", tooltip="Mark the verdict right", id="mark_right"),
    Binding("w", "mark('wrong')", "Wrong", tooltip="Mark the verdict wrong", id="mark_wrong"),
    Binding("o", "turn", "Turn", tooltip="Open its turn, to see or undo it", id="check_turn"),
]


def toggle_mark(app: "CompassApp", check: Record, mark: Mark) -> Record:
    """Give the check this mark, or take it off if it has it."""
    marked = replace(check, mark=None if check.mark == mark else mark)
    try:
        History(app.context.storage.database).mark(check.id, marked.mark)
    except REPORTED_ERRORS as error:
        app.tell(f"The mark was not saved: {error}", "error")
        return check
    app.look_for_news()
    return marked


async def open_turn_of(app: "CompassApp", check: Record) -> None:
    if check.turn:
        await app.open_turn(check.turn, check.key)
    else:
        app.tell("No turn was kept for this check.")


@dataclass(frozen=True, slots=True)
class _Change:
    made: Patch = Patch()  # noqa: RUF009
    proposed: str = ""  # the diff of a write that was held and never ran


def _read_change(context: Context, check: Record) -> _Change:
    if check.turn and (patch := read_patch(context, Change(check.key))).files:
        return _Change(replace(patch, problem=""))
    try:
        hold = context.storage.spool.get(check.intervention_id or "")
    except REPORTED_ERRORS:  # the inbox reports it
        hold = None
    return _Change(proposed=hold.diff if hold else "")


class CheckPane(TextPane):
    """The check shows at once, and its diff as soon as that is read."""

    _check: Record | None = None
    _change = _Change()

    def show_check(self, check: Record | None) -> None:
        before, self._check = self._check, check
        is_same = bool(check and before and check.id == before.id)
        if not is_same:
            self._change = _Change()
        if check != before:
            self._draw(from_top=not is_same)
        if check and self._change == _Change() and (check.turn or check.intervention_id):
            self._read(check)

    @work(exclusive=True)
    async def _read(self, check: Record) -> None:
        change = await asyncio.to_thread(_read_change, cast("CompassApp", self.app).context, check)
        if check is self._check and change != self._change:
            self._change = change
            self._draw(from_top=False)

    def _draw(self, *, from_top: bool) -> None:
        app, check = cast("CompassApp", self.app), self._check
        layout = partial(_rows, app, check, self._change) if check else lambda _: ()
        self.show(layout, from_top=from_top)


def _rows(app: "CompassApp", check: Record, change: _Change, width: int) -> Iterator[Row]:
    verdict, stands = check.verdict, standing(check.verdict)
    concern = CONCERNS[verdict.concern] if stands in ("hold", "flag") else ""
    grounds = "".join(f" · {part}" for part in (concern, why(verdict)) if part)
    headline = standing_label(stands).stylize("bold") + literal(grounds, "$text-muted")
    yield from paragraph(headline, width)
    yield from field("Why", width, verdict.rationale)
    yield from field("Answer", width, _answer(check), "undone" if check.undone else "")
    yield from field("Marked", width, mark_label(check.mark) if check.mark else "")
    yield from field("You", width, literal(check.request, "bold"))
    yield from field("Write", width, written(replace(check, command="")))
    yield from field("Command", width, command_content(check.command))
    yield from field("Files", width, _other_paths(check))
    yield from field("Score", width, _figures(check))
    yield from patch_rows(change.made, width)
    if change.proposed:
        yield rule(label("Proposed") + diff_size(change.proposed), width)
        yield from diff_rows(change.proposed, check.target, width)
    yield BLANK
    yield from bullets("Meant?", width, verdict.readings)
    yield from bullets("Evidence", width, other_facts(verdict))
    yield from field("Samples", width, *sample_lines(verdict))
    yield from field("Time", width, time.strftime("%a %d %b %Y %X", time.localtime(check.at)))
    yield from field("Judge", width, _cost(check, app.context))
    yield from field("Agent", width, app.agent_title(check.agent))
    yield from field("Project", width, check.project)
    yield from field("Session", width, check.session_id)
    yield from field("Call", width, f"{check.tool_name} {check.tool_use_id}")
    yield from field("Id", width, public_id(check))
    yield BLANK
    yield from _sent(verdict.sent, width)


def _other_paths(check: Record) -> str:
    """Those that the target doesn't name, such as the files in a deleted folder."""
    paths = [path for path in check.paths if path not in check.target.split(", ")]
    more = len(paths) - LISTED_PATHS
    return ", ".join(paths[:LISTED_PATHS]) + (f" and {more:,} more" if more > 0 else "")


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
    spread = "" if stddev is None else f"  spread {stddev:.2f}"
    return literal(f"{score:.2f}", "bold") + literal(spread)


def _cost(check: Record, context: Context) -> Content:
    verdict = check.verdict
    parts = [verdict.backend or "a rule"]
    if check.latency_ms:
        parts.append(f"{check.latency_ms:,.0f} ms")
    if verdict.tokens:
        cost = verdict.cost_or(context.settings.evaluator.cost)
        parts += [counted(verdict.tokens, "token"), dollars(cost)]
    if verdict.behind:
        parts.append("behind the agent")
    if verdict.spared:
        parts.append(f"no wait for a model: {reason_words(verdict.spared)}")
    return literal(" · ".join(parts))


def _sent(sent: str, width: int) -> Iterator[Row]:
    if not sent:
        yield from paragraph(literal("Nothing was sent to a model.", "$text-muted"), width)
        return
    yield rule(literal("Sent to the model ", "bold"), width)
    yield from paragraph(literal(sent), width)


class CheckDialog(Dialog[None]):
    AUTO_FOCUS = "TextPane"
    BINDINGS: ClassVar[list[BindingType]] = [
        *CHECK_BINDINGS,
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
            yield CheckPane()
            with HorizontalGroup(classes="buttons"):
                for mark in ("right", "wrong"):
                    name = literal(f"{key(f'mark_{mark}')} {mark.capitalize()}")
                    yield Button(name, id=mark, compact=True, action=f"screen.mark('{mark}')")
                if self._check.turn:
                    name = literal(f"{key('check_turn')} Turn")
                    yield Button(name, id="turn", compact=True, action="screen.turn")
                yield Button("esc Close", id="close", compact=True, action="screen.close")

    def on_mount(self) -> None:
        self.query_one(CheckPane).show_check(self._check)

    def action_turn(self) -> None:
        self.action_close()
        self.app.call_later(open_turn_of, self._dashboard, self._check)

    def action_mark(self, mark: Mark) -> None:
        self._check = toggle_mark(self._dashboard, self._check, mark)
        self.query_one(CheckPane).show_check(self._check)
