"""Housekeeping that the worker does between calls, so that no hook waits for it."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from compass.base.errors import CompassError
from compass.context import Context
from compass.holds.answers import Answers
from compass.store.history.table import History
from compass.store.sessions import forget_idle_sessions

INTERVAL_SECONDS = 3600


class Housekeeping:
    def __init__(self) -> None:
        self._due: dict[Path, Context] = {}
        self._done_at: dict[Path, float] = {}

    def schedule(self, context: Context) -> None:
        path = context.storage.path
        if time.time() - self._done_at.get(path, 0) > INTERVAL_SECONDS:
            self._due[path] = context

    def step(self) -> None:
        """A bounded amount of work. Storage trouble is left for the next hook call to report."""
        if not self._due:
            return
        path, context = self._due.popitem()
        with suppress(CompassError, OSError, sqlite3.Error):
            database = context.storage.database
            if History(database).prune(context.settings.history.retention_days):
                self._due[path] = context
                return
            forget_idle_sessions(database)
            Answers(context).sweep()
            context.storage.spool.prune()
        self._done_at[path] = time.time()


housekeeping = Housekeeping()
