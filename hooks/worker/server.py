"""The per-user process that keeps Compass loaded. It holds caches only, so it may die any time."""

import gc
import json
import os
import select
import socket
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import compass
from compass.base.files import locked
from compass.base.stamps import file_stamp
from compass.hooks.client import END
from compass.hooks.worker.launcher import START_LOCK
from compass.hooks.worker.request import Request, read_request
from compass.hooks.worker.worker import Worker, overdue_reply

IDLE_SECONDS = 1800
DRAIN_SECONDS = 20
SPARE_THREADS = 2


class Connection:
    """A connection that gets exactly one reply, from its handler or from the watchdog."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection
        self._sending = threading.Lock()
        self._answered = False
        self.request: Request | None = None

    def read(self) -> Request:
        with self._connection.makefile("rb") as stream:
            return read_request(stream, self.is_connected)

    def is_connected(self) -> bool:
        hang_ups = select.poll()
        hang_ups.register(self._connection, select.POLLIN)  # a client sends nothing more
        return not self._answered and not hang_ups.poll(0)

    def reply(self, reply: bytes) -> None:
        with self._sending, suppress(OSError):
            if not self._answered:
                self._answered = True
                self._connection.sendall(reply + END)

    def show_life(self) -> None:
        if self.request and time.time() > self.request.caller.deadline and not self._answered:
            self.reply(overdue_reply(self.request))
        elif self._sending.acquire(blocking=False):
            with suppress(OSError):
                if not self._answered:
                    self._connection.send(b" ", socket.MSG_DONTWAIT)
            self._sending.release()


class Server:
    def __init__(self, listener: socket.socket, socket_path: Path) -> None:
        self._worker = Worker()
        self._listener = listener
        self._socket_path = socket_path
        self._socket_stamp = file_stamp(socket_path)
        self._code = {path: file_stamp(path) for path in _code_files()}
        self._lock = threading.Lock()
        self._calls: set[Connection] = set()
        self._accepting_threads = 0
        self._stopping = threading.Event()
        self._started = self._last_call = time.time()
        self._served = 0

    def run(self) -> None:
        self._add_thread()
        while not self._stopping.wait(1) and self._is_wanted():
            self._watch_calls()
            self._worker.tidy(is_idle=not self._calls)
        self._stop_listening()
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
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:  # out of descriptors, for now
                time.sleep(0.1)
                continue
            call = Connection(connection)
            with self._lock:
                self._calls.add(call)
                self._accepting_threads -= 1
                was_last = self._accepting_threads == 0
            if was_last:
                self._add_thread()
            with connection:
                try:
                    self._serve(call)
                except (OSError, ValueError):
                    pass  # a launcher's probe, or a client that was killed as it spoke
                finally:
                    with self._lock:
                        self._calls.discard(call)
            with self._lock:
                if self._accepting_threads >= SPARE_THREADS:
                    return
                self._accepting_threads += 1

    def _serve(self, call: Connection) -> None:
        request = call.read()
        if request.purpose == "event":
            call.request = request
            call.reply(self._worker.answer(request))
            self._last_call = time.time()
            with self._lock:
                self._served += 1
            self._worker.follow_up(request)
            return
        if request.purpose == "stop":
            self._stop_listening()
            self._stopping.set()
        status = {
            "pid": os.getpid(),
            "version": compass.__version__,
            "uptime_seconds": round(time.time() - self._started),
            "calls": self._served,
        }
        call.reply(json.dumps(status).encode())

    def _open_calls(self) -> list[Connection]:
        with self._lock:
            return list(self._calls)

    def _watch_calls(self) -> None:
        for call in self._open_calls():
            call.show_life()

    def _is_working(self) -> bool:
        return any(
            not (call.request and call.request.caller.is_waiting) for call in self._open_calls()
        )

    def _is_wanted(self) -> bool:
        return (
            (bool(self._calls) or time.time() - self._last_call < IDLE_SECONDS)
            and self._owns_socket()
            and all(file_stamp(path) == stamp for path, stamp in self._code.items())
        )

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
    return [
        os.path.join(folder, name)
        for folder, _, names in os.walk(Path(compass.__file__).parent, followlinks=True)
        if "__pycache__" not in folder and "/compass/tui" not in folder
        for name in names
    ]


def main() -> None:
    """Started by the launcher, in the socket's folder, with the listening socket open."""
    listener = socket.socket(fileno=int(sys.argv[2]))
    listener.set_inheritable(False)
    server = Server(listener, Path(sys.argv[3]).absolute())
    os.chdir("/")
    sys.setswitchinterval(0.001)  # so that loading a model's SDK doesn't stall other calls
    gc.freeze()
    try:
        server.run()
    finally:
        os._exit(0)  # a call that still waits is taken over by the next worker
