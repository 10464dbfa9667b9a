"""The snapshots folder: contents, the tables that name them, and the locks around both."""

import hashlib
import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

from compass.base.files import locked, private_folder
from compass.base.stamps import file_stamp
from compass.model.turn import Cause
from compass.store.database import StorageError
from compass.store.objects import Objects
from compass.store.versions import Version

FORMAT_VERSION = 1  # of the tables and the objects alike
START_AFRESH = "`compass snapshots clear` starts afresh."
_BUSY_SECONDS = 5
# A call, turn or task whose end nobody reports is taken to end this long after its last sign.
SILENCE_SECONDS = 3600


@dataclass(frozen=True, slots=True)
class TurnRow:
    id: str
    project: str
    started: float
    last_at: float
    ended: float | None = None
    kind: Literal["turn", "undo", "redo"] = "turn"
    agent: str = ""
    session: str = ""
    pid: int | None = None
    request: str = ""
    prompt: str = ""
    background_until: float = 0.0
    bytes: int = 0
    reverts: str = ""
    interrupted: bool = False
    told: bool = False


@dataclass(frozen=True, slots=True)
class WriteRow:
    id: str
    turn: str
    call_id: str
    summary: str
    began: float
    ended: float | None = None
    reported: bool = False
    open_ended: bool = False
    discards: bool = False
    watched: str = "[]"
    acts: str = "[]"


@dataclass(frozen=True, slots=True)
class ChangeRow:
    turn: str
    write: str
    path: str
    before: Version
    after: Version
    at: float
    cause: Cause = "call"
    targeted: bool = True
    undone: str = ""
    id: int | None = None


_TABLES = {TurnRow: "turns", WriteRow: "writes", ChangeRow: "changes"}


class SnapshotStore:
    """Nothing is created before the first write. Threads take the one connection in turn."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._path = folder / "turns.db"
        self._turn = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0

    def objects(self) -> Objects:
        return Objects(self.folder / "objects")

    def query(self, sql: str, *parameters: Any) -> list[dict[str, Any]]:
        with self._turn:
            connection = self._connect(create=False)
            return connection.execute(sql, _storable(parameters)).fetchall() if connection else []

    def turns(self, where: str, *parameters: Any) -> list[TurnRow]:
        return [TurnRow(**r) for r in self.query(f"SELECT * FROM turns WHERE {where}", *parameters)]

    def writes(self, where: str, *parameters: Any) -> list[WriteRow]:
        rows = self.query(f"SELECT * FROM writes WHERE {where} ORDER BY began", *parameters)
        return [WriteRow(**row) for row in rows]

    def changes(self, where: str, *parameters: Any) -> list[ChangeRow]:
        rows = self.query(f"SELECT * FROM changes WHERE {where} ORDER BY at, id", *parameters)
        for row in rows:
            row.update(before=Version.decode(row["before"]), after=Version.decode(row["after"]))
        return [ChangeRow(**row) for row in rows]

    @contextmanager
    def transaction(self, objects: Objects | None = None) -> Iterator[None]:
        """What `objects` has added is counted with it. An inner one joins the outer one."""
        with self._turn:
            connection = self._connect(create=True)
            assert connection
            if connection.in_transaction:
                yield
                return
            connection.execute("BEGIN IMMEDIATE")
            with connection:
                yield
                added = objects.added_bytes if objects else 0
                self.run("UPDATE totals SET revision = revision + 1, bytes = bytes + ?", added)

    def run(self, sql: str, *parameters: Any) -> None:
        self.run_each(sql, [parameters])

    def run_each(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        with self.transaction():
            assert self._connection
            self._connection.executemany(sql, map(_storable, rows))

    def add(self, rows: Sequence[TurnRow] | Sequence[WriteRow] | Sequence[ChangeRow]) -> None:
        if rows:
            names = rows[0].__slots__
            table, marks = _TABLES[type(rows[0])], ", ".join("?" * len(names))
            self.run_each(
                f"INSERT INTO {table} ({', '.join(names)}) VALUES ({marks})",
                ([getattr(row, name) for name in names] for row in rows),
            )

    def note(self, turn: str, texts: Iterable[str], write: str = "") -> None:
        self.run_each(
            "INSERT OR IGNORE INTO notes SELECT id, ?2, ?3 FROM turns WHERE id = ?1",
            ((turn, write, text) for text in texts),
        )

    def is_recorded(self, project: str, folder: str) -> bool:
        """Whether the project's record is current, and lists this folder."""
        where = "project = ? AND folder = ? AND failure = ''"
        return bool(
            self.query(
                f"SELECT 1 FROM listings NATURAL JOIN projects WHERE {where}", project, folder
            )
        )

    def flush(self) -> None:
        """Make what is committed survive a power cut."""
        self.query("PRAGMA wal_checkpoint(FULL)")

    def saving(self) -> AbstractContextManager[None]:
        """Held from storing an object until a row names it, so that no sweep takes it."""
        return self.lock("objects", shared=True)

    def project_lock(self, project: str) -> AbstractContextManager[None]:
        """Held to record the project, or to restore files in it."""
        return self.lock(hashlib.sha256(os.fsencode(project)).hexdigest()[:16])

    def lock(self, name: str, *, shared: bool = False) -> AbstractContextManager[None]:
        if not os.path.isdir(self.folder / "objects"):
            self._make_folders()
        return locked(self.folder / "locks" / name, shared=shared)

    def close(self) -> None:
        with self._turn:
            if self._connection:
                self._connection.close()
                self._connection = None

    def _make_folders(self) -> None:
        for folder in (self.folder.parent, self.folder, self.folder / "locks"):
            private_folder(folder)
        private_folder(self.folder / "objects")

    def _connect(self, create: bool) -> sqlite3.Connection | None:
        if self._connection and self._connection.in_transaction:
            return self._connection
        stamp = file_stamp(self._path)
        if self._connection and stamp and stamp[2] == self._inode:
            _readable_version(self._connection, self._path)  # a worker can outlive an upgrade
            return self._connection
        self.close()  # the store may have been emptied since
        if stamp or create:
            with self.lock("open"):  # SQLite doesn't wait for a busy file while it switches to WAL
                if not self._path.exists():
                    self._path.touch(mode=0o600)
                self._inode = self._path.stat().st_ino
                self._connection = _open(self._path)
        return self._connection


