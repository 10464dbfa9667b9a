"""What Compass remembers about a session between hook calls."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from compass.store.database import Database
from compass.store.values import JsonValues

IDLE_DAYS = 30  # Claude Code keeps a session resumable for as long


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
