"""The inbox: holds, open flags and live sessions in one list, and what each key does to them."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from textual import work
from textual.app import ComposeResult, SystemCommand
from textual.binding import Binding

from compass.base.text import counted
from compass.holds.answers import Answers
from compass.model.hold import Hold
from compass.model.remembered import Lasting
from compass.session import tell
from compass.tui.inbox import flags
from compass.tui.inbox.cards import MAX_READINGS, hold_in_full, readings_of
from compass.tui.inbox.holds import HeldWrites
from compass.tui.inbox.items import Flag, Item, Selection, Session, origin_of
from compass.tui.inbox.view import InboxView
from compass.tui.keys import at_once, bind
from compass.tui.reading import REPORTED_ERRORS, Refresher
from compass.tui.rules.adding import RuleSeed, add_rule
from compass.tui.screen import DashboardScreen
from compass.tui.turns.patches import Change
from compass.tui.turns.undoing import UndoDialog
from compass.tui.widgets.dialogs import Composer, Confirm, Reader


class InboxScreen(DashboardScreen):
    CSS_PATH = [Path(__file__).with_name("screen.tcss")]
    AUTO_FOCUS = ""
    HELP = """
Holds come first, then flags, then each open session. What you have answered leaves the list.

A write is held when its score is below the threshold, or its samples disagree. Clarify adds your \
words and checks it again. A pass releases it. Always and never answer for a kind of act in this \
project. They name it, and ask first.

A flagged write went ahead in doubt. Keeping it marks the flag wrong, and undoing it or making a \
rule marks it right. compass calibrate --from-history learns from that.

