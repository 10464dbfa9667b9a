"""The inbox: what each key and button does to the hold on show."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePath
from typing import ClassVar

from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding, BindingType

from compass.holds.answers import Answers
from compass.holds.lasting import offer
from compass.model.hold import Hold
from compass.model.remembered import Lasting
from compass.tui.inbox.detail import MAX_READINGS, HoldPage, readings_of
from compass.tui.inbox.lasting import question_for, remember_as_shown
from compass.tui.inbox.presenter import Presenter
from compass.tui.inbox.queue import Queue
from compass.tui.inbox.state import InboxState
from compass.tui.inbox.view import InboxView
from compass.tui.reading import REPORTED_ERRORS, Refresher
from compass.tui.screen import DashboardScreen
from compass.tui.widgets.dialogs import Confirm, Reader


def _answer_key(key: str, action: str, tooltip: str) -> Binding:
    # With priority, keys are taken strictly in order: "c" opens the box before the next arrives.
    return Binding(key, action, tooltip=tooltip, show=False, priority=True, id=action)


_IN_KEY_BAR = ("always", "never", "step", "page", "expand", "undo")


class InboxScreen(DashboardScreen):
    CSS_PATH: ClassVar[list[str | PurePath]] = [Path(__file__).with_name("screen.tcss")]
    AUTO_FOCUS = ""
    HELP = (
        "A write is held when its score is below the threshold, or its samples disagree.\n\n"
        "Clarify adds your words and checks the write again. A pass releases it. Once the "
        "re-checks are used up, further words refuse the write and go to the agent.\n\n"
        "Always and never answer for a kind of act in this project. They name it, and ask "
        "first.\n\nWhile nothing is held, the inbox shows the running turn.\n\n"
        "For half a second after the hold changes by itself, answers are ignored, so a key meant "
        "for something else can't decide. Quitting decides nothing."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        _answer_key("p", "proceed", "Proceed: let the write go ahead"),
        _answer_key("c", "clarify", "Clarify: say what you meant"),
        _answer_key("x", "cancel", "Cancel: drop it and stop the agent"),
        Binding("A", "always", "Always", tooltip="Always allow this kind of act", id="always"),
        Binding("N", "never", "Never", tooltip="Never allow this kind of act", id="never"),
        Binding("u", "undo", "Undo the turn, or the earlier write", show=False, id="undo"),
        Binding("1", "reading(1)", "Refuse it, and send that reading", False, "1-9", True),
        *(Binding(str(n), f"reading({n})", priority=True) for n in range(2, MAX_READINGS + 1)),
        Binding("j,down", "step(1)", "Next", tooltip="Next write", id="next"),
        Binding("k,up", "step(-1)", "Previous", tooltip="Previous write", id="previous"),
        Binding("space,pagedown", "page(1)", "Scroll", tooltip="Scroll down", id="scroll_down"),
        Binding("b,pageup", "page(-1)", "Scroll up", show=False, id="scroll_up"),
        Binding("e,enter", "expand", "Expand", tooltip="Show all of it", id="expand"),
        Binding("at", "agent", "Filter by agent", show=False, id="inbox_agent"),
        Binding("/", "search", "Search the history", show=False, id="search"),
        Binding("I", "install", "Install the hooks", show=False, id="install"),
        Binding("D", "demo", "Try the demo", show=False, id="demo"),
        Binding("R", "resume", "Resume the gate", show=False, id="resume"),
        Binding("escape", "back", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.view = InboxView()
        app = self.dashboard
        self.state = InboxState(app.feed, app.rechecks, app.clock)
        self._presenter = Presenter(self, self.view, self.state)
        self._turn_reader = Refresher(self, self._read_turn)
        self._sending = False
        self._usable: list[bool] = []
        self._covered = False  # by another screen or a dialog
        self._seen_last: Hold | None = None

    def compose_body(self) -> ComposeResult:
        yield self.view

    def on_mount(self) -> None:
        self._spinner = self.set_interval(0.1, self._follow_rechecks, pause=True)

    def on_text_pane_reflowed(self) -> None:
        self.tick()

    def on_screen_suspend(self) -> None:
        self._covered, self._seen_last = True, self.state.hold

    def on_screen_resume(self) -> None:
        if self._covered and self.state.hold != self._seen_last:
            self.state.selection.pause()
        self._covered = False

    def commands(self) -> Iterator[SystemCommand]:
        hold = self.state.hold
        for number, reading in enumerate(readings_of(hold) if hold else (), 1):
            if self.check_action("reading", (number,)):
                yield SystemCommand(f"I meant: {reading}", "", partial(self.action_reading, number))

    def settings_changed(self) -> None:
        self.tick()

    def spool_changed(self) -> None:
        for hold in self.state.newly_overruled():
            self.dashboard.tell(f"{hold.what}: {self.state.standing(hold).sentence}", "warning")
        self.tick()

    def tick(self) -> None:
        self.state.follow()
        self._draw()
        self._turn_reader.request()
        self._tell_suggestions()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        return self._presenter.allows(action, parameters)

    def action_proceed(self) -> None:
        self._answer(lambda answers, hold: answers.proceed(hold.id, "dashboard"))

    def action_cancel(self) -> None:
        self._answer(lambda answers, hold: answers.cancel(hold.id, "dashboard"))

    def action_always(self) -> None:
        self._ask_to_remember("always")

    def action_never(self) -> None:
        self._ask_to_remember("never")

    def action_undo(self) -> None:
        from compass.tui.turns.undoing import UndoDialog  # it loads much that start-up can spare

        app, hold, live = self.dashboard, self.state.hold, self._presenter.live_turn
        if hold and hold.earlier:
            app.push_screen(UndoDialog.undo("the earlier write", app.context, hold.earlier.undo_id))
        elif live:
            app.push_screen(UndoDialog.undo("this turn", app.context, live.turn.id))

    def action_agent(self) -> None:
        def apply(agent: str | None) -> None:
            self.state.agent = agent
            self.state.selection.clear()
            self.tick()

        self.pick_agent(self.state.agent, apply)

    def action_reading(self, number: int) -> None:
        self._answer(
            lambda answers, hold: answers.redirect(
                hold.id, readings_of(hold)[number - 1], "dashboard"
            )
        )

    def action_click_reading(self, number: int) -> None:
        # A new row in the queue moves the readings under the pointer.
        if self.state.rows_just_moved:
            self.state.selection.pause()
        self.action_reading(number)

    def action_clarify(self) -> None:
        if hold := self._hold_to_answer():
            self.state.typing = True
            self.view.open_composer(self.state.drafts.get(hold.id, ""), "What did you mean?")
            self._draw()

    def action_back(self) -> None:
        hold = self.state.hold
        if hold and self.state.typing:
            self.state.drafts[hold.id], self.state.typing = self.view.close_composer(), False
        elif hold and not hold.awaits_answer:
            self.state.selection.clear()
        self.tick()

    def action_send(self) -> None:
        hold, text = self.state.hold, self.view.composer.text.strip()
        # If the hold ended meanwhile, the box stays: more typing must not land on the next one.
        if hold is None or not text or not self.state.is_open(hold):
            return
        app = self.dashboard
        try:
            app.rechecks.start(app.context.env, hold.workspace.project, hold.id, text)
        except OSError as error:
            app.tell(f"The re-check could not start: {error}", "error")
            return
        self.state.note_clarified(hold)
        self.action_back()

    def on_composer_sent(self) -> None:
        if self.state.typing:
            self.action_send()

    def action_step(self, step: int) -> None:
        ids, hold = list(self.state.holds), self.state.hold
        index = ids.index(hold.id) + step if hold and hold.id in ids else len(ids) - 1
        if 0 <= index < len(ids):
            self._choose(ids[index])

    def on_queue_stepped(self, message: Queue.Stepped) -> None:
        if not self.state.typing:
            self.action_step(message.step)

    def on_queue_chosen(self, message: Queue.Chosen) -> None:
        self.action_back()
        self._choose(message.hold_id)

    def action_page(self, direction: int) -> None:
        self.view.page.turn_page(direction)

    def action_expand(self) -> None:
        if hold := self.state.hold:
            page = HoldPage(hold, undone=self.state.is_undone(hold))
            self.app.push_screen(Reader(hold.what, page))
        elif live := self._presenter.live_turn:
            self.app.call_later(self.dashboard.open_turn, live.turn)

    async def action_search(self) -> None:
        await self.app.switch_mode("history")
        self.app.screen.call_after_refresh(self.app.run_action, "screen.search")

    def action_install(self) -> None:
        app = self.dashboard
        question = "\n\n".join(
            ["Add Compass's hooks to your Claude Code settings?", *app.evaluator]
        )
        app.push_screen(Confirm(question, "Install"), self._install)

    def action_demo(self) -> None:
        self.dashboard.exit("demo")

    def action_resume(self) -> None:
        self.dashboard.save_for_user("enabled", True)

    async def _install(self, agreed: bool | None) -> None:
        app = self.dashboard
        if agreed:
            try:
                app.tell(await asyncio.to_thread(app.host.install_hooks, app.context))
            except REPORTED_ERRORS as error:
                app.tell(str(error), "error")
            await app.check_health()

    def _choose(self, hold_id: str) -> None:
        if hold := self.dashboard.feed.holds.get(hold_id):
            self.state.selection.choose(hold)
            self._draw()

    def _hold_to_answer(self) -> Hold | None:
        """The hold that the user has had time to see."""
        self.on_screen_resume()  # a command from the palette may run before that event
        if (hold := self.state.hold_to_answer()) is None:
            self._draw()
        return hold

    def _ask_to_remember(self, answer: Lasting) -> None:
        app, hold = self.dashboard, self._hold_to_answer()
        if hold is None:
            return
        if why_not := offer(hold, answer).why_not:
            app.tell(f"{answer.capitalize()} isn't offered here. {why_not}", "warning")
            return

        def confirmed(yes: bool | None) -> None:
            if yes:
                self.run_worker(self._send(partial(remember_as_shown, app.context, answer), hold))

        question = question_for(hold, answer, app.keys.display("rules"))
        app.push_screen(Confirm(question, answer.capitalize()), confirmed)

    def _tell_suggestions(self) -> None:
        """The hold on show says it itself."""
        for hold in self.state.newly_suggested():
            if hold != self.state.hold and not hold.state.remembered:
                key = self.dashboard.keys.display("always", self)
                self.dashboard.tell(
                    f"You have allowed this twice: {hold.what}. "
                    f"To allow it always, select it in the inbox and press {key}."
                )

    async def _read_turn(self) -> None:
        if self.is_current:
            app, state = self.dashboard, self.state
            if await asyncio.to_thread(state.turn.refresh, app.context, state.agent, state.holds):
                self._draw()

    def _answer(self, send: Callable[[Answers, Hold], Hold]) -> None:
        if not self._sending and (hold := self._hold_to_answer()):
            self._sending = True
            self.run_worker(self._send(send, hold))

    async def _send(self, send: Callable[[Answers, Hold], Hold], hold: Hold) -> None:
        app = self.dashboard
        was_ours = hold.id in self.state.answered_here
        self.state.answered_here.add(hold.id)
        problems: list[str] = []
        answers = Answers(app.context, problems.append)
        try:
            answered = await asyncio.to_thread(send, answers, hold)
        except REPORTED_ERRORS as error:
            app.tell(str(error), "warning")
            if not was_ours:
                self.state.answered_here.discard(hold.id)
        else:
            app.feed.note_answer(answered)
            if self.state.hold and self.state.hold.id == hold.id and not self.state.typing:
                self.state.selection.answered(answered)
        finally:
            self._sending = False
        for problem in problems:
            app.tell(problem, "warning")
        app.feed.rescan()
        self.tick()

    def _follow_rechecks(self) -> None:
        ended = self.dashboard.rechecks.ended()
        for hold_id, failure in ended.items():
            if failure:
                self.dashboard.tell(failure, "warning")
            else:
                self.state.drafts.pop(hold_id, None)
        if ended:
            self.dashboard.feed.rescan()
        self.tick()

    def _draw(self) -> None:
        self._presenter.draw()
        if self.state.any_rechecking:
            self._spinner.resume()
        else:
            self._spinner.pause()
        if (usable := list(map(self._presenter.allows, _IN_KEY_BAR))) != self._usable:
            self._usable = usable
            self.refresh_bindings()
