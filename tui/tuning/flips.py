"""The past checks that the thresholds on screen would have judged otherwise."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from compass.base.text import counted
from compass.model.reasons import Standing
from compass.model.record import Record
from compass.store.history.preview import PastScores, Preview
from compass.store.history.steps import steps_of
from compass.tui.history.check_list import CheckList
from compass.tui.history.words import with_target
from compass.tui.widgets.literal import literal
from compass.tui.words import standing_label

LISTED = 50


class Flips(Vertical):
    def __init__(self, read: Callable[[int], Record | None]) -> None:
        super().__init__(classes="panel")
        self.checks = CheckList(read, self._row, always_selected=False)
        self._counts = Static(id="counts")
        self._steps = (0, 0, 0)

    def compose(self) -> ComposeResult:
        yield self._counts
        yield self.checks

    def show(self, scores: PastScores, steps: tuple[int, int, int], note: str) -> None:
        """`steps` are the thresholds for the score, the spread and flags."""
        self._steps, preview = steps, scores.preview(*steps)
        ids = [check.id for check in scores.flipped_checks(preview, LISTED)]
        self.border_title = literal(
            f"Would hold {preview.would_hold:,} of {counted(preview.checks, 'check')}"
            f" ({preview.would_hold / preview.checks:.1%}), flag {preview.would_flag:,}{note}"
        )
        flips = preview.released + preview.newly_held + preview.newly_flagged + preview.unflagged
        self.border_subtitle = f"the {LISTED} closest calls of {flips:,}" if flips > LISTED else ""
        self._counts.update(_counts(preview) if flips else "")
        self._list(ids, "No past check would flip.\nMove a threshold to see which would.")

    def show_nothing(self, why: str) -> None:
        self.border_title, self.border_subtitle = "Preview", ""
        self._counts.update("")
        self._list([], why)

    def _row(self, check: Record, width: int) -> Content:
        verdict, becomes = check.verdict, standing_label(self._standing_of(check))
        figures = f" {verdict.score:.2f} ±{verdict.stddev:.2f}  "
        left = Content.assemble(("→", "$text-muted"), becomes[1:], figures)
        return with_target(left, check, width)

    def _standing_of(self, check: Record) -> Standing:
        score, spread = (step or 0 for step in steps_of(check.verdict))
        lowest, widest, flagged_below = self._steps
        if score < lowest or spread > widest:
            return "hold"
        return "flag" if score < flagged_below else "pass"

    def _list(self, ids: list[int], when_empty: str) -> None:
        self._counts.display = bool(self._counts.content)
        self.checks.can_focus = bool(ids)
        if ids and ids == self.checks.ids:  # keep the user's place
            self.checks.reread()
        else:
            self.checks.show(ids, when_empty)


def _counts(preview: Preview) -> Content:
    return Content.assemble(
        _count(preview.released, "would go ahead", "bold $text-success"),
        ": ",
        _count(preview.released_overridden, "overridden", "$text-accent"),
        ", ",
        _count(preview.released_cancelled, "cancelled", "bold $text-error"),
        "\n",
        _count(preview.newly_held, "more held", "bold $text-warning"),
        " · flags: ",
        _count(preview.newly_flagged, "more", "$text-accent"),
        ", ",
        _count(preview.unflagged, "fewer", "$text-accent"),
    )


def _count(count: int, words: str, style: str) -> Content:
    return literal(f"{count:,} {words}", style if count else "$text-muted")
