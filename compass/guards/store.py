"""Guards' memory: ledgers, notes and firings in the database, and a log of JSON lines."""

import gzip
import json
import traceback
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import astuple
from datetime import UTC, datetime, timedelta
from time import time
from typing import Literal

from pydantic import BaseModel, ValidationError

from compass.base.files import append_line, locked, private_folder
from compass.base.secrets import mask_secrets
from compass.context import Context
from compass.guards.results import Firing
from compass.store.database import Database
from compass.store.sessions import IDLE_DAYS, JsonValues

USER = "user"
_LEDGER = "ledger"
_FIRING_COLUMNS = "at, session_id, guard, event, level, outcome, reason"

FORMAT_VERSION = 1
_FOLDER = "guards/log"
_MAX_DAYS = 36500


class ListedFile(BaseModel):
    path: str  # with links resolved
    shown: str
    size: int
    lines: int


class Manifest(BaseModel):
    """The files that one `read` list named when the session started."""

    tier: int = 1  # 1 is required from the start, and 2 once a condition holds
    keywords: list[str] = []
    files: list[ListedFile] = []
    left_out: list[str] = []  # each with its cause


class Tally(BaseModel):
    """One guard's part of the session."""

    fired: int = 0
    done: list[str] = []  # things that happen once a session
    done_this_turn: list[str] = []
    holds: int = 0  # stops refused in this turn
    rests_at: int | None = None  # after giving up, it rests until `writes` is past this
    contents: str | None = None  # of the `changed` files, at the start or at the last pass
    passed: bool = False
    reminder: list[str] = []  # failures that the next prompt brings up


class Ledger(BaseModel):
    """What guards have seen of one session. It is stored as one row."""

    prompts: int = 0
    edits: int = 0
    writes: int = 0  # edits, and commands that write something other than a file
    other_calls: int = 0
    called: list[str] = []
    skills: list[str] = []
    plan: bool = False
    plan_offered: bool | None = None  # by the message that ended the turn; None until one does
    manifests: dict[str, Manifest] = {}  # by `read` list
    reports: dict[str, ListedFile] = {}  # by the guard that wrote it
    reads: dict[str, dict[str, list[tuple[int, int]]]] = {}  # agent, then path, then line ranges
    tallies: dict[str, Tally] = {}
    refusals: dict[str, int] = {}  # by subagent: its calls refused for reading that it hasn't begun
    background: Literal["", "of this turn", "older"] = ""  # tasks that ran at the last stop
    notices_seen: str = ""

    def tally(self, guard_id: str) -> Tally:
        if guard_id not in self.tallies:
            self.tallies[guard_id] = Tally()
        return self.tallies[guard_id]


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


def log(context: Context, session_id: str, kind: str, **fields: object) -> None:
    """A log that can't be written must not change a verdict, so this never raises for it."""
    now = datetime.now(UTC)
    entry = {
        "version": FORMAT_VERSION,
        "time": now.isoformat(timespec="milliseconds"),
        "type": kind,
        "session": session_id,
        "project": context.workspace.project,
        **fields,
    }
    path = context.storage.path / _FOLDER / f"{now.date()}.jsonl"
    with suppress(OSError):
        if not path.exists():
            private_folder(path.parent)
            archive_old_days(context)
        append_line(path, json.dumps(entry))


def log_crash(context: Context, session_id: str, crash: Exception) -> None:
    details = mask_secrets("".join(traceback.format_exception(crash)))
    log(context, session_id, "error", details=details)


def archive_old_days(context: Context) -> None:
    folder = context.storage.path / _FOLDER
    days = min(context.settings.log.archive_days, _MAX_DAYS)
    oldest_kept = str(datetime.now(UTC).date() - timedelta(days))
    with suppress(OSError), locked(folder.with_name("log.lock")):
        for file in folder.glob("????-??-??.jsonl"):
            if file.stem < oldest_kept:
                archive = private_folder(folder / "archive") / f"{file.name}.gz"
                with gzip.open(archive, "ab") as packed:
                    packed.write(file.read_bytes())
                file.unlink()
