"""The spool as the dashboard sees it, kept current by watchfiles."""

import asyncio
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, aclosing

from watchfiles import awatch

from compass.base.errors import CompassError
from compass.context import Context
from compass.holds import transitions
from compass.holds.answers import Answers
from compass.model.hold import Hold
from compass.tui.reading import REPORTED_ERRORS

WATCH_STEP_MS = 15  # a change waits up to two steps, and each step costs idle CPU
RESCAN_SECONDS = 1
KEPT_SETTLED = 20


def is_settled(hold: Hold) -> bool:
    return hold.is_closed or hold.state.name == "cancelled"


class _Cancellation:
    """Ends the watcher's thread with the current task. Quitting would wait for its timeout."""

    def __init__(self) -> None:
        self._task = asyncio.current_task()

    def is_set(self) -> bool:
        return bool(self._task and self._task.cancelling())

    def set(self) -> None:
        """watchfiles calls this once the task is cancelled."""


class SpoolFeed:
    """Holds every open hold, and those that closed while this dashboard watched."""

    def __init__(
        self,
        context: Callable[[], Context],
        on_change: Callable[[Sequence[Hold]], None],
        on_wake: Callable[[], None],
    ) -> None:
        self._context = context
        self._on_change = on_change
        self._on_wake = on_wake  # turns and checks wake it too
        self._swept_at = 0.0
        self.holds: dict[str, Hold] = {}  # in order of arrival
        self.problems: list[str] = []
        self.loaded = False

    @property
    def waiting(self) -> int:
        return sum(hold.awaits_answer for hold in self.holds.values())

    async def follow(self) -> None:
        while not _Cancellation().is_set():
            try:
                await self._follow_folder()
            except (*REPORTED_ERRORS, RuntimeError) as error:  # watchfiles raises RuntimeError
                self._publish(self.holds, [f"Held writes can't be followed: {error}"])
                await asyncio.sleep(RESCAN_SECONDS)

    def rescan(self) -> None:
        found, problems = self._context().storage.spool.scan()
        fresh = {hold.id: hold for hold in found}
        holds = {
            known.id: fresh.get(known.id) or self._after_leaving(known)
            for known in self.holds.values()
        }
        holds |= {hold.id: hold for hold in found if not is_settled(hold)}
        for hold_id in [hold.id for hold in holds.values() if is_settled(hold)][:-KEPT_SETTLED]:
            del holds[hold_id]
        self._publish(holds, problems)

    def note_answer(self, hold: Hold) -> None:
        """A closed hold is never read again, but always or never can still follow its answer."""
        if hold.id in self.holds and hold.is_closed:
            self.holds = self.holds | {hold.id: hold}

    async def _follow_folder(self) -> None:
        """Returns if the storage moves, or is removed and made again."""
        spool = self._context().storage.spool
        folder = spool.open_folder
        with spool.dashboard_presence(), ExitStack() as stack:
            # While it is open, a new folder can't be given the same inode.
            watched = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, watched)
            await self._sweep()
            self.rescan()
            # Events are only a cue: what lands before the watch starts produces none.
            changes = awatch(
                folder,
                watch_filter=None,
                debounce=50,
                step=WATCH_STEP_MS,
                rust_timeout=RESCAN_SECONDS * 1000,
                yield_on_timeout=True,
                recursive=False,
                stop_event=_Cancellation(),
            )
            async with aclosing(changes):
                async for changed in changes:
                    current = self._context().storage.spool.open_folder
                    if not os.path.samestat(current.stat(), os.fstat(watched)):
                        return
                    self.rescan()
                    if changed:
                        self._on_wake()
                    if not all(map(is_settled, self.holds.values())):
                        await self._sweep()

    async def _sweep(self) -> None:
        """No hook runs for a session that was killed, so its holds must be expired from here."""
        if time.monotonic() - self._swept_at >= RESCAN_SECONDS:
            self._swept_at = time.monotonic()
            await asyncio.to_thread(Answers(self._context()).sweep)

    def _after_leaving(self, hold: Hold) -> Hold:
        """What became of a hold that is no longer in the open folder."""
        if hold.is_closed:
            return hold
        try:
            finished = self._context().storage.spool.get(hold.id)
        except CompassError:  # the scan reports it
            finished = None
        return finished or transitions.lose(hold)

    def _publish(self, holds: dict[str, Hold], problems: list[str]) -> None:
        if self.loaded and (holds, problems) == (self.holds, self.problems):
            return
        new = [hold for hold in holds.values() if hold.awaits_answer and hold.id not in self.holds]
        arrivals = new if self.loaded else []
        self.holds, self.problems, self.loaded = holds, problems, True
        self._on_change(arrivals)
