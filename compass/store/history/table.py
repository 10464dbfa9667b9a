"""Every check that Compass has made, live or in a replay."""

import sqlite3
import time
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from typing import Any

from compass.base.text import printable
from compass.model.verdict import UNCHECKED, Check, Mark, Source, Verdict
from compass.store.database import Database
from compass.store.history.facets import FLAG_SECONDS, IDS_PER_SECOND, facet, first_id_at
from compass.store.history.rows import keep_prefix, record_of, row_of, verdict_columns
from compass.store.history.search import ALL_COLUMNS, Filter, find

PAGE_SIZE = 200
PRUNE_BATCH = 100
TROUBLE_SECONDS = 15 * 60
ANSWERS = ("proceed", "always", "clarify", "redirect", "cancel", "never")
_SUMMARIES = ("check_days", "check_reasons", "check_scores")


class History:
    def __init__(self, database: Database) -> None:
        self._database = database

    def record(self, record: Check) -> bool:
        """Store the record with its secrets masked. False if its key is already known."""
        return self.record_many([record]) == 1

    def record_many(self, records: Iterable[Check]) -> int:
        """Store the records in one transaction, and count those that were new."""
        rows = [(row_of(record, _kept_since(record)), record.verdict) for record in records]
        with self._database.transaction() as connection:
            return sum(_insert(connection, *row) for row in rows)

    def save_replay(self, records: Iterable[Check]) -> None:
        """Replace what earlier replays saved of these sessions, keeping the user's marks."""
        sessions: defaultdict[str, list[Check]] = defaultdict(list)
        for record in records:
            sessions[record.session_id].append(replace(record, source="replay"))
        # A transaction for each session, so that a running hook never waits long.
        for session, replayed in sessions.items():
            earlier = list(self.all(Filter("replay", session=session)))
            marks = {record.key: record.mark for record in earlier}
            rows = [
                row_of(replace(record, mark=marks.get(record.key)), _kept_since(record))
                for record in replayed
            ]
            with self._database.transaction() as connection:
                ids = [(record.id,) for record in earlier]
                connection.executemany("DELETE FROM checks WHERE id = ?", ids)
                for row, record in zip(rows, replayed, strict=True):
                    _insert(connection, row, record.verdict)

    def complete(self, key: str, verdict: Verdict) -> bool:
        """Give an unchecked write the verdict of its check behind. False if none awaits one."""
        columns = verdict_columns(verdict)
        with self._database.transaction() as connection:
            keep_prefix(connection, verdict, time.time())
            cursor = connection.execute(
                f"UPDATE checks SET {', '.join(f'{name} = ?' for name in columns)}"
                " WHERE source = 'live' AND key = ? AND reason = ?",
                (*columns.values(), printable(key), UNCHECKED),
            )
            return cursor.rowcount == 1

    def note_undo(
        self, turn: str, call_ids: Collection[str] | None = None, *, undone: bool = True
    ) -> None:
        """Note that these writes of a turn, or all of them, were taken back, or else redone."""
        rows = find(self._database, Filter(turn=turn), -1, columns="id, tool_use_id")
        changes = [(undone, id) for id, call_id in rows if call_ids is None or call_id in call_ids]
        with self._database.transaction() as connection:
            connection.executemany(
                "UPDATE checks SET undone = ?1 WHERE id = ?2 AND undone != ?1", changes
            )

    def resolve(self, key: str, resolution: str | None, by: str | None) -> None:
        """Note how a live hold ended. A later call corrects an earlier one."""
        with self._database.transaction() as connection:
            connection.execute(
                "UPDATE checks SET resolution = ?, resolved_by = ?"
                " WHERE source = 'live' AND key = ?",
                (resolution, by, printable(key)),
            )

    def mark(self, id: int, mark: Mark | None) -> None:
        with self._database.transaction() as connection:
            connection.execute("UPDATE checks SET mark = ? WHERE id = ?", (mark, id))

    def prune(self, retention_days: int) -> int:
        """Delete a batch of the checks past retention, and count them. 0 days keeps everything."""
        if not retention_days:
            return 0
        expired = self._database.query(
            "SELECT id FROM checks WHERE kept_since < ? ORDER BY kept_since LIMIT ?",
            (time.time() - retention_days * 86400, PRUNE_BATCH),
        )
        if expired:
            with self._database.transaction() as connection:
                connection.executemany("DELETE FROM checks WHERE id = ?", map(tuple, expired))
                for table in _SUMMARIES:
                    connection.execute(f"DELETE FROM {table} WHERE checks = 0")
                connection.execute(
                    "DELETE FROM prefixes WHERE kept_until_day * 86400"
                    " <= coalesce((SELECT min(kept_since) FROM checks), 1e18)"
                )
        return len(expired)

    def get(self, id: int) -> Check | None:
        rows = self._database.query(f"SELECT {ALL_COLUMNS} FROM checks WHERE id = ?", (id,))
        return record_of(rows[0]) if rows else None

    def by_key(self, key: str) -> Check | None:
        rows = self._database.query(
            f"SELECT {ALL_COLUMNS} FROM checks WHERE source = 'live' AND key = ?", (printable(key),)
        )
        return record_of(rows[0]) if rows else None

    def of_turn(self, turn: str) -> list[Check]:
        """A live turn's records, oldest first."""
        return [record_of(row) for row in reversed(find(self._database, Filter(turn=turn), -1))]

    def open_flags(self) -> list[Check]:
        """The recent ones that the user has neither marked nor undone, newest first."""
        return self.page(Filter(flagged=True, unreviewed=True, since=time.time() - FLAG_SECONDS))

    def count(self, filter: Filter, limit: int) -> int:
        """How many records match, up to the limit."""
        return len(find(self._database, filter, limit, columns="id"))

    def page(
        self, filter: Filter | None = None, before: int | None = None, limit: int = PAGE_SIZE
    ) -> list[Check]:
        """The newest matching checks that are older than the one with the id `before`."""
        rows = find(self._database, filter or Filter(), limit, before=before)
        return [record_of(row) for row in rows]

    def older_ids(self, filter: Filter, before: int) -> list[int]:
        """The ids of the next page."""
        rows = find(self._database, filter, PAGE_SIZE, before=before, columns="id")
        return [row["id"] for row in rows]

    def all(self, filter: Filter | None = None) -> Iterator[Check]:
        """Every matching check, newest first, read a page at a time."""
        before = None
        while records := self.page(filter, before, 1000):
            yield from records
            before = records[-1].id

    def reviewed(self, filter: Filter | None = None, limit: int = 5000) -> list[Check]:
        """The newest checks that the user answered, marked or undid: calibration's input."""
        opinions = [facet("resolution", answer) for answer in ANSWERS] + [facet("undone")]
        opinions += [facet("mark", mark) for mark in ("right", "wrong")]
        return self._with_any(opinions, filter or Filter(), limit)

    def scored_as(
        self, filter: Filter, cells: Iterable[tuple[int, int, bool, bool]], limit: int
    ) -> list[Check]:
        """The newest checks with any of these: (score step, stddev step, held, flagged)."""
        return self._with_any([_cell_term(*cell) for cell in cells], filter, limit)

    def recent_sessions(self, filter: Filter) -> list[Check]:
        """The latest check of each session among the newest that match."""
        latest: dict[str, sqlite3.Row] = {}
        for row in find(self._database, filter, 2000):
            latest.setdefault(row["session_id"], row)
        return [record_of(row) for row in latest.values()]

    def revision(self) -> tuple[int, ...]:
        """Differs from the last time if anything may have been written since, by any process."""
        (row,) = self._database.query("SELECT total_changes(), * FROM pragma_data_version")
        return tuple(row)

    def complete_session(self, source: Source, start: str) -> str:
        """The id itself if a session has it, or else the latest session's that starts with it."""
        for session in (facet("session", start), facet("session", start) + "*"):
            if records := self._with_any([session], Filter(source), 1):
                return records[0].session_id
        return start

    def evaluator_trouble(self, now: float | None = None, backend: str = "auto") -> str | None:
        """Why the latest model call failed, if it is recent and none has succeeded since.

        `backend` is the setting. The failure of an evaluator that the user has left is no trouble.
        """
        if backend == "local":
            return None
        rows = self._database.query(
            "SELECT project, backend, reason, spared, rationale,"
            " requests > 0 OR sent != '' AS asked"
            " FROM (SELECT * FROM checks WHERE id >= ? ORDER BY id DESC LIMIT 500)"
            " WHERE source = 'live' ORDER BY id DESC",
            (first_id_at((now or time.time()) - TROUBLE_SECONDS),),
        )
        gone_local = set()
        for row in rows:
            trouble = _trouble_in(row)
            if row["backend"] == "local" and row["spared"] is None:
                gone_local.add(row["project"])
            elif row["backend"] not in (None, "local"):
                is_left = backend not in ("auto", row["backend"]) or row["project"] in gone_local
                return None if is_left else trouble
            elif trouble:
                return None if row["project"] in gone_local else trouble
        return None

    def _with_any(self, words: list[str], filter: Filter, limit: int) -> list[Check]:
        return [record_of(row) for row in find(self._database, filter, limit, any_of=words)]


