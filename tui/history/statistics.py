"""Holds per day, the share overridden, latency and tokens."""

import math
from collections.abc import Iterator, Mapping
from datetime import date, timedelta

from textual.content import Content
from textual.widget import Widget

from compass.base.text import counted
from compass.store.history.statistics import Totals
from compass.tui.widgets.dialogs import Reader
from compass.tui.widgets.literal import literal, spread
from compass.tui.widgets.text_pane import BLANK, Row, hanging

Days = Mapping[date, Totals]

SPARK_DAYS = 14
_SPARKS = "·▁▂▃▄▅▆▇█"
_EIGHTHS = " ▏▎▍▌▋▊▉"


def brief(number: float) -> str:
    for suffix, size in (("B", 1e9), ("M", 1e6), ("k", 1e3)):
        if number >= size * 0.9995:
            return f"{number / size:.3g}{suffix}"
    return f"{number:.0f}"


def duration(milliseconds: float | None) -> str:
    if not milliseconds:  # a replay measures none
        return "-"
    return f"{milliseconds:.0f} ms" if milliseconds < 999.5 else f"{milliseconds / 1000:.1f} s"


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.0%}"


class Summary(Widget):
    """The last two weeks in two lines. A click opens the whole table."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._days: list[Totals] = []

    def show(self, days: Days, last_day: date) -> None:
        recent = (last_day - timedelta(back) for back in reversed(range(SPARK_DAYS)))
        self._days = [days.get(day, Totals()) for day in recent]
        self.refresh()

    def render(self) -> Content:
        total = sum(self._days, Totals())
        most = max((day.holds for day in self._days), default=0) or 1
        sparks = "".join(_SPARKS[math.ceil(8 * day.holds / most)] for day in self._days)
        holds = Content.assemble(
            (sparks, "$text-warning"),
            " ",
            _figure(brief(total.holds), f"held in {SPARK_DAYS} days"),
        )
        latency = _figure(duration(total.mean_local_ms), "local")
        if total.model_checks:
            latency += Content("  ") + _figure(duration(total.mean_model_ms), "model")
        lines = (
            (holds, _figure(percent(total.share_overridden), "overridden")),
            (
                _figure(brief(total.checks), "checks") + "  " + latency,
                _figure(brief(total.tokens), "tokens"),
            ),
        )
        if self.size.height == 1:
            return Content("   ").join(part for line in lines for part in line)
        return Content("\n").join(spread(*line, self.size.width) for line in lines)

    async def on_click(self) -> None:
        await self.screen.run_action("statistics")


class StatisticsPage(Reader):
    """A click on a day closes the page and sets `chosen`."""

    def __init__(self, title: str, days: Days) -> None:
        super().__init__(title, self._rows)
        self._days = days
        self.chosen: date | None = None

    def action_choose(self, day: str) -> None:
        self.chosen = date.fromisoformat(day)
        self.action_close()

    def _rows(self, width: int) -> Iterator[Row]:
        if not self._days:
            yield Row(literal("No checks yet.", "$text-muted"))
            return
        for label, text in self._overall().items():
            yield from hanging(literal(f"{label:<12}", "$text-muted"), literal(text), width)
        yield BLANK
        heading = _cells("Holds", "Checks", "Overrid.", "Latency", "Tokens")
        room = width - len(heading) - 11
        yield Row(literal(f"{'Day':<{11 + room}}{heading}", "bold"))
        most = max(totals.holds for totals in self._days.values()) or 1
        for day, totals in reversed(list(self._days.items())):
            figures = _cells(
                f"{totals.holds:,}",
                brief(totals.checks),
                percent(totals.share_overridden),
                duration(totals.latency_ms / totals.checks),
                brief(totals.tokens),
            )
            bar = literal(_bar(totals.holds / most, room), "$text-warning")
            yield Row(literal(f"{day:%a %e %b} ") + bar + figures, f"screen.choose('{day}')")

    def _overall(self) -> dict[str, str]:
        total, days = sum(self._days.values(), Totals()), len(self._days)
        answered = f"{total.overridden:,} of {counted(total.answered, 'answered hold')}"
        latency = f"{duration(total.mean_local_ms)} local, {duration(total.mean_model_ms)} model"
        return {
            "Checks": f"{total.checks:,} on {counted(days, 'day')}",
            "Holds": f"{total.holds:,}: {total.holds / total.checks:.1%} of checks, "
            f"{total.holds / days:,.1f} a day",
            "Overridden": f"{percent(total.share_overridden)}: {answered}",
            "Latency": f"{latency}, on average",
            "Tokens": f"{total.tokens:,} in {counted(total.model_checks, 'model check')}",
        }


def _figure(value: str, unit: str) -> Content:
    return Content.assemble((value, "bold"), (f" {unit}", "$text-muted"))


def _cells(holds: str, checks: str, overridden: str, latency: str, tokens: str) -> str:
    return f"{holds:>6}{checks:>7}{overridden:>9}{latency:>8}{tokens:>7}"


def _bar(share: float, width: int) -> str:
    whole, eighths = divmod(math.ceil(share * max(width, 0) * 8), 8)
    return ("█" * whole + _EIGHTHS[eighths].strip()).ljust(width)
