"""What this dashboard knows about the held writes, beyond what the spool says."""

from collections.abc import Callable

from textual.content import Content

from compass.holds.lasting import offer
from compass.model.hold import Hold
from compass.tui.feed import SpoolFeed
from compass.tui.inbox.controls import progress_line, standing_line
from compass.tui.inbox.detail import readings_of
from compass.tui.inbox.lasting import can_follow, suggestion_for
from compass.tui.inbox.live_turn import TurnWatch
from compass.tui.inbox.queue import Entry
from compass.tui.inbox.recheck import Rechecks
from compass.tui.inbox.selection import PAUSE_AFTER_CHANGE, Selection
from compass.tui.inbox.status import RECHECKING, HoldStatus, standing
from compass.tui.widgets.text import literal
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
        self.agent: str | None = None  # the only one whose holds are listed
        self.turn = TurnWatch(clock())
        self._told_suggested: set[str] = set()
        self._told_overruled: set[str] = set()
        self._row_count = 0
        self._rows_moved_at = self._ignored_at = self._recheck_began = _LONG_AGO

    @property
    def hold(self) -> Hold | None:
        return self.selection.hold

    @property
    def holds(self) -> dict[str, Hold]:
        listed = self._feed.holds.items()
        return {id: hold for id, hold in listed if self.agent in (None, hold.agent)}

    @property
    def hidden(self) -> int:
        """How many wait that the filter leaves out."""
        return self._feed.waiting - sum(hold.awaits_answer for hold in self.holds.values())

    @property
    def rows_just_moved(self) -> bool:
        return 0 <= self._clock() - self._rows_moved_at < PAUSE_AFTER_CHANGE

    @property
    def any_rechecking(self) -> bool:
        holds = self._feed.holds.values()
        return any(hold.id in self._rechecks or hold.is_rechecking for hold in holds)

    def follow(self) -> None:
        holds = self.holds
        self.selection.follow(holds, typing=self.typing, has_turn=self.turn.live is not None)
        if len(holds) != self._row_count:
            self._row_count, self._rows_moved_at = len(holds), self._clock()

    def newly_overruled(self) -> list[Hold]:
        """Answers from here that the dialog beat. The selection has often moved on by then."""
        untold = self.answered_here - self._told_overruled
        found = [
            hold for hold in self._feed.holds.values() if hold.state.overruled and hold.id in untold
        ]
        self._told_overruled.update(hold.id for hold in found)
        return found

    def newly_suggested(self) -> list[Hold]:
        holds = self._feed.holds.values()
        found = [h for h in holds if h.state.suggests_always and h.id not in self._told_suggested]
        self._told_suggested.update(hold.id for hold in found)
        return found

    def hold_to_answer(self) -> Hold | None:
        """The selected hold, if the user has had time to see it."""
        if self.selection.accepts_answer():
            return self.hold
        self._ignored_at = self._clock()
        return None

    def note_clarified(self, hold: Hold) -> None:
        self.answered_here.add(hold.id)
        self._recheck_began = self._clock()
        self.selection.pause()

    def is_open(self, hold: Hold | None) -> bool:
        return hold is not None and hold.awaits_answer and not hold.is_out_of_reach(self._clock())

    def allows(self, hold: Hold, action: str, parameters: tuple[object, ...]) -> bool:
        is_open = self.is_open(hold)
        match action:
            case "proceed" | "cancel":
                return is_open
            case "always" | "never":
                return is_open or can_follow(hold, action)
            case "clarify":
                return is_open and not self.is_rechecking(hold)
            case "reading" | "click_reading":
                offered = range(1, len(readings_of(hold)) + 1)
                return self.allows(hold, "clarify", ()) and parameters[0] in offered
            case "undo":
                return bool(hold.earlier and hold.earlier.undo_id) and not self.is_undone(hold)
            case "back":
                return not hold.awaits_answer
        return action == "expand"

    def is_undone(self, hold: Hold) -> bool:
        return hold.earlier is not None and hold.earlier.key in self.turn.undone

    def is_rechecking(self, hold: Hold) -> bool:
        return hold.is_rechecking or (hold.awaits_answer and hold.id in self._rechecks)

    def standing(self, hold: Hold) -> HoldStatus:
        if self.is_rechecking(hold):
            return RECHECKING
        return standing(hold, hold.id in self.answered_here, self._clock())

    def entries(self) -> list[Entry]:
        now, holds = self._clock(), self.holds.values()
        is_mixed = len({hold.agent for hold in holds}) > 1
        return [
            Entry(
                hold,
                self.standing(hold),
                ago(now - hold.created_at),
                self._has_draft(hold),
                hold.agent if is_mixed else "",
            )
            for hold in holds
        ]

    def place_in_queue(self, hold: Hold) -> str:
        waiting = [other.id for other in self.holds.values() if other.awaits_answer]
        if len(waiting) < 2 or hold.id not in waiting:
            return ""
        return f"{waiting.index(hold.id) + 1} of {len(waiting)}"

    def sentence(self, hold: Hold, always_key: str) -> Content:
        """The line above the buttons."""
        now = self._clock()
        if self.is_open(hold) and 0 <= now - self._ignored_at < _NOTICE_SECONDS:
            return literal("Too soon after it changed, so ignored. Answer again.", "$text-warning")
        if self.is_rechecking(hold):
            began = self._recheck_began if hold.id in self._rechecks else hold.state.rechecks[-1].at
            return progress_line(max(0.0, now - began))
        if self.typing and self.is_open(hold):
            if hold.rechecks_left:
                return literal("Compass checks the write again with your words.", "$text-muted")
            return literal("This refuses the write, and the agent gets your words.", "$text-muted")
        line = standing_line(self.standing(hold))
        if answer := hold.state.remembered:
            return line + literal(f"\nRemembered: {answer} {offer(hold, answer).words}.")
        suggestion = suggestion_for(hold, always_key)
        return line + literal(suggestion and f"\n{suggestion}", "bold $text-accent")

    def _has_draft(self, hold: Hold) -> bool:
        return bool(self.drafts.get(hold.id, "").strip())
