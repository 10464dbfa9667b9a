"""Holds and flags per day, the share overridden, latency and cost."""

import math
from collections.abc import Iterator, Mapping
from datetime import date

from textual.content import Content
from textual.widget import Widget

from compass.base.text import counted
from compass.config.schema import EvaluatorSettings
from compass.store.history.statistics import Totals, dollars
from compass.tui.widgets.dialogs import Reader
from compass.tui.widgets.text import BLANK, Row, hanging, literal, spread

Days = Mapping[date, Totals]

SPARK_DAYS = 14
WIDTH_FOR_LATENCY = 70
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


def cost_of(totals: Totals, prices: EvaluatorSettings) -> str:
    return dollars(totals.cost(prices.cost))


class Summary(Widget):
    """The last two weeks, or all of a replay, in two lines. A click opens the whole table."""

    ALLOW_SELECT = False

    def __init__(self) -> None:
        super().__init__()
        self._bars = [Totals()] * SPARK_DAYS
        self._span = SPARK_DAYS
        self._cost = ""

    def show(self, days: Days, today: date | None, prices: EvaluatorSettings) -> None:
        """Without `today`, it covers all the days."""
        last = today or max(days, default=date.max)
        self._span = SPARK_DAYS if today else (last - min(days, default=last)).days + 1
        self._bars = [Totals()] * SPARK_DAYS
        for day, totals in days.items():
            if 0 <= (back := (last - day).days) < self._span:
                self._bars[-1 - back * SPARK_DAYS // max(self._span, SPARK_DAYS)] += totals
        self._cost = cost_of(sum(self._bars, Totals()), prices)
        self.refresh()

    def render(self) -> Content:
        total, width = sum(self._bars, Totals()), self.size.width
        most = max(bar.holds for bar in self._bars) or 1
        sparks = "".join(_SPARKS[math.ceil(8 * bar.holds / most)] for bar in self._bars)
        holds = literal(f"{sparks} ", "$text-warning")
        holds += _figure(brief(total.holds), f"held in {counted(self._span, 'day')}")
        overridden = _figure(percent(total.share_overridden), "overridden")
        figures = [
            _figure(brief(total.checks), "checks"),
            _figure(brief(total.flags), "flagged"),
            *[_figure(duration(total.mean_local_ms), "local")] * bool(total.mean_local_ms),
            *[_figure(duration(total.mean_model_ms), "model")] * bool(total.model_checks),
        ]
        cost = literal(self._cost, "bold")
        if self.size.height == 1:
            return _as_many_as_fit([holds, overridden, *figures], cost, width)
        return spread(holds, overridden, width) + "\n" + _as_many_as_fit(figures, cost, width)

    async def on_click(self) -> None:
        await self.screen.run_action("statistics")


class StatisticsPage(Reader):
    """A click on a day closes the page and sets `chosen`."""

    def __init__(self, title: str, days: Days, prices: EvaluatorSettings) -> None:
        super().__init__(title, self._rows)
        self._prices = prices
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
        heading = _cells(width, "Holds", "Flags", "Checks", "Overrid.", "Latency", "Cost")
        room = width - len(heading) - 11
        yield Row(literal(f"{'Day':<{11 + room}}{heading}", "bold"))
        most = max(totals.holds for totals in self._days.values()) or 1
        for day, totals in reversed(list(self._days.items())):
            figures = _cells(
                width,
                f"{totals.holds:,}",
                brief(totals.flags),
                brief(totals.checks),
                percent(totals.share_overridden),
                duration(totals.latency_ms / totals.checks),
                cost_of(totals, self._prices),
            )
            bar = literal(_bar(totals.holds / most, room), "$text-warning")
            yield Row(literal(f"{day:%a %e %b} ") + bar + figures, f"screen.choose('{day}')")

    def _overall(self) -> dict[str, str]:
        total, days = sum(self._days.values(), Totals()), len(self._days)
        answered = f"{total.overridden:,} of {counted(total.answered, 'answered hold')}"
        latency = f"{duration(total.mean_local_ms)} local, {duration(total.mean_model_ms)} model"
        prices, asked = self._prices, counted(total.model_checks + total.behind, "model check")
        behind = f", {total.behind:,} of them behind the agent" if total.behind else ""
        return {
            "Checks": f"{total.checks:,} on {counted(days, 'day')}",
            "Holds": f"{total.holds:,}: {total.holds / total.checks:.1%} of checks, "
            f"{total.holds / days:,.1f} a day",
            "Flags": f"{total.flags:,}: {total.flags / total.checks:.1%} of checks",
            "Overridden": f"{percent(total.share_overridden)}: {answered}",
            "Latency": f"{latency}, on average",
            "Tokens": f"{total.tokens:,} in {asked}{behind}",
            "Cost": f"{cost_of(total, prices)}, at ${prices.input_price:g} and "
            f"${prices.output_price:g} for a million tokens in and out",
        }


def _figure(value: str, unit: str) -> Content:
    return Content.assemble((value, "bold"), (f" {unit}", "$text-muted"))


def _as_many_as_fit(parts: list[Content], right: Content, width: int) -> Content:
    gap = Content("  ")
    while len(parts) > 1 and gap.join([*parts, right]).cell_length > width:
        parts = parts[:-1]
    return spread(gap.join(parts), right, width)


def _cells(
    width: int, holds: str, flags: str, checks: str, overridden: str, latency: str, cost: str
) -> str:
    latency = f"{latency:>8}" if width >= WIDTH_FOR_LATENCY else ""
    return f"{holds:>6}{flags:>6}{checks:>7}{overridden:>9}{latency}{cost:>9}"


def _bar(share: float, width: int) -> str:
    whole, eighths = divmod(math.ceil(share * max(width, 0) * 8), 8)
    return ("█" * whole + _EIGHTHS[eighths].strip()).ljust(width)
