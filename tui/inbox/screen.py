"""The inbox: what each key and button does to the item on show."""

import asyncio
from collections.abc import Callable, Iterator
from functools import partial
from typing import ClassVar

from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding, BindingType
from textual.content import Content

from compass.interventions.answers import Answers
from compass.interventions.item import Item
from compass.tui.feed import STORAGE_ERRORS
from compass.tui.inbox.controls import progress_line, standing_line, time_left_line
from compass.tui.inbox.detail import MAX_READINGS, Detail, operation_of, readings_of
from compass.tui.inbox.queue import Entry, Queue
from compass.tui.inbox.rest import rest_page, today_in_words
from compass.tui.inbox.selection import PAUSE_AFTER_CHANGE, Selection
from compass.tui.inbox.standing import RECHECKING, Standing, rechecks_left, seconds_left, standing
from compass.tui.inbox.view import InboxView
from compass.tui.screen import DashboardScreen
from compass.tui.widgets.dialogs import Confirm, Reader
from compass.tui.widgets.literal import literal
from compass.tui.words import ago

_TOO_SOON = "This write has only just come up, so that key was ignored."


def _answer_key(key: str, action: str, tooltip: str) -> Binding:
    # With priority, keys are taken strictly in order: "c" opens the box before the next arrives.
    return Binding(key, action, tooltip=tooltip, show=False, priority=True, id=action)


