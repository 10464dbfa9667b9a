"""The real dashboard in a pseudo-terminal: how soon it draws, and what it costs to keep open."""

import json
import os
import pty
import random
import select
import statistics
import termios
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import psutil

from benchmarks.history import STORED_CHECKS, fill, pages, previews
from benchmarks.timing import interleaved, report, scratch
from compass.context import Storage, open_context
from compass.holds.answers import Answers
from compass.model.hold import HoldState
from compass.store.history.table import PAGE_SIZE, History
from tests.support.checks import past_check, scored
from tests.support.dashboard import held_item, held_verdict
from tests.support.sandbox import COMPASS, PATIENCE, Sandbox
from tests.support.turns import WorkingAgent

ROWS, COLUMNS = 40, 80
MOST_STARTS = 15  # each takes most of a second
IDLE_SECONDS = 20
FRAME_GAP_SECONDS = 0.05  # output that follows this closely belongs to the same change
LIMIT_MS = 100
PROJECT_FILES = 1000
LARGE_TURN_LIMIT_MS = 150
LIVE_SESSIONS = 20
END, LEFT, ESCAPE = "\x1b[F", "\x1b[D", "\x1b"


class Dashboard:
    def __init__(self, terminal: int, process: psutil.Process) -> None:
        self._terminal = terminal
        self.process = process

    def drawn(self, text: str) -> float:
        """The moment when it had drawn the text, and all else that came with it."""
        output, deadline = b"", time.monotonic() + PATIENCE
        while text.encode() not in output:
            if not (more := self._read(max(0, deadline - time.monotonic()))):
                raise RuntimeError(f"the dashboard never drew {text!r}")
            output += more
        moment = time.perf_counter()
        while self._read(FRAME_GAP_SECONDS):
            moment = time.perf_counter()
        return moment

    def press(self, key: str, text: str) -> float:
        """Milliseconds from the key until the text is on screen."""
        start = time.perf_counter()
        os.write(self._terminal, key.encode())
        return (self.drawn(text) - start) * 1000

    def rest(self, seconds: float) -> None:
        end = time.monotonic() + seconds
        while (left := end - time.monotonic()) > 0:
            self._read(left)

    def idle_percent(self) -> float:
        self.rest(2)
        before = sum(self.process.cpu_times()[:4])
        self.rest(IDLE_SECONDS)
        return (sum(self.process.cpu_times()[:4]) - before) / IDLE_SECONDS * 100

    def _read(self, seconds: float) -> bytes:
        is_ready = select.select([self._terminal], [], [], seconds)[0]
        return os.read(self._terminal, 1 << 16) if is_ready else b""


@contextmanager
def started(sandbox: Sandbox) -> Iterator[Dashboard]:
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (ROWS, COLUMNS))
    process = sandbox.spawn([COMPASS], stdin=theirs, stdout=theirs, stderr=theirs)
    try:
        yield Dashboard(ours, psutil.Process(process.pid))
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)


def first_words(sandbox: Sandbox) -> str:
    """What the inbox says once it has loaded."""
    database = open_context(sandbox.env, sandbox.project).storage.database
    return "Keep" if History(database).open_flags() else "All quiet"


def time_start(sandbox: Sandbox) -> float:
    words, start = first_words(sandbox), time.perf_counter()
    with started(sandbox) as dashboard:
        return (dashboard.drawn(words) - start) * 1000


def start_up(empty: Sandbox, full: Sandbox, rounds: int) -> None:
    timers = {"empty": partial(time_start, empty), "full": partial(time_start, full)}
    ms = interleaved(timers, min(rounds, MOST_STARTS))
    ratio = ms["full"] / ms["empty"]
    report("dashboard start-up", f"{ms['empty']:.0f} ms")
    figure = f"{ms['full']:.0f} ms, {ratio:.2f}x"
    report("  with a million stored checks", figure, "1.25x", ratio <= 1.25)


def arrivals(sandbox: Sandbox, rounds: int) -> None:
    """From the start of the write to the storage, at a random point of the dashboard's second."""
    context, jitter = open_context(sandbox.env, sandbox.project), random.Random(0)
    history, spool = History(context.storage.database), context.storage.spool
    sandbox.commit({f"page{number}.py": "x = 1\n" for number in range(LIVE_SESSIONS)})
    for number in range(LIVE_SESSIONS):
        sandbox.session_id = f"session-{number}"
        sandbox.prompt(f"Set x to 2 in page{number}.py")
        WorkingAgent(sandbox).edit(f"page{number}.py", "1", "2")

    def show_hold(number: int) -> float:
        verdict = held_verdict(rationale=f"Rationale{number}")
        hold = held_item(number, verdict=verdict, state=HoldState("asking", time.time() + 540))
        start = time.perf_counter()
        spool.add(hold)
        return (dashboard.drawn(verdict.rationale) - start) * 1000

    def show_flag(number: int) -> float:
        verdict = scored(0.7, flagged=True, rationale=f"Doubt{number}")
        start = time.perf_counter()
        history.record(past_check(number, verdict, at=time.time()))
        spool.wake()
        return (dashboard.drawn(verdict.rationale) - start) * 1000

    with started(sandbox) as dashboard:
        dashboard.drawn(f"{LIVE_SESSIONS} sessions")
        report_idle(f"idle CPU, with {LIVE_SESSIONS} live sessions", dashboard)
        times = []
        for number in range(rounds):
            dashboard.rest(jitter.uniform(0.2, 0.5))
            times.append(show_flag(number))
            history.mark(history.open_flags()[0].id, "wrong")
            spool.wake()
            dashboard.drawn("all quiet")
        report_times("  a flag is on screen", times)
        times = []
        for number in range(rounds):
            dashboard.rest(jitter.uniform(0.2, 0.5))
            times.append(show_hold(number))
            Answers(context).cancel(f"item-{number}", "cli")
            dashboard.drawn("all quiet")
            dashboard.press(ESCAPE, "Running turn")
        report_times("  a hold is on screen", times)
        show_hold(rounds)
        report("  idle CPU, counting down a hold", f"{dashboard.idle_percent():.2f}%")


