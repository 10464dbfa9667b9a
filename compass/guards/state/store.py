"""Guards' memory in the database: ledgers, notes and firings."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple
from time import time
from typing import Any

from compass.context import Context
from compass.guards.event import Firing
from compass.guards.state.ledger import Ledger
from compass.store.database import Database, StorageError
from compass.store.sessions import IDLE_DAYS

# These reach the hook's handler, which tries the event again with storage in memory.
STORAGE_FAILURES = (sqlite3.Error, StorageError)

USER = "user"
_LEDGER = "ledger"
_FIRING_COLUMNS = "at, session_id, guard, event, level, outcome, reason"


class Notes:
    """JSON values by key, in one scope. A key that belongs to a guard starts `ID/`."""

    def __init__(self, database: Database, scope: str, project: str) -> None:
        self._database = database
        self._scope = scope
        self._project = project

    def get(self, key: str, default: Any = None) -> Any:
        text = self.raw(key)
        return default if text is None else json.loads(text)

    def set(self, key: str, value: Any) -> None:
        self.set_raw(key, json.dumps(value))

    def change(self, key: str, value: Any) -> bool:
        """Set it, and return False if it had that value already."""
        with self._database.transaction():
            differs = bool(self.get(key) != value)
            if differs:
                self.set(key, value)
        return differs

    def forget(self, prefix: str) -> None:
        self._database.query(
            "DELETE FROM guard_state WHERE scope = ? AND substr(key, 1, ?) = ?",
            (self._scope, len(prefix), prefix),
        )

    def raw(self, key: str) -> str | None:
        rows = self._database.query(
            "SELECT value FROM guard_state WHERE scope = ? AND key = ?", (self._scope, key)
        )
        return rows[0][0] if rows else None

    def set_raw(self, key: str, text: str) -> None:
        self._database.query(
            "INSERT OR REPLACE INTO guard_state VALUES (?, ?, ?, ?, ?)",
            (self._scope, key, self._project, text, time()),
        )


class GuardStore:
    def __init__(self, database: Database, project: str) -> None:
        self.database = database
        self._project = project
        self.project_notes = Notes(database, f"project:{project}", project)
        self.user_notes = Notes(database, USER, "")

    def session_notes(self, session_id: str) -> Notes:
        return Notes(self.database, f"session:{session_id}", self._project)

    def ledger(self, session_id: str) -> Ledger:
        text = self.session_notes(session_id).raw(_LEDGER)
        return Ledger.model_validate_json(text or "{}")

    @contextmanager
    def editing(self, session_id: str) -> Iterator[Ledger]:
        """The ledger, locked against other calls. Nothing slow may happen inside."""
        with self.database.transaction():
            ledger = self.ledger(session_id)
            yield ledger
            text = ledger.model_dump_json(exclude_defaults=True)
            self.session_notes(session_id).set_raw(_LEDGER, text)

    def sessions(self) -> list[str]:
        """This project's sessions, the latest to be active first."""
        rows = self.database.query(
            "SELECT scope FROM guard_state WHERE project = ? AND key = ? ORDER BY updated_at DESC",
            (self._project, _LEDGER),
        )
        return [row[0].removeprefix("session:") for row in rows]

    def record(self, firing: Firing) -> None:
        self.database.query(
            f"INSERT INTO guard_firings (project, {_FIRING_COLUMNS})"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            (self._project, *astuple(firing)),
        )

    def firings(self, guard_id: str, limit: int) -> list[Firing]:
        rows = self.database.query(
            f"SELECT {_FIRING_COLUMNS} FROM guard_firings WHERE project = ? AND guard = ?"
            " ORDER BY id DESC LIMIT ?",
            (self._project, guard_id, limit),
        )
        return [Firing(*row) for row in rows]

    def prune(self, retention_days: int) -> None:
        with self.database.transaction() as connection:
            connection.execute(
                "DELETE FROM guard_state WHERE scope IN (SELECT scope FROM guard_state"
                " WHERE scope LIKE 'session:%' GROUP BY scope HAVING max(updated_at) < ?)",
                (time() - IDLE_DAYS * 86400,),
            )
            if retention_days:
                cutoff = time() - retention_days * 86400
                connection.execute("DELETE FROM guard_firings WHERE at < ?", (cutoff,))

    @contextmanager
    def copy(self, session_id: str) -> Iterator["GuardStore"]:
        """What one session can see, in memory, for a dry run to change."""
        scopes = (f"session:{session_id}", f"project:{self._project}", USER)
        rows = self.database.query("SELECT * FROM guard_state WHERE scope IN (?, ?, ?)", scopes)
        with closing(Database(None)) as database:
            with database.transaction() as connection:
                connection.executemany("INSERT INTO guard_state VALUES (?, ?, ?, ?, ?)", rows)
            yield GuardStore(database, self._project)


def store_of(context: Context) -> GuardStore:
    return GuardStore(context.storage.database, context.workspace.project)
