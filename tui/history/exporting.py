"""Saving the checks that match the filters to a file."""

import os
from collections.abc import Iterable
from datetime import date
from functools import partial
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING

from textual.worker import get_current_worker

from compass.base.errors import CompassError
from compass.base.text import counted
from compass.config.environment import user_path
from compass.model.verdict import Check
from compass.store.history.export import Format, export
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.widgets.dialogs import Choice, Composer, Draft, Picker, Question

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

_FORMATS: list[Choice[Format]] = [
    Choice("JSON lines", "jsonl", "for scripts"),
    Choice("CSV", "csv", "for a spreadsheet"),
]


async def export_checks(app: "CompassApp", checks: Iterable[Check], today: date) -> None:
    """Run it in a worker, since it waits for dialogs."""
    if not (format := await app.push_screen_wait(Picker("Export as", _FORMATS))):
        return

    def path_of(name: str) -> Path:
        return user_path(name, app.context.env, Path(app.project))

    hint, start = "It gets the checks that match.", f"~/compass-checks-{today}.{format}"
    question = Question("Export to a new file", hint, Draft("export", format), "Save", start)
    asking = Composer(question, lambda name: _create(path_of(name)))
    if name := await app.push_screen_wait(asking):
        app.run_worker(partial(_write, app, checks, path_of(name), format), thread=True)


def _create(path: Path) -> None:
    try:
        os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    except (OSError, ValueError) as error:
        raise CompassError(f"{getattr(error, 'strerror', error)}: {path}") from None


def _write(app: "CompassApp", checks: Iterable[Check], path: Path, format: Format) -> None:
    """A file that is left incomplete is removed."""
    worker = get_current_worker()
    try:
        with path.open("w", encoding="utf-8", newline="") as file:
            count = export(takewhile(lambda _: not worker.is_cancelled, checks), format, file)
    except REPORTED_ERRORS as error:
        path.unlink(missing_ok=True)
        app.tell(f"The export failed: {error}", "error")
        return
    if worker.is_cancelled:
        path.unlink(missing_ok=True)
    else:
        app.tell(f"Saved {counted(count, 'check')} in {app.context.workspace.shorten(str(path))}")
