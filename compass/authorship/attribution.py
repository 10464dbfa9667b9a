"""Whose are the changes between two snapshots of a project?

Known targets are saved around their calls. What those leave unexplained is placed by its time:
in a command that was running, or else in a turn that was open. The rest is the user's own.
"""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from compass.authorship.reach import can_explain
from compass.authorship.scan import last_known, version_in
from compass.base.state import cached_property
from compass.model.turn import Cause
from compass.model.workspace import is_within
from compass.store.change_rows import CallRow, ChangeRow, Listing, TurnRow
from compass.store.changes import SILENCE_SECONDS, ChangeStore
from compass.store.versions import CLOCK_TICK, UNKNOWN, Version, latest_time, was_brought

_INSTANT = 1e-4
_MUCH_LONGER = 5


@dataclass(frozen=True, slots=True)
class Snapshot:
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

    @property
    def is_gits_own(self) -> bool:
        """Of a repository's `.git`, only the loss of the whole is followed."""
        return "/.git/" in self.path or (self.path.endswith("/.git") and self.after.exists)


class _Saved(NamedTuple):
    change: ChangeRow
    began: float
    ended: float


class Attribution:
    def __init__(
        self,
        store: ChangeStore,
        project: str,
        snapshots: tuple[Snapshot, Snapshot],
        folder_times: Mapping[str, int],
    ) -> None:
        self._store, self._project, self._folder_times = store, project, folder_times
        self._old, self._new = snapshots
        calls = store.calls_since(self._old.began)
        self._calls = [call for call in calls if call.turn in self._turns]
        self._commands = [call for call in self._calls if call.open_ended]

    @cached_property
    def _turns(self) -> dict[str, TurnRow]:
        turns = self._store.turns_since(self._old.began - SILENCE_SECONDS)
        return {turn.id: turn for turn in turns}

    def changes(self) -> list[ChangeRow]:
        saved = self._saved_targets()
        paths = dict.fromkeys([*self._listed_differently(), *saved])
        gaps = (gap for path in paths for gap in self._gaps(path, saved.get(path, ())))
        return [change for gap in gaps if not gap.is_gits_own for change in self._place(gap)]

    def _saved_targets(self) -> dict[str, list[_Saved]]:
        saved = defaultdict(list)
        for call in self._calls:
            for change in self._store.targets_of(call.id):
                is_real = change.cause != "hunk" and call.began <= self._new.ended
                if is_real and is_within(change.path, self._project):
                    saved[change.path].append(_Saved(change, call.began, _end_of(call)))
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
            # The last snapshot has dealt with what came before a call that it overlapped.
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
        while folder not in self._folder_times and len(folder) > len(self._project):
            folder = os.path.dirname(folder)
        latest = latest_time(self._folder_times.get(folder, 0))
        return since, latest if since <= latest <= self._new.ended else self._new.ended

    def _place(self, gap: _Gap) -> Iterator[ChangeRow]:
        commands = self._commands_during(gap)
        for call in commands:
            cause: Cause = "call" if len(commands) == 1 else "shared"
            at = min(gap.latest, _end_of(call))
            yield from self._change(gap, self._turns[call.turn], call, cause, at)
        for turn in () if commands else self._turns.values():
            if placed := _place_in_turn(gap, turn):
                yield from self._change(gap, turn, None, *placed)

    def _commands_during(self, gap: _Gap) -> list[CallRow]:
        """Of each session, the last command that may have made the change."""
        earliest = gap.earliest - (CLOCK_TICK if gap.earliest == gap.latest else 0)
        running = [
            call
            for call in self._commands
            if call.began <= gap.latest
            and earliest <= _end_of(call)
            and is_within(gap.path, self._turns[call.turn].project)
            and can_explain(call, gap.path)
        ]
        vague = [call for call in running if not call.reach]
        by_session = {self._turns[call.turn].session: call for call in vague or running}
        return self._likeliest(list(by_session.values()))

    def _likeliest(self, calls: list[CallRow]) -> list[CallRow]:
        """A brief command, rather than a server or a call in a dialog that was there all along."""
        if len(calls) < 2:
            return calls
        *others, last = sorted(calls, key=lambda call: call.began)
        lead = _MUCH_LONGER * (_end_of(last) - last.began)
        is_brief = all(c.began < last.began - lead and _end_of(c) > _end_of(last) for c in others)
        return [last] if is_brief else calls

    def _change(
        self, gap: _Gap, turn: TurnRow, call: CallRow | None, cause: Cause, at: float
    ) -> Iterator[ChangeRow]:
        if turn.project != self._project:
            return  # that project's own snapshot finds it
        began = call.began if call else self._old.began
        change = ChangeRow(
            *(turn.id, call.id if call else "", gap.path, gap.before, gap.after, at, cause),
            targeted=False,
            brought=was_brought(gap.path, gap.before, gap.after, began),
        )
        if self._old.began >= turn.started:
            yield change
        elif call and gap.earliest >= turn.started:
            # The earlier snapshot is from before the turn, and the user may have worked since.
            yield replace(change, before=UNKNOWN)


def _place_in_turn(gap: _Gap, turn: TurnRow) -> tuple[Cause, float] | None:
    if turn.kind != "turn" or gap.latest < turn.started:
        return None
    if gap.earliest <= turn.last_at:
        return "unexplained", min(gap.latest, turn.last_at)
    if turn.ended is None and gap.earliest <= turn.last_at + SILENCE_SECONDS:
        return "unexplained", gap.latest  # it counts once a later event shows that the turn ran on
    if gap.earliest <= turn.background_until:
        return "background", gap.latest
    return None


def _end_of(call: CallRow) -> float:
    return call.ended or call.began + SILENCE_SECONDS
