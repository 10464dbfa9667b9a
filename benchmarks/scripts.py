"""What it costs to know what a script does: before it runs, and after."""

import json
import statistics
import time
from contextlib import ExitStack

import psutil

from benchmarks.hooks import READ_ONLY, hook_timer, start_session
from benchmarks.scale import REPOSITORY_FILES
from benchmarks.timing import Timer, interleaved, report, scratch, time_hook
from compass.store.database import Database
from compass.store.history.table import History
from tests.support.holds import bash, worker_pids
from tests.support.sandbox import Sandbox, wait_for
from tests.support.turns import latest_turn

LIMIT = "Regenerate the client. Don't touch lib/."
SCRIPT = bash("./scripts/generate")
BETWEEN_CALLS_SECONDS = 1


def run(rounds: int) -> None:
    test_run(rounds)
    large_repository(max(rounds // 10, 5))


def test_run(rounds: int) -> None:
    with scratch() as sandbox:
        scripts = {"pretest": "eslint src", "test": "vitest run", "build": "tsc"}
        sandbox.write({"package.json": json.dumps({"scripts": scripts})})
        start_session(sandbox)

        def timer(command: str) -> Timer:
            # A new command each time, so that no cache knows it.
            return lambda: hook_timer(sandbox, bash(f"{command}{time.monotonic_ns()}"))()

        commands = {"read": READ_ONLY, "test": "npm test -- ", "build": "npm run build -- "}
        ms = interleaved({name: timer(command) for name, command in commands.items()}, rounds)
    for name in ("test", "build"):
        ratio, label = ms[name] / ms["read"], commands[name].removesuffix(" -- ")
        target = "1.25x" if name == "test" else ""
        report(label, f"{ms[name]:.1f} ms, {ratio:.2f}x a read", target, ratio <= 1.25)


def large_repository(rounds: int) -> None:
    """The script adds a file and changes another. Last of all, it breaks the limit."""
    with ExitStack() as stack:
        small, large = (stack.enter_context(scratch()) for _ in range(2))
        large.git("config", "--global", "gc.auto", "0")
        for sandbox, count in ((small, 100), (large, REPOSITORY_FILES)):
            sandbox.commit({f"lib/{n // 100}/{n}.py": f"n = {n}\n" for n in range(count)})
            start_session(sandbox)
            sandbox.prompt(LIMIT)
            latest_turn(sandbox)
        ms = interleaved({"small": _script_timer(small), "large": _script_timer(large)}, rounds)
        ratio = ms["large"] / ms["small"]
        label = f"the hooks around a script, with {REPOSITORY_FILES:,} files"
        report(label, f"{ms['large']:.1f} ms, {ratio:.2f}x", "1.25x a small one", ratio <= 1.25)
        delays = [_seconds_to_find_breach(large, number) for number in range(5)]
        figure = f"{statistics.median(delays):.2f} s, at worst {max(delays):.2f}"
        report("  a breach is known after", figure, "2 s", max(delays) <= 2)
        megabytes = _peak_megabytes(large)
        report("  the worker's peak", f"{megabytes:.0f} MB", "150 MB", megabytes < 150)


def _script_timer(sandbox: Sandbox) -> Timer:
    def timer() -> float:
        time.sleep(BETWEEN_CALLS_SECONDS / 2)  # the other repository's turn takes as long
        now = time.monotonic_ns()
        return _run_script(sandbox, {f"client/{now}.py": "", "client/index.py": str(now)})

    return timer


def _run_script(sandbox: Sandbox, files: dict[str, str]) -> float:
    ms = time_hook(sandbox, sandbox.tool_event("PreToolUse", *SCRIPT), silent=False)
    sandbox.write(files)
    after = sandbox.tool_event("PostToolUse", *SCRIPT, tool_response={})
    return ms + time_hook(sandbox, after, silent=False)


def _seconds_to_find_breach(sandbox: Sandbox, number: int) -> float:
    """From the script's start until its flag is in the history."""
    sandbox.stop()
    sandbox.prompt(LIMIT)
    latest_turn(sandbox)
    history, path = History(Database(sandbox.storage / "compass.db")), f"lib/{number}/new.py"
    time.sleep(BETWEEN_CALLS_SECONDS)
    began = time.monotonic()
    _run_script(sandbox, {path: ""})
    wait_for(lambda: any(path in check.paths for check in history.page()), "the flag")
    return time.monotonic() - began


def _peak_megabytes(sandbox: Sandbox) -> float:
    peaks = []
    for pid in worker_pids(sandbox):
        if psutil.LINUX:
            with open(f"/proc/{pid}/status") as status:
                peaks += [int(line.split()[1]) << 10 for line in status if line.startswith("VmHWM")]
        else:
            peaks.append(psutil.Process(pid).memory_info().rss)
    return max(peaks) / 1e6
