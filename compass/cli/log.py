"""`compass log`: past checks, for people and for export."""

import re
import sys
import time
from collections.abc import Iterable, Iterator
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from compass.base.errors import CompassError
from compass.base.text import head_and_tail, one_line
from compass.cli.output import JsonFlag, figure, say, table, warn
from compass.context import current_context
from compass.model.effect import describe_name
from compass.model.hold import Resolution
from compass.model.verdict import REASON_WORDS, Check, Mark, Outcome, Source, standing, why
from compass.store.history.export import export
from compass.store.history.search import Filter
from compass.store.history.statistics import Statistics
from compass.store.history.table import History

LISTED_BY_DEFAULT = 30
_HEADINGS = ("TIME", "AGENT", "SESSION", "OUTCOME", "SCORE", "REASON", "WRITE")
_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_WHEN = "an age such as 30m, 12h, 7d or 2w, or a date such as 2026-03-14 or 2026-03-14T09:30"


def _option(metavar: str, help: str) -> object:
    return typer.Option(metavar=metavar, help=help)


def log(
    json: JsonFlag = False,
    csv: Annotated[bool, typer.Option("--csv", help="Print CSV for a spreadsheet.")] = False,
    limit: Annotated[
        int | None,
        typer.Option(
            min=0,
            metavar="N",
            help=f"At most N checks; 0 for all. Default: {LISTED_BY_DEFAULT}, or all in an export.",
        ),
    ] = None,
    search: Annotated[str, _option("WORDS", "Checks with words that start with these.")] = "",
    project: Annotated[str | None, _option("DIR", "One project, by folder or name.")] = None,
    session: Annotated[str | None, _option("ID", "One session, by its id or the start.")] = None,
    outcome: Annotated[Outcome | None, typer.Option(case_sensitive=False)] = None,
    flagged: Annotated[
        bool | None,
        typer.Option("--flagged/--not-flagged", help="Writes that went ahead in doubt."),
    ] = None,
    agent: Annotated[str | None, _option("NAME", "One agent, such as claude.")] = None,
    turn: Annotated[str | None, _option("ID", "One turn, as `compass turns` names it.")] = None,
    reason: Annotated[str | None, _option("NAME", "Its words in the list, or its code.")] = None,
    resolution: Annotated[Resolution | None, typer.Option(case_sensitive=False)] = None,
    mark: Annotated[Mark | None, typer.Option(case_sensitive=False)] = None,
    since: Annotated[str | None, _option("WHEN", f"From this time: {_WHEN}.")] = None,
    until: Annotated[str | None, _option("WHEN", "Before this time.")] = None,
    replayed: Annotated[
        bool, typer.Option("--replayed", help="What `compass replay --save` kept, not live checks.")
    ] = False,
) -> None:
    """List past checks, newest first."""
    if json and csv:
        raise CompassError("Choose one of --json and --csv.")
    database = current_context().storage.database
    history = History(database)
    source: Source = "replay" if replayed else "live"
    wanted = Filter(
        source=source,
        search=search,
        project=project and _project_named(project, Statistics(database).projects(source)),
        session=session and history.complete_session(source, session),
        outcome=outcome,
        reason=reason and _reason_code(reason.strip().lower()),
        flagged=flagged,
        agent=agent and agent.strip().lower(),
        turn=turn and turn.strip(),
        resolution=resolution,
        mark=mark,
        since=_moment("--since", since),
        until=_moment("--until", until),
    )
    records = history.all(wanted)
    if json or csv:
        export(_newest(records, limit or 0), "csv" if csv else "jsonl", sys.stdout)
    elif not _list(records, LISTED_BY_DEFAULT if limit is None else limit):
        warn("No checks yet." if wanted == Filter() else "No checks match.")


def _newest(records: Iterator[Check], limit: int) -> Iterator[Check]:
    return islice(records, min(limit, sys.maxsize) or None)


def _list(records: Iterator[Check], limit: int) -> bool:
    """False if there are none."""
    rows = [_cells(record) for record in _newest(records, limit)]
    for line in table([_HEADINGS, *rows]) if rows else ():
        say(line)
    if next(records, None):
        warn(f"These are the newest {limit:,}. See older ones with --limit.")
    return bool(rows)


def _cells(record: Check) -> tuple[str, ...]:
    verdict = record.verdict
    return (
        time.strftime("%Y-%m-%d %H:%M", time.localtime(record.at)),
        one_line(record.agent),
        one_line(record.session_id)[:8],
        standing(verdict),
        figure(verdict.score),
        " → ".join(filter(None, (why(verdict), record.resolution, "undone" * record.undone))),
        head_and_tail(one_line(f"{record.tool_name} {describe_name(record.target)}"), 100),
    )


def _reason_code(reason: str) -> str:
    return next((code for code, words in REASON_WORDS.items() if words.lower() == reason), reason)


def _project_named(name: str, known: Iterable[str]) -> str:
    """The known project with this name, or else the innermost one around this folder."""
    projects = {Path(project): project for project in known}
    namesakes = [project for path, project in projects.items() if path.name == name]
    if len(namesakes) > 1:
        raise CompassError(f"Several projects are named {name}: {', '.join(namesakes)}.")
    if namesakes:
        return namesakes[0]
    folder = Path(name).resolve()
    around = folder.parents if folder.is_dir() else ()
    return next(
        (projects[path] for path in (Path(name), folder, *around) if path in projects), name
    )


def _moment(flag: str, text: str | None) -> float | None:
    if text is None:
        return None
    if age := re.fullmatch(r"(\d{1,6}) ?([smhdw])", text.strip().lower()):
        return max(0.0, time.time() - int(age[1]) * _UNIT_SECONDS[age[2]])
    try:
        return datetime.fromisoformat(text.strip().upper()).timestamp()
    except ValueError:
        raise CompassError(f"{flag} takes {_WHEN}, not {text!r}.") from None
