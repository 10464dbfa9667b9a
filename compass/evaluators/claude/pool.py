"""Keeping `claude` processes warm between checks, and no longer than they are of use."""

import threading
import time
from dataclasses import dataclass

from compass.evaluators.claude.launch import Launch
from compass.evaluators.claude.process import ClaudeProcess
from compass.evaluators.failures import SampleFailed

IDLE_SECONDS = 120
MOST_PROCESSES = 15  # each takes memory; further samples wait their turn
MOST_BEHIND = 5  # the others are kept for checks that an agent waits for
_MOST_USES = 100  # a process grows with use


@dataclass(slots=True)
class _Member:
    launch: Launch
    idle_since: float | None = None  # None while a sample has it
    behind: bool = False


class ClaudePool:
    """A sample borrows one process, so no check holds some while it waits for more."""

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._members: dict[ClaudeProcess, _Member] = {}

    def warm(self, launch: Launch, count: int) -> None:
        """See that `count` processes exist, as far as there is room."""
        with self._changed:
            self.keep(launch, count)
            missing = count - sum(member.launch == launch for member in self._members.values())
            for _ in range(min(missing, MOST_PROCESSES - len(self._members))):
                self._members[ClaudeProcess(launch)] = _Member(launch, time.monotonic())

    def keep(self, launch: Launch, count: int) -> None:
        """Restart the idle time of `count` processes, which a check in doubt would need."""
        with self._changed:
            for process in self._idle(launch)[-count:]:
                self._members[process].idle_since = time.monotonic()

    def take(self, launch: Launch, deadline: float, *, behind: bool = False) -> ClaudeProcess:
        with self._changed:
            seconds = deadline - time.monotonic()
            if not self._changed.wait_for(lambda: self._has_room(behind), seconds):
                raise SampleFailed("service", "Every `claude` process is busy with other checks.")
            idle = self._idle(launch)
            if behind and len(self._members) < MOST_PROCESSES:
                idle = idle[:-1]  # the best one stays for a check that waits
            process = idle[-1] if idle else self._start(launch)
            self._members[process] = _Member(launch, behind=behind)
            return process

    def give_back(self, process: ClaudeProcess, *, reusable: bool) -> None:
        with self._changed:
            member = self._members.get(process)
            if member and reusable and process.uses < _MOST_USES:
                process.clear()
                self._members[process] = _Member(member.launch, time.monotonic())
            else:
                self._close(process)
            self._changed.notify_all()

    def close_idle(self, seconds: float = IDLE_SECONDS) -> None:
        with self._changed:
            for process, member in list(self._members.items()):
                if member.idle_since and time.monotonic() - member.idle_since >= seconds:
                    self._close(process)

    def close_all(self) -> None:
        with self._changed:
            for process in list(self._members):
                self._close(process)
            self._changed.notify_all()

    def _has_room(self, behind: bool) -> bool:
        busy = [member for member in self._members.values() if member.idle_since is None]
        if behind and sum(member.behind for member in busy) >= MOST_BEHIND:
            return False
        return len(busy) < MOST_PROCESSES

    def _idle(self, launch: Launch) -> list[ClaudeProcess]:
        """The best comes last: one that is ready, and has been run in by use."""
        idle = [p for p, each in self._members.items() if each.idle_since and each.launch == launch]
        for process in idle:
            if not process.is_alive:
                self._close(process)
        alive = (process for process in idle if process in self._members)
        return sorted(alive, key=lambda process: (process.is_ready, process.uses))

    def _start(self, launch: Launch) -> ClaudeProcess:
        if len(self._members) >= MOST_PROCESSES:
            since = {p: each.idle_since for p, each in self._members.items() if each.idle_since}
            self._close(min(since, key=since.__getitem__))
        return ClaudeProcess(launch)

    def _close(self, process: ClaudeProcess) -> None:
        process.close()
        self._members.pop(process, None)
