"""A warm hook for each agent, against Claude Code's. Run as `python -m benchmarks.agents`."""

import itertools
import json
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

from benchmarks.hooks import READ_ONLY
from benchmarks.timing import Timer, interleaved, report, scratch, time_process
from compass.hooks.agents.registry import ADAPTERS
from compass.model.workspace import DEFAULT_AGENT
from tests.support.agents.senders import SENDERS, Sender
from tests.support.holds import FILES, REQUEST

MOST_TIMES_SLOWER = 1.25
NEW_TEXT = "message = 'invalid credentials'\n"

_numbers = itertools.count()
CALLS: dict[str, Callable[[Sender], tuple[str, dict[str, Any]]]] = {
    # A new command each time, so that no cache knows it.
    "read-only command": lambda agent: agent.shell(f"{READ_ONLY}{next(_numbers)}"),
    "write judged locally": lambda agent: agent.write("src/login.py", NEW_TEXT),
}


def run(rounds: int = 200) -> None:
    """Each agent has its own project and worker, and a transcript of one turn where it has any."""
    with ExitStack() as stack:
        timers = {}
        for name, sender in SENDERS.items():
            sandbox = stack.enter_context(scratch())
            sandbox.commit(FILES)
            agent = sender(sandbox)
            agent.save_transcript()
            agent.prompt(REQUEST)
            timers |= {f"{name} {kind}": _timer(agent, call) for kind, call in CALLS.items()}
        ms = interleaved(timers, rounds)
    for kind, (name, adapter) in itertools.product(CALLS, ADAPTERS.items()):
        own, ratio = ms[f"{name} {kind}"], ms[f"{name} {kind}"] / ms[f"{DEFAULT_AGENT} {kind}"]
        target = "" if name == DEFAULT_AGENT else f"{MOST_TIMES_SLOWER}x Claude Code"
        figure = f"{own:.1f} ms, {ratio:.2f}x"
        report(f"{adapter.title}, {kind}", figure, target, ratio <= MOST_TIMES_SLOWER)


def _timer(agent: Sender, call: Callable[[Sender], tuple[str, dict[str, Any]]]) -> Timer:
    def time_hook() -> float:
        payload = json.dumps(agent.announcing(call(agent))).encode()
        elapsed, output = time_process(agent.sandbox, ["/bin/sh", "-c", agent.command], payload)
        if output:
            raise RuntimeError(f"the hook was meant to pass silently: {output!r}")
        return elapsed

    return time_hook


if __name__ == "__main__":
    run()
