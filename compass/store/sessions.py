"""What Compass remembers between hook calls, as JSON values by key."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from compass.store.database import Database

IDLE_DAYS = 30  # Claude Code keeps a session resumable for as long


class JsonValues:
    def __init__(
        self, database: Database, table: str, scope: tuple[str, str], extra: Mapping[str, str] = {}
    ) -> None:
        """`scope` is a column and its value. `extra` columns are written, but select nothing."""
        self.database = database
        self._scope = scope[1]
        self._rows = f"FROM {table} WHERE {scope[0]} = ?"
        self._fixed = (self._scope, *extra.values())
        columns = [scope[0], *extra, "key", "value", "updated_at"]
        slots = ", ".join("?" * len(columns))
        self._insert = f"INSERT OR REPLACE INTO {table} ({', '.join(columns)}) VALUES ({slots})"

    def get(self, key: str, default: Any = None) -> Any:
        text = self.get_json(key)
        return default if text is None else json.loads(text)

    def get_json(self, key: str) -> str | None:
        rows = self.database.query(f"SELECT value {self._rows} AND key = ?", (self._scope, key))
        return rows[0][0] if rows else None

    def has_any(self, *keys: str) -> bool:
        query = f"SELECT 1 {self._rows} AND key IN ({', '.join('?' * len(keys))})"
        return bool(self.database.query(query, (self._scope, *keys)))

    def set(self, key: str, value: Any) -> None:
        self.set_json(key, json.dumps(value))

    def set_json(self, key: str, text: str) -> None:
        self.database.query(self._insert, (*self._fixed, key, text, time.time()))

    def change(self, key: str, value: Any) -> bool:
        """Set it. True for only one of the callers that race to set the same value."""
        if self.get(key) == value:
            return False
        with self.database.transaction():
            differs = bool(self.get(key) != value)
            self.set(key, value)
        return differs

    def delete(self, key: str) -> None:
        self.database.query(f"DELETE {self._rows} AND key = ?", (self._scope, key))

    def items(self, prefix: str = "") -> dict[str, Any]:
        """The values whose keys start with `prefix`, by their whole keys."""
        query = f"SELECT key, value {self._rows} AND key >= ? AND key < ?"
        rows = self.database.query(query, self._range(prefix))
        return {key: json.loads(value) for key, value in rows}

    def forget(self, prefix: str) -> None:
        self.database.query(f"DELETE {self._rows} AND key >= ? AND key < ?", self._range(prefix))

    def _range(self, prefix: str) -> tuple[str, str, str]:
        return self._scope, prefix, prefix + "\U0010ffff"


class SessionState(JsonValues):
    def __init__(self, database: Database, session_id: str) -> None:
        super().__init__(database, "session_state", ("session_id", session_id))
        self.session_id = session_id

    def first_time(self, key: str) -> bool:
        """True for exactly one caller per key."""
        return not self.get(key) and self.change(key, True)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        with self.database.transaction():
            yield


def forget_idle_sessions(database: Database, days: float = IDLE_DAYS) -> None:
    cutoff = time.time() - days * 86400
    with database.transaction() as connection:
        connection.execute(
            "DELETE FROM session_state WHERE session_id IN (SELECT session_id FROM session_state"
            " GROUP BY session_id HAVING max(updated_at) < ?)",
            (cutoff,),
        )
        connection.execute("DELETE FROM journal WHERE at < ?", (cutoff,))
