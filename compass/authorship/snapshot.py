"""Taking a project's record, in the background, and adding what changed to the turns."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass, replace

from compass.authorship.attribution import Attribution, ProjectRecord
from compass.authorship.expiry import tidy
from compass.authorship.recorder import end_abandoned_turns, look_again
from compass.authorship.repository import copy_from_git
from compass.authorship.scan import Listing, Scan, TooLarge
from compass.context import Context
from compass.model.workspace import is_within
from compass.store.changes import SILENCE_SECONDS, ChangeRow, SnapshotStore, store_in
from compass.store.objects import Objects
from compass.store.versions import Version

RETRY_SECONDS = 3600  # for a project that was too large or too slow
QUICK_SECONDS = 2.0
QUICK_FILES = 5_000


@dataclass(frozen=True, slots=True)
class RecordState:
    began: float = 0.0  # of the last record that succeeded
    ended: float = 0.0
    heads: str = "{}"
    files: int = 0
    failure: str = ""
    retry_at: float = 0.0

    @property
    def is_quick(self) -> bool:
        """Whether the project can be recorded after every command."""
        seconds = self.ended - self.began
        return not self.failure and self.files <= QUICK_FILES and 0 < seconds < QUICK_SECONDS


def record_state(store: SnapshotStore, project: str) -> RecordState:
    rows = store.query(
        "SELECT began, ended, heads, files, failure, retry_at FROM projects WHERE project = ?",
        project,
    )
    return RecordState(**rows[0]) if rows else RecordState()


def take_record(context: Context, unless_since: float | None = None) -> None:
    """A failure leaves the last record as it was, and is noted in the turns that it touches."""
    store, project = store_in(context.storage.path), context.workspace.project
    with store.project_lock(project), store.saving():
        end_abandoned_turns(context)
        state = record_state(store, project)
        if unless_since is not None and state.began >= unless_since:
            return
        if state.retry_at > (began := time.time()):
            _note_failure(store, project, state)
            return
        try:
            _record(context, store, state)
        except Exception as error:  # whatever went wrong, the turns must say so
            is_costly = isinstance(error, TooLarge) or time.time() - began > QUICK_SECONDS
            retry_at = time.time() + RETRY_SECONDS if is_costly else 0
            _note_failure(
                store, project, replace(state, failure=str(error) or repr(error), retry_at=retry_at)
            )


def find_unreported(context: Context) -> None:
    """Find what no event has reported: after Esc, a killed agent or worker, a background task."""
    store, project = store_in(context.storage.path), context.workspace.project
    end_abandoned_turns(context)
    recorded = record_state(store, project).began
    turns = store.turns(
        "project = ?1 AND (ended IS NULL AND (kind != 'turn' OR last_at + ?3 > ?2)"
        " OR kind = 'turn' AND MAX(last_at, background_until) > ?2)",
        *(project, recorded, SILENCE_SECONDS),
    )
    for turn in turns:
        for write in store.writes("turn = ? AND ended IS NULL", turn.id):
            if turn.kind == "turn":
                look_again(context, write)
    if turns:
        ends = (max(turn.ended or time.time(), turn.background_until) for turn in turns)
        take_record(context, unless_since=min(max(ends), time.time()))
    tidy(context)


def failure_note(failure: str) -> str:
    return f"what scripts change (the project isn't recorded: {failure})"


def _record(context: Context, store: SnapshotStore, state: RecordState) -> None:
    project, objects = context.workspace.project, store.objects()
    if is_within(context.workspace.home, project):
        raise TooLarge("it is your home folder, or holds it")
    earlier = {
        row["folder"]: Listing(row["stamp"], row["borrows"], row["entries"])
        for row in store.query("SELECT * FROM listings WHERE project = ?", project)
    }
    began = time.time()
    latest = store.turns("project = ? AND kind = 'turn' ORDER BY started DESC LIMIT 1", project)
    turn_bytes = sum(turn.bytes for turn in latest)
    scan = Scan(context, objects, earlier, json.loads(state.heads), turn_bytes)
    scan.run()
    new = ProjectRecord(began, time.time(), scan.listings)
    old = ProjectRecord(state.began or began, state.ended, earlier)
    changes = Attribution(store, project, (old, new), scan.folder_times).changes()
    changes = _with_own_copies(changes, objects, (context.settings.undo.max_mb << 20) // 2)
    with store.transaction(objects):
        _set_state(
            store, project, RecordState(began, new.ended, json.dumps(scan.heads), scan.files)
        )
        for turn in {change.turn for change in changes}:
            store.run("UPDATE turns SET bytes = bytes + ? WHERE id = ?", objects.added_bytes, turn)
        store.run_each(
            "DELETE FROM listings WHERE project = ? AND folder = ?",
            ((project, folder) for folder in earlier.keys() - new.listings.keys()),
        )
        store.run_each(
            "INSERT OR REPLACE INTO listings VALUES (?, ?, ?, ?, ?)",
            (
                (project, folder, listing.stamp, listing.borrows, listing.packed)
                for folder, listing in new.listings.items()
                if listing is not earlier.get(folder)
            ),
        )
        store.add(changes)
    if changes:
        context.storage.spool.ring()


def _with_own_copies(changes: list[ChangeRow], objects: Objects, room: int) -> list[ChangeRow]:
    def kept(version: Version) -> Version:
        is_lost = version.object_id and not objects.has(version.object_id)
        return version.without_content() if is_lost else version

    earlier = [(change.path, change.before) for change in changes]
    copy_from_git([*earlier, *((change.path, change.after) for change in changes)], objects, room)
    return [replace(change, before=kept(change.before)) for change in changes]


def _set_state(store: SnapshotStore, project: str, state: RecordState) -> None:
    store.run(
        "INSERT INTO projects VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7) ON CONFLICT DO UPDATE"
        " SET began = ?2, ended = ?3, heads = ?4, files = ?5, failure = ?6, retry_at = ?7",
        *(project, *astuple(state)),
    )


def _note_failure(store: SnapshotStore, project: str, state: RecordState) -> None:
    with store.transaction():
        _set_state(store, project, state)
        commands = "SELECT turn FROM writes WHERE open_ended AND COALESCE(ended, ?2) >= ?2"
        for turn in store.turns(f"project = ?1 AND id IN ({commands})", project, state.began):
            store.note(turn.id, [failure_note(state.failure)])


class BackgroundRecords:
    """One thread for each project that wants a record. Wishes that pile up are met by one."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._wanted: dict[tuple[object, str], tuple[Context, float, threading.Event]] = {}
        self._busy: dict[tuple[object, str], tuple[float, threading.Event]] = {}

    def request(self, context: Context, since: float) -> threading.Event:
        """The event is set once a record that began after `since` has succeeded or failed."""
        key = (context.storage.path, context.workspace.project)
        with self._lock:
            if (running := self._busy.get(key)) and running[0] >= since:
                return running[1]
            _, earlier, done = self._wanted.get(key, (context, since, threading.Event()))
            self._wanted[key] = (context, max(since, earlier), done)
            if not running:
                self._busy[key] = (0.0, done)
                threading.Thread(target=self._serve, args=(key,), daemon=True).start()
        return done

    def is_idle(self) -> bool:
        return not self._busy

    def _serve(self, key: tuple[object, str]) -> None:
        while True:
            with self._lock:
                if key not in self._wanted:
                    del self._busy[key]
                    return
                context, since, done = self._wanted.pop(key)
                self._busy[key] = (since, done)
            _surviving(take_record, context, since)
            done.set()
            _surviving(tidy, context)


def _surviving(work: Callable[..., None], *arguments: object) -> None:
    """The next command finds that there is no current record, and says so."""
    with suppress(Exception):
        work(*arguments)


background_records = BackgroundRecords()
