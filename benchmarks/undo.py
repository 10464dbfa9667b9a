"""What saving files for undo costs: in a hook's time, and on disk."""

import os
import random
import shutil
import statistics
import time
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from benchmarks.hooks import READ_ONLY, hook_timer, start_session
from benchmarks.scale import REPOSITORY_FILES
from benchmarks.timing import Timer, interleaved, report, scratch, time_hook
from compass.store.changes import ChangeStore
from tests.support.holds import REQUEST, bash, edit
from tests.support.sandbox import Sandbox, wait_for
from tests.support.turns import WorkingAgent, latest_turn

CACHE_FILES = 200_000
TURNS = 200
THINKING_SECONDS = 2  # between a prompt and the turn's first call
SOURCE_FILES = 300


def run(rounds: int) -> None:
    routine_write(rounds)
    large_repository(max(rounds // 20, 3))
    deleted_cache(max(rounds // 40, 3))
    ordinary_turns()


def routine_write(rounds: int) -> None:
    """The file has new content each time, so each write has something to save."""
    with scratch() as on, scratch() as off:
        off.configure("undo.enabled = false")
        afters: dict[Sandbox, list[float]] = {on: [], off: []}

        def write_timer(sandbox: Sandbox) -> Timer:
            def timer() -> float:
                elapsed = time_hook(sandbox, sandbox.tool_event("PreToolUse", *edit()))
                with (sandbox.project / "src/login.py").open("a") as file:
                    file.write(f"# Line {len(afters[sandbox])}\n")
                done = sandbox.tool_event("PostToolUse", *edit(), tool_response={})
                afters[sandbox].append(time_hook(sandbox, done))
                return elapsed

            start_session(sandbox)
            return timer

        def read() -> float:
            command = bash(f"{READ_ONLY}{time.monotonic_ns()}")
            return time_hook(on, on.tool_event("PreToolUse", *command))

        ms = interleaved({"read": read, "on": write_timer(on), "off": write_timer(off)}, rounds)
    to_off = ms["on"] / ms["off"]
    report("a read-only command", f"{ms['read']:.1f} ms")
    report("a write, undo off", f"{ms['off']:.1f} ms, {ms['off'] / ms['read']:.2f}x a read")
    report("a write, undo on", f"{ms['on']:.1f} ms, {to_off:.2f}x", "1.25x off", to_off <= 1.25)
    with_undo, without = (statistics.median(afters[sandbox]) for sandbox in (on, off))
    report("the hook after it, undo off and on", f"{without:.1f} and {with_undo:.1f} ms")


def large_repository(rounds: int) -> None:
    """Each round is a turn, whose first call is timed."""
    calls = {"an edit": edit(), "a script": bash("./scripts/generate")}
    with ExitStack() as stack:
        small, large = (stack.enter_context(scratch()) for _ in range(2))
        large.git("config", "--global", "gc.auto", "0")
        large.commit({f"lib/{n // 100}/{n}.py": f"n = {n}\n" for n in range(REPOSITORY_FILES)})
        start_session(small)
        start_session(large)
        time.sleep(THINKING_SECONDS)
        early = interleaved(
            {"small": hook_timer(small, edit()), "large": hook_timer(large, edit())}, 10
        )
        first, later = _seconds_for_snapshot(large), []

        def turn_timer(sandbox: Sandbox, call: tuple[str, dict[str, Any]]) -> Timer:
            def timer() -> float:
                sandbox.prompt(REQUEST)
                time.sleep(THINKING_SECONDS)
                elapsed = time_hook(sandbox, sandbox.tool_event("PreToolUse", *call), silent=False)
                sandbox.after(*call)
                sandbox.stop()
                seconds = _seconds_for_snapshot(sandbox)
                later.extend([seconds] * (sandbox is large))
                return elapsed

            return timer

        timers = {
            f"{name} {size}": turn_timer(sandbox, call)
            for name, call in calls.items()
            for size, sandbox in (("small", small), ("large", large))
        }
        ms = interleaved(timers, rounds)
        late = sum(bool(turn["unsaved"]) for turn in large.json("turns", "--limit", "9999"))
        megabytes = _megabytes(large)
        # Reported here, since deleting the repository can take minutes.
        report(
            f"the first snapshot of {REPOSITORY_FILES:,} files",
            f"{first:.1f} s, {megabytes:.1f} MB",
        )
        report(
            "  an edit meanwhile",
            f"{early['large']:.1f} ms, {early['large'] / early['small']:.2f}x",
        )
        report("a later one of them all", f"{statistics.median(later):.2f} s")
        for name in calls:
            ratio = ms[f"{name} large"] / ms[f"{name} small"]
            figure = f"{ms[f'{name} large']:.1f} ms, {ratio:.2f}x"
            report(f"  {name} as a turn's first call", figure, "1.25x a small one", ratio <= 1.25)
        report("  turns whose snapshot was late", f"{late} of {len(later)}", "none", not late)


def deleted_cache(rounds: int) -> None:
    """The hooks before and after the call, and at the turn's end. Only the last round deletes."""
    call = bash("rm -rf node_modules")
    with scratch() as sandbox:
        sandbox.commit({".gitignore": "node_modules/\n", "package.json": "{}\n"})
        for package in range(CACHE_FILES // 100):
            os.makedirs(folder := sandbox.project / f"node_modules/package-{package}/lib")
            for number in range(100):
                (folder / f"{number}.js").touch()

        def turn(work: Callable[[], None]) -> float:
            sandbox.prompt("Delete node_modules.")
            ms = time_hook(sandbox, sandbox.tool_event("PreToolUse", *call))
            work()
            ms += time_hook(sandbox, sandbox.tool_event("PostToolUse", *call, tool_response={}))
            return ms + time_hook(sandbox, {"hook_event_name": "Stop"})

        times = [turn(lambda: None) for _ in range(rounds - 1)]
        times.append(turn(lambda: shutil.rmtree(sandbox.project / "node_modules")))
    label = f"deleting a node_modules of {CACHE_FILES:,} files"
    report(label, f"at most {max(times):.0f} ms", "1 s", max(times) < 1000)


def ordinary_turns() -> None:
    """Each edits three files of about 10 kB, and runs the tests. Every fifth adds and commits."""
    dice = random.Random(0)
    words = ["".join(dice.choices("abcdefghijklmnopqrstuvwxyz", k=6)) for _ in range(2000)]

    def code(lines: int) -> str:
        return "".join("    {} = {}({}, {})\n".format(*dice.sample(words, 4)) for _ in range(lines))

    with scratch() as sandbox:
        names = [f"src/part{n // 20}/module{n}.py" for n in range(SOURCE_FILES)]
        sandbox.commit({name: code(280) for name in names})
        sandbox.write({"test.sh": "mkdir -p .pytest_cache; date > .pytest_cache/last"})
        agent = WorkingAgent(sandbox)
        for number in range(TURNS):
            chosen = dice.sample(names, 3)
            sandbox.prompt(f"Speed up {', '.join(chosen)}, run the tests and commit.")
            for name in chosen:
                agent.edit(name, "\n", f"\n{code(10)}")
            agent.shell("sh test.sh")
            if number % 5 == 0:
                agent.write(f"tests/test_{number}.py", code(100))
                agent.shell("git add src tests && git commit -qm 'Speed it up'")
            sandbox.stop()
        kept = [turn for turn in sandbox.json("turns", "--limit", "9999") if turn["files"]]
        megabytes = _megabytes(sandbox)
    is_met = megabytes < 20 and len(kept) == TURNS
    report(f"{len(kept)} ordinary turns", f"{megabytes:.1f} MB on disk", "20 MB", is_met)


def _seconds_for_snapshot(sandbox: Sandbox) -> float:
    """Waits for the snapshot of the latest turn's end, or of its start while it runs."""
    store = ChangeStore(sandbox.storage / "snapshots")
    (turn,) = store.recent_turns(None, 1)
    project, since = turn.project, turn.ended or turn.started
    wait_for(lambda: store.project(project).began >= since, "the snapshot")
    state = store.project(project)
    return state.ended - state.began


def _megabytes(sandbox: Sandbox) -> float:
    latest_turn(sandbox)
    paths = (sandbox.storage / "snapshots").rglob("*")
    return sum(path.stat().st_blocks for path in paths) * 512 / 1e6
