"""Sums over the history. Triggers keep them, so they cost the same however long it grows."""

from collections.abc import Collection
from dataclasses import dataclass, fields
from datetime import date

from compass.base.text import printable
from compass.model.verdict import UNCHECKED, Estimate, Source
from compass.store.database import Database
from compass.store.history.facets import facet
from compass.store.history.search import Filter, find


@dataclass(frozen=True, slots=True)
class Totals:
    checks: int = 0
    holds: int = 0
    answered: int = 0  # holds that a person answered
    overridden: int = 0  # with proceed or always
    latency_ms: float = 0.0
    model_checks: int = 0  # those that the agent waited for
    model_latency_ms: float = 0.0
    tokens: int = 0  # in and out
    flags: int = 0
    behind: int = 0  # model checks that ran behind the agent
    output_tokens: int = 0
    requests: int = 0
    billed: float = 0.0  # dollars, of the checks whose service named a cost
    billed_tokens: int = 0
    billed_output_tokens: int = 0

    def cost(self, estimate: Estimate) -> float:
        output_tokens = self.output_tokens - self.billed_output_tokens
        return self.billed + estimate(self.tokens - self.billed_tokens, output_tokens)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(getattr(self, name) + getattr(other, name) for name in _COLUMNS))

    @property
    def share_overridden(self) -> float | None:
        return _ratio(self.overridden, self.answered)

    @property
    def mean_local_ms(self) -> float | None:
        return _ratio(self.latency_ms - self.model_latency_ms, self.checks - self.model_checks)

    @property
    def mean_model_ms(self) -> float | None:
        return _ratio(self.model_latency_ms, self.model_checks)


@dataclass(slots=True)
class TurnTotals:
    checks: int = 0
    holds: int = 0
    flags: int = 0
    unchecked: int = 0
    tokens: int = 0
    output_tokens: int = 0


_COLUMNS = tuple(field.name for field in fields(Totals))


class Statistics:
    def __init__(self, database: Database) -> None:
        self._database = database

    def days(
        self, source: Source, project: str | None = None, since: date = date.min
    ) -> dict[date, Totals]:
        """The totals of each day that has checks, oldest first."""
        sums = ", ".join(f"coalesce(sum({column}), 0)" for column in _COLUMNS)
        rows = self._database.query(
            f"SELECT day, {sums} FROM check_days LEFT JOIN check_costs USING (source, day, project)"
            " WHERE source = ?1 AND day >= ?2 AND (?3 IS NULL OR project = ?3) AND checks > 0"
            " GROUP BY day ORDER BY day",
            (source, since.isoformat(), project and printable(project)),
        )
        return {date.fromisoformat(day): Totals(*totals) for day, *totals in rows}

    def totals(self, source: Source, project: str | None = None, since: date = date.min) -> Totals:
        return sum(self.days(source, project, since).values(), Totals())

    def turns(self, turns: Collection[str]) -> dict[str, TurnTotals]:
        """The totals of each of these live turns."""
        totals = {turn: TurnTotals() for turn in turns}
        if not totals:
            return totals
        for row in find(
            self._database,
            Filter(),
            -1,
            any_of=[facet("turn", turn) for turn in turns],
            columns="turn, outcome, reason, flagged, behind, tokens, output_tokens",
        ):
            total = totals.setdefault(row["turn"], TurnTotals())
            total.checks += 1
            total.holds += row["outcome"] == "hold" and not row["behind"]
            total.flags += row["flagged"]
            total.unchecked += row["reason"] == UNCHECKED
            total.tokens += row["tokens"]
            total.output_tokens += row["output_tokens"]
        return totals

    def projects(self, source: Source) -> dict[str, int]:
        """How many checks each project has, the busiest first."""
        return self._counts("project", source, None)

    def outcomes(self, source: Source, project: str | None = None) -> dict[str, int]:
        return self._counts("outcome", source, project)

    def reasons(self, source: Source, project: str | None = None) -> dict[str, int]:
        return self._counts("reason", source, project)

    def _counts(self, column: str, source: Source, project: str | None) -> dict[str, int]:
        rows = self._database.query(
            f"SELECT {column}, sum(checks) FROM check_reasons"
            " WHERE source = ?1 AND (?2 IS NULL OR project = ?2) AND checks > 0"
            " GROUP BY 1 ORDER BY 2 DESC, 1",
            (source, project and printable(project)),
        )
        return {row[0]: row[1] for row in rows}


def _ratio(part: float, whole: int) -> float | None:
    return part / whole if whole else None


def dollars(amount: float) -> str:
    """To the cent, with more digits where cents would hide it."""
    if 0 < amount < 0.00005:
        return "<$0.0001"
    return f"${amount:.4f}" if 0 < amount < 0.0995 else f"${amount:,.2f}"
