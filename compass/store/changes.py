"""The snapshots folder: turns, their calls, the files that changed, and saved contents."""

import hashlib
import os
import sqlite3
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from compass.base.files import locked, private_folder
from compass.store.change_rows import CallRow, ChangeRow, Listing, ProjectRow, TurnRow
from compass.store.database import MIGRATIONS, Database, Schema, as_text
from compass.store.versions import ABSENT, NoCopies, Objects, Version

START_AFRESH = "`compass snapshots clear` starts afresh."
SCHEMA = Schema(
    MIGRATIONS / "turns",
    pragmas=(
        "foreign_keys = ON",
        "secure_delete = ON",
        "wal_autocheckpoint = 200",
        "journal_size_limit = 1000000",
    ),
    first_pragmas=("auto_vacuum = FULL",),
    remedy=START_AFRESH,
)
# A call, turn or task whose end nobody reports is taken to end this long after its last sign.
SILENCE_SECONDS = 3600

_Row = TypeVar("_Row", TurnRow, CallRow, ChangeRow)
_TABLES = {TurnRow: "turns", CallRow: "writes", ChangeRow: "changes", ProjectRow: "projects"}
_NEXT_REVISION = "UPDATE totals SET revision = revision + 1"
_IS_FILE = "before NOT LIKE '4%' AND after NOT LIKE '4%'"  # a folder's mode starts so
_MATCHES = """holds(request, ?5)
    OR EXISTS (SELECT 1 FROM writes WHERE turn = turns.id AND holds(summary, ?5))
    OR EXISTS (SELECT 1 FROM changes WHERE turn = turns.id AND before != after
               AND holds(CAST(replace(path, turns.project || '/', '') AS BLOB), ?5))"""


