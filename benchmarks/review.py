"""What a check behind the agent adds to the hook, against a scripted API on loopback."""

import time
from contextlib import ExitStack

from benchmarks.hooks import start_session
from benchmarks.timing import Timer, interleaved, report, scratch, time_hook
from tests.support.claude_code import put_on_path
from tests.support.holds import edit
from tests.support.sandbox import Sandbox, wait_for
from tests.support.scripted_api import ScriptedAPI, score

LIMIT = 0.10
# Between writes, so that one write's check has ended before the next is timed.
PAUSE_SECONDS = {"anthropic": 0.1, "claude": 1.0}


def checks_behind(rounds: int) -> None:
    """The whole hook process for one routine edit, with `review.behind` on and off."""
    for backend in PAUSE_SECONDS:
        with ExitStack() as stack:
            timers = {
                name: _timer(
                    stack.enter_context(scratch()),
                    stack.enter_context(ScriptedAPI()),
                    backend,
                    behind=name == "on",
                )
                for name in ("on", "off")
            }
            times = interleaved(timers, rounds)
        added = times["on"] / times["off"] - 1
        figure = f"{added:+.0%} ({times['on']:.1f} ms, {times['off']:.1f} without)"
        report(f"a check behind by {backend} adds", figure, f"{LIMIT:.0%}", added <= LIMIT)


def _timer(sandbox: Sandbox, api: ScriptedAPI, backend: str, *, behind: bool) -> Timer:
    sandbox.env |= api.env
    put_on_path(sandbox)
    sandbox.configure(
        f'evaluator.backend = "{backend}"\nmax_checks_per_turn = 0\n'
        f"review.behind = {str(behind).lower()}\nreview.max_checks_per_turn = 1000000\n"
    )
    api.judge(score(0.98))
    start_session(sandbox)

    def timed() -> float:
        asked = len(api.judge_requests)
        elapsed = time_hook(sandbox, sandbox.tool_event("PreToolUse", *edit()))
        if behind:
            wait_for(lambda: len(api.judge_requests) > asked, "the check behind")
        elif api.judge_requests:
            raise RuntimeError("the write waited for the model")
        time.sleep(PAUSE_SECONDS[backend])
        return elapsed

    return timed
