"""What all three presets together add to a warm hook call."""

import itertools
import json
from collections.abc import Callable
from typing import Any

from benchmarks.hooks import READ_ONLY, start_session
from benchmarks.timing import Timer, interleaved, report, scratch, time_hook
from compass.guards.definition.loading import presets
from tests.support.guards import Agent
from tests.support.holds import bash, edit
from tests.support.sandbox import Sandbox

MOST_ADDED = 0.25
EDITED_FILES = 30
RULES = {
    f"rules/{name}.md": "".join(f"## {name} topic {number}\nA rule.\n" for number in range(10))
    for name in ("core", "api", "testing", "deploy")
}
NOTES = {"CLAUDE.md": "# Shop\n## Style\nKeep it short.\n", "MEMORY.md": "# Memory\nNothing yet.\n"}
# Long enough that the guard against scattered text has to compare it with every rule file.
NEW_TEXT = "'invalid credentials'  # the same for a wrong name, so that nobody can probe for one"

CALLS: dict[str, tuple[str, Callable[[int], tuple[str, dict[str, Any]]]]] = {
    "read-only command": ("PreToolUse", lambda number: bash(f"{READ_ONLY}{number}")),
    "write": ("PreToolUse", lambda number: edit(new=f"{NEW_TEXT} {number}")),
    "after a command": ("PostToolUse", lambda number: bash(f"{READ_ONLY}{number}")),
    "after a write": ("PostToolUse", lambda number: edit(new=f"{NEW_TEXT} {number}")),
}


def prepare(sandbox: Sandbox, chosen: list[str]) -> None:
    """A session well under way: the core rules are read, a plan is approved, files are edited."""
    agent = Agent(sandbox)
    sandbox.configure(f"presets = {json.dumps(chosen)}")
    sandbox.write(RULES | NOTES)
    agent.start()
    start_session(sandbox)
    agent.read("rules/core.md")
    sandbox.after("ExitPlanMode", {}, {"plan": "1. Fix the message in src/login.py"})
    for number in range(EDITED_FILES):
        sandbox.after(*edit(f"src/m{number}.py"))


def timers_of(sandbox: Sandbox, suffix: str) -> dict[str, Timer]:
    numbers = itertools.count()  # a new call each time, so that no cache knows it

    def timer(name: str) -> Timer:
        event, call = CALLS[name]
        return lambda: time_hook(sandbox, sandbox.tool_event(event, *call(next(numbers))))

    return {name + suffix: timer(name) for name in CALLS}


def run(rounds: int) -> None:
    with scratch() as plain, scratch() as guarded:
        prepare(plain, [])
        prepare(guarded, list(presets()))
        ms = interleaved(timers_of(plain, "") | timers_of(guarded, " guarded"), rounds)
    for name in CALLS:
        with_guards = ms[f"{name} guarded"]
        added = with_guards / ms[name] - 1
        figure = f"{ms[name]:.1f} → {with_guards:.1f} ms, {added:+.0%}"
        report(f"all presets, {name}", figure, f"at most +{MOST_ADDED:.0%}", added <= MOST_ADDED)
