"""All about one guard."""

from collections.abc import Iterable, Iterator

from textual.content import Content

from compass.base.text import one_line
from compass.guards.event import Firing
from compass.guards.kinds.results import CheckReport
from compass.guards.status import GuardStatus, trigger_of
from compass.model.workspace import Workspace
from compass.tui.widgets.text import BLANK, Row, hanging, literal, paragraph
from compass.tui.words import ago

_RESULT_STYLES = {"OK": "$text-success", "WARN": "$text-warning", "FAIL": "$text-error"}
_OUTCOME_STYLES = {
    "passed": "$text-success",
    "denied": "$text-error",
    "failed": "$text-error",
    "error": "$text-error",
}
_LABEL_WIDTH = 8


def detail_rows(status: GuardStatus, workspace: Workspace, now: float, width: int) -> Iterator[Row]:
    """What is going on comes first, and how the guard is set up last."""
    guard = status.guard
    if guard.rule.description:
        yield from paragraph(literal(guard.rule.description, "bold"), width)
    if status.idle:
        yield from _labelled("Idle", [status.idle], width)
    yield from _labelled("Needs", status.waiting, width, "$text-warning")
    if status.report:
        yield from _report_rows(status.report, now, width)
    yield from _labelled("Notes", status.notes, width)
    yield from _firing_rows(status.firings, now, width)
    yield BLANK
    yield from _labelled("Fires", [trigger_of(guard)], width)
    level = f"{status.setting.level}, from {workspace.shorten(status.setting.source)}"
    if not guard.rule.can_enforce and status.setting.level != "warn":
        level += ", but only a call or a stop can be held, so it just reports"
    yield from _labelled("Level", [level], width)
    yield from _labelled(
        "Kind", [f"{guard.rule.kind}, from {workspace.shorten(guard.source)}"], width
    )


def _labelled(label: str, lines: Iterable[str], width: int, style: str = "") -> Iterator[Row]:
    for line in lines:
        yield from hanging(_label(label), literal(line, style), width)
        label = ""


def _label(text: str, style: str = "$text-muted") -> Content:
    return literal(text.ljust(_LABEL_WIDTH), style)


def _report_rows(report: CheckReport, now: float, width: int) -> Iterator[Row]:
    age = ago(now - report.at)
    yield from _labelled("Checked", ["just now" if age == "now" else f"{age} ago"], width)
    for result in report.results:
        label = _label(result.status, _RESULT_STYLES[result.status])
        yield from hanging(label, literal(result.heading.partition(" ")[2]), width)
        yield from _labelled("", result.faults, width, "$text-muted")
        if result.suggestion:
            yield from _labelled("Suggest", [result.suggestion], width, "$text-accent")


def _firing_rows(firings: Iterable[Firing], now: float, width: int) -> Iterator[Row]:
    label = "Fired"
    for firing in firings:
        style = _OUTCOME_STYLES.get(firing.outcome, "$text-warning")
        line = Content.assemble(
            literal(f"{ago(now - firing.at):>3} ", "$text-muted"),
            literal(f"{firing.outcome} ", style),
            literal(firing.reason if label else one_line(firing.reason)),
        )
        # The latest is shown whole, and the rest take a line each.
        shown = line if label else line.truncate(max(width - _LABEL_WIDTH, 8), ellipsis=True)
        yield from hanging(_label(label), shown, width)
        label = ""
    if label:
        yield from _labelled(label, ["never in this project"], width, "$text-muted")