@cache
def store_in(storage: Path) -> SnapshotStore:
    return SnapshotStore(storage / "snapshots")


def _open(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False
    )
    connection.row_factory = _fields
    try:
        version = _readable_version(connection, path)
        if version == 0:  # it is a write, which a full disk would refuse to a reader
            connection.execute("PRAGMA auto_vacuum = FULL")
        connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL;"
            "PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = 200;"
            "PRAGMA journal_size_limit = 1000000"
        )
        if version == 0:
            schema = (Path(__file__).parent / "migrations/turns/001_turns.sql").read_text(
                encoding="utf-8"
            )
            connection.executescript(
                f"BEGIN; {schema}; PRAGMA user_version = {FORMAT_VERSION}; COMMIT"
            )
    except BaseException as error:
        connection.close()
        if type(error) is sqlite3.DatabaseError:
            raise StorageError(f"{path} is damaged ({error}). {START_AFRESH}") from error
        raise
    connection.create_function("holds", 2, _holds, deterministic=True)
    return connection


def _readable_version(connection: sqlite3.Connection, path: Path) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()["user_version"]
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path} was written by a newer Compass, in format {version}, and this one reads "
            f"format {FORMAT_VERSION}. Upgrade it to keep the snapshots, or else {START_AFRESH}"
        )
    return version


def _storable(values: Sequence[Any]) -> list[Any]:
    """A file's name needn't be text. One that isn't is stored as bytes."""
    return [value.encode() if isinstance(value, Version) else _as_stored(value) for value in values]


def _as_stored(value: Any) -> Any:
    if isinstance(value, str) and not value.isprintable():
        return value.encode(errors="surrogatepass")
    return value


def _fields(cursor: sqlite3.Cursor, row: tuple[Any, ...]) -> dict[str, Any]:
    return {
        name: _text(value) if isinstance(value, bytes) and name != "entries" else value
        for (name, *_), value in zip(cursor.description, row, strict=True)
    }


def _text(value: str | bytes) -> str:
    return value.decode(errors="surrogatepass") if isinstance(value, bytes) else value


def _holds(text: str | bytes, folded: str | bytes) -> bool:
    """SQLite's own LIKE knows the case of ASCII letters only."""
    return _text(folded) in _text(text).casefold()
