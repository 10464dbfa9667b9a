"""What a huge transcript, repository or history adds to a hook call, and the worker's memory."""

import json
import marshal
import os
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.history import fill
from benchmarks.hooks import start_session
from benchmarks.timing import Timer, interleaved, payload_bytes, report, scratch, time_hook
from compass.context import Storage
from compass.hooks import client
from tests.support.holds import REQUEST, bash, edit, worker_pids, write
from tests.support.sandbox import Sandbox, wait_for
from tests.support.scripted_api import ScriptedAPI
from tests.support.transcripts import Transcript

TRANSCRIPT_BYTES = 50_000_000
REPOSITORY_FILES = 100_000
STORED_CHECKS = 1_000_000
SOAK_CALLS = 100_000


def grow_transcript(sandbox: Sandbox) -> None:
    transcript = Transcript(cwd=str(sandbox.project))
    for number in range(TRANSCRIPT_BYTES // 100_000):
        transcript.prompt(f"Module {number} is slow. Speed it up, and keep its interface.")
        for _ in range(8):
            transcript.call("Read", {"file_path": "a.py"}).result("A line of code.\n" * 700)
        transcript.edit(f"src/m{number}.py").agent(f"Module {number} is faster now.")
    transcript.prompt(REQUEST).save(sandbox.transcript)
    assert sandbox.transcript.stat().st_size >= TRANSCRIPT_BYTES
    sandbox.prompt(REQUEST)


def grow_repository(sandbox: Sandbox) -> None:
    sandbox.git("config", "--global", "gc.auto", "0")
    sandbox.commit({f"lib/{n // 100}/{n}.py": "" for n in range(REPOSITORY_FILES)})


def grow_history(sandbox: Sandbox, kept_in: Path | None) -> None:
    storage = Storage(kept_in or sandbox.storage)
    fill(storage, STORED_CHECKS)
    storage.database.close()
    sandbox.configure(f"storage_path = {json.dumps(str(storage.path))}\nhistory.retention_days = 0")
    sandbox.session_id = f"session-{time.time()}"
    sandbox.prompt(REQUEST)


def write_timer(sandbox: Sandbox) -> Timer:
    def timer() -> float:
        # As in a real session, the transcript has grown since the last call.
        growth = Transcript(cwd=str(sandbox.project)).bash("ls").save(sandbox.root / "growth")
        with sandbox.transcript.open("ab") as transcript:
            transcript.write(growth.read_bytes())
        return time_hook(sandbox, sandbox.tool_event("PreToolUse", *edit()))

    return timer


def large_cases(rounds: int, history_folder: Path | None) -> None:
    growers: dict[str, Callable[[Sandbox], None]] = {
        "small": lambda sandbox: None,
        "a 50 MB transcript": grow_transcript,
        "a repository of 100,000 files": grow_repository,
        "a million stored checks": lambda sandbox: grow_history(sandbox, history_folder),
    }
    with ExitStack() as stack:
        timers = {}
        for name, grow in growers.items():
            sandbox = stack.enter_context(scratch())
            start_session(sandbox)
            grow(sandbox)
            timers[name] = write_timer(sandbox)
        ms = interleaved(timers, rounds)
    small = ms.pop("small")
    report("a write in the small case", f"{small:.1f} ms")
    for name, large in ms.items():
        ratio = large / small
        report(f"  with {name}", f"{large:.1f} ms, {ratio:.2f}x", "1.25x", ratio <= 1.25)


def soak() -> None:
    """Calls go straight to the socket, from ever new sessions, with the model's SDK loaded."""
    with scratch() as sandbox, ScriptedAPI() as api:
        sandbox.env |= api.env
        sandbox.configure("evaluator.n = 1")
        start_session(sandbox)
        (pid,) = worker_pids(sandbox)
        worker, peak = psutil.Process(pid), 0
        env = sandbox.env | {"CLAUDE_PROJECT_DIR": str(sandbox.project)}
        environ = {os.fsencode(name): os.fsencode(env[name]) for name in env}
        folder, name = client.run_folder(environ), client.socket_name()
        for number in range(SOAK_CALLS):
            if number % 500 == 0:
                sandbox.session_id = f"session-{number}"
                sandbox.transcript = sandbox.transcript.rename(sandbox.root / f"{number}.jsonl")
            payload = payload_bytes(sandbox, _soak_event(sandbox, number))
            request = marshal.dumps(("event", environ, payload, len(payload), time.time()))
            client.exchange(folder, name, request)
            if number % 100 == 0:
                peak = max(peak, worker.memory_info().rss)
        wait_for(lambda: api.judge_requests, "a model call")
    megabytes = peak / 1e6
    report("the worker over 100,000 calls", f"peak {megabytes:.0f} MB", "150 MB", megabytes < 150)


def _soak_event(sandbox: Sandbox, number: int) -> dict[str, object]:
    if number % 100 == 0:
        return {"hook_event_name": "UserPromptSubmit", "prompt": f"{REQUEST} Step {number}."}
    name = "PostToolUse" if number % 2 else "PreToolUse"
    is_write = number % 10 < 4
    call = write(f"src/login_{number // 2}.py") if is_write else bash(f"grep -n {number} src/*.py")
    return sandbox.tool_event(name, *call)
