"""The real dashboard, with the demo's story above its inbox."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import cast

from textual.app import ComposeResult
from textual.content import Content

from compass.context import Context
from compass.demo.cases import CASES
from compass.demo.story import Story
from compass.tui.app import CompassApp, Host
from compass.tui.inbox.screen import InboxScreen
from compass.tui.keys import bind
from compass.tui.widgets.panes import Page
from compass.tui.widgets.text import Row, hanging, literal

_ASIDE = "italic $text-accent"
_STYLES = {"You": "bold", "Agent": "", "Compass": "$text-primary", "Result": "bold", "": _ASIDE}
_ANY_HOLD = "Press {proceed} to proceed, or {cancel} to cancel."
_ENDING = "That's all. {turns} shows the turns, {history} the checks, and {quit} quits."
_UNDO = "Press {undo} to undo the turn."


class DemoScreen(InboxScreen):
    CSS_PATH = [*InboxScreen.CSS_PATH, Path(__file__).with_name("demo.tcss")]
    HELP = (
        "A scripted agent works in a scratch project, through the real hooks and the local "
        "evaluator. All of it is removed when you quit.\n\n" + InboxScreen.HELP
    )
    BINDINGS = [bind("next_case", "right", "next_case", "Next case", "Next case")]

    def __init__(self) -> None:
        super().__init__()
        self._story = cast("DemoApp", self.app).story
        self._panel = Page(id="story", classes="panel")
        self._panel.border_subtitle = "a scripted agent, in a scratch project"
        self._told: object = None

    def compose_body(self) -> ComposeResult:
        yield self._panel
        yield from super().compose_body()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action == "next_case":
            return not self._story.playing
        return super().check_action(action, parameters)

    def action_next_case(self) -> None:
        self._story.turn_page()
        for hold in self.app.feed.holds.values():
            self.holds.dismiss(hold)
        self.selection.answered()
        self.run_worker(self._story.play(self.tick))
        self.tick()

    def tick(self) -> None:
        story = self._story
        # Until the dashboard is known to be open, a hook would refuse rather than wait for it.
        if not story.number and self.app.feed.loaded:
            self.action_next_case()
        super().tick()
        story.look_for_lost_file()
        held = story.playing and self.app.feed.waiting > 0
        told = (
            story.number,
            len(story.lines),
            story.playing,
            story.flagged,
            held,
            self._panel.size,
        )
        if story.number and told != self._told:
            self._told = told
            self._panel.border_title = f"Demo {story.number} of {len(CASES)}: {story.case.title}"
            self._panel.set_class(not story.playing, "-told")
            self._panel.show(lambda width: self._lay_out(width, held))
            self._panel.scroll_end(animate=False)
            self.refresh_bindings()

    def _lay_out(self, width: int, held: bool) -> Iterator[Row]:
        story = self._story
        for line in story.lines:
            yield from _said(line.voice, literal(line.text, _STYLES[line.voice]), width)
        if held:
            is_scripted = story.is_first_attempt and story.case.answer != "undo"
            hint = self._hint(story.case.hint if is_scripted else _ANY_HOLD)
            yield from _said("Compass", literal("holds it. ", _STYLES["Compass"]) + hint, width)
        elif story.flagged:
            yield from _said("", self._hint(story.case.hint), width)
        elif not story.playing:
            yield from self._way_on(width)

    def _way_on(self, width: int) -> Iterator[Row]:
        if self._story.lost:
            yield from _said("", self._hint(_UNDO).stylize("bold"), width, "screen.undo")
            return
        if self._story.is_last:
            yield from _said("", self._hint(_ENDING), width)
        label = "Start again" if self._story.is_last else "Next case"
        button = literal(f" {self.key_for('next_case')} {label} ", "bold reverse $accent")
        yield from _said("", button, width, "screen.next_case")

    def _hint(self, text: str) -> Content:
        """With the user's own keys, by their actions' names."""
        keys = self.app.keys
        bindings = [*keys.bindings_of(self), *keys.bindings_of(self.app)]
        names = {each.id: keys.display_all(each).partition(" ")[0] for each in bindings if each.id}
        return literal(text.format(words=self._story.case.words, **names), _ASIDE)


def _said(voice: str, text: Content, width: int, action: str = "") -> Iterator[Row]:
    return hanging(literal(voice.ljust(9), "$text-muted"), text, width, action)


class DemoApp(CompassApp):
    MODES = CompassApp.MODES | {"inbox": DemoScreen}

    def __init__(
        self, context: Context, host: Host, story: Story, clock: Callable[[], float] = time.time
    ) -> None:
        super().__init__(context.env, context.workspace.project, host, clock)
        self.story = story
