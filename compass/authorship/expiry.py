"""Keeping the store within its age and size limits, and emptying it."""

import os
import shutil
import time
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple

from compass.base.files import locked
from compass.base.text import counted
from compass.context import Context
from compass.store.change_rows import ProjectRow, TurnRow
from compass.store.changes import ChangeStore
from compass.store.versions import CLOCK_TICK, on_disk

SWEEP_SECONDS = 3600
_FILL_AFTER_SWEEP = 0.9  # or a full store would be swept after every write


@dataclass(frozen=True, slots=True)
class StoreSize:
    turns: int
    bytes: int

    def __str__(self) -> str:
        return f"{counted(self.turns, 'turn')}, {self.bytes / 2**20:,.1f} MB"


class _Owner(NamedTuple):
    """A turn or a project's snapshot."""

    last_at: float
    row: TurnRow | ProjectRow
    objects: set[str]
    is_at_hand: bool  # it outlives the limit on size, though not that on age


def store_size(context: Context) -> StoreSize:
    store = context.storage.changes
    return StoreSize(len(store.recent_turns(None)), bytes_on_disk(store))


def bytes_on_disk(store: ChangeStore) -> int:
    return sum(_object_sizes(store).values()) + _table_bytes(store)


def size_line(context: Context) -> str:
    """For `compass doctor`."""
    undo = context.settings.undo
    line = f"{store_size(context)} of {undo.max_mb:,} MB, kept for {counted(undo.keep_days, 'day')}"
    return line if undo.enabled else f"{line}; nothing is saved, since undo.enabled is false"


def eviction_note(context: Context) -> str:
    """Empty unless some of the project's turns went before their time."""
    count = context.storage.changes.count_evictions(context.workspace.project)
    if not count:
        return ""
    limit = f"undo.max_mb, {context.settings.undo.max_mb:,} MB"
    return f"{counted(count, 'earlier turn')} had to go, to keep the store within {limit}."


def clear(context: Context) -> None:
    """It needs nothing of the tables, so it also mends a damaged store."""
    store = context.storage.changes
    with store.lock("objects"), locked(store.folder / "turns.lock"):
        for file in store.folder.glob("turns.db*"):
            file.unlink()
        for folder in store.objects().folders():
            shutil.rmtree(folder)
    store.database.close()
    context.storage.spool.wake()


def tidy(context: Context) -> None:
    """Cheap unless a sweep is due."""
    store, undo = context.storage.changes, context.settings.undo
    if totals := store.totals():
        size, swept_at = totals
        is_full = size + _table_bytes(store) > undo.max_mb << 20
        if is_full or abs(time.time() - swept_at) > SWEEP_SECONDS:
            with store.lock("sweep"):
                _sweep(store, undo.max_mb << 20, time.time() - undo.keep_days * 86400)


def _sweep(store: ChangeStore, max_bytes: int, oldest: float) -> None:
    # Whatever is stored or reused after this moment has a later time, and is spared.
    time.sleep(2 * CLOCK_TICK)
    with store.lock("objects"):
        (marker := store.folder / "locks/sweep").touch()
        began_ns = marker.stat().st_mtime_ns
    uses = _drop_oldest(store, max_bytes, oldest)
    for folder in store.objects().folders():
        with store.lock("objects"), suppress(FileNotFoundError):
            for entry in list(os.scandir(folder)):
                if not uses[folder[-2:] + entry.name] and entry.stat().st_mtime_ns < began_ns:
                    os.unlink(entry.path)
    store.note_sweep(sum(_object_sizes(store).values()), time.time(), oldest)


def _drop_oldest(store: ChangeStore, max_bytes: int, oldest: float) -> Counter[str]:
    """Gives how many of the remaining turns and snapshots use each object."""
    sizes, owners = _object_sizes(store), _owners(store)
    uses = Counter(chain.from_iterable(owner.objects for owner in owners))
    total = sum(sizes.get(name, 0) for name in uses)
    room = max_bytes - _table_bytes(store)
    room = room if total <= room else int(room * _FILL_AFTER_SWEEP)
    for owner in owners:
        if owner.last_at < oldest or (total > room and not owner.is_at_hand):
            _drop(store, owner.row, is_early=owner.last_at >= oldest)
            uses.subtract(owner.objects)
            total -= sum(sizes.get(name, 0) for name in owner.objects if not uses[name])
    return uses


def _drop(store: ChangeStore, row: TurnRow | ProjectRow, is_early: bool) -> None:
    if isinstance(row, ProjectRow):
        store.forget_project(row.project)
        return
    with store.transaction():
        if is_early and row.kind == "turn":
            store.note_eviction(row)
        store.delete([row])


def _owners(store: ChangeStore) -> list[_Owner]:
    """Each turn and snapshot, oldest first."""
    # Snapshots first: a content leaves one only as a turn takes it over.
    snapshots = [(row, _copies_in(store, row.project)) for row in store.projects()]
    owners, turns = [], store.turns_since(float("-inf"))
    # The user may just have been told that these can be taken back.
    at_hand = {key for turn in turns[-1:] for key in (turn.id, turn.reverts, turn.project)}
    for turn in turns:
        changes = store.changes_of(turn.id)
        names = {side.object_id for change in changes for side in (change.before, change.after)}
        owners.append(_Owner(turn.last_at, turn, names, turn.id in at_hand))
    for row, names in snapshots:
        owners.append(_Owner(max(row.ended, row.retry_at), row, names, row.project in at_hand))
    return sorted(owners, key=lambda owner: owner.last_at)


def _copies_in(store: ChangeStore, project: str) -> set[str]:
    listings = store.listings(project).values()
    entries = (entry for listing in listings for entry in listing.unpack().values())
    return {entry.content for entry in entries if not entry.borrowed}


def _object_sizes(store: ChangeStore) -> dict[str, int]:
    sizes = {}
    for folder in store.objects().folders():
        with suppress(FileNotFoundError), os.scandir(folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):
                    sizes[folder[-2:] + entry.name] = on_disk(entry.stat().st_size)
    return sizes


def _table_bytes(store: ChangeStore) -> int:
    with suppress(FileNotFoundError):
        return (store.folder / "turns.db").stat().st_size
    return 0
