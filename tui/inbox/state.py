"""What this dashboard knows about the held writes, beyond what the spool says."""

from collections.abc import Callable

from textual.content import Content

from compass.model.hold import Hold
from compass.tui.feed import SpoolFeed
from compass.tui.inbox.controls import progress_line, standing_line
from compass.tui.inbox.queue import Entry
from compass.tui.inbox.recheck import Rechecks
from compass.tui.inbox.selection import PAUSE_AFTER_CHANGE, Selection
from compass.tui.inbox.status import RECHECKING, Standing, rechecks_left, standing
from compass.tui.widgets.literal import literal
from compass.tui.words import ago

_NOTICE_SECONDS = 2
_LONG_AGO = float("-inf")


class InboxState:
    def __init__(self, feed: SpoolFeed, rechecks: Rechecks, clock: Callable[[], float]) -> None:
        self._feed = feed
        self._rechecks = rechecks
        self._clock = clock
        self.selection = Selection(clock)
        self.drafts: dict[str, str] = {}
        self.answered_here: set[str] = set()
        self.typing = False
        self._told_overruled: set[str] = set()
        self._row_count = 0
        self._rows_moved_at = self._ignored_at = self._recheck_began = _LONG_AGO

    @property
    def item(self) -> Hold | None:
        return self.selection.item

    @property
    def rows_just_moved(self) -> bool:
        return 0 <= self._clock() - self._rows_moved_at < PAUSE_AFTER_CHANGE

    @property
    def any_rechecking(self) -> bool:
        items = self._feed.items.values()
        return any(item.id in self._rechecks or item.status == "rechecking" for item in items)

    def follow(self) -> None:
        items = self._feed.items
        self.selection.follow(items, typing=self.typing)
        if len(items) != self._row_count:
            self._row_count, self._rows_moved_at = len(items), self._clock()

    def newly_overruled(self) -> list[Hold]:
        """Answers from here that the dialog beat. The selection has often moved on by then."""
        untold = self.answered_here - self._told_overruled
        found = [item for item in self._feed.items.values() if item.overruled and item.id in untold]
        self._told_overruled.update(item.id for item in found)
        return found

    def item_to_answer(self) -> Hold | None:
        """The selected item, if the user has had time to see it."""
        if self.selection.accepts_answer():
            return self.item
        self._ignored_at = self._clock()
        return None

    def note_clarified(self, item: Hold) -> None:
        self.answered_here.add(item.id)
        self._recheck_began = self._clock()
        self.selection.pause()

    def is_open(self, item: Hold | None) -> bool:
        return item is not None and item.awaits_answer and not item.is_out_of_reach(self._clock())

    def is_rechecking(self, item: Hold) -> bool:
        return item.status == "rechecking" or (item.awaits_answer and item.id in self._rechecks)

    def standing(self, item: Hold) -> Standing:
        if self.is_rechecking(item):
            return RECHECKING
        return standing(item, item.id in self.answered_here, self._clock())

    def entries(self) -> list[Entry]:
        now = self._clock()
        return [
            Entry(item, self.standing(item), ago(now - item.created_at), self._has_draft(item))
            for item in self._feed.items.values()
        ]

    def place_in_queue(self, item: Hold) -> str:
        waiting = [other.id for other in self._feed.items.values() if other.awaits_answer]
        if len(waiting) < 2 or item.id not in waiting:
            return ""
        return f"{waiting.index(item.id) + 1} of {len(waiting)}"

    def sentence(self, item: Hold) -> Content:
        """The line above the buttons."""
        now = self._clock()
        if self.is_open(item) and 0 <= now - self._ignored_at < _NOTICE_SECONDS:
            return literal("Too soon after it changed, so ignored. Answer again.", "$text-warning")
        if self.is_rechecking(item):
            began = self._recheck_began if item.id in self._rechecks else item.rechecks[-1].at
            return progress_line(max(0.0, now - began))
        if self.typing and self.is_open(item):
            if rechecks_left(item):
                return literal("Compass checks the write again with your words.", "$text-muted")
            return literal("This refuses the write, and the agent gets your words.", "$text-muted")
        return standing_line(self.standing(item))

    def _has_draft(self, item: Hold) -> bool:
        return bool(self.drafts.get(item.id, "").strip())
