"""`compass undo`, `compass redo` and `compass snapshots`."""

import sqlite3
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

import typer

from compass.authorship import expiry
from compass.base.errors import CompassError
from compass.base.text import counted, head_and_tail, one_line
from compass.cli.output import JsonFlag, say, say_json
from compass.cli.turns import IdAndPaths, context_here, id_and_paths, store_trouble
from compass.context import Context, current_context
from compass.model.turn import LeftAlone, UndoPlan, UndoResult
from compass.store.changes import store_in
from compass.undo.undo import Undos

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would be put back.")]

_MOST_SHOWN = 40
_LONGEST_TITLE = 100

snapshots = typer.Typer(help="Show the size of the files saved for undo, or delete them.")


def undo(
    words: IdAndPaths = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also put back files that have changed since.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Put files back as they were before a turn or one write. By default, the latest turn."""
    context = context_here()
    with _undos(context) as undos:
        _carry_out(undos, undos.plan(*id_and_paths(context, words), force), yes, dry_run, as_json)


def redo(yes: Yes = False, dry_run: DryRun = False, as_json: JsonFlag = False) -> None:
    """Take back the last undo."""
    with _undos(context_here()) as undos:
        _carry_out(undos, undos.plan_redo(), yes, dry_run, as_json)


@snapshots.callback(invoke_without_command=True)
def _show_size(invocation: typer.Context, as_json: JsonFlag = False) -> None:
    if invocation.invoked_subcommand is None:
        context = current_context()
        folder = store_in(context.storage.path).folder
        if as_json:
            say_json({"path": str(folder), **asdict(expiry.store_size(context))})
        else:
            say(f"{folder}: {expiry.size_line(context)}")


@snapshots.command()
def clear(yes: Yes = False, as_json: JsonFlag = False) -> None:
    """Delete every saved file and turn, of all projects."""
    context = current_context()
    size = expiry.bytes_on_disk(store_in(context.storage.path))
    if not yes:
        _confirm(
            f"Delete all snapshots ({size / 2**20:,.1f} MB)? No turn so far can then be undone."
        )
    expiry.clear(context)
    if as_json:
        say_json({"freed_bytes": size})
    else:
        say(f"Deleted all snapshots, {size / 2**20:,.1f} MB.")


@contextmanager
def _undos(context: Context) -> Iterator[Undos]:
    try:
        yield Undos(context)
    except sqlite3.OperationalError as error:
        raise CompassError(f"{store_trouble(context, error)} Then run this again.") from error


def _carry_out(undos: Undos, plan: UndoPlan, yes: bool, dry_run: bool, as_json: bool) -> None:
    if as_json and not (yes or dry_run):
        raise CompassError("With --json, give --yes or --dry-run.")
    if not as_json:
        _preview(plan)
    result = None
    if plan.restores and not dry_run:
        if not yes:
            _confirm(f"{plan.kind.capitalize()} {counted(len(plan.restores), 'file')}?")
        result = undos.apply(plan)
    if as_json:
        _report_as_json(plan, result)
    elif result:
        _report(plan, result)
    elif not plan.restores:
        say("No file can be put back." if plan.left else "No file needs putting back.")
    if not dry_run and (result or plan).left and not (result and result.restored):
        raise typer.Exit(1)


def _confirm(question: str) -> None:
    try:
        print(f"{question} [y/N] ", end="", flush=True)
        answer = sys.stdin.readline()
    except (OSError, AttributeError):  # standard input is closed
        answer = ""
    if not (answer and sys.stdin.isatty()):
        print()
    if answer.strip().lower() not in ("y", "yes"):
        raise CompassError(
            "Nothing was changed." + " Give --yes to go ahead unasked." * (not answer)
        )


def _preview(plan: UndoPlan) -> None:
    title = head_and_tail(one_line(plan.title), _LONGEST_TITLE)
    say(f"{plan.kind.capitalize()} {plan.id}: {title}".removesuffix(": "))
    # A file with a warning is never among those that go unnamed.
    plain = [restore for restore in plan.restores if not restore.note]
    unnamed = set(plain[_MOST_SHOWN:])
    for restore in plan.restores:
        if restore not in unnamed:
            note = f"  ({restore.note})" if restore.note else ""
            say(f"  {restore.action:<8} {one_line(restore.path)}{note}")
    if unnamed:
        say(f"  and {len(unnamed):,} more, which --dry-run --json lists")
    _show_left(plan.left)
    if any(left.forcible for left in plan.left):
        say(f"`compass undo {plan.id} --force` puts changed files back too, and keeps a copy.")
    for line in (*(act.advice for act in plan.acts), *plan.notes):
        say(one_line(line))


def _show_left(files: Sequence[LeftAlone]) -> None:
    for left in files:
        say(f"  {'leave':<8} {one_line(left.path)}  ({left.reason})")


def _report(plan: UndoPlan, result: UndoResult) -> None:
    _show_left([left for left in result.left if left not in plan.left])
    summary = f"Put back {counted(len(result.restored), 'file')}"
    summary += f", and left {len(result.left):,} alone." if result.left else "."
    way_back = "compass redo" if plan.kind == "undo" else f"compass undo {result.id}"
    say(f"{summary} `{way_back}` takes this back." if result.id else summary)


def _report_as_json(plan: UndoPlan, result: UndoResult | None) -> None:
    say_json(
        {
            "id": plan.id,
            "undo_id": (result and result.id) or None,
            "files": [asdict(file) for file in (result.restored if result else plan.restores)],
            "left": [asdict(file) for file in (result or plan).left],
            "acts": [asdict(act) for act in plan.acts],
            "notes": plan.notes,
        }
    )
