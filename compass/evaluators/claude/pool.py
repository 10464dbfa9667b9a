"""Keeping `claude` processes warm between checks, and no longer than they are of use."""

import threading
import time
from dataclasses import dataclass

from compass.evaluators.claude.launch import Launch
from compass.evaluators.claude.process import ClaudeProcess
from compass.evaluators.failures import SampleFailed

IDLE_SECONDS = 120
_MOST_PROCESSES = 15  # each takes memory; further checks wait their turn
_MOST_USES = 100  # a process grows with use


@dataclass(frozen=True, slots=True)
class _Idle:
    process: ClaudeProcess
    launch: Launch
    since: float


class ClaudePool:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._idle: list[_Idle] = []  # oldest first
        self._busy: dict[ClaudeProcess, Launch] = {}

    def warm(self, launch: Launch, count: int) -> None:
        """See that `count` processes exist, and restart their idle time."""
        with self._changed:
            if launch not in self._busy.values() and self._has_room(count):
                for process in self.take(launch, count, time.monotonic()):
                    self._rest(process)

    def take(self, launch: Launch, count: int, deadline: float) -> list[ClaudeProcess]:
        """All at once, so that two checks can't each hold half of what they need."""
        with self._changed:
            if not self._changed.wait_for(
                lambda: self._has_room(count), deadline - time.monotonic()
            ):
                raise SampleFailed("timeout", "Every `claude` process is busy with other checks.")
            self._close([idle for idle in self._idle if not idle.process.is_alive])
            reused = [idle for idle in self._idle if idle.launch == launch][-count:]
            self._idle = [idle for idle in self._idle if idle not in reused]
            processes = [idle.process for idle in reused]
            try:
                while len(processes) < count:
                    processes.append(ClaudeProcess(launch))
            except SampleFailed:
                for process in processes:
                    process.close()
                raise
            self._busy |= dict.fromkeys(processes, launch)
            excess = len(self._idle) + len(self._busy) - _MOST_PROCESSES
            self._close(self._idle[: max(0, excess)])
            return processes

    def give_back(self, process: ClaudeProcess, *, reusable: bool) -> None:
        with self._changed:
            if reusable and process.uses < _MOST_USES and process in self._busy:
                process.clear()
                self._rest(process)
            else:
                process.close()
                self._busy.pop(process, None)
            self._changed.notify_all()

    def close_idle(self, seconds: float = IDLE_SECONDS) -> None:
        with self._changed:
            now = time.monotonic()
            self._close([idle for idle in self._idle if now - idle.since >= seconds])

    def close_all(self) -> None:
        with self._changed:
            self._close(self._idle)
            while self._busy:
                self._busy.popitem()[0].close()
            self._changed.notify_all()

    def _has_room(self, count: int) -> bool:
        return not self._busy or len(self._busy) + count <= _MOST_PROCESSES

    def _rest(self, process: ClaudeProcess) -> None:
        self._idle.append(_Idle(process, self._busy.pop(process), time.monotonic()))

    def _close(self, unwanted: list[_Idle]) -> None:
        for idle in unwanted:
            idle.process.close()
        self._idle = [idle for idle in self._idle if idle not in unwanted]
