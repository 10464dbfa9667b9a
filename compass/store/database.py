"""An SQLite file: opening, migrating, and what to do when it is damaged."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from compass.base.errors import CompassError
from compass.base.files import locked, private_folder

BUSY_SECONDS = 3  # far longer than any of Compass's own transactions
_RETRY_SECONDS = 0.01  # once a lock has outlasted that, until a write gets through
_CORRUPT = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)

Parameters = Sequence[Any] | Mapping[str, Any]


class StorageError(CompassError):
    """The storage folder can't be used as it is."""


STORAGE_ERRORS = (OSError, sqlite3.Error, StorageError)


class DatabaseSetAside(StorageError):
    """The file was corrupt. A second try gets a new one."""


class DatabaseLocked(StorageError):
    """Another program keeps the file locked."""


@dataclass(frozen=True, slots=True)
class Schema:
    migrations: Path  # a folder of numbered scripts
    pragmas: tuple[str, ...] = ()
    first_pragmas: tuple[str, ...] = ()  # for a new file only: a full disk would refuse them
    remedy: str = ""  # for a damaged file. Without one, it is set aside and begun anew.

    @property
    def version(self) -> int:
        return max(_scripts_in(self.migrations))


MIGRATIONS = Path(__file__).with_name("migrations")
HISTORY = Schema(MIGRATIONS, pragmas=("temp_store = MEMORY",))


class Database:
    """One connection that threads take in turn. Without a path it lives in memory."""

    def __init__(self, path: Path | None, schema: Schema = HISTORY) -> None:
        self.path = path
        self._schema = schema
        self.notices: list[str] = []  # for the user, until somebody shows and removes them
        self._turn = threading.RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode: int | None = None
        self._patience: float = BUSY_SECONDS

    def query(self, sql: str, parameters: Parameters = ()) -> list[sqlite3.Row]:
        with self._connected() as connection:
            return connection.execute(sql, parameters).fetchall()

    @contextmanager
    def transaction(self, first: str = "") -> Iterator[sqlite3.Connection]:
        """Write atomically, one process at a time. An inner transaction joins the outer one.

        The outer one begins with the statement `first`.
        """
        with self._connected() as connection:
            if connection.in_transaction:
                yield connection
                return
            connection.execute("BEGIN IMMEDIATE")
            self._wait_up_to(BUSY_SECONDS)
            with connection:
                _readable_version(connection, self.path, self._schema)  # it can outlive an upgrade
                connection.execute(first)
                yield connection

    def require_unlocked(self) -> None:
        """Raise if a lock has kept writes out and still does. What is stored is then stale."""
        if self._patience != BUSY_SECONDS:
            with self.transaction():
                pass

    def close(self) -> None:
        with self._turn:
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    @contextmanager
    def _connected(self) -> Iterator[sqlite3.Connection]:
        with self._turn:
            try:
                yield self._current()
            except sqlite3.DatabaseError as error:
                if _code_of(error) == sqlite3.SQLITE_BUSY:
                    self._wait_up_to(_RETRY_SECONDS)
                    raise DatabaseLocked(
                        f"Another program has locked {self.path}. Compass still checks writes, but "
                        "keeps no record until the lock is gone. Close the program, such as an "
                        "`sqlite3` shell or a database browser with an open transaction."
                    ) from error
                if self.path is None or not _is_corruption(error):
                    raise
                raise DatabaseSetAside(self._set_aside(self.path, error)) from error

    def _wait_up_to(self, seconds: float) -> None:
        if self._connection and seconds != self._patience:
            self._connection.execute(f"PRAGMA busy_timeout = {seconds * 1000:.0f}")
        self._patience = seconds

    def _current(self) -> sqlite3.Connection:
        connection = self._connection
        # Another process may have set the file aside, or the user may have removed it.
        if connection and (connection.in_transaction or self._inode == _inode_of(self.path)):
            return connection
        self.close()
        if self.path is None:
            self._connection = _connect(None, self._schema, self._patience)
            return self._connection
        try:
            self._connection = self._open(self.path)
        except sqlite3.DatabaseError as error:
            if not _is_corruption(error):
                raise
            self._set_aside(self.path, error)
            self._connection = self._open(self.path)
        return self._connection

    def _open(self, path: Path) -> sqlite3.Connection:
        private_folder(path.parent)
        # SQLite doesn't wait for a busy file while it switches to WAL.
        with locked(path.with_suffix(".lock")):
            if not path.exists():
                path.touch(mode=0o600)
            self._inode = _inode_of(path)
            return _connect(path, self._schema, self._patience)

    def _set_aside(self, path: Path, error: Exception) -> str:
        if self._schema.remedy:
            raise StorageError(f"{path} is damaged ({error}). {self._schema.remedy}") from error
        aside = f"{path}.corrupt-{time.strftime('%Y%m%d-%H%M%S')}-{self._inode}"
        with locked(path.with_suffix(".lock")):
            if _inode_of(path) == self._inode:
                for suffix in ("-wal", "-shm", ""):
                    if os.path.exists(f"{path}{suffix}"):
                        os.rename(f"{path}{suffix}", f"{aside}{suffix}")
        self.close()
        notice = (
            f"The history database was corrupt, so Compass set it aside as {aside} and started "
            "a new one. `sqlite3 FILE .recover` may get the old checks back."
        )
        self.notices.append(notice)
        return notice


