"""Whose are the changes between two records of a project?

Known targets are saved around their calls. What those leave unexplained is placed by its time:
in a command that was running, or else in a turn that was open. The rest is the user's own.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from compass.authorship.scan import CLOCK_TICK, Listing, last_known, latest_time, version_in
from compass.model.turn import Cause
from compass.model.workspace import is_within
from compass.store.changes import SILENCE_SECONDS, ChangeRow, SnapshotStore, TurnRow, WriteRow
from compass.store.versions import UNKNOWN, Version

_INSTANT = 1e-4


@dataclass(frozen=True, slots=True)
class ProjectRecord:
    began: float
    ended: float
    listings: Mapping[str, Listing]


class _Gap(NamedTuple):
    """A change that no saved target accounts for, and when it can have happened."""

    path: str
    before: Version
    after: Version
    earliest: float
    latest: float


class _Saved(NamedTuple):
    change: ChangeRow
    began: float
    ended: float


class Attribution:
    def __init__(
        self,
        store: SnapshotStore,
        project: str,
        records: tuple[ProjectRecord, ProjectRecord],
        folder_times: Mapping[str, int],
    ) -> None:
        self._store, self._project, self._folder_times = store, project, folder_times
        self._old, self._new = records
        recent = "COALESCE(ended, began + ?2) >= ?1"
        since = self._old.began
        self._writes = store.writes(
            f"(ended IS NULL OR ended >= ?1) AND {recent}", since, SILENCE_SECONDS
        )
        self._turns = {
            turn.id: turn for turn in store.turns("last_at >= ?", since - SILENCE_SECONDS)
        }
        self._writes = [write for write in self._writes if write.turn in self._turns]
        self._commands = [write for write in self._writes if write.open_ended]

    def changes(self) -> list[ChangeRow]:
        saved = self._saved_targets()
        paths = dict.fromkeys([*self._listed_differently(), *saved])
        gaps = (gap for path in paths for gap in self._gaps(path, saved.get(path, ())))
        return [change for gap in gaps for change in self._place(gap)]

    def _saved_targets(self) -> dict[str, list[_Saved]]:
        saved = defaultdict(list)
        for write in self._writes:
            for change in self._store.changes("write = ? AND targeted", write.id):
                if is_within(change.path, self._project) and write.began <= self._new.ended:
                    saved[change.path].append(_Saved(change, write.began, _end_of(write)))
        return saved

    def _listed_differently(self) -> Iterator[str]:
        old, new = self._old.listings, self._new.listings
        for folder in {*old, *new} if old else ():
            if old.get(folder) is not new.get(folder):
                was, now = (side[folder].entries if folder in side else {} for side in (old, new))
                names = (name for name in {*was, *now} if was.get(name) != now.get(name))
                yield from (f"{folder}/{name}" for name in sorted(names))

    def _gaps(self, path: str, saved: Sequence[_Saved]) -> Iterator[_Gap]:
        now = version_in(self._new.listings, path)
        known, since = last_known(self._old.listings, path, now), self._old.began
        for change, began, ended in saved:
            # The last record has dealt with what came before a call that it overlapped.
            if began > self._old.ended and known and not known.may_equal(change.before):
                yield _Gap(path, known, change.before, since, began - _INSTANT)
            known, since = change.after, ended
        if since <= self._new.began and known and now and not known.may_equal(now):
            yield _Gap(path, known, now, *self._time_of(path, now, since))

    def _time_of(self, path: str, now: Version, since: float) -> tuple[float, float]:
        """A file's own time where it has a new one. A deletion or a rename changes its folder's."""
        folder, name = os.path.split(path)
        if now.exists and not now.is_folder:
            changed_ns = self._new.listings[folder].entries[name].changed_ns
            latest = latest_time(changed_ns)
            if since <= latest and changed_ns / 1e9 <= self._new.ended:
                is_coarse = latest - changed_ns / 1e9 > 1
                return (max(since, changed_ns / 1e9) if is_coarse else latest), latest
        while folder not in self._folder_times:
            folder = os.path.dirname(folder)
        latest = latest_time(self._folder_times[folder])
        return since, latest if since <= latest <= self._new.ended else self._new.ended

    def _place(self, gap: _Gap) -> Iterator[ChangeRow]:
        earliest = gap.earliest - (CLOCK_TICK if gap.earliest == gap.latest else 0)
        # Of each session, the last command that may have made it.
        commands = {
            self._turns[write.turn].session: write
            for write in self._commands
            if write.began <= gap.latest
            and earliest <= _end_of(write)
            and is_within(gap.path, self._turns[write.turn].project)
        }
        for write in commands.values():
            cause: Cause = "call" if len(commands) == 1 else "shared"
            at = min(gap.latest, _end_of(write))
            yield from self._change(gap, self._turns[write.turn], write.id, cause, at)
        if commands:
            return
        for turn in self._turns.values():
            if turn.kind != "turn" or gap.latest < turn.started:
                continue
            if gap.earliest <= turn.last_at:
                yield from self._change(gap, turn, "", "unexplained", min(gap.latest, turn.last_at))
            elif turn.ended is None and gap.earliest <= turn.last_at + SILENCE_SECONDS:
                # It counts only once a later event shows that the turn was still running.
                yield from self._change(gap, turn, "", "unexplained", gap.latest)
            elif gap.earliest <= turn.background_until:
                yield from self._change(gap, turn, "", "background", gap.latest)

    def _change(
        self, gap: _Gap, turn: TurnRow, write: str, cause: Cause, at: float
    ) -> Iterator[ChangeRow]:
        change = ChangeRow(turn.id, write, gap.path, gap.before, gap.after, at, cause, False)
        if turn.project != self._project:
            return  # that project's own record finds it
        if self._old.began >= turn.started:
            yield change
        elif write and gap.earliest >= turn.started:
            # The earlier record is from before the turn, and the user may have worked since.
            yield replace(change, before=UNKNOWN)


def _end_of(write: WriteRow) -> float:
    return write.ended or write.began + SILENCE_SECONDS
