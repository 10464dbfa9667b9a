"""Tuning: the thresholds over past scores, and the gate's main settings."""

from collections.abc import Iterator
from contextlib import contextmanager

from textual.app import ComposeResult
from textual.containers import Container, HorizontalGroup, Vertical, VerticalGroup
from textual.content import Content
from textual.timer import Timer
from textual.widget import Widget
from textual.widgets import Static

from compass.model.verdict import Source
from compass.store.history.preview import PastScores
from compass.store.history.table import STEPS
from compass.tui.keys import bind
from compass.tui.reading import REPORTED_ERRORS, unreadable
from compass.tui.screen import DashboardScreen
from compass.tui.tuning import controls
from compass.tui.tuning.controls import (
    CONFIDENCE,
    FLAGGING,
    GATE,
    SCOPE,
    SOURCE,
    SPREAD,
    Control,
    Editor,
    Stepper,
    Value,
)
from compass.tui.tuning.preview import Flips, Histogram
from compass.tui.widgets.dialogs import Confirm
from compass.tui.widgets.text import literal

RESTING_SECONDS = 0.5  # values that are only passed on the way to another never reach the gate

_THRESHOLDS = (CONFIDENCE, SPREAD, FLAGGING)
_COLUMNS = (
    (GATE, controls.STRICTNESS, controls.ERROR_POLICY, SCOPE),
    (controls.BACKEND, controls.TURN_BUDGET, controls.SEND_DIFFS, SOURCE),
)
_SEND_DIFFS = (
    "Send file contents to the model? It will see each change that it judges, cut short and with "
    "well-known secret formats masked."
)