def browsing(sandbox: Sandbox, rounds: int) -> None:
    with started(sandbox) as dashboard:
        dashboard.drawn(first_words(sandbox))
        report_idle("idle CPU, on the inbox", dashboard)
        report("opening the history for the first time", f"{dashboard.press('h', 'follow'):.0f} ms")
        dashboard.press(ESCAPE, f"{PAGE_SIZE}+")
        counts = (f"{PAGE_SIZE * page:,}+" for page in range(2, rounds + 2))
        report_times(
            "the next history page is on screen", [dashboard.press(END, n) for n in counts]
        )
        report_idle("idle CPU, on the history", dashboard)
        report("opening tuning for the first time", f"{dashboard.press('g', 'Would hold'):.0f} ms")
        steps = [dashboard.press(LEFT, "would go ahead") for _ in range(min(rounds, 30))]
        report_times("a threshold's preview is on screen", steps)
        megabytes = dashboard.process.memory_info().rss / 1e6
        report("dashboard memory, after all that", f"{megabytes:.0f} MB", "120 MB", megabytes < 120)


def record_turns(sandbox: Sandbox, count: int) -> None:
    """Each edits three files of 10 kB. In the oldest, a script rewrites every file instead."""
    names = [f"src/part{n // 50:02}/module{n:04}.py" for n in range(PROJECT_FILES)]
    code = "".join(f"value_{n} = compute(first, second, {n})\n" for n in range(250))
    sandbox.commit({name: f"# {name}\n{code}" for name in names})
    agent = WorkingAgent(sandbox)
    agent.turn("Format it all.", "find src -name '*.py' -exec sed -i '1i Formatted' {} +")
    for number in range(count):
        sandbox.prompt(f"Speed up {', '.join(chosen := names[number::count][:3])}.")
        for name in chosen:
            agent.edit(name, "\n", f"\nChange{number}x\n{code[:400]}\n")
        sandbox.stop()


def turns(rounds: int) -> None:
    """From the key until the turn's files and its first diff are on screen."""
    with scratch() as sandbox:
        sandbox.compass("install", check=True)
        record_turns(sandbox, rounds + 1)
        with started(sandbox) as dashboard:
            dashboard.drawn("Last turn")
            dashboard.rest(3)  # the inbox shows the same diff, and redraws it as it starts
            first = dashboard.press("t", f"Change{rounds}x")
            report("opening the turns for the first time", f"{first:.0f} ms")
            times = [dashboard.press("j", f"Change{n}x") for n in reversed(range(rounds))]
            report_times("a turn is on screen", times)
            times = []
            for _ in range(rounds):
                times.append(dashboard.press("j", "Formatted"))
                dashboard.press("k", "Change0x")
            report_times(f"  one that changed {PROJECT_FILES:,} files", times, LARGE_TURN_LIMIT_MS)
            report_idle("idle CPU, on the turns", dashboard)


def hardest_queries(storage: Storage) -> None:
    for label, queries in (("history page", pages(storage)), ("preview", previews(storage))):
        ms = interleaved(dict(queries), 3)
        slowest = max(ms, key=ms.__getitem__)
        is_met = ms[slowest] <= LIMIT_MS
        report(
            f"slowest query of {len(ms)} for a {label}", f"{ms[slowest]:.0f} ms", "100 ms", is_met
        )
        report(f"  ({slowest})", "")


def report_times(label: str, times: list[float], limit: int = LIMIT_MS) -> None:
    median = statistics.median(times)
    report(label, f"{median:.0f} ms, worst {max(times):.0f}", f"{limit} ms", median <= limit)


def report_idle(label: str, dashboard: Dashboard) -> None:
    percent = dashboard.idle_percent()
    report(label, f"{percent:.2f}%", "1%", percent < 1)


def inbox_and_turns(rounds: int) -> None:
    with scratch() as sandbox:
        sandbox.compass("install", check=True)
        arrivals(sandbox, rounds)
    turns(rounds)


def run(rounds: int, history_folder: Path | None) -> None:
    with scratch() as empty, scratch() as full:
        storage = Storage(history_folder or full.storage)
        fill(storage, STORED_CHECKS)
        full.configure(f"storage_path = {json.dumps(str(storage.path))}")
        for sandbox in (empty, full):
            sandbox.compass("install", check=True)
        start_up(empty, full, rounds)
        browsing(full, rounds)
        hardest_queries(storage)
        storage.database.close()
