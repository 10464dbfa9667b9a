"""Running a guard's command. What the event says reaches it as data, never as shell text."""

import json
import os
import selectors
import signal
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass
from typing import IO

from compass.base.text import decoded
from compass.guards.run import GuardRun

MAX_OUTPUT_BYTES = 200_000
_MAX_VARIABLE_CHARS = 4096
_NOT_RUN = (126, 127)  # what a shell answers when it can't find or start the program


@dataclass(frozen=True, slots=True)
class Finished:
    status: int
    output: str
    errors: str
    trouble: str = ""  # why the output means nothing


def run_command(command: str, run: GuardRun, timeout: float = 30) -> Finished:
    seconds = min(timeout, run.seconds_left)
    if seconds <= 0:
        return Finished(-1, "", "", "has had no time to run")
    with tempfile.TemporaryFile() as event:
        event.write(json.dumps(run.event.original).encode())
        event.seek(0)
        process = subprocess.Popen(
            ["/bin/sh", "-c", command],
            cwd=run.workspace.project,
            env=_environment(run),
            stdin=event,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,
        )
    with process:
        try:
            output, errors, timed_out = _collect(process, time.monotonic() + seconds)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
    if len(output.encode()) >= MAX_OUTPUT_BYTES:
        half = MAX_OUTPUT_BYTES // 2
        run.tell_of_limit(f"read only the first and last {half:,} bytes that `{command}` prints")
    if timed_out:
        return Finished(-1, output, errors, f"timed out after {seconds:.3g} s")
    trouble = "could not be run" if process.returncode in _NOT_RUN else ""
    return Finished(process.returncode, output, errors, trouble)


def _environment(run: GuardRun) -> dict[str, str]:
    facts = {
        "CLAUDE_PROJECT_DIR": run.workspace.project,
        "GUARD_SESSION": run.session_id,
        "GUARD_TOOL": run.tool,
        "GUARD_FILE": next((path for view in run.matched for path in view.paths), ""),
    }
    return {
        **run.context.env,
        **{name: text.replace("\0", "")[:_MAX_VARIABLE_CHARS] for name, text in facts.items()},
    }


def _collect(process: "subprocess.Popen[bytes]", deadline: float) -> tuple[str, str, bool]:
    """Read until the shell ends. A child that it leaves behind may hold the pipes open."""
    assert process.stdout and process.stderr
    kept: dict[IO[bytes], bytearray] = {process.stdout: bytearray(), process.stderr: bytearray()}
    with selectors.DefaultSelector() as selector:
        for pipe, buffer in kept.items():
            selector.register(pipe, selectors.EVENT_READ, buffer)
        while time.monotonic() < deadline:
            ended = process.poll() is not None
            ready = selector.select(0 if ended else 0.02 if selector.get_map() else 0.001)
            for key, _ in ready:
                _read(key, selector)
            if ended and not ready:
                break
    output, errors = (decoded(bytes(buffer)) for buffer in kept.values())
    return output, errors, process.poll() is None


def _read(key: selectors.SelectorKey, selector: selectors.BaseSelector) -> None:
    if chunk := os.read(key.fd, 65536):
        half = MAX_OUTPUT_BYTES // 2
        key.data.extend(chunk)
        del key.data[half:-half]
    else:
        selector.unregister(key.fileobj)
