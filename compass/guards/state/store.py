"""Guards' memory in the database: ledgers, notes and firings."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import astuple
from time import time

from pydantic import ValidationError

from compass.context import Context
from compass.guards.event import Firing
from compass.guards.state.ledger import Ledger
from compass.store.database import Database
from compass.store.sessions import IDLE_DAYS
from compass.store.values import JsonValues

USER = "user"
_LEDGER = "ledger"
_FIRING_COLUMNS = "at, session_id, guard, event, level, outcome, reason"


class GuardStore:
    """A note's key starts `ID/` where it belongs to a guard."""

    def __init__(self, database: Database, project: str) -> None:
        self.database = database
        self._project = project
        self.project_notes = self._notes(f"project:{project}", project)
        self.user_notes = self._notes(USER, "")

    def session_notes(self, session_id: str) -> JsonValues:
        return self._notes(f"session:{session_id}", self._project)

    def _notes(self, scope: str, project: str) -> JsonValues:
        return JsonValues(self.database, "guard_state", ("scope", scope), {"project": project})

    def ledger(self, session_id: str) -> Ledger:
        """One that can't be read starts again, so that what it showed must be shown anew."""
        try:
            return Ledger.model_validate_json(
                self.session_notes(session_id).get_json(_LEDGER) or "{}"
            )
        except ValidationError:
            return Ledger()

    @contextmanager
    def editing(self, session_id: str) -> Iterator[Ledger]:
        """The ledger, locked against other calls. Nothing slow may happen inside."""
        with self.database.transaction():
            ledger = self.ledger(session_id)
            yield ledger
            text = ledger.model_dump_json(exclude_defaults=True)
            self.session_notes(session_id).set_json(_LEDGER, text)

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