class TuningScreen(DashboardScreen):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = "Stepper"
    HELP = """
A change is saved as soon as you stop moving it, and applies to the next hook call. "Save for" \
chooses between your own config.toml and this project's .claude/compass.toml. A ! means that a \
higher layer of settings wins over that file.

Click or drag in a histogram to move the nearest threshold. The bars show the square root of the \
number of checks, so that rare scores stay visible.

The preview compares the thresholds with what really happened to each scored check. Releasing \
holds that you overrode is a gain; releasing those that you cancelled is a loss.
"""
    BINDINGS = [
        bind("tuning_undo", "u,ctrl+z", "undo", "Undo the last change", "Undo"),
        bind(
            "tuning_scope",
            "number_sign",
            "step('scope')",
            "Save for you or the project",
            "Save for",
        ),
        bind("tuning_pause", "ctrl+g", "step('enabled')", "Pause or resume", "Pause"),
        bind("tuning_source", "v", "step('source')", "Preview on live or replayed checks"),
    ]

    def __init__(self) -> None:
        super().__init__()
        self._editor = Editor(lambda: self.app.context)
        self._chosen_source: Source | None = None
        self._source: Source = "live"
        self._scores: PastScores | None = None
        self._seen: object = None
        self._resting: Timer | None = None
        self._news: tuple[Widget | None, Content] | None = None  # shown until the focus moves
        settings = (*_THRESHOLDS, *_COLUMNS[0], *_COLUMNS[1])
        self._steppers = {setting.key: Stepper(setting) for setting in settings}
        self._score_bars = Histogram(CONFIDENCE, "score", FLAGGING)
        self._spread_bars = Histogram(SPREAD, "spread")
        self._flips = Flips()
        self._note = Static(id="note")

    def compose_body(self) -> ComposeResult:
        with Container(id="panels"):
            with Vertical(id="thresholds", classes="panel") as panel:
                panel.border_title = "Thresholds"
                yield HorizontalGroup(self._steppers[CONFIDENCE.key], self._steppers[SPREAD.key])
                yield self._steppers[FLAGGING.key]
                yield from (self._score_bars, self._spread_bars)
            yield self._flips
            with HorizontalGroup(id="settings", classes="panel") as panel:
                panel.border_title = "Settings"
                for column in _COLUMNS:
                    yield VerticalGroup(*(self._steppers[setting.key] for setting in column))
        yield self._note

    def tick(self) -> None:
        database = self.app.context.storage.database
        scope = self.app.project if self._editor.scope == "project" else None
        with self._reading():
            state = self.app.history.revision(), self._chosen_source, scope
            if state == self._seen:
                return
            self._seen = state
            self._source = self._chosen_source or "live"
            self._scores = PastScores(database, self._source, scope)
            if not self._scores.cells and not self._chosen_source:
                replayed = PastScores(database, "replay", scope)
                if replayed.cells:
                    self._source, self._scores = "replay", replayed
        self._show()

    def settings_changed(self) -> None:
        self._news = None
        self._show()

    def on_screen_suspend(self) -> None:
        self._save()

    def on_unmount(self) -> None:
        with self.app.reporting("Not saved: "):
            self._editor.save()

    def on_descendant_focus(self) -> None:
        if isinstance(self.focused, Stepper) and self.focused.setting in _THRESHOLDS:
            self.set_class(self.focused.setting is SPREAD, "-on-spread")
        self._show_note()

    def on_descendant_blur(self) -> None:
        if self._editor.unsaved is not self._focused_setting:
            self._save()
            self._editor.end_slide()

    def on_histogram_dragged(self, event: Histogram.Dragged) -> None:
        self.set_focus(self._steppers[event.setting.key])
        self._propose(event.setting, event.step / STEPS)

    def action_step(self, key: str, steps: int = 1) -> None:
        setting = self._steppers[key].setting
        value = setting.moved(self._value(setting), steps)
        if setting in (SCOPE, SOURCE):
            self._save()
            self._editor.end_slide()
            if setting is SCOPE:
                self._editor.scope = "project" if value == "project" else "user"
            else:
                self._chosen_source = "replay" if value == "replay" else "live"
            self._news = None
            self.tick()
        elif setting is controls.SEND_DIFFS and value:
            question = Confirm(_SEND_DIFFS, "Send them")
            self.app.push_screen(question, lambda yes: self._propose(setting, bool(yes)))
        else:
            self._propose(setting, value)

    def action_undo(self) -> None:
        self._save()
        if not self._editor.can_undo:
            self.app.tell("Nothing to undo.")
            return
        with self.app.reporting("Not saved: "):
            setting = self._editor.undo().setting
            self.app.reload_settings()
            self._report(f"Undone: {setting.key} is {setting.word(self._value(setting))}.")

    @property
    def _focused_setting(self) -> Control | None:
        return self.focused.setting if isinstance(self.focused, Stepper) else None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except REPORTED_ERRORS as error:
            self._scores = self._seen = None
            self._flips.show_nothing(unreadable(error))

    def _value(self, setting: Control) -> Value:
        if setting is SCOPE:
            return self._editor.scope
        return self._source if setting is SOURCE else self._editor.value(setting)

    def _propose(self, setting: Control, value: Value) -> None:
        if self._editor.unsaved is not setting:
            self._save()
        self._editor.propose(setting, value)
        if self._resting:
            self._resting.stop()
        self._resting = self.set_timer(RESTING_SECONDS, self._save)
        self._show()

    def _save(self) -> None:
        with self.app.reporting("Not saved: "):
            if (edit := self._editor.save()) is None:
                return
            self.app.reload_settings()
            setting, change = edit.setting, edit.changes[-1]
            if change.overridden_by:
                warning = f"Saved in {self._place(str(change.path))}, but "
                warning += f"{self._place(change.overridden_by)} overrides it."
                self.app.tell(warning, "warning")
            else:
                words = f"{setting.word(edit.before)} → {setting.word(change.value)}"
                self._report(f"Saved for {SCOPE.word(change.scope)}: {setting.key} {words}")
        self._show()

    def _report(self, text: str) -> None:
        self._news = self.focused, literal(f"✓ {text}", "$text-success")
        self._show_note()

    def _place(self, source: str) -> str:
        if source == "environment":
            return "the environment"
        return self.app.context.workspace.shorten(source)

    def _show(self) -> None:
        for stepper in self._steppers.values():
            setting = stepper.setting
            stepper.show(setting.word(self._value(setting)), bool(self._editor.overrider(setting)))
        self._show_note()
        with self._reading():
            self._show_preview()

    def _show_preview(self) -> None:
        values = [self._value(setting) for setting in _THRESHOLDS]
        steps = [setting.step_of(self._value(setting)) for setting in _THRESHOLDS]
        scores, no_scores = self._scores, [0] * (STEPS + 1)
        self._score_bars.show(scores.scores() if scores else no_scores, steps[0], steps[2])
        self._spread_bars.show(scores.spreads() if scores else no_scores, steps[1])
        if scores and scores.cells:
            previewed = [step / STEPS for step in steps]
            note = "" if previewed == values else " at {:.2f}, {:.2f}, {:.2f}".format(*previewed)
            self._flips.show(scores, (steps[0], steps[1], steps[2]), note)
        elif scores:
            self._flips.show_nothing(
                f"No scored {SOURCE.word(self._source)} checks yet. To tune against your past "
                "sessions, run compass replay --save."
            )

    def _show_note(self) -> None:
        """What just happened, or else what the setting under the cursor does."""
        setting = self._focused_setting
        if self._news and self._news[0] is self.focused:
            note = self._news[1]
        elif setting is None:
            note = Content()
        elif overrider := self._editor.overrider(setting):
            warning = f"! {self._place(overrider)} overrides what is saved here."
            note = literal(warning, "$text-warning")
        else:
            source = self._editor.source(setting)
            origin = f" Set in {self._place(source)}." if source else ""
            note = literal(setting.meaning(self._value(setting)) + origin, "$text-muted")
        self._note.update(note)
