"""`compass statusline`. It may run every second, so it reuses its last line while that holds."""

import json
import os
import select
import sqlite3
import sys
import time
import zlib
from contextlib import suppress

from compass.base.stamps import fingerprint
from compass.hooks.client import run_folder
from compass.store.history.facets import count_open_flags

FRESH_SECONDS = 15  # for what no file announces, such as a failing evaluator
STDIN_SECONDS = 0.1
_VARIABLES = ("COMPASS_", "ONLOOKER_", "CLAUDE_CONFIG_DIR", "HOME")

_Status = tuple[list[str], str, str]  # the parts of the line, the database's URI, and the project


def statusline() -> None:
    """Print one line: how many writes are held and flagged, or why none can be."""
    folder, session = _session_from_stdin()
    folder = folder or os.environ.get("CLAUDE_PROJECT_DIR") or _current_folder()
    variables = sorted(pair for pair in os.environ.items() if pair[0].startswith(_VARIABLES))
    key = ascii((folder, variables))
    memo = f"{os.fsdecode(run_folder(dict(os.environb)))}/status-{zlib.crc32(key.encode()):x}.json"
    parts, database, project = _remembered(memo, key) or _fresh_status(folder, memo, key)
    # Counted each time: the database changes at every call, and a fresh status is slow to load.
    with suppress(sqlite3.Error):  # there is none yet, or the status already names the fault
        if database and (flags := count_open_flags(database, project, session)):
            parts.append(f"{flags} flagged")
    sys.stdout.buffer.write(f"Compass: {' · '.join(parts) or 'all quiet'}\n".encode())


def _session_from_stdin() -> tuple[str | None, str | None]:
    """Claude Code gives its project and its session's id there. Other callers send nothing."""
    try:
        if sys.stdin.isatty() or not select.select([sys.stdin], [], [], STDIN_SECONDS)[0]:
            return None, None
        fields = json.loads(sys.stdin.buffer.read())
        folder, session = fields.get("workspace", {}).get("project_dir"), fields.get("session_id")
    except (OSError, ValueError, TypeError, AttributeError, RecursionError):
        return None, None
    is_folder = isinstance(folder, str) and os.path.isdir(folder)
    return folder if is_folder else None, session if isinstance(session, str) else None


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return "/"


def _remembered(memo: str, key: str) -> _Status | None:
    try:
        with open(memo, "rb") as file:
            saved = json.load(file)
        holds = saved["key"] == key and 0 <= time.time() - saved["at"] < FRESH_SECONDS
        if not holds or fingerprint(saved["paths"]) != saved["stamp"]:
            return None
        parts, database, project = saved["status"]
        return list(map(str, parts)), str(database), str(project)
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _fresh_status(folder: str, memo: str, key: str) -> _Status:
    from pathlib import Path

    from compass.base.errors import CompassError
    from compass.base.files import private_folder, write_atomically
    from compass.base.text import one_line
    from compass.cli.dashboard import hook_status
    from compass.context import find_project, open_context
    from compass.holds.answers import Answers
    from compass.hooks.install.setup import run_marker
    from compass.session.health import assess, summary_parts
    from compass.store.database import STORAGE_ERRORS

    try:
        context = open_context(dict(os.environ), find_project(folder, os.environ))
        watched = (*context.config.files, context.storage.spool.open_folder, run_marker(context))
        paths = [str(path) for path in watched]
        stamp = fingerprint(paths)  # before reading, so that a change meanwhile is not missed
        waiting = [hold for hold in Answers(context).sweep() if hold.awaits_answer]
        parts = summary_parts(assess(context, hook_status(context)), waiting)
    except (CompassError, *STORAGE_ERRORS) as error:
        return [f"storage failing: {one_line(str(error))}"], "", ""
    database = context.storage.database.path
    status = parts, database.absolute().as_uri() if database else "", context.workspace.project
    saved = {"key": key, "at": time.time(), "paths": paths, "stamp": stamp, "status": status}
    with suppress(OSError):
        private_folder(Path(memo).parent.parent)
        private_folder(Path(memo).parent)
        write_atomically(Path(memo), json.dumps(saved))
    return status
