"""What the inbox shows while no write is selected."""

from collections.abc import Iterator
from datetime import date

from compass.base.text import counted
from compass.context import Context
from compass.session.health import Health
from compass.store.history.statistics import Statistics, dollars
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.widgets.text import BLANK, Layout, Row, literal

_TEXT_WIDTH = 56
_PAGES = {
    "quiet": ("All quiet", "$text-success", "Nothing is waiting for you."),
    "unhooked": (
        "Compass is not watching yet",
        "$text-warning",
        "Compass holds an agent's writes that don't follow from what you asked, "
        "and shows them here.",
    ),
    "paused": ("Paused", "$text-warning", ""),
    "failing": ("The evaluator is failing", "$text-error", ""),
    "broken": ("The storage is failing", "$text-error", ""),
}


def rest_page(health: Health | None, today: str, evaluator: str, height: int) -> Layout:
    def lay_out(width: int) -> Iterator[Row]:
        if health is None:
            return
        title, style, text = _PAGES[health.state]
        trouble = "" if health.state in ("quiet", "unhooked") else health.details[0]
        parts = [literal(title, f"bold {style}"), literal(text), literal(trouble)]
        rows = []
        # `compass up` has nowhere else to say who pays: Claude Code clears the screen.
        notes = (today, evaluator if health.state == "quiet" else "")
        for part in filter(None, [*parts, *(literal(note, "$text-muted") for note in notes)]):
            lines = part.wrap(min(width, _TEXT_WIDTH))
            rows += [*(Row(line.rstrip().center(width)) for line in lines), BLANK]
        yield from [BLANK] * max(0, (height - len(rows)) // 2)
        yield from rows[:-1]

    return lay_out


def evaluator_in_words(description: list[str], status_key: str) -> str:
    """What is sent comes last, and is too long for this page."""
    return "\n".join([*description[:2], f"Press {status_key} to see what is sent."])


def today_in_words(context: Context, now: float) -> str:
    today = date.fromtimestamp(now)
    try:
        totals = Statistics(context.storage.database).days("live", None, today).get(today)
    except REPORTED_ERRORS:  # the status line reports it
        return ""
    if totals is None or not totals.checks:
        return ""
    checked = f"{counted(totals.checks, 'write')} checked"
    cost = totals.cost(context.settings.evaluator.cost)
    paid = f", {dollars(cost)}" if cost else ""
    return f"Today: {checked}, {totals.holds:,} held, {totals.flags:,} flagged{paid}."
