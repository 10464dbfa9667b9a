"""The storage folder and what is in it."""

import threading
from pathlib import Path

from compass.store.changes import ChangeStore
from compass.store.database import Database
from compass.store.sessions import SessionState
from compass.store.spool import Spool


class Storage:
    """Nothing is created on disk before its first use."""

    def __init__(self, path: Path, database: Database | None = None) -> None:
        self.path = path
        self.database = database or Database(path / "compass.db")
        self.changes = ChangeStore(path / "snapshots")
        self.spool = Spool(path / "spool")

    def session(self, session_id: str) -> SessionState:
        return SessionState(self.database, session_id)


_opened: dict[Path, Storage] = {}
_opening = threading.Lock()


def storage_at(path: Path) -> Storage:
    """This process's one `Storage` for the folder."""
    with _opening:
        if path not in _opened:
            _opened[path] = Storage(path)
        return _opened[path]


def opened_storages() -> list[Storage]:
    with _opening:
        return list(_opened.values())
