"""One warm `claude -p` process, which answers one prompt at a time."""

import json
import queue
import subprocess
import threading
import time
from collections import deque
from contextlib import suppress
from typing import IO, Any, cast

from compass.evaluators import failures
from compass.evaluators.claude.launch import Launch
from compass.evaluators.failures import SampleFailed

Event = dict[str, Any]

# `claude` outlives a killed parent while a request is open. This shell shares its process group
# and ends the group as soon as our end of its input closes, however that comes about.
_WATCHDOG = ("/bin/sh", "-c", "trap '' TERM; read _; kill -TERM 0; sleep 2; kill -KILL 0")


class ClaudeProcess:
    def __init__(self, launch: Launch) -> None:
        self.uses = 0
        self.is_ready = False  # it has nothing left to do, so a prompt would go out at once
        self._events: queue.SimpleQueue[Event | None] = queue.SimpleQueue()
        self._outbox: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._complaints: deque[str] = deque(maxlen=3)
        self._clearing = False
        self._has_started = False
        self._watchdog = subprocess.Popen(
            _WATCHDOG,
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": "/usr/bin:/bin"},
            cwd="/",
            process_group=0,
        )
        try:
            self._process = subprocess.Popen(
                launch.argv,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=launch.env,
                cwd="/",  # the folder's name is sent, and its settings would apply
                process_group=self._watchdog.pid,
            )
        except OSError as error:
            self._watchdog.kill()
            self._watchdog.communicate()
            raise failures.setup(f"`claude` can't be started ({error}).") from None
        for task in (self._read, self._write):
            threading.Thread(target=task, name="compass-claude", daemon=True).start()
        self.clear()  # also shows when it is ready, and gives each evaluation the same start

    @property
    def is_alive(self) -> bool:
        return self._process.poll() is None

    def clear(self) -> None:
        """Start to forget the last prompt. This costs no request."""
        self.is_ready = False
        self._clearing = True
        self._outbox.put("/clear")

    def wait_until_clear(self, deadline: float) -> None:
        while self._clearing:
            self._clearing = self.next_event(deadline).get("type") != "result"
        self._has_started = True

    def send(self, prompt: str) -> None:
        """The events that follow end with a `result`."""
        self.uses += 1
        self._outbox.put(prompt)

    def next_event(self, deadline: float) -> Event:
        try:
            event = self._events.get(timeout=max(0, deadline - time.monotonic()))
        except queue.Empty:
            raise failures.late() from None
        if event is not None:
            return event
        self._events.put(None)
        said = failures.detail(" ".join(self._complaints)) or "it gave no reason"
        if self._has_started:
            raise SampleFailed("service", f"`claude` stopped unexpectedly ({said}).")
        raise failures.setup(f"`claude` stopped as it started ({said}). Update Claude Code.")

    def close(self) -> None:
        cast(IO[bytes], self._watchdog.stdin).close()
        self._outbox.put(None)

    def _write(self) -> None:
        """In a thread, because a full pipe would block the caller past its deadline."""
        with suppress(OSError), cast(IO[bytes], self._process.stdin) as pipe:
            for text in iter(self._outbox.get, None):
                message = {"type": "user", "message": {"role": "user", "content": text}}
                pipe.write(json.dumps(message).encode() + b"\n")
                pipe.flush()

    def _read(self) -> None:
        with cast(IO[bytes], self._process.stdout) as pipe:
            for line in pipe:
                try:
                    event = json.loads(line)
                except ValueError:
                    event = None
                if isinstance(event, dict):
                    self.is_ready = event.get("type") == "result" or self.is_ready
                    self._events.put(event)
                else:
                    self._complaints.append(line.decode(errors="replace"))
        self._events.put(None)
        self.close()
        self._process.wait()
        self._watchdog.wait()
