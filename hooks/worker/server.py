"""The per-user process that keeps Compass loaded. It holds caches only, so it may die any time."""

import ctypes
import gc
import json
import os
import select
import signal
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

import compass
from compass.base.files import locked
from compass.base.globs import walk
from compass.base.stamps import file_stamp
from compass.hooks.client import END
from compass.hooks.worker.launcher import START_LOCK
from compass.hooks.worker.standby import STUCK_SECONDS, Standby
from compass.hooks.worker.worker import (
    Request,
    Worker,
    is_too_large_to_share,
    overdue_reply,
    read_request,
)
from compass.session.hook import ANSWER_WITHIN_SECONDS

IDLE_SECONDS = 1800
DRAIN_SECONDS = 20
WORK_SECONDS = 20  # of processor time, for one call
SPARE_THREADS = 2


class Connection:
    """One call, on the thread that serves it. It gets one reply, from that thread or its watch."""

    def __init__(self, connection: socket.socket) -> None:
        self.request: Request | None = None  # once it is known to be an event
        self.has_overrun = False
        self._connection = connection
        self._sending = threading.Lock()
        self._answered_at: float | None = None
        self._thread = threading.get_ident()
        self._work_clock = _processor_clock(self._thread)
        self._work_began = self._work_clock()

    def read(self) -> Request:
        with self._connection.makefile("rb") as stream:
            return read_request(stream, self.is_connected)

    def is_connected(self) -> bool:
        if self._answered_at:
            return False
        hang_ups = select.poll()
        hang_ups.register(self._connection, select.POLLIN)  # a client sends nothing more
        return not hang_ups.poll(0)

    def reply(self, reply: bytes) -> None:
        with self._sending, suppress(OSError):
            if not self._answered_at:
                self._answered_at = time.time()
                self._connection.sendall(reply + END)

    def watch(self) -> None:
        """From another thread: tell the client that the work goes on, or end it if it overruns."""
        if self.has_overrun:
            return
        if self.request and self._is_overdue(self.request):
            self.has_overrun = True
            self.reply(overdue_reply(self.request))
            # So that it can't go on to a second decision.
            ctypes.pythonapi.PyThreadState_SetAsyncExc(
                ctypes.c_ulong(self._thread), ctypes.py_object(SystemExit)
            )
        elif self._sending.acquire(blocking=False):
            with suppress(OSError):
                if not self._answered_at:
                    self._connection.send(b" ", socket.MSG_DONTWAIT)
            self._sending.release()

    def _is_overdue(self, request: Request) -> bool:
        if self._answered_at:
            return time.time() > self._answered_at + ANSWER_WITHIN_SECONDS
        if time.time() > request.caller.deadline:
            return True
        try:
            worked = self._work_clock()
        except OSError:  # its thread has just ended
            return False
        if request.caller.is_waiting:
            self._work_began = worked
        return worked - self._work_began > WORK_SECONDS


def _processor_clock(thread: int) -> Callable[[], float]:
    if sys.platform == "darwin":
        return lambda: 0.0  # it tells no other thread's time, so there only the deadline counts
    return partial(time.clock_gettime, time.pthread_getcpuclockid(thread))


def serve_alone(connection: socket.socket) -> None:
    """Answer one event in a process that ends with it. If it gets stuck, SIGPROF ends it sooner."""
    worker = Worker()
    calls: list[Connection] = []

    def serve() -> None:
        calls.append(call := Connection(connection))
        request = call.read()
        if request.purpose == "event":
            call.request = request
            request.caller.has_worker = False
            reply = worker.answer(request)
            worker.follow_up(request)
            call.reply(reply)

    signal.setitimer(signal.ITIMER_PROF, STUCK_SECONDS)
    thread = threading.Thread(target=serve, daemon=True)
    thread.start()
    while thread.is_alive() and not any(call.has_overrun for call in calls):
        thread.join(0.25)
        signal.setitimer(signal.ITIMER_PROF, STUCK_SECONDS)
        for call in calls:
            call.watch()
    signal.alarm(DRAIN_SECONDS)
    worker.close()


