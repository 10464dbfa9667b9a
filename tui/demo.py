"""The real dashboard, with the demo's story above its inbox."""

import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import ClassVar, cast

from textual.app import ComposeResult
from textual.binding import Binding, BindingType
from textual.content import Content

from compass.context import Context
from compass.demo.cases import CASES
from compass.demo.story import Story
from compass.tui.app import CompassApp
from compass.tui.host import Host
from compass.tui.inbox.screen import InboxScreen
from compass.tui.widgets.panes import Page
from compass.tui.widgets.text import Row, hanging, literal

_ASIDE = "italic $text-accent"
_STYLES = {"You": "bold", "Agent": "", "Compass": "$text-primary", "Result": "bold", "": _ASIDE}
_ANY_HOLD = "Press {proceed} to proceed, or {cancel} to cancel."
_ENDING = "That's all. {turns} shows the turns, {history} the checks, and {quit} quits."
_UNDO = "Press {undo} to undo the turn."


class DemoScreen(InboxScreen):
    CSS_PATH = [*InboxScreen.CSS_PATH, Path(__file__).with_name("demo.tcss")]  # noqa: RUF012
    HELP = (
        "A scripted agent works in a scratch project, through the real hooks and the local "
        "evaluator. All of it is removed when you quit.\n\n" + InboxScreen.HELP
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("right", "next_case", "Next case", id="next_case")
    ]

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
        for hold in self.dashboard.feed.holds.values():
            self.holds.dismiss(hold)
        self.selection.answered()
        self.run_worker(self._story.play(self.tick))
        self.tick()

    def tick(self) -> None:
        story = self._story
        # Until the dashboard is known to be open, a hook would refuse rather than wait for it.
        if not story.number and self.dashboard.feed.loaded:
            self.action_next_case()
        super().tick()
        story.look_for_lost_file()
        held = story.playing and self.dashboard.feed.waiting > 0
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
        story, keys = self._story, self.dashboard.keys
        for line in story.lines:
            yield from _said(line.voice, literal(line.text, _STYLES[line.voice]), width)
        if held:
            names = {name: keys.display(name, self) for name in ("proceed", "clarify", "cancel")}
            is_scripted = story.is_first_attempt and story.case.answer != "undo"
            advice = story.case.hint if is_scripted else _ANY_HOLD
            hint = literal(advice.format(words=story.case.words, **names), _ASIDE)
            yield from _said("Compass", literal("holds it. ", _STYLES["Compass"]) + hint, width)
        elif story.flagged:
            key = keys.display("undo_and_tell", self)
            advice = story.case.hint.format(words=story.case.words, undo_and_tell=key)
            yield from _said("", literal(advice, _ASIDE), width)
        elif story.lost and not story.playing:
            advice = _UNDO.format(undo=keys.display("undo", self))
            yield from _said("", literal(advice, "bold $text-accent"), width, "screen.undo")
        elif not story.playing:
            if story.is_last:
                names = {name: keys.display(name) for name in ("turns", "history", "quit")}
                yield from _said("", literal(_ENDING.format(**names), _ASIDE), width)
            label = "Start again" if story.is_last else "Next case"
            button = literal(f" {keys.display('next_case', self)} {label} ", "bold reverse $accent")
            yield from _said("", button, width, "screen.next_case")


def _said(voice: str, text: Content, width: int, action: str = "") -> Iterator[Row]:
    return hanging(literal(voice.ljust(9), "$text-muted"), text, width, action)


class DemoApp(CompassApp):
    MODES = CompassApp.MODES | {"inbox": DemoScreen}

    def __init__(
        self, context: Context, host: Host, story: Story, clock: Callable[[], float] = time.time
    ) -> None:
        super().__init__(context.env, context.workspace.project, host, clock)
        self.story = story
