"""Timing whole processes in turn, so that a change in load affects them all alike."""

import json
import os
import random
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tests.support.sandbox import Sandbox

Timer = Callable[[], float]  # runs once, and returns milliseconds
WARM_UP_ROUNDS = 5


@contextmanager
def scratch(*, in_process: bool = False) -> Iterator[Sandbox]:
    sandbox = Sandbox(Path(tempfile.mkdtemp(prefix="compass-")).resolve(), in_process=in_process)
    try:
        yield sandbox
    finally:
        sandbox.close()
        shutil.rmtree(sandbox.root, ignore_errors=True)


def time_process(sandbox: Sandbox, command: list[str], stdin: bytes = b"") -> tuple[float, bytes]:
    """Milliseconds from spawn to exit, and the output."""
    env = sandbox.env | {"CLAUDE_PROJECT_DIR": str(sandbox.project)}
    with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as sink:
        source.write(stdin)
        source.seek(0)
        streams = [
            (os.POSIX_SPAWN_DUP2, source.fileno(), 0),
            (os.POSIX_SPAWN_DUP2, sink.fileno(), 1),
        ]
        start = time.perf_counter()
        _, status = os.waitpid(os.posix_spawn(command[0], command, env, file_actions=streams), 0)
        elapsed = time.perf_counter() - start
        sink.seek(0)
        output = sink.read()
    if status:
        raise RuntimeError(f"{command} failed: {output!r}")
    return elapsed * 1000, output


def payload_bytes(sandbox: Sandbox, payload: dict[str, Any]) -> bytes:
    common = {
        "session_id": sandbox.session_id,
        "transcript_path": str(sandbox.transcript),
        "cwd": str(sandbox.project),
    }
    return json.dumps(common | payload).encode()


def time_hook(sandbox: Sandbox, payload: dict[str, Any], *, silent: bool = True) -> float:
    """The registered command, through the shell that Claude Code starts for it."""
    command = ["/bin/sh", "-c", sandbox.hook_command]
    elapsed, output = time_process(sandbox, command, payload_bytes(sandbox, payload))
    if silent and output:
        raise RuntimeError(f"the hook was meant to pass silently: {output!r}")
    return elapsed


def bare_python(sandbox: Sandbox) -> Timer:
    return lambda: time_process(sandbox, [sys.executable, "-I", "-S", "-c", "pass"])[0]


def interleaved(timers: dict[str, Timer], rounds: int) -> dict[str, float]:
    """Each timer's median. Every round runs them all, in a new order."""
    times: dict[str, list[float]] = {name: [] for name in timers}
    order, shuffler = list(timers), random.Random(0)
    for _ in range(WARM_UP_ROUNDS + rounds):
        shuffler.shuffle(order)
        for name in order:
            times[name].append(timers[name]())
    return {name: statistics.median(each[WARM_UP_ROUNDS:]) for name, each in times.items()}


def report(label: str, figure: str, target: str = "", is_met: bool = True) -> None:
    verdict = f"{'ok' if is_met else 'MISSED'} ({target})" if target else ""
    print(f"{label:<50}{figure:>26}  {verdict}".rstrip(), flush=True)
