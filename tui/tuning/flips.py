"""The past checks that the thresholds on screen would have judged otherwise."""

from collections.abc import Callable

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widgets import Static

from compass.base.text import counted
from compass.model.record import Record
from compass.store.history.preview import PastScores, Preview
from compass.tui.history.check_list import CheckList
from compass.tui.history.words import outcome_label, with_target
from compass.tui.widgets.literal import literal

LISTED = 50


class Flips(Vertical):
    def __init__(self, read: Callable[[int], Record | None]) -> None:
        super().__init__(classes="panel")
        self.checks = CheckList(read, _row, always_selected=False)
        self._counts = Static(id="counts")

    def compose(self) -> ComposeResult:
        yield self._counts
        yield self.checks

    def show(self, scores: PastScores, confidence_step: int, stddev_step: int, note: str) -> None:
        preview = scores.preview(confidence_step, stddev_step)
        ids = [check.id for check in scores.flipped_checks(preview, LISTED)]
        self.border_title = literal(
            f"Would hold {preview.would_hold:,} of {counted(preview.checks, 'check')}"
            f" ({preview.would_hold / preview.checks:.1%}){note}"
        )
        flips = preview.released + preview.newly_held
        self.border_subtitle = f"the {LISTED} closest calls of {flips:,}" if flips > LISTED else ""
        self._counts.update(_counts(preview) if flips else "")
        self._list(ids, "No past check would flip.\nMove a threshold to see which would.")

    def show_nothing(self, why: str) -> None:
        self.border_title, self.border_subtitle = "Preview", ""
        self._counts.update("")
        self._list([], why)

    def _list(self, ids: list[int], when_empty: str) -> None:
        self._counts.display = bool(self._counts.content)
        self.checks.can_focus = bool(ids)
        if ids and ids == self.checks.ids:  # keep the user's place
            self.checks.reread()
        else:
            self.checks.show(ids, when_empty)


def _counts(preview: Preview) -> Content:
    return Content.assemble(
        _count(preview.released, "would pass", "bold $text-success"),
        ": ",
        _count(preview.released_overridden, "overridden", "$text-accent"),
        ", ",
        _count(preview.released_cancelled, "cancelled", "bold $text-error"),
        "\n",
        _count(preview.newly_held, "more would be held", "bold $text-warning"),
    )


def _count(count: int, words: str, style: str) -> Content:
    return literal(f"{count:,} {words}", style if count else "$text-muted")


def _row(check: Record, width: int) -> Content:
    verdict = check.verdict
    outcome = outcome_label("pass" if verdict.outcome == "hold" else "hold")
    figures = f" {verdict.score:.2f} ±{verdict.stddev:.2f}  "
    return with_target(Content.assemble(("→", "$text-muted"), outcome[1:], figures), check, width)
