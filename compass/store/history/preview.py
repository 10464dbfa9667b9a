"""What other thresholds would have made of past checks."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from compass.base.text import printable
from compass.model.verdict import Check, Source
from compass.store.database import Database
from compass.store.history.search import Filter
from compass.store.history.table import STEPS, History

_AHEAD = ("pass", "flag")
_ANY = (*_AHEAD, "hold")


class Cell(NamedTuple):
    """Checks with the same result, which every set of thresholds treats alike."""

    score_step: int
    stddev_step: int
    held: bool
    checks: int
    overridden: int
    cancelled: int
    flagged: bool = False

    @property
    def outcome(self) -> str:
        if self.held:
            return "hold"
        return "flag" if self.flagged else "pass"


@dataclass(frozen=True, slots=True)
class Preview:
    checks: int
    were_held: int
    newly_held: int  # went through, and would be held
    released: int  # were held, and would go through
    released_overridden: int
    released_cancelled: int
    flipped: tuple[Cell, ...]  # holds before flags, and those nearest to a threshold first
    would_flag: int = 0
    newly_flagged: int = 0  # passed, and would be flagged
    unflagged: int = 0  # were flagged, and would pass
    flags_held: int = 0  # were flagged, and would be held
    holds_flagged: int = 0  # were held, and would be flagged

    @property
    def would_hold(self) -> int:
        return self.were_held + self.newly_held - self.released


class PastScores:
    """The scores of the checks that the thresholds decided, as they stood when it was made."""

    def __init__(self, database: Database, source: Source, project: str | None = None) -> None:
        self._history = History(database)
        self._filter = Filter(source, project=project)
        rows = database.query(
            "SELECT score_step, stddev_step, held, checks, overridden, cancelled, flags"
            " FROM check_scores WHERE source = ? AND project = ? AND checks > 0",
            (source, "*" if project is None else printable(project)),
        )
        self.cells = [cell for row in rows for cell in _cells(*row)]

    def scores(self) -> list[int]:
        """How many checks have each score, by step."""
        return _histogram((cell.score_step, cell.checks) for cell in self.cells)

    def spreads(self) -> list[int]:
        return _histogram((cell.stddev_step, cell.checks) for cell in self.cells)

    def preview(
        self, confidence_step: int, stddev_step: int, flag_step: int | None = None
    ) -> Preview:
        """Without `flag_step`, a write that goes ahead keeps the flag that it had."""

        def outcome(cell: Cell) -> str:
            if cell.score_step < confidence_step or cell.stddev_step > stddev_step:
                return "hold"
            is_doubted = cell.flagged if flag_step is None else cell.score_step < flag_step
            return "flag" if is_doubted else "pass"

        def from_holding(cell: Cell) -> float:
            return abs(max(confidence_step - cell.score_step, cell.stddev_step - stddev_step) - 0.5)

        def from_flagging(cell: Cell) -> float:
            return abs((flag_step or 0) - cell.score_step - 0.5)

        def moving(was: Sequence[str], now: Sequence[str]) -> list[Cell]:
            return [cell for cell, new in outcomes if cell.outcome in was and new in now]

        outcomes = [(cell, outcome(cell)) for cell in self.cells]
        newly_held, released = moving(_AHEAD, ["hold"]), moving(["hold"], _AHEAD)
        newly_flagged, unflagged = moving(["pass"], ["flag"]), moving(["flag"], ["pass"])
        return Preview(
            checks=_checks(self.cells),
            were_held=_checks(moving(["hold"], _ANY)),
            newly_held=_checks(newly_held),
            released=_checks(released),
            released_overridden=sum(cell.overridden for cell in released),
            released_cancelled=sum(cell.cancelled for cell in released),
            flipped=(
                *sorted(newly_held + released, key=from_holding),
                *sorted(newly_flagged + unflagged, key=from_flagging),
            ),
            would_flag=_checks(moving(_ANY, ["flag"])),
            newly_flagged=_checks(newly_flagged),
            unflagged=_checks(unflagged),
            flags_held=_checks(moving(["flag"], ["hold"])),
            holds_flagged=_checks(moving(["hold"], ["flag"])),
        )

    def flipped_checks(self, preview: Preview, limit: int) -> list[Check]:
        """The checks that would flip, newest first: all, or else those nearest to a threshold."""
        nearest = []
        wanted = limit
        for cell in preview.flipped:
            nearest.append((cell.score_step, cell.stddev_step, cell.held, cell.flagged))
            wanted -= cell.checks
            if wanted <= 0:
                break
        return self._history.scored_as(self._filter, nearest, limit) if nearest else []


def _cells(
    score: int, stddev: int, held: int, checks: int, overridden: int, cancelled: int, flags: int
) -> Iterator[Cell]:
    flags = 0 if held else flags
    if checks > flags:
        yield Cell(score, stddev, bool(held), checks - flags, overridden, cancelled)
    if flags:
        yield Cell(score, stddev, False, flags, 0, 0, flagged=True)


def _checks(cells: Iterable[Cell]) -> int:
    return sum(cell.checks for cell in cells)


def _histogram(counts: Iterable[tuple[int, int]]) -> list[int]:
    bins = [0] * (STEPS + 1)
    for step, count in counts:
        bins[step] += count
    return bins
