"""`compass turns` and `compass diff`."""

import os
import re
import sqlite3
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from typing import Annotated, Any

import typer

from compass.authorship.expiry import eviction_note
from compass.base.errors import CompassError
from compass.base.text import counted, head_and_tail, one_line, printable
from compass.cli.output import JsonFlag, figure, say, say_json, warn
from compass.context import Context, current_context
from compass.model.turn import FileChange, Turn, TurnAct
from compass.model.verdict import Check, why
from compass.store.history.statistics import dollars
from compass.undo.restore import catch_up
from compass.undo.steps import find_span
from compass.undo.turns import Turns, context_of_turns

IdAndPaths = Annotated[
    list[str] | None,
    typer.Argument(
        metavar="[ID] [PATH]...",
        help="A turn's or a write's id from `compass turns`, then any files or folders of it.",
        show_default=False,
    ),
]

Since = Annotated[
    str | None,
    typer.Option(metavar="ID", help="Cover this turn and the session's later ones."),
]

_MOST_FILES_SHOWN = 12
_MOST_COMMITS_SHOWN = 3
_LONGEST_REQUEST = 200
_LOOKS_LIKE_ID = re.compile(r"[0-9a-f]{4,}", re.IGNORECASE)
_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


def turns(
    limit: Annotated[
        int, typer.Option("--limit", "-n", metavar="N", min=1, max=10**9, help="At most so many.")
    ] = 20,
    agent: Annotated[
        str | None, typer.Option(metavar="NAME", help="Only this agent's, such as claude.")
    ] = None,
    search: Annotated[
        str, typer.Option(metavar="TEXT", help="Only those with it in a path, command or request.")
    ] = "",
    as_json: JsonFlag = False,
) -> None:
    """List this project's turns and what each changed, newest first."""
    context = context_here()
    _catch_up(context)
    found = Turns(context).recent(limit, agent.strip().lower() if agent else None, search=search)
    for turn in found:
        if as_json:
            say_json(_fields(turn))
        else:
            say("\n".join(_lines(turn)) + "\n")
    if not as_json:
        say(
            "See one with `compass diff ID`, and take it back with `compass undo ID`."
            if found
            else _why_none(context, bool(agent or search))
        )
        if len(found) < limit and (note := eviction_note(context)):
            say(note)


def diff(words: IdAndPaths = None, since: Since = None, as_json: JsonFlag = False) -> None:
    """Show what a turn or one write changed. By default, the latest turn that changed a file."""
    context = context_here()
    _catch_up(context)
    for file in Turns(context).diff(*id_and_paths(context, words, since), since is not None):
        if as_json:
            counts = {"added": file.added, "removed": file.removed}
            say_json({"diff": file.text, "path": file.path, "change": file.change, **counts})
        elif sys.stdout.isatty():
            for line in printable(file.text).split("\n")[:-1]:
                typer.secho(line, fg=_COLOURS.get(line[:1]), bold=line.startswith("diff "))
        else:  # a patch needs its line ends
            print("\r\n".join(map(printable, file.text.split("\r\n"))), end="")


def _catch_up(context: Context) -> None:
    """What is stored can be read even where nothing more can be written."""
    try:
        catch_up(context)
    except (OSError, sqlite3.Error) as error:
        warn(f"The latest changes may be missing. {store_trouble(context, error)}")


def store_trouble(context: Context, error: Exception) -> str:
    folder = context.storage.changes.folder
    return f"Compass can't write to {folder} ({error}). Free some disk space, or make it writable."


def context_here() -> Context:
    context = current_context()
    return (
        context if context.env.get("CLAUDE_PROJECT_DIR") else context_of_turns(context, os.getcwd())
    )


def id_and_paths(
    context: Context, words: Sequence[str] | None, since: str | None = None
) -> tuple[str | None, list[str]]:
    """The first word is an id, unless it is rather a file's name. Paths start from here."""
    words = words or []
    if since == "" or not all(word.strip() for word in words):  # as from an unset shell variable
        raise CompassError("An id or path is empty.")
    if since:
        return since, [_absolute(path) for path in words]
    first, *paths = words or [""]
    is_id = bool(_LOOKS_LIKE_ID.fullmatch(first.strip())) and (
        not os.path.lexists(first) or find_span(context, first) is not None
    )
    paths = paths if is_id else list(words)
    return first if is_id else None, [_absolute(path) for path in paths]


def _absolute(path: str) -> str:
    folder, name = os.path.split(os.path.abspath(os.path.expanduser(path)))
    return os.path.join(os.path.realpath(folder), name)


def _why_none(context: Context, is_filtered: bool) -> str:
    project = context.workspace.project
    return f"No turn in {project} matches." if is_filtered else f"No turns in {project} yet."


def _lines(turn: Turn) -> list[str]:
    facts = [turn.id, time.strftime("%Y-%m-%d %H:%M", time.localtime(turn.started)), turn.agent]
    facts += ["running"] * turn.running + ["undone"] * turn.undone
    facts += [dollars(turn.cost)] if turn.cost else []
    ids = {write.key: write.id for write in turn.writes}
    details = [f"> {head_and_tail(turn.title, _LONGEST_REQUEST)}"] if turn.title else []
    details += [_file_line(file, ids) for file in turn.files[:_MOST_FILES_SHOWN]]
    if (more := len(turn.files) - _MOST_FILES_SHOWN) > 0:
        details.append(f"and {more:,} more")
    details += [*map(_act_line, turn.acts), *map(_flag_line, turn.flags), *_gaps(turn)]
    return ["  ".join(facts), *(f"  {line}" for line in details)]


def _act_line(act: TurnAct) -> str:
    subjects = f": {'; '.join(act.commits[:_MOST_COMMITS_SHOWN])}" if act.commits else ""
    return f"{'remote' if act.remote else 'act':<9} {act.words}{subjects}"


def _flag_line(flag: Check) -> str:
    return f"flagged   {one_line(flag.target)} ({figure(flag.verdict.score)}): {_why(flag)}"


def _gaps(turn: Turn) -> list[str]:
    lines = [f"unchecked {counted(turn.unchecked, 'write')}"] if turn.unchecked else []
    return lines + [f"not saved {one_line(phrase)}" for phrase in turn.unsaved]


def _file_line(file: FileChange, ids: dict[str, str]) -> str:
    writes = ", ".join(ids[key] for key in file.writes[-3:] if key in ids)
    remarks = "; ".join(filter(None, [writes and f"write {writes}", file.note]))
    return f"{file.change:<9} {one_line(file.path)}" + (f"  ({remarks})" if remarks else "")


def _why(flag: Check) -> str:
    return one_line(flag.verdict.rationale or why(flag.verdict))


def _fields(turn: Turn) -> dict[str, Any]:
    return {
        "id": turn.id,
        "session_id": turn.session_id,
        "agent": turn.agent,
        "request": turn.request,
        "title": turn.title,
        "started": turn.started,
        "ended": turn.ended,
        "files": [
            {
                "path": f.path,
                "change": f.change,
                "cause": f.cause,
                "saved": f.saved,
                "undone": f.undone,
            }
            for f in turn.files
        ],
        "writes": [
            {"id": write.id, "summary": write.summary, "paths": [f.path for f in write.files]}
            for write in turn.writes
        ],
        "acts": [asdict(act) for act in turn.acts],
        "flags": [
            {
                "id": flag.key,
                "target": flag.target,
                "score": flag.verdict.score,
                "rationale": _why(flag),
            }
            for flag in turn.flags
        ],
        "unsaved": turn.unsaved,
        "unchecked": turn.unchecked,
        "cost": turn.cost,
    }
