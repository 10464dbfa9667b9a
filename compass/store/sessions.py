"""What Compass remembers of a session between hook calls: values by key, and the journal."""

import hashlib
import json
import os
import time
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any

from pydantic import TypeAdapter

from compass.base.secrets import mask_secrets
from compass.base.text import head_and_tail
from compass.model.call import Call, EditFiles, RunShell
from compass.model.call_format import stored_call
from compass.model.conversation import AgentText, Entry, PastCall, UserWords
from compass.store.database import Database

IDLE_DAYS = 30  # Claude Code keeps a session resumable for as long
RECALLED_ENTRIES = 120
KEPT_CALLS = 20
KEPT_CHARACTERS = 20_000

_CALL = TypeAdapter(Call)
_SAID_TO_COMPASS = ('"kind": "note"', '"kind": "clarification"')  # as a row's body spells it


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

    def transaction(self) -> AbstractContextManager[object]:
        return self.database.transaction()


def values_by_session(database: Database, key: str, since: float) -> dict[str, Any]:
    """What each session has set under the key since then, oldest first."""
    query = "SELECT session_id, value FROM session_state WHERE key = ? AND updated_at > ?"
    rows = database.query(f"{query} ORDER BY updated_at", (key, since))
    return {session_id: json.loads(value) for session_id, value in rows}


def forget_idle_sessions(database: Database) -> None:
    cutoff = time.time() - IDLE_DAYS * 86400
    with database.transaction() as connection:
        connection.execute(
            "DELETE FROM session_state WHERE session_id IN (SELECT session_id FROM session_state"
            " GROUP BY session_id HAVING max(updated_at) < ?)",
            (cutoff,),
        )
        connection.execute("DELETE FROM journal WHERE at < ?", (cutoff,))


@dataclass(frozen=True, slots=True)
class JournalEntry:
    entry: Entry
    fingerprint: str  # finds the same entry in the transcript


class Journal:
    """The conversation as events and answers told it. The transcript can be late or missing."""

    def __init__(self, database: Database, session_id: str, transcript_path: str) -> None:
        self._database = database
        self._session_id = session_id
        self._transcript_path = transcript_path

    def add_words(self, words: UserWords) -> None:
        self._add(
            "user",
            fingerprint_of(words),
            text=_kept(words.text),
            kind=words.kind,
            question=_kept(words.question),
            mid_turn=words.mid_turn,
        )

    def add_agent_text(self, text: str) -> None:
        self._add("agent", fingerprint_of(AgentText(text)), text=_kept(text))

    def add_call(self, call: Call, bare_command: str) -> None:
        """Note a successful call by its target alone."""
        if isinstance(action := call.action, RunShell):
            action = RunShell(_kept(bare_command), action.dialect)
        elif isinstance(action, EditFiles):
            action = EditFiles(tuple(replace(edit, replacements=()) for edit in action.edits))
        kept = _CALL.dump_python(replace(call, arguments={}, action=action), mode="json")
        with self._database.transaction() as connection:
            self._add("call", call.id, **kept)
            # A long turn's calls must not push the user's words out of what is recalled.
            connection.execute(
                "DELETE FROM journal WHERE id IN (SELECT id FROM journal WHERE session_id = ?"
                " AND kind = 'call' ORDER BY id DESC LIMIT -1 OFFSET ?)",
                (self._session_id, KEPT_CALLS),
            )

    def recall(self, *, all_prompts: bool = False) -> list[JournalEntry]:
        """The recent entries, after the user's older words that no transcript has. Oldest first."""
        rows = self._database.query(
            "SELECT id, kind, body, position, at FROM journal WHERE session_id = ?"
            " ORDER BY id DESC LIMIT ?",
            (self._session_id, RECALLED_ENTRIES),
        )
        if len(rows) == RECALLED_ENTRIES:
            rows += self._database.query(
                "SELECT id, kind, body, position, at FROM journal WHERE session_id = ? AND id < ?"
                " AND kind = 'user' AND (? OR instr(body, ?) OR instr(body, ?)) ORDER BY id DESC",
                (self._session_id, rows[-1]["id"], all_prompts, *_SAID_TO_COMPASS),
            )
        return [_decode(*row) for row in reversed(rows)]

    def position(self) -> int:
        """How long the transcript is now."""
        try:
            return os.path.getsize(self._transcript_path)
        except OSError:
            return 0

    def _add(self, row_kind: str, fingerprint: str, **fields: Any) -> None:
        self._database.query(
            "INSERT INTO journal (session_id, kind, body, position, at) VALUES (?, ?, ?, ?, ?)",
            (
                self._session_id,
                row_kind,
                json.dumps({"fingerprint": fingerprint, **fields}),
                self.position(),
                time.time(),
            ),
        )


def fingerprint_of(entry: Entry) -> str:
    if isinstance(entry, PastCall):
        return entry.call.id
    return _text_fingerprint(type(entry).__name__, entry.text[:200])


@lru_cache(maxsize=4096)
def _text_fingerprint(speaker: str, opening: str) -> str:
    return hashlib.sha256(ascii((speaker, opening.split()[:20])).encode()).hexdigest()[:16]


@lru_cache(maxsize=4096)
def _decode(row_id: int, kind: str, body: str, position: int, at: float) -> JournalEntry:
    fields = json.loads(body)
    fingerprint = fields.pop("fingerprint")
    entry: Entry
    if kind == "user":
        entry = UserWords(**fields, id=f"event-{row_id}", position=position, at=at)
    elif kind == "agent":
        entry = AgentText(**fields, position=position, at=at)
    else:
        call = _CALL.validate_python(fields) if "action" in fields else stored_call(fields)
        entry = PastCall(call, succeeded=True, position=position, at=at)
    return JournalEntry(entry, fingerprint)


def _kept(text: str) -> str:
    return mask_secrets(head_and_tail(text, KEPT_CHARACTERS))