class Server:
    def __init__(self, listener: socket.socket, socket_path: Path) -> None:
        self._listener = listener
        self._socket_path = socket_path
        self._socket_stamp = file_stamp(socket_path)
        self._code = {path: file_stamp(path) for path in _code_files()}
        self._standby = Standby(listener, serve_alone)
        self._worker = Worker()
        self._lock = threading.Lock()
        self._calls: set[Connection] = set()
        self._accepting_threads = 0
        self._stopping = threading.Event()
        self._has_overrun = False
        self._started = self._last_call = time.time()
        self._served = 0

    def run(self) -> None:
        self._add_thread()
        while not self._stopping.wait(1) and self._is_wanted():
            self._watch_calls()
            self._worker.tidy(is_idle=not self._calls)
        if self._has_overrun:
            # Only the end of this process is sure to end that work, and to free its locks.
            self._standby.hand_over()
        else:
            self._stop_listening()
        signal.alarm(DRAIN_SECONDS * 2)
        give_up = time.monotonic() + DRAIN_SECONDS
        while self._is_working() and time.monotonic() < give_up:
            self._watch_calls()
            time.sleep(0.02)
        self._worker.close()

    def _add_thread(self) -> None:
        with self._lock:
            self._accepting_threads += 1
        threading.Thread(target=self._accept_calls, daemon=True).start()

    def _accept_calls(self) -> None:
        # Threads wait in accept(), so that a call doesn't pay for starting one.
        while not self._has_overrun:
            try:
                connection, _ = self._listener.accept()
            except TimeoutError:
                continue
            except OSError:  # out of descriptors, for now
                time.sleep(0.1)
                continue
            with connection:
                self._take(Connection(connection))
            with self._lock:
                if self._accepting_threads >= SPARE_THREADS:
                    return
                self._accepting_threads += 1

    def _take(self, call: Connection) -> None:
        self._standby.show_progress()
        with self._lock:
            self._calls.add(call)
            self._accepting_threads -= 1
            was_last = self._accepting_threads == 0
        if was_last:
            self._add_thread()
        try:
            self._serve(call)
        except (OSError, ValueError):
            pass  # a launcher's probe, or a client that was killed as it spoke
        finally:
            self._standby.show_progress()
            with self._lock:
                self._calls.discard(call)

    def _serve(self, call: Connection) -> None:
        request = call.read()
        if request.purpose != "event":
            call.reply(self._status(stop=request.purpose == "stop"))
            return
        if is_too_large_to_share(request):
            return  # with no reply, its hook does the work in a process of its own
        call.request = request
        call.reply(self._worker.answer(request))
        self._last_call = time.time()
        with self._lock:
            self._served += 1
        self._worker.follow_up(request)

    def _status(self, *, stop: bool) -> bytes:
        if stop:
            self._stop_listening()
            self._stopping.set()
        status = {
            "pid": os.getpid(),
            "version": compass.__version__,
            "uptime_seconds": round(time.time() - self._started),
            "calls": self._served,
        }
        return json.dumps(status).encode()

    def _open_calls(self) -> list[Connection]:
        with self._lock:
            return list(self._calls)

    def _watch_calls(self) -> None:
        for call in self._open_calls():
            call.watch()
            if call.has_overrun:
                self._has_overrun = True
                self._stopping.set()

    def _is_working(self) -> bool:
        for call in self._open_calls():
            is_waiting = call.request and call.request.caller.is_waiting
            if not (is_waiting or call.has_overrun):
                return True
        return False

    def _is_wanted(self) -> bool:
        if not self._calls and time.time() - self._last_call >= IDLE_SECONDS:
            return False
        if not (self._standby.is_alive and self._owns_socket()):
            return False
        return all(file_stamp(path) == stamp for path, stamp in self._code.items())

    def _owns_socket(self) -> bool:
        return (
            self._socket_stamp is not None and file_stamp(self._socket_path) == self._socket_stamp
        )

    def _stop_listening(self) -> None:
        with suppress(OSError):
            if self._owns_socket():
                with locked(self._socket_path.with_name(START_LOCK)):
                    if self._owns_socket():
                        self._socket_path.unlink()


def _code_files() -> list[str]:
    def is_served(folder: os.DirEntry[str]) -> bool:
        return folder.name not in ("__pycache__", "tui")

    entries = walk(os.path.dirname(compass.__file__), is_served, follow_links=True)
    return [entry.path for entry in entries if not entry.is_dir()]


def main() -> None:
    """Started by the launcher, in the socket's folder, with the listening socket open."""
    listener = socket.socket(fileno=int(sys.argv[2]))
    listener.set_inheritable(False)
    # With a timeout, a thread accepts only while it can run. A stalled worker leaves its calls.
    listener.settimeout(1)
    socket_path = Path(sys.argv[3]).absolute()
    os.chdir("/")
    sys.setswitchinterval(0.001)  # so that loading a model's SDK doesn't stall other calls
    gc.freeze()
    try:
        Server(listener, socket_path).run()
    finally:
        os._exit(0)  # a call that still waits is taken over by its own hook
