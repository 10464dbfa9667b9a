"""Past checks in a list and in full, and the user's marks on them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.content import Content

from compass.base.text import counted
from compass.context import Context
from compass.model.verdict import Check, Mark, reason_words, standing, why
from compass.store.history.export import public_id
from compass.store.history.statistics import dollars
from compass.tui.keys import bind
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.turns.patches import Change, ChangePage
from compass.tui.widgets.code import command_content, titled_diff
from compass.tui.widgets.dialogs import Dialog, button, framed
from compass.tui.widgets.panes import ItemList, list_bindings
from compass.tui.widgets.text import BLANK, Row, bullets, column, field, literal, paragraph, rule
from compass.tui.words import (
    CONCERNS,
    RELEASES,
    other_facts,
    project_name,
    resolution_word,
    sample_lines,
    standing_label,
    when,
    written,
)

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

CACHED_CHECKS = 300
LISTED_PATHS = 8
CHECK_BINDINGS = [
    bind("mark_right", "r", "mark('right')", "Mark the verdict right", "Right"),
    bind("mark_wrong", "w", "mark('wrong')", "Mark the verdict wrong", "Wrong"),
    bind("check_turn", "o", "turn", "Open its turn, to see or undo it", "Turn"),
]


class CheckList(ItemList[int]):
    """It keeps only their ids, and reads the rows that are on screen."""

    BINDINGS = [
        *list_bindings("check", "check"),
        bind("check_open", "enter", "open", "Open the check", "Open"),
    ]

    def __init__(self, line: Callable[[Check, int], Content]) -> None:
        super().__init__("checks", str, self._row_of)
        self._line_of = line
        self._read = lru_cache(CACHED_CHECKS)(lambda id: self.app.history.get(id))

    @property
    def check(self) -> Check | None:
        """The selected one."""
        return None if self.selected is None else self._check(self.selected)

    def start_over(self, ids: Sequence[int], when_empty: str) -> None:
        self.when_empty = when_empty
        self.show(ids)
        self.place_cursor(0)
        self.reread()

    def reread(self) -> None:
        self._read.cache_clear()
        self.refresh()

    def on_item_list_opened(self) -> None:
        if check := self.check:
            self.app.push_screen(CheckDialog(check))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return action != "open" or bool(self.values)

    def _row_of(self, id: int, width: int) -> Content:
        if check := self._check(id):
            return self._line_of(check, width)
        return literal("no longer in the history", "italic $text-muted")

    def _check(self, id: int) -> Check | None:
        try:
            return self._read(id)
        except REPORTED_ERRORS:  # the screen's next poll reports it
            return None


_MARKS: dict[Mark, tuple[str, str]] = {
    "right": ("✓", "bold $text-success"),
    "wrong": ("✗", "bold $text-error"),
}
WIDTH_FOR_PROJECT = 66
WIDTH_FOR_REASON = 74


def mark_label(mark: Mark) -> Content:
    sign, style = _MARKS[mark]
    return literal(f"{sign} {mark}", style)


def check_row(check: Check, width: int, now: float, *, names_agent: bool = False) -> Content:
    verdict, stands = check.verdict, standing(check.verdict)
    score = "" if verdict.score is None or stands == "unchecked" else f" {verdict.score:.2f}"
    left = literal(f"{when(check.at, now)}  ", "$text-muted")
    left += (standing_label(stands) + score).truncate(13, pad=True)
    if names_agent:
        left += column(check.agent, 8, "$text-muted") + " "
    if width - 9 * names_agent >= WIDTH_FOR_PROJECT:
        left += column(project_name(check.project), 10, "$text-muted") + " "
    is_explained = width >= WIDTH_FOR_REASON and stands in ("hold", "skip")
    return with_target(left, check, width, why(verdict) if is_explained else "")


def with_target(left: Content, check: Check, width: int, note: str = "") -> Content:
    """`left`, then what was written, then what became of it or else the note."""
    answer = "undone" if check.undone else resolution_word(check)
    right = literal(answer, "$text-accent") or literal(note, "$text-muted")
    right = right.truncate(26, ellipsis=True)
    if check.mark:
        right += (" " if right else "") + mark_label(check.mark)
    room = width - left.cell_length - right.cell_length - (2 if right else 0)
    return left + column(written(check), room) + ("  " if right else "") + right


def toggle_mark(app: "CompassApp", check: Check, mark: Mark) -> Check:
    """Give the check this mark, or take it off if it has it."""
    marked = replace(check, mark=None if check.mark == mark else mark)
    with app.reporting("The mark was not saved: "):
        app.history.mark(check.id, marked.mark)
        app.look_for_news()
        return marked
    return check


async def open_turn_of(app: "CompassApp", check: Check) -> None:
    if check.turn:
        await app.open_turn(check.turn, check.key)
    else:
        app.tell("No turn was kept for this check.")


class CheckPane(ChangePage, can_focus=True):
    def show_check(self, check: Check | None) -> None:
        if check is None:
            self.open(None, None, lambda _: ())
            return
        app, verdict, held = self.app, check.verdict, None
        ran = verdict.outcome != "hold" or verdict.behind or check.resolution in RELEASES
        with suppress(*REPORTED_ERRORS):  # the inbox reports it
            held = None if ran else app.context.storage.spool.get(check.intervention_id or "")
        change = Change(check.key, is_optional=True) if check.turn and ran else None
        rest = partial(_particulars, app, check, held.diff if held else "")
        self.open(check.id, check, partial(_rows, check), change, after=rest)


def _rows(check: Check, width: int) -> Iterator[Row]:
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


def _particulars(app: "CompassApp", check: Check, proposed: str, width: int) -> Iterator[Row]:
    """`proposed` is the diff of a write that was held and never ran."""
    verdict = check.verdict
    yield from titled_diff("Proposed", proposed, check.target, width)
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


def _other_paths(check: Check) -> str:
    """Those that the target doesn't name, such as the files in a deleted folder."""
    paths = [path for path in check.paths if path not in check.target.split(", ")]
    more = len(paths) - LISTED_PATHS
    return ", ".join(paths[:LISTED_PATHS]) + (f" and {more:,} more" if more > 0 else "")


