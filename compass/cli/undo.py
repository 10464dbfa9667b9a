"""`compass undo`, `compass redo` and `compass snapshots`."""

import sqlite3
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Annotated

import typer

from compass.authorship import expiry
from compass.base.errors import CompassError
from compass.base.text import counted, head_and_tail, one_line
from compass.cli.output import JsonFlag, say, say_json
from compass.cli.turns import IdAndPaths, Since, context_here, id_and_paths, store_trouble
from compass.context import Context, current_context
from compass.model.turn import LeftAlone, Restore, UndoPlan, UndoResult
from compass.undo.undo import Undos

Yes = Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Only show what would be put back.")]

_MOST_SHOWN = 40
_LONGEST_TITLE = 100
_LONGEST_COMMAND = 50

snapshots = typer.Typer(help="Show the size of the files saved for undo, or delete them.")


def undo(
    words: IdAndPaths = None,
    since: Since = None,
    yes: Yes = False,
    dry_run: DryRun = False,
    force: Annotated[
        bool, typer.Option("--force", help="Also put back files that may hold your own work.")
    ] = False,
    as_json: JsonFlag = False,
) -> None:
    """Put files back as they were before a turn or one write. By default, the latest turn."""
    context = context_here()
    with _undos(context) as undos:
        plan = undos.plan(*id_and_paths(context, words, since), force, since=since is not None)
        _carry_out(undos, plan, yes, dry_run, as_json)


def redo(yes: Yes = False, dry_run: DryRun = False, as_json: JsonFlag = False) -> None:
    """Take back the last undo."""
    with _undos(context_here()) as undos:
        _carry_out(undos, undos.plan_redo(), yes, dry_run, as_json)


@snapshots.callback(invoke_without_command=True)
def _show_size(invocation: typer.Context, as_json: JsonFlag = False) -> None:
    if invocation.invoked_subcommand is None:
        context = current_context()
        folder = context.storage.changes.folder
        if as_json:
            say_json({"path": str(folder), **asdict(expiry.store_size(context))})
        else:
            say(f"{folder}: {expiry.size_line(context)}")


@snapshots.command()
def clear(yes: Yes = False, as_json: JsonFlag = False) -> None:
    """Delete every saved file and turn, of all projects."""
    context = current_context()
    size = expiry.bytes_on_disk(context.storage.changes)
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
    else:
        _report(plan, result)
    if not dry_run and _left_everything(plan, result):
        raise typer.Exit(1)


def _left_everything(plan: UndoPlan, result: UndoResult | None) -> bool:
    return bool(result.left and not result.restored) if result else bool(plan.left)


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
    which = f"{plan.id} and later turns" if plan.since else plan.id
    say(f"{plan.kind.capitalize()} {which}: {title}".removesuffix(": "))
    _show_restores(plan.restores)
    _show_left(plan.left)
    if any(left.forcible for left in plan.left):
        id = f"--since {plan.id}" if plan.since else plan.id
        say(f"`compass undo {id} --force` puts doubtful files back too, and keeps a copy.")
    for line in (*(act.advice for act in plan.acts), *plan.notes):
        say(one_line(line))


def _show_restores(restores: Sequence[Restore]) -> None:
    # A file with a warning is never among those that go unnamed.
    unnamed = set([restore for restore in restores if not restore.note][_MOST_SHOWN:])
    for restore in restores:
        if restore not in unnamed:
            say(f"  {restore.action:<8} {one_line(restore.path)}{_remark(restore)}")
    if unnamed:
        say(f"  and {len(unnamed):,} more, which --dry-run --json lists")


def _remark(restore: Restore) -> str:
    if restore.note:
        return f"  ({restore.note})"
    command = head_and_tail(restore.command, _LONGEST_COMMAND)
    return f"  (changed while `{command}` ran)" if command else ""


def _show_left(files: Sequence[LeftAlone]) -> None:
    """Each reason is given for its first files."""
    counts: Counter[str] = Counter()
    for left in files:
        counts[left.reason] += 1
        if counts[left.reason] <= _MOST_SHOWN:
            say(f"  {'leave':<8} {one_line(left.path)}  ({one_line(left.reason)})")
    if more := sum(max(count - _MOST_SHOWN, 0) for count in counts.values()):
        say(f"  and {more:,} more, which --dry-run --json lists")


def _report(plan: UndoPlan, result: UndoResult | None) -> None:
    if result is None:
        if not plan.restores:
            say("No file can be put back." if plan.left else "No file needs putting back.")
        return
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
