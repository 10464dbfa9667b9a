"""A call that waits in a dialog. No event comes between the user's Yes and the call itself,
and its files may change meanwhile, so they are watched, and saved again when they do."""

import os
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from compass.authorship.recorder import HOOK_DELAY_SECONDS, Recorder
from compass.authorship.snapshot import snapshots_of
from compass.base.state import per_worker
from compass.model.effect import Effect
from compass.store.change_rows import CallRow
from compass.store.database import STORAGE_ERRORS
from compass.store.versions import ABSENT, Version

POLL_SECONDS = 0.1
MOST_COPIES = 20


@dataclass(frozen=True, slots=True)
class _Copy:
    at: float
    versions: Mapping[str, Version]
    is_before_call: bool


class HeldFiles:
    def __init__(self, recorder: Recorder, call: CallRow, effect: Effect) -> None:
        self._recorder, self._call, self._effect = recorder, call, effect
        self._all = _all_held()
        rows = recorder.store.targets_of(call.id)
        self._copies = [_Copy(call.began, {row.path: row.before for row in rows}, True)]
        self._stopped = threading.Event()

    def start(self) -> None:
        self._all[self._call.id] = self
        threading.Thread(target=self._watch, daemon=True).start()

    def save_again(self, *, is_before_call: bool) -> None:
        recorder, objects = self._recorder, self._recorder.objects()
        with recorder.store.saving():
            _, versions = recorder.save(self._effect, objects)
            with recorder.store.transaction(objects):
                self._copies.append(_Copy(time.time(), versions, is_before_call))

    def stop(self) -> None:
        self._stopped.set()
        self._all.pop(self._call.id, None)

    def released(self, ended: float, duration_ms: int | None) -> CallRow:
        """The call has run. Gives it with the earliest moment at which it can have begun."""
        self.stop()
        began = max(copy.at for copy in self._copies if copy.is_before_call)
        if duration_ms is not None:
            began = max(began, ended - duration_ms / 1000 - HOOK_DELAY_SECONDS)
        return self._recorder.began_later(self._call, began, self._replaced(began))

    def _replaced(self, began: float) -> dict[str, Version]:
        """The versions that the call found, or nothing where they are those first saved."""
        copies = list(self._copies)
        sure = max(i for i, copy in enumerate(copies) if copy.at <= began)
        versions = dict(copies[sure].versions)
        # A deleted file was whole whenever it was seen, even if the call had begun by then.
        for copy in copies[sure + 1 :]:
            for path, version in copy.versions.items():
                if version.object_id and not os.path.lexists(path):
                    versions[path] = version
        first = copies[0].versions
        versions |= {path: first.get(path, ABSENT) for path in self._swept(versions)}
        return {} if versions == first else versions

    def _swept(self, versions: Mapping[str, Version]) -> list[str]:
        if not self._recorder.context.settings.undo.enabled:
            return []
        objects = self._recorder.objects()
        return [
            path for path, v in versions.items() if v.object_id and not objects.has(v.object_id)
        ]

    def _watch(self) -> None:
        # The first look may come after a change, so begin by saving.
        seen, pause = None, POLL_SECONDS
        with suppress(*STORAGE_ERRORS):
            while not self._stopped.wait(pause):
                began = time.monotonic()
                times = _times(self._copies[-1].versions)
                pause = POLL_SECONDS + 20 * (time.monotonic() - began)
                call = self._recorder.store.call(self._call.id)
                if call is None or call.ended:
                    self.stop()
                elif times != seen and len(self._copies) <= MOST_COPIES:
                    seen = times
                    self.save_again(is_before_call=False)
                elif call.open_ended:
                    self._follow_the_project()

    def _follow_the_project(self) -> None:
        """A command may overwrite any file that the user saves meanwhile."""
        context = self._recorder.context
        snapshots = snapshots_of(context)
        if snapshots.watch.works and not snapshots.is_current():
            began = time.monotonic()
            snapshots.request(context, time.time(), whole=False).wait()
            self._stopped.wait(5 * (time.monotonic() - began))


class _AllHeld(dict[str, HeldFiles]):
    def close(self) -> None:
        for held in list(self.values()):
            held.stop()


_all_held = per_worker(_AllHeld)


def held_files(call: CallRow) -> HeldFiles | None:
    return _all_held().get(call.id)


def _times(paths: Iterable[str]) -> dict[str, int]:
    times = {}
    for path in paths:
        with suppress(OSError):
            times[path] = os.lstat(path).st_ctime_ns
    return times