def _answer(check: Check) -> Content:
    if not check.resolution:
        return Content()
    place = "command line" if check.resolved_by == "cli" else check.resolved_by
    word = literal(resolution_word(check), "$text-accent")
    return word + literal(f" from the {place}" if place else "")


def _figures(check: Check) -> Content:
    score, stddev = check.verdict.score, check.verdict.stddev
    if score is None:
        return Content()
    spread = "" if stddev is None else f"  spread {stddev:.2f}"
    return literal(f"{score:.2f}", "bold") + literal(spread)


def _cost(check: Check, context: Context) -> str:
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
    return " · ".join(parts)


def _sent(sent: str, width: int) -> Iterator[Row]:
    if not sent:
        yield from paragraph(literal("Nothing was sent to a model.", "$text-muted"), width)
        return
    yield rule(literal("Sent to the model ", "bold"), width)
    yield from paragraph(literal(sent), width)


class CheckDialog(Dialog[None]):
    AUTO_FOCUS = "CheckPane"
    BINDINGS = [
        *CHECK_BINDINGS,
        Binding("q,enter", "close", show=False),
    ]

    def __init__(self, check: Check) -> None:
        super().__init__()
        self._check = check

    def compose(self) -> ComposeResult:
        buttons = [
            button(f"{self.app.keys.display(each.id or '', self)} {each.description}", each.action)
            for each in CHECK_BINDINGS
        ]
        buttons.append(button("esc Close", "close"))
        yield framed("Check", CheckPane(), buttons=buttons, is_full=True)

    def on_mount(self) -> None:
        self.query_one(CheckPane).show_check(self._check)

    def action_turn(self) -> None:
        self.action_close()
        self.app.call_later(open_turn_of, self.app, self._check)

    def action_mark(self, mark: Mark) -> None:
        self._check = toggle_mark(self.app, self._check, mark)
        self.query_one(CheckPane).show_check(self._check)
