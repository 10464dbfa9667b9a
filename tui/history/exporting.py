"""Saving the checks that match the filters to a file."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from itertools import takewhile
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

from textual.app import ComposeResult
from textual.containers import HorizontalGroup, VerticalGroup
from textual.widgets import Button, Input, Static
from textual.worker import get_current_worker

from compass.base.text import counted
from compass.config.environment import user_path
from compass.context import Context
from compass.model.record import Record
from compass.store.history.export import Format, export
from compass.tui.reading import REPORTED_ERRORS
from compass.tui.widgets.dialogs import Choice, Dialog
from compass.tui.widgets.text import literal

if TYPE_CHECKING:
    from compass.tui.app import CompassApp

FORMATS: list[Choice[Format]] = [
    Choice("JSON lines", "jsonl", "for scripts"),
    Choice("CSV", "csv", "for a spreadsheet"),
]


@dataclass(frozen=True, slots=True)
class Destination:
    path: Path
    file: TextIO
    format: Format


class ExportDialog(Dialog[Destination]):
    """Asks for a name, and closes with a new file of that name, open for writing."""

    AUTO_FOCUS = "Input"

    def __init__(self, context: Context, format: Format, today: date) -> None:
        super().__init__()
        self._compass = context
        self._format = format
        self._suggestion = f"~/compass-checks-{today}.{format}"

    def compose(self) -> ComposeResult:
        with VerticalGroup(classes="dialog") as box:
            box.border_title = "Export"
            yield Static("Save the checks that match the filters as:")
            yield Input(self._suggestion, compact=True)
            yield Static(id="problem")
            with HorizontalGroup(classes="buttons"):
                yield Button("⏎ Save", "primary", id="save", compact=True, action="screen.save")
                yield Button("esc Go back", compact=True, action="screen.close")

    def on_input_submitted(self) -> None:
        self.action_save()

    def action_save(self) -> None:
        if not self.is_current:
            return
        name = self.query_one(Input).value
        path = user_path(name, self._compass.env, Path(self._compass.workspace.project))
        try:
            descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
        except (OSError, ValueError) as error:
            cause = error.strerror if isinstance(error, OSError) else error
            problem = literal(f"{cause}: {self._compass.workspace.shorten(str(path))}")
            self.query_one("#problem", Static).update(problem.stylize("$text-error"))
            return
        file = os.fdopen(descriptor, "w", encoding="utf-8", newline="")
        self.dismiss(Destination(path, file, self._format))


def write_export(app: "CompassApp", checks: Iterable[Record], destination: Destination) -> None:
    """Runs in a worker's thread. A file that is left incomplete is removed."""
    worker, path = get_current_worker(), destination.path
    try:
        with destination.file as file:
            wanted = takewhile(lambda _: not worker.is_cancelled, checks)
            count = export(wanted, destination.format, file)
    except REPORTED_ERRORS as error:
        path.unlink(missing_ok=True)
        app.tell(f"The export failed: {error}", "error")
        return
    if worker.is_cancelled:
        path.unlink(missing_ok=True)
    else:
        app.tell(f"Saved {counted(count, 'check')} in {app.context.workspace.shorten(str(path))}")
