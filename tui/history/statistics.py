"""Holds and flags per day, the share overridden, latency and cost."""

import math
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from textual.content import Content

from compass.base.text import counted, one_line
from compass.config.schema import EvaluatorSettings
from compass.store.history.statistics import Totals, dollars
from compass.tui.widgets.bars import Bar
from compass.tui.widgets.text import BLANK, Row, fact_rows, literal, spread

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


class Summary(Bar):
    """The last two weeks, or all of a replay, in two lines. A click opens the whole table."""

    _bars: Sequence[Totals] = [Totals()]
    _period = _cost = ""

    def show(self, days: Days, today: date | None, prices: EvaluatorSettings, scope: str) -> None:
        """Without `today`, it covers all the days."""
        last = today or max(days, default=date.max)
        span = SPARK_DAYS if today else (last - min(days, default=last)).days + 1
        self._bars = bars = [Totals()] * SPARK_DAYS
        for day, totals in days.items():
            if 0 <= (back := (last - day).days) < span:
                bars[-1 - back * SPARK_DAYS // max(span, SPARK_DAYS)] += totals
        self._period = f"in {counted(span, 'day')}, {one_line(scope)}"
        self._cost = cost_of(sum(bars, Totals()), prices)
        self.refresh()

    def render(self) -> Content:
        total, width = sum(self._bars, Totals()), self.size.width
        most = max(bar.holds for bar in self._bars) or 1
        sparks = "".join(_SPARKS[math.ceil(8 * bar.holds / most)] for bar in self._bars)
        doubts = literal(f"{sparks} ", "$text-warning") + _figure(brief(total.holds), "held, ")
        doubts += _figure(brief(total.flags), f"flagged {self._period}")
        figures = [
            _figure(brief(total.checks), "check" if total.checks == 1 else "checks"),
            _figure(percent(total.share_overridden), "overridden"),
        ]
        if total.model_checks:
            figures.append(_figure(duration(total.mean_model_ms), "model"))
        if total.mean_local_ms:
            figures.append(_figure(duration(total.mean_local_ms), "local"))
        cost = literal(self._cost, "bold")
        if self.size.height == 1:
            return _as_many_as_fit([doubts, *figures], cost, width)
        return doubts.truncate(width, ellipsis=True) + "\n" + _as_many_as_fit(figures, cost, width)

    async def on_click(self) -> None:
        await self.screen.run_action("statistics")


def statistics_rows(days: Days, prices: EvaluatorSettings, width: int) -> Iterator[Row]:
    """A click on a day closes the page with that day."""
    if not days:
        yield Row(literal("No checks yet.", "$text-muted"))
        return
    yield from fact_rows(_overall(sum(days.values(), Totals()), len(days), prices), width)
    yield BLANK
    heading = _cells(width, "Holds", "Flags", "Checks", "Overrid.", "Latency", "Cost")
    room = width - len(heading) - 11
    yield Row(literal(f"{'Day':<{11 + room}}{heading}", "bold"))
    most = max(totals.holds for totals in days.values()) or 1
    for day, totals in reversed(list(days.items())):
        figures = _cells(
            width,
            f"{totals.holds:,}",
            brief(totals.flags),
            brief(totals.checks),
            percent(totals.share_overridden),
            duration(totals.latency_ms / totals.checks),
            cost_of(totals, prices),
        )
        bar = literal(_bar(totals.holds / most, room), "$text-warning")
        yield Row(literal(f"{day:%a %e %b} ") + bar + figures, f"screen.close('{day}')")


def _overall(total: Totals, days: int, prices: EvaluatorSettings) -> dict[str, str]:
    answered = f"{total.overridden:,} of {counted(total.answered, 'answered hold')}"
    latency = f"{duration(total.mean_local_ms)} local, {duration(total.mean_model_ms)} model"
    asked = counted(total.model_checks + total.behind, "model check")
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
    return literal(value, "bold") + literal(f" {unit}", "$text-muted")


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
