"""Reading turns and their diffs, off the event loop: a turn can have thousands of files."""

import time
from collections.abc import Collection
from dataclasses import dataclass

from compass.context import Context
from compass.model.turn import FileDiff
from compass.store.history.table import History
from compass.tui.reading import REPORTED_ERRORS
from compass.undo.turns import Turns

MOST_FILES = 20
MOST_LINES = 1000  # no further file is begun past these


@dataclass(frozen=True, slots=True)
class Patch:
    files: tuple[FileDiff, ...] = ()  # the first few
    problem: str = ""


def read_patch(context: Context, id: str, paths: Collection[str] = ()) -> Patch:
    files, lines = [], 0
    try:
        for file in Turns(context).diff(id, paths):
            files.append(file)
            lines += file.text.count("\n")
            if len(files) >= MOST_FILES or lines >= MOST_LINES:
                break
    except REPORTED_ERRORS as error:
        return Patch(tuple(files), str(error))
    return Patch(tuple(files))


def stamp_of(context: Context) -> object:
    """It differs whenever a turn may read differently. A silent turn ends with time alone."""
    history = History(context.storage.database)
    return Turns(context).stamp(), history.revision(), context.config, time.time() // 60