def _trouble_in(row: sqlite3.Row) -> str | None:
    reason, spared = row["reason"], row["spared"]
    if "circuit_open" in (reason, spared):
        return "The model failed repeatedly, so the local evaluator is judging."
    if spared == "sampler_error":
        return "The model gave no answer, so the local evaluator judged."
    if reason == "sampler_error" or (reason == UNCHECKED and row["asked"]):
        return str(row["rationale"] or "The model gave no answer.")
    return None


def _cell_term(score: int, stddev: int, held: bool, flagged: bool) -> str:
    cell = facet("cell", f"{score},{stddev},{held:d}")
    return cell if held else f"({cell} {'AND' if flagged else 'NOT'} {facet('flagged')})"


def _kept_since(record: Check) -> float:
    return record.at if record.source == "live" else time.time()


def _insert(connection: sqlite3.Connection, row: dict[str, Any], verdict: Verdict) -> int:
    keep_prefix(connection, verdict, row["kept_since"])
    first = first_id_at(row["at"])
    next_id = "(SELECT coalesce(max(id) + 1, ?1) FROM checks WHERE id >= ?1 AND id < ?2)"
    cursor = connection.execute(
        f"INSERT INTO checks (id, {', '.join(row)}) VALUES ({next_id}{', ?' * len(row)})"
        " ON CONFLICT (source, key) DO NOTHING",
        (first, first + IDS_PER_SECOND, *row.values()),
    )
    return cursor.rowcount