class InboxScreen(DashboardScreen):
    CSS_PATH = "screen.tcss"
    AUTO_FOCUS = ""
    HELP = (
        "A write is held when its score is below the threshold, or its samples disagree.\n\n"
        "Clarify adds your words and checks the write again. A pass releases it. Once the "
        "re-checks are used up, further words refuse the write and go to the agent.\n\n"
        "For half a second after the item changes by itself, answers are ignored, so a key meant "
        "for something else can't decide. Quitting decides nothing."
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        _answer_key("p", "proceed", "Proceed: let the write go ahead"),
        _answer_key("c", "clarify", "Clarify: say what you meant"),
        _answer_key("x", "cancel", "Cancel: drop it and stop the agent"),
        Binding("1", "reading(1)", "Refuse it, and send that reading", False, "1-9", True),
        *(Binding(str(n), f"reading({n})", priority=True) for n in range(2, MAX_READINGS + 1)),
        Binding("j,down", "step(1)", "Next", tooltip="Next write", id="next"),
        Binding("k,up", "step(-1)", "Previous", tooltip="Previous write", id="previous"),
        Binding("space,pagedown", "page(1)", "Scroll", tooltip="Scroll down", id="scroll_down"),
        Binding("b,pageup", "page(-1)", "Scroll up", show=False, id="scroll_up"),
        Binding("e,enter", "expand", "Expand", tooltip="Show all of the write", id="expand"),
        Binding("/", "search", "Search the history", show=False, id="search"),
        Binding("I", "install", "Install the hooks", show=False, id="install"),
        Binding("D", "demo", "Try the demo", show=False, id="demo"),
        Binding("R", "resume", "Resume the gate", show=False, id="resume"),
        Binding("escape", "back", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.view = InboxView()
        self.selection = Selection(self.dashboard.clock)
        self._drafts: dict[str, str] = {}
        self._typing = False
        self._sending = False
        self._answered_here: set[str] = set()
        self._overruled: set[str] = set()
        self._rows_moved_at = self._ignored_at = self._recheck_began = float("-inf")
        self._row_count = 0
        self._covered = False  # by another screen or a dialog
        self._seen_last: Item | None = None

    def compose_body(self) -> ComposeResult:
        yield self.view

    def on_mount(self) -> None:
        self._spinner = self.set_interval(0.1, self._follow_rechecks, pause=True)

    def on_resize(self) -> None:
        self.call_after_refresh(self.tick)

    def on_screen_suspend(self) -> None:
        self._covered, self._seen_last = True, self.selection.item

    def on_screen_resume(self) -> None:
        if self._covered and self.selection.item != self._seen_last:
            self.selection.pause()
        self._covered = False

    def commands(self) -> Iterator[SystemCommand]:
        item = self.selection.item
        for number, reading in enumerate(readings_of(item) if item else (), 1):
            if self.check_action("reading", (number,)):
                yield SystemCommand(f"I meant: {reading}", "", partial(self.action_reading, number))

    def settings_changed(self) -> None:
        self.tick()

    def spool_changed(self) -> None:
        for item in self.dashboard.feed.items.values():
            if item.overruled and item.id in self._answered_here - self._overruled:
                self._overruled.add(item.id)
                self.dashboard.tell(f"{item.target}: {self._standing(item).sentence}", "warning")
        self.tick()

    def tick(self) -> None:
        items = self.dashboard.feed.items
        self.selection.follow(items, typing=self._typing)
        if len(items) != self._row_count:
            self._row_count, self._rows_moved_at = len(items), self.dashboard.clock()
        self._draw()

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action in ("send", "back"):
            return self._typing
        if self._typing:
            return False
        item, health = self.selection.item, self.dashboard.health
        match action:
            case "proceed" | "cancel":
                return self._is_open(item)
            case "clarify":
                return item is not None and self._is_open(item) and not self._is_rechecking(item)
            case "reading" | "click_reading":
                offered = range(1, len(readings_of(item)) + 1) if item else ()
                return self.check_action("clarify", ()) and parameters[0] in offered
            case "step":
                return len(self.dashboard.feed.items) > (item is not None)
            case "page":
                return self.view.page.max_scroll_y > 0
            case "expand":
                return item is not None
            case "install":
                return self.dashboard.hooks is not None and not self.dashboard.hooks.registered
            case "demo":
                return health is not None and health.state == "unhooked"
            case "resume":
                return not self.dashboard.context.settings.enabled
        return True

    def action_proceed(self) -> None:
        self._answer(lambda answers, item: answers.proceed(item.id, "dashboard"))

    def action_cancel(self) -> None:
        self._answer(lambda answers, item: answers.cancel(item.id, "dashboard"))

    def action_reading(self, number: int) -> None:
        self._answer(
            lambda answers, item: answers.redirect(
                item.id, readings_of(item)[number - 1], "dashboard"
            )
        )

    def action_click_reading(self, number: int) -> None:
        # A new row in the queue moves the readings under the pointer.
        if 0 <= self.dashboard.clock() - self._rows_moved_at < PAUSE_AFTER_CHANGE:
            self.selection.pause()
        self.action_reading(number)

    def action_clarify(self) -> None:
        if item := self._item_to_answer():
            self._typing = True
            self.view.open_composer(self._drafts.get(item.id, ""), "What did you mean?")
            self._draw()

    def action_back(self) -> None:
        if self._typing and (item := self.selection.item):
            self._drafts[item.id], self._typing = self.view.close_composer(), False
            self.tick()

    def action_send(self) -> None:
        item, text = self.selection.item, self.view.composer.text.strip()
        # If the item ended meanwhile, the box stays: more typing must not land on the next one.
        if item is None or not text or not self._is_open(item):
            return
        app = self.dashboard
        try:
            app.rechecks.start(app.context.env, item.workspace.project, item.id, text)
        except OSError as error:
            app.tell(f"The re-check could not start: {error}", "error")
            return
        self._answered_here.add(item.id)
        self._recheck_began = app.clock()
        self.selection.pause()
        self.action_back()

    def on_composer_sent(self) -> None:
        if self._typing:
            self.action_send()

    def action_step(self, step: int) -> None:
        ids, item = list(self.dashboard.feed.items), self.selection.item
        index = ids.index(item.id) + step if item and item.id in ids else len(ids) - 1
        if 0 <= index < len(ids):
            self._choose(ids[index])

    def on_queue_stepped(self, message: Queue.Stepped) -> None:
        if not self._typing:
            self.action_step(message.step)

    def on_queue_chosen(self, message: Queue.Chosen) -> None:
        self.action_back()
        self._choose(message.item_id)

    def action_page(self, direction: int) -> None:
        page = self.view.page
        page.scroll_relative(y=direction * max(1, page.size.height - 2), animate=False)

    def action_expand(self) -> None:
        if item := self.selection.item:
            self.app.push_screen(Reader(f"{operation_of(item)} {item.target}", Detail(item)))

    async def action_search(self) -> None:
        await self.app.switch_mode("history")
        self.app.screen.call_after_refresh(self.app.run_action, "screen.search")

    def action_install(self) -> None:
        app = self.dashboard
        facts = app.host.describe_evaluator(app.context)
        question = "\n\n".join(["Add Compass's hooks to your Claude Code settings?", *facts])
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
            except STORAGE_ERRORS as error:
                app.tell(str(error), "error")
            await app.check_health()

    def _choose(self, item_id: str) -> None:
        if item := self.dashboard.feed.items.get(item_id):
            self.selection.choose(item)
            self._draw()

    def _item_to_answer(self) -> Item | None:
        """The item that the user has had time to see."""
        self.on_screen_resume()  # a command from the palette may run before that event
        if self.selection.accepts_answer():
            return self.selection.item
        self._ignored_at = self.dashboard.clock()
        self._draw()
        return None

    def _answer(self, send: Callable[[Answers, Item], Item]) -> None:
        if not self._sending and (item := self._item_to_answer()):
            self._sending = True
            self.run_worker(self._send(send, item))

    async def _send(self, send: Callable[[Answers, Item], Item], item: Item) -> None:
        app = self.dashboard
        was_ours = item.id in self._answered_here
        self._answered_here.add(item.id)
        try:
            answered = await asyncio.to_thread(send, Answers(app.context), item)
        except STORAGE_ERRORS as error:
            app.tell(str(error), "warning")
            if not was_ours:
                self._answered_here.discard(item.id)
        else:
            if self.selection.item and self.selection.item.id == item.id and not self._typing:
                self.selection.answered(answered)
        finally:
            self._sending = False
        app.feed.rescan()
        self.tick()

    def _follow_rechecks(self) -> None:
        ended = self.dashboard.rechecks.ended()
        for item_id, failure in ended.items():
            if failure:
                self.dashboard.tell(failure, "warning")
            else:
                self._drafts.pop(item_id, None)
        if ended:
            self.dashboard.feed.rescan()
        self.tick()

    def _is_open(self, item: Item | None) -> bool:
        return bool(
            item and item.awaits_answer and not item.is_out_of_reach(self.dashboard.clock())
        )

    def _is_rechecking(self, item: Item) -> bool:
        starting = item.awaits_answer and item.id in self.dashboard.rechecks
        return starting or item.status == "rechecking"

    def _standing(self, item: Item) -> Standing:
        if self._is_rechecking(item):
            return RECHECKING
        return standing(item, item.id in self._answered_here, self.dashboard.clock())

    def _draw(self) -> None:
        app, view, item = self.dashboard, self.view, self.selection.item
        now, items = app.clock(), list(app.feed.items.values())
        entries = [
            Entry(i, self._standing(i), ago(now - i.created_at), bool(self._drafts.get(i.id)))
            for i in items
        ]
        view.show_queue(entries, item)
        if item:
            waiting = [other.id for other in items if other.awaits_answer]
            several = len(waiting) > 1 and item.id in waiting
            place = f"{waiting.index(item.id) + 1} of {len(waiting)}" if several else ""
            view.show_item(item, app.keys.display("expand", self), place)
        else:
            rest = (app.health, today_in_words(app.context, now), view.page.size.height)
            view.show_rest(rest_page(*rest), rest)
        view.state.show(self._state_line(item, now) if item else Content())
        view.time_left.show(time_left_line(item and seconds_left(item, now)), layout=False)
        self._draw_buttons(item)
        if any(i.id in app.rechecks or i.status == "rechecking" for i in items):
            self._spinner.resume()
        else:
            self._spinner.pause()

    def _draw_buttons(self, item: Item | None) -> None:
        if self._typing:
            keys, enabled = {"send": "⏎", "back": "esc"}, ["back", *["send"] * self._is_open(item)]
        else:
            actions = ("proceed", "clarify", "cancel") if item else ("install", "demo", "resume")
            enabled = [action for action in actions if self.check_action(action, ())]
            shown = actions if item else enabled
            keys = {action: self.dashboard.keys.display(action, self) for action in shown}
        self.view.show_buttons(keys, enabled)

    def _state_line(self, item: Item, now: float) -> Content:
        if self._is_open(item) and self._ignored_at <= now < self._ignored_at + 2:
            return literal(_TOO_SOON, "$text-warning")
        if self._is_rechecking(item):
            began = item.rechecks[-1].at if item.status == "rechecking" else now
            ours = item.id in self.dashboard.rechecks
            return progress_line(max(0.0, now - (self._recheck_began if ours else began)))
        if self._typing and self._is_open(item):
            if rechecks_left(item):
                return literal("Compass checks the write again with your words.", "$text-muted")
            return literal("This refuses the write, and the agent gets your words.", "$text-muted")
        return standing_line(self._standing(item))
