"""What other thresholds would have made of past checks."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

from compass.base.text import printable
from compass.model.record import Record, Source
from compass.model.verdict import threshold_breach
from compass.store.database import Database
from compass.store.history.search import Filter
from compass.store.history.steps import STEPS
from compass.store.history.table import History


class Cell(NamedTuple):
    """Checks with the same outcome, which every pair of thresholds treats alike."""

    score_step: int
    stddev_step: int
    held: bool
    checks: int
    overridden: int
    cancelled: int


@dataclass(frozen=True, slots=True)
class Preview:
    checks: int
    were_held: int
    newly_held: int  # went through, and would be held
    released: int  # were held, and would go through
    released_overridden: int
    released_cancelled: int
    flipped: tuple[Cell, ...]  # those nearest to a threshold first

    @property
    def would_hold(self) -> int:
        return self.were_held + self.newly_held - self.released


class PastScores:
    """The scores of the checks that the thresholds decided, as they stood when it was made."""

    def __init__(self, database: Database, source: Source, project: str | None = None) -> None:
        self._history = History(database)
        self._filter = Filter(source, project=project)
        rows = database.query(
            f"SELECT {', '.join(Cell._fields)} FROM check_scores"
            " WHERE source = ? AND project = ? AND checks > 0",
            (source, "*" if project is None else printable(project)),
        )
        self.cells = [Cell._make(row) for row in rows]

    def scores(self) -> list[int]:
        """How many checks have each score, by step."""
        return _histogram((cell.score_step, cell.checks) for cell in self.cells)

    def spreads(self) -> list[int]:
        return _histogram((cell.stddev_step, cell.checks) for cell in self.cells)

    def preview(self, confidence_step: int, stddev_step: int) -> Preview:
        thresholds = confidence_step / STEPS, stddev_step / STEPS

        def flips(cell: Cell) -> bool:
            figures = cell.score_step / STEPS, cell.stddev_step / STEPS
            return bool(threshold_breach(*figures, *thresholds)) != cell.held

        def distance(cell: Cell) -> float:
            return abs(max(confidence_step - cell.score_step, cell.stddev_step - stddev_step) - 0.5)

        flipped = sorted(filter(flips, self.cells), key=distance)
        released = [cell for cell in flipped if cell.held]
        return Preview(
            checks=sum(cell.checks for cell in self.cells),
            were_held=sum(cell.checks for cell in self.cells if cell.held),
            newly_held=sum(cell.checks for cell in flipped if not cell.held),
            released=sum(cell.checks for cell in released),
            released_overridden=sum(cell.overridden for cell in released),
            released_cancelled=sum(cell.cancelled for cell in released),
            flipped=tuple(flipped),
        )

    def flipped_checks(self, preview: Preview, limit: int) -> list[Record]:
        """The checks that would flip, newest first: all, or else those nearest to a threshold."""
        nearest = []
        wanted = limit
        for cell in preview.flipped:
            nearest.append((cell.score_step, cell.stddev_step, bool(cell.held)))
            wanted -= cell.checks
            if wanted <= 0:
                break
        return self._history.scored_as(self._filter, nearest, limit) if nearest else []


def _histogram(counts: Iterable[tuple[int, int]]) -> list[int]:
    bins = [0] * (STEPS + 1)
    for step, count in counts:
        bins[step] += count
    return bins