class ChangeStore:
    """Nothing is created before the first write."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "turns.db"
        self.database = Database(self._path, SCHEMA)

    # Contents and locks

    def objects(self, *, copies: bool = True) -> Objects:
        return (Objects if copies else NoCopies)(self.folder / "objects")

    def saving(self) -> AbstractContextManager[None]:
        """Held from storing an object until a row names it, so that no sweep takes it."""
        return self.lock("objects", shared=True)

    def project_lock(self, project: str) -> AbstractContextManager[None]:
        """Held to take a snapshot of the project, or to restore files in it."""
        return self.lock(hashlib.sha256(os.fsencode(project)).hexdigest()[:16])

    def lock(self, name: str, *, shared: bool = False) -> AbstractContextManager[None]:
        self._make_folders()
        return locked(self.folder / "locks" / name, shared=shared)

    # Any row

    @contextmanager
    def transaction(self, objects: Objects | None = None) -> Iterator[sqlite3.Connection]:
        """What `objects` has added is counted with it. An inner one joins the outer one."""
        if not self._path.exists():
            self._make_folders()
        with self.database.transaction(first=_NEXT_REVISION) as connection:
            yield connection
            if objects and objects.added_bytes:
                connection.execute("UPDATE totals SET bytes = bytes + ?", (objects.added_bytes,))

    def add(self, rows: Sequence[_Row]) -> None:
        if rows:
            names = rows[0].__slots__
            table, marks = _TABLES[type(rows[0])], ", ".join("?" * len(names))
            self._run_each(
                f"INSERT INTO {table} ({', '.join(names)}) VALUES ({marks})",
                ([getattr(row, name) for name in names] for row in rows),
            )

    def update(self, row: _Row, **fields: Any) -> _Row:
        """Only these fields are written, since another process may be changing the others."""
        assignments = ", ".join(f"{name} = ?" for name in fields)
        sql = f"UPDATE {_TABLES[type(row)]} SET {assignments} WHERE id = ?"
        self._run(sql, *fields.values(), row.id)
        return replace(row, **fields)

    def delete(self, rows: Sequence[_Row]) -> None:
        if rows:
            sql = f"DELETE FROM {_TABLES[type(rows[0])]} WHERE id = ?"
            self._run_each(sql, ((row.id,) for row in rows))

    def revision(self) -> int:
        return sum(row["revision"] for row in self._query("SELECT revision FROM totals"))

    def flush(self) -> None:
        """Make what is committed survive a power cut."""
        self._query("PRAGMA wal_checkpoint(FULL)")

    # Turns

    def turn(self, id: str) -> TurnRow | None:
        return _first(self._turns("id = ?", id))

    def turns_with_id_from(self, start: str) -> list[TurnRow]:
        return self._turns("id >= ?1 AND id < ?1 || 'g'", start)

    def latest_turn(self, session: str, project: str) -> TurnRow | None:
        where = "session = ? AND kind = 'turn' AND project = ? ORDER BY started DESC LIMIT 1"
        return _first(self._turns(where, session, project))

    def recent_turns(
        self,
        project: str | None,
        limit: int = -1,
        agent: str | None = None,
        before: float | None = None,
        folded_search: str = "",
    ) -> list[TurnRow]:
        """Newest first. Without a project, of all."""
        return self._turns(
            f"kind = 'turn' AND {'project = ?1' if project else '?1 IS NULL'}"
            " AND (?2 IS NULL OR agent = ?2) AND (?3 IS NULL OR started < ?3)"
            f" AND (?5 = '' OR {_MATCHES}) ORDER BY started DESC LIMIT ?4",
            *(project, agent, before, limit, folded_search),
        )

    def session_began(self, session: str) -> float | None:
        first = _first(self._turns("session = ? ORDER BY started LIMIT 1", session))
        return first.started if first else None

    def turn_before(self, turn: TurnRow) -> TurnRow | None:
        where = "session = ? AND kind = 'turn' AND project = ? AND started < ?"
        latest = f"{where} ORDER BY started DESC LIMIT 1"
        return _first(self._turns(latest, turn.session, turn.project, turn.started))

    def later_turns(self, turn: TurnRow) -> list[TurnRow]:
        """Of the same session and project, oldest first."""
        where = "session = ? AND kind = 'turn' AND project = ? AND started > ? ORDER BY started"
        return self._turns(where, turn.session, turn.project, turn.started)

    def latest_of_each_session(self, since: float) -> list[TurnRow]:
        """Of the sessions with an event since then. The latest to stir comes first."""
        latest = "SELECT MAX(started) FROM turns AS t WHERE t.session = turns.session"
        where = f"last_at >= ? AND kind = 'turn' AND started = ({latest} AND t.kind = 'turn')"
        return self._turns(f"{where} ORDER BY last_at DESC", since)

    def turns_since(self, moment: float) -> list[TurnRow]:
        """The turns and undos with an event since then, the longest silent first."""
        return self._turns("last_at >= ? ORDER BY last_at", moment)

    def unfinished(self, project: str, *, undos: bool = False) -> list[TurnRow]:
        """The turns, or else the undos, that have not ended. The latest to stir comes first."""
        where = "project = ? AND ended IS NULL AND (kind != 'turn') = ? ORDER BY last_at DESC"
        return self._turns(where, project, undos)

    def latest_undo(self, project: str) -> TurnRow | None:
        where = "project = ? AND kind != 'turn' ORDER BY last_at DESC LIMIT 1"
        return _first(self._turns(where, project))

    def latest_undo_in_force(self, project: str) -> TurnRow | None:
        return _first(
            self._turns(
                "project = ? AND kind = 'undo'"
                " AND id IN (SELECT turn FROM changes WHERE undone = '')"
                " AND id NOT IN (SELECT reverts FROM turns WHERE kind = 'redo' AND NOT interrupted)"
                " ORDER BY last_at DESC LIMIT 1",
                project,
            )
        )

    def untold_undos(self, session: str) -> list[TurnRow]:
        where = "session = ? AND kind IN ('undo', 'redo') AND NOT told AND ended ORDER BY last_at"
        return self._turns(where, session)

    def origin_of(self, turn: TurnRow) -> TurnRow:
        """The turn that an undo, or an undo of that, is about, as far back as is still stored."""
        while turn.reverts and (earlier := self.turn(turn.reverts)):
            turn = earlier
        return turn

    def note_activity(self, turn: str, at: float, added_bytes: int = 0) -> None:
        sql = "UPDATE turns SET last_at = MAX(last_at, ?), bytes = bytes + ? WHERE id = ?"
        self._run(sql, at, added_bytes, turn)

    def end_background(self, session: str, at: float) -> None:
        sql = "UPDATE turns SET background_until = ?1 WHERE session = ?2 AND background_until > ?1"
        self._run(sql, at, session)

    def note_head(self, project: str, head: str) -> None:
        sql = "UPDATE turns SET head = ? WHERE project = ? AND ended IS NULL AND head = ''"
        self._run(sql, head, project)

    def notes(self, turn: str, call: str | None = None) -> list[str]:
        """What the turn could not save. With a call, only that call's and those of no call."""
        sql = (
            "SELECT DISTINCT text FROM notes WHERE turn = ?1 AND (?2 IS NULL OR write IN ('', ?2))"
        )
        return [row["text"] for row in self._query(sql, turn, call)]

    def add_notes(self, turn: str, texts: Iterable[str], call: str = "") -> None:
        self._run_each(
            "INSERT OR IGNORE INTO notes SELECT id, ?2, ?3 FROM turns WHERE id = ?1",
            ((turn, call, text) for text in texts),
        )

    # Calls

    def call(self, id: str) -> CallRow | None:
        return _first(self._calls("id = ?", id))

    def calls_named(self, id_or_key: str) -> list[CallRow]:
        """By the start of an id, or by a whole key."""
        return (
            self._calls("id >= ?1 AND id < ?1 || 'g'", id_or_key)
            or self._calls("key = ?", id_or_key)[-1:]
        )

    def calls_of(self, turn: str) -> list[CallRow]:
        return self._calls("turn = ?", turn)

    def open_calls(self, session: str) -> list[CallRow]:
        of_session = "SELECT 1 FROM turns WHERE id = turn AND session = ?"
        return self._calls(f"ended IS NULL AND EXISTS ({of_session})", session)

    def calls_ended_by(self, session: str, call_id: str) -> list[CallRow]:
        """The open calls that a new one ends: its own earlier delivery, and those reported."""
        of_session = "SELECT 1 FROM turns WHERE id = turn AND session = ?"
        where = f"ended IS NULL AND (call_id = ? OR reported) AND EXISTS ({of_session})"
        return self._calls(where, call_id, session)

    def finished_call(self, session: str, call_id: str) -> CallRow | None:
        turns = "SELECT id FROM turns WHERE session = ?"
        where = f"call_id = ? AND ended AND turn IN ({turns})"
        return _first(self._calls(where, call_id, session)[-1:])

    def calls_since(self, moment: float) -> list[CallRow]:
        """Those that may have been running at any time since."""
        where = "ended >= ?1 OR ended IS NULL AND began + ?2 >= ?1"
        return self._calls(where, moment, SILENCE_SECONDS)

    def unchecked_calls(self, session: str) -> list[CallRow]:
        of_session = "SELECT 1 FROM turns WHERE id = turn AND session = ?"
        where = f"unchecked AND ended IS NOT NULL AND EXISTS ({of_session})"
        rows = self._query(
            f"SELECT * FROM writes INDEXED BY writes_unchecked WHERE {where}", session
        )
        return sorted((CallRow(**row) for row in rows), key=lambda call: call.began)

    def undone_calls(self, turn: str) -> set[str]:
        sql = "SELECT DISTINCT write FROM changes WHERE turn = ? AND undone != ''"
        return {row["write"] for row in self._query(sql, turn)}

    def has_acts(self, turn: str) -> bool:
        return bool(self._calls("turn = ? AND reported AND acts != '[]'", turn))

    def commands_of(self, session: str) -> list[CallRow]:
        turns = "SELECT id FROM turns WHERE session = ? AND kind = 'turn'"
        return self._calls(f"turn IN ({turns}) AND open_ended AND reported AND ended", session)

    def calls_with_acts(self, project: str, after: float) -> list[CallRow]:
        turns = "SELECT id FROM turns WHERE project = ? AND started > ?"
        return self._calls(f"reported AND acts != '[]' AND turn IN ({turns})", project, after)

    def calls_with_commit(self, mark: str) -> list[CallRow]:
        return self._calls("made_commits != '' AND instr(made_commits, ?)", mark)

    def forget_call(self, call: CallRow) -> None:
        """What was found while it was open is then nobody's doing."""
        with self.transaction():
            self._run("DELETE FROM changes WHERE write = ? AND targeted", call.id)
            self.disown(call, before=float("inf"))
            self._run("DELETE FROM notes WHERE write = ?", call.id)
            self.delete([call])

    # Changes

    def changes_of(self, turn: str) -> list[ChangeRow]:
        return self._changes("turn = ?", turn)

    def changes_by(self, call: str) -> list[ChangeRow]:
        return self._changes("write = ?", call)

    def targets_of(self, call: str) -> list[ChangeRow]:
        return self._changes("write = ? AND targeted", call)

    def changes_to(self, path: str) -> list[ChangeRow]:
        return self._changes("path = ? AND before != after AND cause != 'hunk'", path)

    def was_made_by_a_call(self, path: str) -> bool:
        return any(change.write and not change.before.exists for change in self.changes_to(path))

    def changes_since(self, moment: float) -> list[ChangeRow]:
        """Of all turns with an event since then. An undo's are left out, as is what it undid."""
        turns = "SELECT id FROM turns WHERE kind = 'turn' AND last_at >= ?"
        return self._changes(f"turn IN ({turns}) AND undone = ''", moment)

    def undone_hunks(self, turn: str) -> list[ChangeRow]:
        undos = "SELECT id FROM turns WHERE reverts = ? AND reverts != ''"
        return self._changes(f"turn IN ({undos}) AND cause = 'hunk' AND undone = ''", turn)

    def count_changed_files(self, turn: str) -> int:
        """Those that its calls changed, and that aren't undone."""
        (row,) = self._query(
            "SELECT COUNT(DISTINCT path) AS count FROM changes WHERE turn = ? AND write != ''"
            f" AND undone = '' AND before != after AND {_IS_FILE}",
            turn,
        )
        return int(row["count"])

    def has_undone_changes(self, turn: str) -> bool:
        return bool(
            self._query("SELECT 1 FROM changes WHERE turn = ? AND undone != '' LIMIT 1", turn)
        )

    def folders_made_by(self, session: str) -> set[str]:
        rows = self._query(
            "SELECT path FROM turns JOIN changes ON turn = turns.id WHERE session = ?"
            " AND kind = 'turn' AND cause = 'call' AND before = ? AND after LIKE '4%'",
            *(session, ABSENT),
        )
        return {row["path"] for row in rows}

    def paths_changed_by(self, session: str) -> list[str]:
        """In the order of their first change."""
        rows = self._query(
            "SELECT path FROM turns JOIN changes ON turn = turns.id"
            " WHERE session = ? AND kind = 'turn' AND cause IN ('call', 'shared')"
            f" AND before != after AND {_IS_FILE} GROUP BY path ORDER BY MIN(at)",
            session,
        )
        return [row["path"] for row in rows]

    def changes_of_others(self, turn: TurnRow) -> list[tuple[ChangeRow, float]]:
        """Other sessions' since the turn began, newest first, each with the latest it can be."""
        rows = self._query(
            "SELECT changes.*, IIF(targeted, COALESCE(writes.ended, at), at) AS until FROM turns"
            " JOIN changes ON changes.turn = turns.id JOIN writes ON writes.id = write"
            " WHERE kind = 'turn' AND session != ? AND last_at >= ?"
            " AND cause = 'call' AND undone = '' AND before != after ORDER BY at DESC",
            *(turn.session, turn.started),
        )
        ends = [row.pop("until") for row in rows]
        return list(zip(map(_change, rows), ends, strict=True))

    def set_outcomes(self, changes: Iterable[ChangeRow]) -> None:
        self._run_each(
            "UPDATE changes SET after = ?, brought = ? WHERE id = ?",
            ((change.after, change.brought, change.id) for change in changes),
        )

    def disown(self, call: CallRow, before: float) -> None:
        """What snapshots found until then, the call had not begun to do."""
        self._run(
            "UPDATE changes SET write = '', cause = 'unexplained', brought = 0"
            " WHERE write = ? AND NOT targeted AND at < ?",
            *(call.id, before),
        )

    def claim(self, call: CallRow) -> None:
        """Give the call what nothing explains in its turn since it began."""
        self._run(
            "UPDATE changes SET write = ?, cause = 'call'"
            " WHERE turn = ? AND cause = 'unexplained' AND at >= ?",
            *(call.id, call.turn, call.began),
        )

    def mark_undone(self, undo: str, turn: str, call: str, paths: Iterable[str]) -> None:
        """Without a call, the changes of the whole turn."""
        self._run_each(
            "UPDATE changes SET undone = ?1 WHERE path = ?2 AND turn = ?3 AND undone = ''"
            " AND before != after AND ?4 IN ('', write)",
            ((undo, path, turn, call) for path in paths),
        )

    def unmark_undone(self, undo: TurnRow, paths: Iterable[str]) -> None:
        """For what this undo didn't put back, and for what an undo that it takes back had."""
        self._run_each(
            "UPDATE changes SET undone = '' WHERE undone = ? AND path = ?",
            ((undo.id, path) for path in paths),
        )
        self._run(
            "UPDATE changes SET undone = '' WHERE undone = ?1 AND path NOT IN"
            " (SELECT path FROM changes WHERE turn = ?1 AND undone = '')",
            undo.reverts,
        )

    # Projects and their latest snapshots

    def project(self, project: str) -> ProjectRow:
        rows = self._query("SELECT * FROM projects WHERE project = ?", project)
        return ProjectRow(**rows[0]) if rows else ProjectRow(project)

    def projects(self) -> list[ProjectRow]:
        return [ProjectRow(**row) for row in self._query("SELECT * FROM projects")]

    def projects_with_turns(self) -> list[str]:
        """The latest to stir comes first."""
        sql = "SELECT project FROM turns GROUP BY project ORDER BY MAX(last_at) DESC"
        return [row["project"] for row in self._query(sql)]

    def turns_elsewhere(self, project: str, folder_id: str, repository_born: int) -> list[TurnRow]:
        """Those that ran in this folder or this repository, under another path."""
        return self._turns(
            "project != ? AND (folder_id = ? OR repository_born = ? AND repository_born != 0)",
            *(project, folder_id, repository_born),
        )

    def save_project(self, row: ProjectRow) -> None:
        names = ProjectRow.__slots__
        self._run(
            f"INSERT INTO projects ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
            f" ON CONFLICT DO UPDATE SET {', '.join(f'{n} = excluded.{n}' for n in names[1:])}",
            *(getattr(row, name) for name in names),
        )

    def forget_project(self, project: str) -> None:
        self._run("DELETE FROM projects WHERE project = ?", project)

    def move_turns(self, turns: Collection[TurnRow], moved: Callable[[str], str]) -> None:
        with self.transaction():
            for turn in turns:
                self.update(turn, project=moved(turn.project))
                self._run_each(
                    "UPDATE changes SET path = ? WHERE id = ?",
                    ((moved(change.path), change.id) for change in self.changes_of(turn.id)),
                )

    def listings(self, project: str) -> dict[str, Listing]:
        rows = self._query("SELECT * FROM listings WHERE project = ?", project)
        return {r["folder"]: Listing(r["stamp"], r["borrows"], r["entries"]) for r in rows}

    def is_listed(self, project: str, folder: str) -> bool:
        """Whether the project's snapshot is current, and lists this folder."""
        where = "project = ? AND folder = ? AND failure = ''"
        sql = f"SELECT 1 FROM listings JOIN projects USING (project) WHERE {where}"
        return bool(self._query(sql, project, folder))

    def replace_listings(
        self, project: str, old: Mapping[str, Listing], new: Mapping[str, Listing]
    ) -> None:
        self._run_each(
            "DELETE FROM listings WHERE project = ? AND folder = ?",
            ((project, folder) for folder in old.keys() - new.keys()),
        )
        self._run_each(
            "INSERT OR REPLACE INTO listings VALUES (?, ?, ?, ?, ?)",
            (
                (project, folder, listing.stamp, listing.borrows, listing.packed)
                for folder, listing in new.items()
                if listing is not old.get(folder)
            ),
        )

    # Size

    def totals(self) -> tuple[int, float] | None:
        """The objects' bytes, as last counted and added to, and the time of that count."""
        rows = self._query("SELECT bytes, swept_at FROM totals")
        return (rows[0]["bytes"], rows[0]["swept_at"]) if rows else None

    def note_sweep(self, size: int, at: float, oldest: float) -> None:
        self._run("UPDATE totals SET bytes = ?, swept_at = ?", size, at)
        self._run("DELETE FROM evictions WHERE started < ?", oldest)

    def note_eviction(self, turn: TurnRow) -> None:
        self._run("INSERT INTO evictions VALUES (?, ?)", turn.project, turn.started)

    def count_evictions(self, project: str) -> int:
        return len(self._query("SELECT 1 FROM evictions WHERE project = ?", project))

    def _make_folders(self) -> None:
        if not os.path.isdir(self.folder / "objects"):
            for folder in (self.folder.parent, self.folder, self.folder / "locks"):
                private_folder(folder)
            private_folder(self.folder / "objects")

    def _turns(self, where: str, *parameters: Any) -> list[TurnRow]:
        rows = self._query(f"SELECT * FROM turns WHERE {where}", *parameters)
        return [TurnRow(**row) for row in rows]

    def _calls(self, where: str, *parameters: Any) -> list[CallRow]:
        rows = self._query(f"SELECT * FROM writes WHERE {where} ORDER BY began", *parameters)
        return [CallRow(**row) for row in rows]

    def _changes(self, where: str, *parameters: Any) -> list[ChangeRow]:
        rows = self._query(f"SELECT * FROM changes WHERE {where} ORDER BY at, id", *parameters)
        return list(map(_change, rows))

    def _query(self, sql: str, *parameters: Any) -> list[dict[str, Any]]:
        if not self._path.exists():
            return []
        rows = self.database.query(sql, _storable(parameters))
        names = rows[0].keys() if rows else []
        return [dict(zip(names, map(_field, names, row), strict=True)) for row in rows]

    def _run(self, sql: str, *parameters: Any) -> None:
        self._run_each(sql, [parameters])

    def _run_each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction() as connection:
            connection.executemany(sql, map(_storable, rows))


def _first(rows: Sequence[_Row]) -> _Row | None:
    return rows[0] if rows else None


def _change(fields: dict[str, Any]) -> ChangeRow:
    fields.update(before=Version.decode(fields["before"]), after=Version.decode(fields["after"]))
    return ChangeRow(**fields)


def _field(name: str, value: Any) -> Any:
    return as_text(value) if isinstance(value, bytes) and name != "entries" else value


def _storable(values: Sequence[Any]) -> list[Any]:
    return list(map(_as_stored, values))


def _as_stored(value: Any) -> Any:
    if isinstance(value, Version):
        return value.encode()
    if isinstance(value, str) and not value.isprintable():  # a file's name needn't be text
        return value.encode(errors="surrogatepass")
    return value
