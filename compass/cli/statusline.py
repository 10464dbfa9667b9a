"""`compass statusline`. It may run every second, so it reuses its last line while that holds."""

import json
import os
import select
import sys
import time
import zlib

from compass.base.stamps import fingerprint
from compass.hooks.client import run_folder

FRESH_SECONDS = 15  # for what no file announces, such as a failing evaluator
STDIN_SECONDS = 0.1
_VARIABLES = ("COMPASS_", "ONLOOKER_", "CLAUDE_CONFIG_DIR", "HOME")


def statusline() -> None:
    """Print one line: how many writes are held, or why none can be."""
    folder = _project_from_stdin() or os.environ.get("CLAUDE_PROJECT_DIR") or _current_folder()
    variables = sorted(pair for pair in os.environ.items() if pair[0].startswith(_VARIABLES))
    key = ascii((folder, variables))
    memo = f"{os.fsdecode(run_folder(dict(os.environb)))}/status-{zlib.crc32(key.encode()):x}.json"
    line = _remembered(memo, key) or _fresh_line(folder, memo, key)
    sys.stdout.buffer.write(f"{line}\n".encode())


def _project_from_stdin() -> str | None:
    """Claude Code describes its session there. Other callers send nothing."""
    try:
        if sys.stdin.isatty() or not select.select([sys.stdin], [], [], STDIN_SECONDS)[0]:
            return None
        folder = json.loads(sys.stdin.buffer.read())["workspace"]["project_dir"]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return folder if isinstance(folder, str) and os.path.isdir(folder) else None


def _current_folder() -> str:
    try:
        return os.getcwd()
    except FileNotFoundError:
        return "/"


def _remembered(memo: str, key: str) -> str | None:
    try:
        with open(memo, "rb") as file:
            saved = json.load(file)
        holds = saved["key"] == key and 0 <= time.time() - saved["at"] < FRESH_SECONDS
        return (
            str(saved["line"]) if holds and fingerprint(saved["paths"]) == saved["stamp"] else None
        )
    except (OSError, ValueError, LookupError, TypeError):
        return None


def _fresh_line(folder: str, memo: str, key: str) -> str:
    import sqlite3
    from contextlib import suppress
    from pathlib import Path

    from compass.base.errors import CompassError
    from compass.base.files import private_folder, write_atomically
    from compass.base.text import one_line
    from compass.cli.dashboard import hook_status
    from compass.context import find_project, open_context
    from compass.holds.answers import Answers
    from compass.hooks.agents.claude.launch import run_marker
    from compass.session.health import assess, summary

    try:
        context = open_context(dict(os.environ), find_project(folder, os.environ))
        watched = (*context.config.files, context.storage.spool.open_folder, run_marker(context))
        paths = [str(path) for path in watched]
        stamp = fingerprint(paths)  # before reading, so that a change meanwhile is not missed
        waiting = [hold for hold in Answers(context).sweep() if hold.awaits_answer]
        line = f"Compass: {summary(assess(context, hook_status(context)), waiting)}"
    except (CompassError, OSError, sqlite3.Error) as error:
        return f"Compass: storage failing: {one_line(str(error))}"
    saved = {"key": key, "at": time.time(), "paths": paths, "stamp": stamp, "line": line}
    with suppress(OSError):
        private_folder(Path(memo).parent.parent)
        private_folder(Path(memo).parent)
        write_atomically(Path(memo), json.dumps(saved))
    return line
