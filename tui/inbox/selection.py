"""Which hold is on show, and when a key may be taken as its answer."""

from collections.abc import Callable, Mapping

from compass.model.hold import Hold

PAUSE_AFTER_CHANGE = 0.5
PAUSE_AFTER_ANSWER = 0.75  # longer than a held key takes to start repeating
READING_TIME = 3.0  # a hold that ended elsewhere stays this long, though others wait
BROWSING_TIME = 15.0  # the same for an answered hold that the user went back to
RESTING_TIME = 60.0  # with nothing else to show, an answered hold stays this long


class Selection:
    """Keeps the selection by id, so that arrivals never move it off a hold that waits."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self.hold: Hold | None = None
        self._since = 0.0
        self._stay = 0.0
        self._paused_at = 0.0
        self._pause = 0.0

    def choose(self, hold: Hold) -> None:
        """The user's own choice, which needs no pause."""
        self.hold = hold
        self._stay_for(BROWSING_TIME)

    def clear(self) -> None:
        self.hold = None

    def answered(self, hold: Hold) -> None:
        self.hold = hold
        self._stay_for(0)
        self.pause(PAUSE_AFTER_ANSWER)

    def follow(self, holds: Mapping[str, Hold], *, typing: bool, has_turn: bool) -> None:
        """Take up changes to the selected hold, and move on from one that needs no answer."""
        before = self.hold
        self.hold = holds.get(before.id, before) if before else None
        waiting = next((hold for hold in holds.values() if hold.awaits_answer), None)
        if before and self.hold and _offer(self.hold) != _offer(before):
            self.pause()
            if before.awaits_answer and not self.hold.awaits_answer:
                self._stay_for(READING_TIME if waiting else 0)
        if typing or (self.hold and self.hold.awaits_answer):
            return
        shown_for = abs(self._clock() - self._since)
        if waiting and (self.hold is None or shown_for >= self._stay):
            self.hold = waiting
            self.pause()
        elif shown_for >= self._resting_time(has_turn):
            self.hold = None

    def _resting_time(self, has_turn: bool) -> float:
        """A turn takes the place back soon, unless the user still has something to do."""
        hold = self.hold
        if not has_turn or hold is None or hold.state.name == "granted" or hold.state.overruled:
            return RESTING_TIME
        if hold.state.suggests_always and not hold.state.remembered:
            return RESTING_TIME
        return max(self._stay, READING_TIME)

    def pause(self, seconds: float = PAUSE_AFTER_CHANGE) -> None:
        if seconds >= self.pause_left:
            self._paused_at, self._pause = self._clock(), seconds

    @property
    def pause_left(self) -> float:
        elapsed = self._clock() - self._paused_at
        return max(0.0, self._pause - elapsed) if elapsed >= 0 else 0.0  # clocks get set back

    def accepts_answer(self) -> bool:
        """A key that comes too soon starts the pause again, so a held key answers nothing."""
        if self.pause_left:
            self.pause()
            return False
        return True

    def _stay_for(self, seconds: float) -> None:
        self._since, self._stay = self._clock(), seconds


def _offer(hold: Hold) -> object:
    """All that gives the keys their meaning."""
    return (
        hold.awaits_answer,
        hold.is_rechecking,
        hold.current_verdict.readings,
        len(hold.state.rechecks),
    )