For half a second after the selection changes by itself, answers are ignored, so a key meant for \
something else can't decide. Quitting decides nothing.
"""
    BINDINGS = [
        at_once(bind("proceed", "p", "proceed", "Proceed: let the write go ahead")),
        at_once(bind("clarify", "c", "clarify", "Clarify: say what you meant")),
        at_once(bind("cancel", "x", "cancel", "Cancel the write, or stop the agent's turn")),
        bind("always", "A", "always", "Always allow this kind of act", "Always"),
        bind("never", "N", "never", "Never allow this kind of act", "Never"),
        Binding("1", "reading(1)", "Refuse it, and send that reading", False, "1-9", True),
        *(Binding(str(n), f"reading({n})", priority=True) for n in range(2, MAX_READINGS + 1)),
        at_once(bind("keep", "a", "keep", "Keep the flagged write")),
        at_once(bind("undo", "u", "undo", "Undo the write, or the session's turn")),
        at_once(bind("undo_and_tell", "U", "undo_and_tell", "Undo it, and tell the agent why")),
        at_once(bind("tell", "m", "tell", "Tell the agent something")),
        bind("add_rule", "plus", "add_rule", "Make it a rule"),
        bind("expand", "enter", "expand", "Show all of it", "Open"),
        bind("inbox_turn", "o", "open_part('')", "Open its turn", "Turn"),
        bind("next", "j,down", "step(1)", "Next in the list", "Next"),
        bind("previous", "k,up", "step(-1)", "Previous in the list"),
        bind("first", "home", "step(-9999)", "First in the list"),
        bind("last", "end", "step(9999)", "Last in the list"),
        bind("scroll_down", "space,pagedown", "page(1)", "Scroll down", "Scroll"),
        bind("scroll_up", "b,pageup", "page(-1)", "Scroll up"),
        bind("keep_all", "asterisk", "keep_all", "Keep every flag", "Keep all"),
        bind("inbox_agent", "at", "agent", "Filter by agent"),
        bind("search", "/", "search", "Search the history"),
        bind("install", "ctrl+s", "install", "Install the hooks"),
        bind("demo", "ctrl+t", "demo", "Try the demo"),
        bind("resume", "ctrl+g", "resume", "Resume the gate"),
        Binding("escape", "dismiss_hold", show=False),
    ]

    def __init__(self) -> None:
        super().__init__()
        self.holds = HeldWrites(self.app)
        self.selection = Selection(self.app.clock)
        self.view = InboxView(self.holds)
        self._items: list[Item] = []
        self._agent: str | None = None  # the only one that is listed
        self._detail_reader = Refresher(self, self._read_detail)
        self._is_sending = False
        self._seen_last: list[Item | None] = []  # what was on show when the inbox was covered

    def compose_body(self) -> ComposeResult:
        yield self.view

    def on_mount(self) -> None:
        self._spinner = self.set_interval(0.1, self._follow_rechecks, pause=True)

    def on_text_pane_reflowed(self) -> None:
        self._draw()

    def on_screen_suspend(self) -> None:
        self._seen_last = [self.selection.item]

    def on_screen_resume(self) -> None:
        if self._seen_last and self._seen_last.pop() != self.selection.item:
            self.selection.pause()

    def on_item_list_moved(self) -> None:
        if self.view.lines.cursor < len(self._items):
            self.selection.choose(self._items, self.view.lines.cursor)
        self.tick()

    async def on_item_list_opened(self) -> None:
        await self.run_action("expand")

    def commands(self) -> Iterator[SystemCommand]:
        hold = self.selection.item
        for number, reading in enumerate(readings_of(hold) if isinstance(hold, Hold) else (), 1):
            if self.check_action("reading", (number,)):
                yield SystemCommand(f"I meant: {reading}", "", partial(self.action_reading, number))

    def spool_changed(self) -> None:
        self.tick()

    def tick(self) -> None:
        app, selection = self.app, self.selection
        is_pinned = app.screen_stack[0] is self and app.screen is not self  # under a dialog
        is_busy = is_pinned or selection.is_held_still
        kept = selection.item.id if is_busy and isinstance(selection.item, Hold) else ""
        items = self._all_items(kept)
        self._items = [item for item in items if self._agent in (None, origin_of(item).agent)]
        selection.follow(self._items, is_pinned=is_pinned)
        self.view.show_list(self._items, selection.item, self._agent)
        self._draw()
        if self.is_current and self.view.needs_detail(selection.item):
            self._detail_reader.request()
        self.holds.tell_news(selection.item, self.key_for("always"))

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        if action not in _DEPENDING:
            return True
        item = self.selection.item
        if "reading" in action and isinstance(item, Hold):
            is_offered = parameters[0] in range(1, len(readings_of(item)) + 1)
            return is_offered and action in self._usable_actions()
        return action in self._usable_actions()

    def action_proceed(self) -> None:
        self._answer(lambda hold, answers: answers.proceed(hold.id, "dashboard"))

    def action_cancel(self) -> None:
        if isinstance(self.selection.item, Hold):
            self._answer(lambda hold, answers: answers.cancel(hold.id, "dashboard"))
        elif item := self._to_answer():
            self._stop(origin_of(item).session_id)

    def action_reading(self, number: int) -> None:
        def redirect(hold: Hold, answers: Answers) -> Hold:
            return answers.redirect(hold.id, readings_of(hold)[number - 1], "dashboard")

        self._answer(redirect)

    def action_click_reading(self, number: int) -> None:
        if self.view.rows_just_moved:  # a new row in the list moves the readings under the pointer
            self.selection.pause()
        self.action_reading(number)

    def action_always(self) -> None:
        self._remember("always")

    def action_never(self) -> None:
        self._remember("never")

    async def action_clarify(self) -> None:
        if isinstance(hold := self._to_answer(), Hold):
            question, send = self.holds.clarification(hold), partial(self.holds.clarify, hold)
            await self.app.push_screen(Composer(question, send))

    def action_keep(self) -> None:
        if isinstance(flag := self._to_answer(), Flag):
            self._close(flags.keep(self.app, [flag]))

    @work
    async def action_keep_all(self) -> None:
        listed = [item for item in self._items if isinstance(item, Flag)]
        question = f"Keep all {counted(len(listed), 'flagged write')}? Each is marked as wanted."
        if await self.app.push_screen_wait(Confirm(question, "Keep all")):
            self._close(flags.keep(self.app, listed))

    def action_undo(self) -> None:
        app, item = self.app, self.selection.item
        if isinstance(item, Flag):
            self._close(flags.undo(app, item))
        elif isinstance(item, Session):
            app.push_screen(UndoDialog.undo("this turn", Change(item.turn.id)))
        elif item and item.earlier:
            app.push_screen(UndoDialog.undo("the earlier write", Change(item.earlier.undo_id)))

    async def action_undo_and_tell(self) -> None:
        app, flag = self.app, self.selection.item
        if isinstance(flag, Flag):

            def undo(reason: str | None) -> None:
                if reason:
                    self._close(flags.undo(app, flag, reason))

            await app.push_screen(flags.ask_why(app, flag), undo)

    async def action_tell(self) -> None:
        if item := self.selection.item:
            origin = origin_of(item)
            start = f"About `{flags.title_of(item)}`: " if isinstance(item, Flag) else ""
            await self.app.compose_note(origin.session_id, origin.agent, start)

    def action_add_rule(self) -> None:
        app, item = self.app, self.selection.item
        if isinstance(item, Flag):
            self._close(flags.make_rule(app, item))
        elif isinstance(item, Hold):
            self.run_worker(add_rule(app, RuleSeed.of_hold(item)))
        else:
            project = item.turn.project if item else app.project
            self.run_worker(add_rule(app, RuleSeed(project)))

    def action_expand(self) -> None:
        item = self.selection.item
        if isinstance(item, Hold):
            self.app.push_screen(Reader(item.title, partial(hold_in_full, item)))
        elif isinstance(item, Flag):
            flags.show_in_full(self.app, item)
        else:
            self.action_open_part("")

    def action_open_part(self, key: str) -> None:
        app, item = self.app, self.selection.item
        if isinstance(item, Flag):
            app.call_later(app.open_turn, item.check.turn, key or item.check.key)
        elif item and (session := app.activity.sessions.get(origin_of(item).session_id)):
            app.call_later(app.open_turn, session.turn.id, key)

    def action_pick_hunk(self, path: str, hunk_id: str) -> None:
        self.action_open_part(path)

    def action_step(self, rows: int) -> None:
        self.view.lines.place_cursor(self.view.lines.cursor + rows)
        self.on_item_list_moved()

    def action_page(self, direction: int) -> None:
        self.selection.touch()
        self.view.page.turn_page(direction)

    def action_dismiss_hold(self) -> None:
        if isinstance(hold := self.selection.item, Hold):
            self.holds.dismiss(hold)
            self.selection.answered()
            self.tick()

    def action_agent(self) -> None:
        def apply(agent: str | None) -> None:
            self._agent = agent
            self.tick()

        self.pick_agent(self._agent, apply)

    async def action_search(self) -> None:
        await self.app.switch_mode("history")
        self.app.screen.call_after_refresh(self.app.run_action, "screen.search")

    def action_install(self) -> None:
        app = self.app
        question = ["Add Compass's hooks to your Claude Code settings?", *app.evaluator]
        self.run_worker(app.install_hooks("\n\n".join(question)))

    def action_demo(self) -> None:
        self.app.exit("demo")

    def action_resume(self) -> None:
        self.app.save_for_user("enabled", True)

    def _all_items(self, kept: str) -> list[Item]:
        app, holds = self.app, list(self.holds.listed(kept))
        # The hold that offers to undo a flagged write stands for that flag.
        shown = {hold.earlier.key for hold in holds if hold.earlier and hold.awaits_answer}
        open_flags = [flag for flag in app.activity.flags if flag.check.key not in shown]
        # A row for a session would suggest that the gate is at work.
        is_on = app.health is not None and app.health.state in ("quiet", "failing")
        return [*holds, *open_flags, *(app.activity.sessions.values() if is_on else ())]

    def _usable_actions(self) -> set[str]:
        app, item = self.app, self.selection.item
        conditions = {
            "step": len(self._items) > 1,
            "page": self.view.page.max_scroll_y > 0,
            "keep_all": isinstance(item, Flag) and len(app.activity.flags) > 1,
            "install": app.hooks is not None and not app.hooks.registered,
            "demo": app.health is not None and app.health.state == "unhooked",
            "resume": not app.context.settings.enabled,
        }
        if item:
            conditions |= self._conditions_of(item)
        return {action for action, is_met in conditions.items() if is_met}

    def _conditions_of(self, item: Item) -> dict[str, bool]:
        session = self.app.activity.sessions.get(origin_of(item).session_id)
        can_stop = session is not None and session.turn.running and not session.is_stopped
        conditions = {"expand": True, "tell": bool(session), "open_part": bool(session)}
        if isinstance(item, Session):
            return conditions | {"cancel": can_stop, "undo": item.turn.files > 0}
        if isinstance(item, Flag):
            can_undo = self.view.can_undo_flag
            conditions |= {"keep": True, "cancel": can_stop, "open_part": bool(item.change)}
            return conditions | {"undo": can_undo, "undo_and_tell": can_undo and bool(session)}
        is_saved = bool(item.earlier and item.earlier.undo_id)
        conditions["undo"] = is_saved and not self.view.is_undone(item)
        conditions["dismiss_hold"] = not item.awaits_answer
        return conditions | dict.fromkeys(self.holds.actions(item), True)

    def _to_answer(self) -> Item | None:
        """What is selected, if the user has had time to see it."""
        self.on_screen_resume()  # a command from the palette may run before that event
        if self._is_sending:
            return None
        if self.selection.accepts_answer():
            return self.selection.item
        self.view.say_too_soon()
        self._draw()
        return None

    def _answer(self, send: Callable[[Hold, Answers], Hold]) -> None:
        if isinstance(hold := self._to_answer(), Hold):
            self._close(self.holds.answer(hold, partial(send, hold)))

    def _remember(self, answer: Lasting) -> None:
        if isinstance(hold := self._to_answer(), Hold):
            self._close(self.holds.remember(hold, answer))

    def _close(self, answering: Awaitable[bool]) -> None:
        """Move on if the item got its answer. Meanwhile, no other is taken."""

        async def close() -> None:
            try:
                is_answered = await answering
            finally:
                self._is_sending = False
            with suppress(*REPORTED_ERRORS):  # the feed meets it too, and reports it
                self.app.feed.rescan()
            self.tick()
            if is_answered:
                self.selection.answered()
                self.tick()
            self.app.look_for_news()

        self._is_sending = True
        self.run_worker(close())

    @work
    async def _stop(self, session_id: str) -> None:
        app = self.app
        stop = partial(tell.stop, app.context, session_id, "dashboard", app.host.can_end_turn)
        if outcome := await app.attempt(stop):
            app.tell(outcome)
        app.look_for_news()

    async def _read_detail(self) -> None:
        await asyncio.to_thread(self.view.read_detail, self.selection.item)
        self._draw()

    def _follow_rechecks(self) -> None:
        self.holds.follow_rechecks()
        self.tick()

    def _draw(self) -> None:
        if not self.is_mounted:
            return
        self.view.show_item(self.selection.item)
        usable = self._usable_actions()
        self.view.show_buttons(self.selection.item, usable)
        self.refresh_keys(usable)
        if self.holds.any_rechecking:
            self._spinner.resume()
        else:
            self._spinner.pause()


_DEPENDING = {
    *("proceed", "clarify", "cancel", "always", "never", "reading", "click_reading"),
    *("keep", "keep_all", "undo", "undo_and_tell", "tell", "expand", "open_part", "dismiss_hold"),
    *("step", "page", "install", "demo", "resume"),
}
