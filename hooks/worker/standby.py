"""A second process that notices when the worker is stuck, and takes its calls or its place.

Code in C, such as a regular expression, can keep every thread of a Python process from running.
Only another process can then take its calls, or end it. A stall is measured in the worker's own
processor time, so a busy machine is not taken for one.
"""

import mmap
import os
import select
import signal
import socket
import threading
from collections.abc import Callable
from contextlib import suppress

TICK_SECONDS = 0.025  # of the worker's processor time
STALLED_TICKS = 6
STUCK_SECONDS = 4  # of processor time in which no other thread could run
PING_SECONDS = 5
FROZEN_PINGS = 4  # a client gives up only after 30 seconds

_TAKE_OVER = b"!"  # any other byte from the worker is a tick


class Standby:
    """The worker's end. Making it forks, so the process must have one thread.

    It returns in the worker, and again in each standby that takes the worker's place.
    """

    def __init__(self, listener: socket.socket, stand_in: Callable[[socket.socket], None]) -> None:
        self.is_alive = True
        self._listener = listener
        self._stand_in = stand_in
        self._progress = mmap.mmap(-1, 1)
        while self._fork():
            self._progress = mmap.mmap(-1, 1)
        threading.Thread(target=self._answer_pings, daemon=True).start()
        # Python writes to this descriptor from the signal's handler in C, even while it is stuck.
        os.set_blocking(self._news, False)
        signal.set_wakeup_fd(self._news, warn_on_full_buffer=False)
        signal.signal(signal.SIGVTALRM, lambda *_: None)
        signal.siginterrupt(signal.SIGVTALRM, False)
        signal.setitimer(signal.ITIMER_VIRTUAL, TICK_SECONDS, TICK_SECONDS)

    def show_progress(self) -> None:
        self._progress[0] = (self._progress[0] + 1) % 256

    def hand_over(self) -> None:
        """Make the standby the worker. This process is then no longer watched."""
        with suppress(OSError):
            os.write(self._news, _TAKE_OVER)

    def _answer_pings(self) -> None:
        while os.read(self._pings, 4096):
            self.show_progress()
        self.is_alive = False

    def _fork(self) -> bool:
        """False in the worker. True in the standby, once it must take over."""
        worker = os.getpid()
        news, self._news = os.pipe()
        self._pings, pings = os.pipe()
        if os.fork():
            os.close(news)
            os.close(pings)
            return False
        os.close(self._news)
        os.close(self._pings)
        os.setsid()
        os.set_blocking(pings, False)
        signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        if not self._watch(worker, news, pings):
            os._exit(0)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        os.close(news)
        os.close(pings)
        return True

    def _watch(self, worker: int, news: int, pings: int) -> bool:
        """Whether to take over. If not, the worker has ended."""
        ticks = silences = seen = 0
        while ticks * TICK_SECONDS < STUCK_SECONDS and silences < FROZEN_PINGS:
            calls = [self._listener.fileno()] if ticks >= STALLED_TICKS else []
            ready = select.select([news, *calls], [], [], PING_SECONDS)[0]
            if self._progress[0] != seen:
                ticks, silences, seen = 0, 0, self._progress[0]
            if news in ready:
                heard = os.read(news, 4096)
                if not heard or _TAKE_OVER in heard:
                    return bool(heard)
                ticks += 1  # however many came, since the worker has had no ping between them
            elif not ready:
                silences += 1
            elif ticks >= STALLED_TICKS:
                self._take_call(news, pings)
            with suppress(OSError):
                os.write(pings, b"?")
        _end(worker)
        return True

    def _take_call(self, *own_descriptors: int) -> None:
        with suppress(OSError), self._listener.accept()[0] as connection:
            if os.fork():
                return
            try:
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                self._listener.close()
                for descriptor in own_descriptors:
                    os.close(descriptor)
                self._stand_in(connection)
            finally:
                os._exit(0)


def _end(worker: int) -> None:
    if os.getppid() == worker:  # or else it has just ended, and its id may be another's
        os.killpg(worker, signal.SIGKILL)