def _connect(path: Path | None, schema: Schema, patience: float) -> sqlite3.Connection:
    connection = sqlite3.connect(
        path or ":memory:", timeout=patience, isolation_level=None, check_same_thread=False
    )
    try:
        connection.row_factory = sqlite3.Row
        if not connection.execute("PRAGMA page_count").fetchone()[0]:
            connection.execute("PRAGMA synchronous = NORMAL")
            with closing(sqlite3.connect(":memory:")) as template:
                template.deserialize(_empty(schema))
                template.backup(connection)
        version = _readable_version(connection, path, schema)
        for pragma in ("journal_mode = WAL", "synchronous = NORMAL", *schema.pragmas):
            connection.execute(f"PRAGMA {pragma}")
        for number, script in _scripts_in(schema.migrations).items():
            if number > version:
                connection.executescript(
                    f"BEGIN IMMEDIATE; {script}\n; PRAGMA user_version = {number}; COMMIT"
                )
    except BaseException:
        connection.close()
        raise
    connection.create_function("holds", 2, _holds, deterministic=True)
    return connection


@cache
def _empty(schema: Schema) -> bytes:
    """Copying a new database is quicker than migrating it, and `eval` needs one for each case."""
    with closing(sqlite3.connect(":memory:")) as connection:
        for pragma in schema.first_pragmas:
            connection.execute(f"PRAGMA {pragma}")
        connection.executescript(";\n".join(_scripts_in(schema.migrations).values()))
        connection.execute(f"PRAGMA user_version = {schema.version}")
        return connection.serialize()


def _readable_version(connection: sqlite3.Connection, path: Path | None, schema: Schema) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > schema.version:
        otherwise = f" Otherwise, {schema.remedy}" if schema.remedy else ""
        raise StorageError(f"{path} was written by a newer Compass. Upgrade this one.{otherwise}")
    return version


@cache
def _scripts_in(folder: Path) -> dict[int, str]:
    files = sorted(folder.glob("*.sql"))
    return {int(file.name[:3]): file.read_text(encoding="utf-8") for file in files}


def _holds(text: str | bytes, folded: str | bytes) -> bool:
    """SQLite's own LIKE knows the case of ASCII letters only."""
    return as_text(folded) in as_text(text).casefold()


def as_text(value: str | bytes) -> str:
    return value.decode(errors="surrogatepass") if isinstance(value, bytes) else value


def _is_corruption(error: sqlite3.DatabaseError) -> bool:
    return _code_of(error) in _CORRUPT


def _code_of(error: sqlite3.DatabaseError) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _inode_of(path: Path | None) -> int | None:
    try:
        return os.stat(path).st_ino if path else None
    except FileNotFoundError:
        return None
