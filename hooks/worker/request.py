"""One request from the client, in the worker or in the client's own process."""

import marshal
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future

from compass.evaluators.choice import close_all
from compass.hooks.worker.caller import Caller
from compass.hooks.worker.fallback import emergency_reply
from compass.session.dispatch import handle


def open_request(request: bytes, is_connected: Callable[[], bool]) -> tuple[str, Caller]:
    """What the client wants (`event`, `status` or `stop`), and who is asking."""
    purpose, environ, payload, size, started = marshal.loads(request)
    env = {
        name.decode(errors="surrogateescape"): value.decode(errors="surrogateescape")
        for name, value in environ.items()
    }
    return purpose, Caller(env, payload, size, started, is_connected)


def overdue_reply(caller: Caller) -> bytes:
    """Claude Code may let a write through when its hook times out, so Compass answers first."""
    seconds = time.time() - caller.started
    return emergency_reply(caller, f"it had no answer after {seconds:.0f} seconds")


def serve_in_process(request: bytes) -> bytes:
    parent = os.getppid()
    _, caller = open_request(request, lambda: os.getppid() == parent)
    caller.has_worker = False
    reply: Future[bytes] = Future()
    threading.Thread(target=lambda: reply.set_result(handle(caller)), daemon=True).start()
    try:
        while time.time() < caller.deadline:
            try:
                return reply.result(timeout=1)
            except TimeoutError:
                continue
        return overdue_reply(caller)
    finally:
        close_all()
