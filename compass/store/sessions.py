"""What Compass remembers about a session between hook calls."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from compass.store.database import Database

IDLE_DAYS = 30  # Claude Code keeps a session resumable for as long


class SessionState:
    """JSON values by key."""

    def __init__(self, database: Database, session_id: str) -> None:
        self.database = database
        self.session_id = session_id

    def get(self, key: str, default: Any = None) -> Any:
        rows = self.database.query(
            "SELECT value FROM session_state WHERE session_id = ? AND key = ?",
            (self.session_id, key),
        )
        return json.loads(rows[0][0]) if rows else default

    def set(self, key: str, value: Any) -> None:
        self.database.query(
            "INSERT OR REPLACE INTO session_state VALUES (?, ?, ?, ?)",
            (self.session_id, key, json.dumps(value), time.time()),
        )

    def delete(self, key: str) -> None:
        self.database.query(
            "DELETE FROM session_state WHERE session_id = ? AND key = ?", (self.session_id, key)
        )

    def items(self, prefix: str = "") -> dict[str, Any]:
        """The values whose keys start with `prefix`, by their whole keys."""
        rows = self.database.query(
            "SELECT key, value FROM session_state WHERE session_id = ? AND key >= ? AND key < ?",
            (self.session_id, prefix, prefix + "\U0010ffff"),
        )
        return {key: json.loads(value) for key, value in rows}

    def first_time(self, key: str) -> bool:
        """True for exactly one caller per key."""
        if self.get(key):
            return False
        with self.transaction():
            first = not self.get(key)
            self.set(key, True)
        return first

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
