"""The turn that the inbox shows while nothing is held."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from compass.context import Context
from compass.model.hold import Hold
from compass.model.turn import Turn, TurnWrite
from compass.store.history.table import History
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.turns.pages import patch_rows, turn_rows
from compass.tui.turns.reading import Patch, read_patch, stamp_of
from compass.tui.widgets.text import BLANK, LABEL_WIDTH, Row, field, fitted
from compass.undo.turns import Turns

RECENT_SECONDS = 15 * 60  # before the dashboard opened


@dataclass(frozen=True, slots=True)
class LiveTurn:
    turn: Turn
    latest: TurnWrite | None  # the last that changed a file
    patch: Patch

    def rows(self, width: int) -> Iterator[Row]:
        yield from turn_rows(self.turn, width)
        if self.latest:
            yield BLANK
            yield from field("Latest", width, fitted(self.latest.summary, width - LABEL_WIDTH))
            yield from patch_rows(self.patch, width)


class TurnWatch:
    """What the inbox knows of the turns. One thread at a time refreshes it."""

    def __init__(self, opened_at: float) -> None:
        self.live: LiveTurn | None = None
        self.undone: set[str] = set()  # the keys of holds' earlier writes that were taken back
        self._since = opened_at - RECENT_SECONDS
        self._stamp: object = None

    def refresh(self, context: Context, agent: str | None, holds: Mapping[str, Hold]) -> bool:
        """True if anything has changed."""
        before = self.live, self.undone
        keys = [hold.earlier.key for hold in holds.values() if hold.earlier]
        try:
            if (stamp := (stamp_of(context), agent, keys)) == self._stamp:
                return False
            records = map(History(context.storage.database).by_key, keys)
            self.undone = {record.key for record in records if record and record.undone}
            self._read(context, agent)
            self._stamp = stamp
        except REPORTED_ERRORS:  # the Turns screen says why
            self.live = None
        return before != (self.live, self.undone)

    def _read(self, context: Context, agent: str | None) -> None:
        turn = next(_candidates(Turns(context), agent, self._since), None)
        if turn is None:
            self.live = None
        elif self.live is None or self.live.turn != turn:
            latest = next((write for write in reversed(turn.writes) if write.files), None)
            self.live = LiveTurn(
                turn, latest, read_patch(context, latest.id) if latest else Patch()
            )


def _candidates(turns: Turns, agent: str | None, since: float) -> Iterator[Turn]:
    """The running turn or else the last one, in this project before any other."""
    for everywhere in (False, True):
        running = turns.running(everywhere)
        last = next(iter(turns.recent(1, agent, everywhere)), None)
        # A turn that was interrupted still counts as running, so a later one goes first.
        if running and agent in (None, running.agent) and _last_sign(running) > _last_sign(last):
            yield running
        if last and (last.ended is None or last.ended >= since):
            yield last


def _last_sign(turn: Turn | None) -> float:
    if turn is None:
        return 0.0
    return turn.ended or max([turn.started, *(write.at for write in turn.writes)])
