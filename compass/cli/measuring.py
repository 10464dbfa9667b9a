"""What `replay`, `eval` and `calibrate` show alike: progress, cost, problems and tables."""

import json
import sys
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, TypeVar

import typer

from compass.base.errors import CompassError
from compass.base.text import counted, one_line, printable
from compass.cli.output import warn
from compass.context import Context, current_context
from compass.evaluators.choice import describe
from compass.evaluators.rubric import RUBRIC
from compass.measure.cost import cost_of_request
from compass.measure.judges import BackendChoice, Judge
from compass.store.history.statistics import dollars

CALLS_WITHOUT_ASKING = 2000
PROBLEMS_SHOWN = 20

_REDRAW_SECONDS = 0.1
_LOG_SECONDS = 5.0
_Item = TypeVar("_Item")

BackendOption = Annotated[
    BackendChoice | None,
    typer.Option(case_sensitive=False, help="The evaluator. Default: the one in your settings."),
]
PromptsOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Write the prompts for a model here, and judge nothing."),
]
ScoresOption = Annotated[
    Path | None,
    typer.Option(metavar="FILE", help="Measure another judge's scores for those prompts."),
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


def announce_cost(judge: Judge, prompt_chars: Sequence[int]) -> None:
    """Say what a run will ask of a model before it does. A large one needs a yes in a terminal."""
    prices, checks = judge.settings.evaluator, len(prompt_chars)
    most = checks * prices.n
    cost = prices.n * sum(cost_of_request(chars, prices) for chars in prompt_chars)
    for line in describe(judge.settings, judge.env):
        note(line)
    note(
        f"This makes {counted(checks, 'model check')}, of one request each or {prices.n} in doubt: "
        f"at most {counted(most, 'request')}, for about {dollars(cost)}."
    )
    if most > CALLS_WITHOUT_ASKING and sys.stdin.isatty() and sys.stderr.isatty():
        typer.confirm("Go on?", abort=True, err=True)


def refuse_several_judges(*options: object) -> None:
    if sum(option is not None for option in options) > 1:
        raise CompassError("Choose one of --backend, --prompts and --scores.")


def refuse_to_overwrite(prompts: Path | None, inputs: Iterable[Path], kind: str) -> None:
    if prompts and prompts.exists() and any(f.exists() and f.samefile(prompts) for f in inputs):
        raise CompassError(f"--prompts would overwrite the {kind} in {prompts}.")


def write_prompts(path: Path, rows: Sequence[Mapping[str, object]], total: int, noun: str) -> None:
    """Each row has `id` and `prompt`. `total` counts those that need no model too."""
    lines = (f"{json.dumps({'id': row['id'], 'system': RUBRIC, **row})}\n" for row in rows)
    path.write_text("".join(lines), encoding="utf-8")
    note(f"Wrote {counted(len(rows), 'prompt')} to {path}.")
    if len(rows) < total:
        note(f"The gate asks no model about the other {counted(total - len(rows), noun)}.")
    note(
        'Give each a row such as {"id": "…", "objection_percent": 10}, and read them with '
        "--scores FILE."
    )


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
