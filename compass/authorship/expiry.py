"""Keeping the store within its age and size limits, and emptying it."""

import os
import shutil
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from compass.authorship.scan import CLOCK_TICK, Listing
from compass.base.text import counted
from compass.context import Context
from compass.store.changes import SnapshotStore, store_in
from compass.store.objects import on_disk
from compass.store.versions import Version

SWEEP_SECONDS = 3600
_FILL_AFTER_SWEEP = 0.9  # or a full store would be swept after every write


@dataclass(frozen=True, slots=True)
class StoreSize:
    turns: int
    bytes: int

    def __str__(self) -> str:
        return f"{counted(self.turns, 'turn')}, {self.bytes / 2**20:,.1f} MB"


class _Owner(NamedTuple):
    """A turn or a project's record."""

    last_at: float
    deletion: str  # SQL, which takes the key
    key: str
    objects: set[str]
    is_at_hand: bool  # it outlives the limit on size, though not that on age


def store_size(context: Context) -> StoreSize:
    store = store_in(context.storage.path)
    turns = store.query("SELECT COUNT(*) AS count FROM turns WHERE kind = 'turn'")
    return StoreSize(turns[0]["count"] if turns else 0, bytes_on_disk(store))


def bytes_on_disk(store: SnapshotStore) -> int:
    return sum(_object_sizes(store).values()) + _table_bytes(store)


def size_line(context: Context) -> str:
    """For `compass doctor`."""
    undo = context.settings.undo
    line = f"{store_size(context)} of {undo.max_mb:,} MB, kept for {counted(undo.keep_days, 'day')}"
    return line if undo.enabled else f"{line}; nothing is saved, since undo.enabled is false"


def clear(context: Context) -> None:
    """It needs nothing of the tables, so it also mends a damaged store."""
    store = store_in(context.storage.path)
    with store.lock("objects"), store.lock("open"):
        for file in store.folder.glob("turns.db*"):
            file.unlink()
        for folder in store.objects().folders():
            shutil.rmtree(folder)
    store.close()
    context.storage.spool.ring()


def tidy(context: Context) -> None:
    """Cheap unless a sweep is due."""
    store, undo = store_in(context.storage.path), context.settings.undo
    for totals in store.query("SELECT * FROM totals"):
        is_full = totals["bytes"] + _table_bytes(store) > undo.max_mb << 20
        if is_full or abs(time.time() - totals["swept_at"]) > SWEEP_SECONDS:
            with store.lock("sweep"):
                _sweep(store, undo.max_mb << 20, time.time() - undo.keep_days * 86400)


def _sweep(store: SnapshotStore, max_bytes: int, oldest: float) -> None:
    # Whatever is stored or reused after this moment has a later time, and is spared.
    time.sleep(2 * CLOCK_TICK)
    with store.lock("objects"):
        (marker := store.folder / "locks/sweep").touch()
        began_ns = marker.stat().st_mtime_ns
    sizes, owners = _object_sizes(store), _owners(store)
    uses = Counter(name for owner in owners for name in owner.objects)
    total = sum(size for name, size in sizes.items() if name in uses)
    room = max_bytes - _table_bytes(store)
    room = room if total <= room else int(room * _FILL_AFTER_SWEEP)
    for owner in owners:
        if owner.last_at < oldest or (total > room and not owner.is_at_hand):
            store.run(owner.deletion, owner.key)
            uses.subtract(owner.objects)
            total -= sum(sizes.get(name, 0) for name in owner.objects if not uses[name])
    for folder in store.objects().folders():
        with store.lock("objects"), suppress(FileNotFoundError):
            for entry in list(os.scandir(folder)):
                if not uses[folder[-2:] + entry.name] and entry.stat().st_mtime_ns < began_ns:
                    os.unlink(entry.path)
    remaining = sum(_object_sizes(store).values())
    store.run("UPDATE totals SET bytes = ?, swept_at = ?", remaining, time.time())


def _owners(store: SnapshotStore) -> list[_Owner]:
    """Each turn and record, oldest first."""
    owners, turns = [], store.turns("TRUE ORDER BY last_at")
    # The user may just have been told that these can be taken back.
    at_hand = {key for turn in turns[-1:] for key in (turn.id, turn.reverts, turn.project)}
    for turn in turns:
        rows = store.query("SELECT before, after FROM changes WHERE turn = ?", turn.id)
        names = {Version.decode(text).object_id for row in rows for text in row.values()}
        deletion = "DELETE FROM turns WHERE id = ?"
        owners.append(_Owner(turn.last_at, deletion, turn.id, names, turn.id in at_hand))
    for record in store.query("SELECT project, ended, retry_at FROM projects"):
        project = record["project"]
        names = {
            entry.content
            for row in store.query("SELECT entries FROM listings WHERE project = ?", project)
            for entry in Listing("", False, row["entries"]).unpack().values()
            if not entry.borrowed
        }
        at = max(record["ended"], record["retry_at"])
        deletion = "DELETE FROM projects WHERE project = ?"
        owners.append(_Owner(at, deletion, project, names, project in at_hand))
    return sorted(owners, key=lambda owner: owner.last_at)


def _object_sizes(store: SnapshotStore) -> dict[str, int]:
    sizes = {}
    for folder in store.objects().folders():
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    sizes[folder[-2:] + entry.name] = on_disk(entry.stat().st_size)
    return sizes


def _table_bytes(store: SnapshotStore) -> int:
    with suppress(FileNotFoundError):
        return (store.folder / "turns.db").stat().st_size
    return 0
