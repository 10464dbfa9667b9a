"""One guard: its line in the list, its page, and its level."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from textual.content import Content

from compass.base.text import one_line
from compass.config.edit import Scope, save_setting
from compass.config.schema import Strictness
from compass.context import Context
from compass.guards.definition.loading import rulebook
from compass.guards.definition.rulebook import level_of
from compass.guards.manual import GuardStatus, trigger_of
from compass.guards.results import CheckReport, Firing
from compass.model.workspace import Workspace
from compass.tui.widgets.text import (
    BLANK,
    LABEL_WIDTH,
    Row,
    column,
    field,
    hanging,
    literal,
    paragraph,
)
from compass.tui.words import ago

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

_LEVEL_STYLES = {"warn": "$text-muted", "ask": "$text-warning", "block": "$text-error"}
_STATE_STYLES = {
    "failing": "$text-error",
    "needs": "$text-warning",
    "passing": "$text-success",
    "satisfied": "$text-success",
}
_RESULT_STYLES = {"OK": "$text-success", "WARN": "$text-warning", "FAIL": "$text-error"}
_OUTCOME_STYLES = {
    "passed": "$text-success",
    "denied": "$text-error",
    "failed": "$text-error",
    "error": "$text-error",
}


def guard_line(status: GuardStatus) -> Content:
    level, state = status.setting.level, one_line(status.state)
    style = _STATE_STYLES.get(state.partition(":")[0], "$text-muted")
    name = column(status.guard.id, 18)
    return name + literal(f" {level:6}", _LEVEL_STYLES[level]) + literal(state, style)


def faults(context: Context) -> list[str]:
    """Why some guards are not running."""
    book = rulebook(context.config)
    lines = [*book.problems, *(f"Waits for `compass trust`: {line}" for line in book.withheld)]
    project, home = context.workspace.project, context.workspace.home
    return [line.replace(f"{project}/", "").replace(f"{home}/", "~/") for line in lines]


def save_level(app: "CompassApp", project: str, status: GuardStatus, level: Strictness) -> None:
    guard = status.guard
    if status.setting.overrides_files:
        app.tell(f"{status.setting.source} sets this guard's level.", "warning")
        return
    scope: Scope = "project" if guard.in_project else "user"
    change = save_setting(app.context.env, project, f"guards.{guard.id}.level", level, scope)
    app.reload_settings()
    context = app.context.in_project(project)
    saved = f"Saved in {context.workspace.shorten(str(change.path))}"
    now = level_of(rulebook(context.config).guards.get(guard.id, guard), context)
    if now.level == level:
        app.tell(f"{guard.id} is at {level}. {saved}.")
    else:
        source = context.workspace.shorten(now.source)
        app.tell(f"{saved}, but {source} keeps it at {now.level}.", "warning")


def guard_rows(status: GuardStatus, workspace: Workspace, now: float, width: int) -> Iterator[Row]:
    """What is going on comes first, and how the guard is set up last."""
    guard = status.guard
    if guard.definition.description:
        yield from paragraph(literal(guard.definition.description, "bold"), width)
    yield from field("Idle", width, status.idle)
    yield from field("Needs", width, *(literal(need, "$text-warning") for need in status.waiting))
    if status.report:
        yield from _report_rows(status.report, now, width)
    yield from field("Notes", width, *status.notes)
    yield from _firing_rows(status.firings, now, width)
    yield BLANK
    yield from field("Fires", width, trigger_of(guard))
    level = f"{status.setting.level}, from {workspace.shorten(status.setting.source)}"
    if not guard.definition.can_enforce and status.setting.level != "warn":
        level += ", but only a call or a stop can be held, so it just reports"
    yield from field("Level", width, level)
    yield from field(
        "Kind", width, f"{guard.definition.kind}, from {workspace.shorten(guard.source)}"
    )


def _report_rows(report: CheckReport, now: float, width: int) -> Iterator[Row]:
    age = ago(now - report.at)
    yield from field("Checked", width, "just now" if age == "now" else f"{age} ago")
    for result in report.results:
        label = literal(result.status.ljust(LABEL_WIDTH), _RESULT_STYLES[result.status])
        yield from hanging(label, literal(result.heading.partition(" ")[2]), width)
        yield from field("", width, *(literal(fault, "$text-muted") for fault in result.faults))
        yield from field("Suggest", width, literal(result.suggestion, "$text-accent"))


def _firing_rows(firings: Iterable[Firing], now: float, width: int) -> Iterator[Row]:
    """The latest is shown whole, and the rest take a line each."""
    lines = [
        literal(f"{ago(now - firing.at):>3} ", "$text-muted")
        + literal(f"{firing.outcome} ", _OUTCOME_STYLES.get(firing.outcome, "$text-warning"))
        + literal(one_line(firing.reason) if index else firing.reason)
        for index, firing in enumerate(firings)
    ]
    latest, *rest = lines or [literal("never in this project", "$text-muted")]
    room = max(width - LABEL_WIDTH, 8)
    return field("Fired", width, latest, *(line.truncate(room, ellipsis=True) for line in rest))
