"""What `replay`, `eval` and `calibrate` show alike: progress, cost, problems and tables."""

import sys
import time
from collections.abc import Iterator, Sequence
from typing import Annotated, TypeVar

import typer

from compass.base.text import counted, one_line, printable
from compass.cli.output import warn
from compass.context import Context, current_context
from compass.evaluators.choice import describe
from compass.measure.judges import BackendChoice, Judge

CALLS_WITHOUT_ASKING = 2000
PROBLEMS_SHOWN = 20

_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 5.0
_Item = TypeVar("_Item")

BackendOption = Annotated[
    BackendChoice | None,
    typer.Option(case_sensitive=False, help="The evaluator. Default: the one in your settings."),
]


def measuring_context() -> Context:
    context = current_context(remember=False)
    for problem in context.config.problems:
        warn(problem)
    return context


def note(text: str = "") -> None:
    """For the person who watches. Stdout is for results alone."""
    sys.stdout.flush()
    _erase_progress()
    print(printable(text), file=sys.stderr)


def name_problems(problems: Sequence[str]) -> None:
    _erase_progress()
    for problem in problems:
        warn(one_line(problem))


def name_file_problems(problems: Sequence[str]) -> None:
    name_problems(problems[:PROBLEMS_SHOWN])
    if more := problems[PROBLEMS_SHOWN:]:
        warn(f"… and {counted(len(more), 'more problem')} in that file.")


def announce_cost(judge: Judge, checks: int) -> None:
    """Say what a run will ask of a model before it does. A large one needs a yes in a terminal."""
    samples = judge.settings.evaluator.n
    for line in describe(judge.settings, judge.env):
        note(line)
    note(
        f"This makes {counted(checks * samples, 'model call')}: "
        f"{counted(checks, 'check')} of {counted(samples, 'sample')} each."
    )
    if checks * samples > CALLS_WITHOUT_ASKING and sys.stdin.isatty() and sys.stderr.isatty():
        typer.confirm("Go on?", abort=True, err=True)


def with_progress(doing: str, items: Sequence[_Item], noun: str) -> Iterator[_Item]:
    """One line that is redrawn in a terminal; elsewhere, a line every few seconds."""
    live = sys.stderr.isatty()
    shown = time.monotonic()
    for done, item in enumerate(items):
        if not done or time.monotonic() - shown > (_REDRAW_SECONDS if live else _LOG_SECONDS):
            shown = time.monotonic()
            line = f"{doing} {counted(len(items), noun)}" + (f": {done:,} done" if done else "…")
            # The cursor goes back, so that a line on stdout covers this one.
            print(f"\x1b[K{line}\r" if live else f"{line}\n", end="", file=sys.stderr, flush=True)
        yield item
    _erase_progress()


def _erase_progress() -> None:
    if sys.stderr.isatty():
        print("\x1b[K", end="", file=sys.stderr, flush=True)
