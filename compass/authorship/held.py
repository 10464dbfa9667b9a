"""A call that waits in a dialog. No event comes between the user's Yes and the call itself,
and its files may change meanwhile, so they are watched, and saved again when they do."""

import os
import threading
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from compass.authorship.recorder import Recorder
from compass.model.effect import Effect
from compass.store.changes import WriteRow
from compass.store.database import STORAGE_ERRORS
from compass.store.versions import ABSENT, Version

POLL_SECONDS = 0.1
MOST_COPIES = 20
_HOOK_DELAY_SECONDS = 0.5  # between a call's end and our hearing of it, on a busy machine


@dataclass(frozen=True, slots=True)
class _Copy:
    at: float
    versions: Mapping[str, Version]
    is_before_call: bool


class HeldFiles:
    def __init__(self, recorder: Recorder, write: WriteRow, effect: Effect) -> None:
        self._recorder, self._write, self._effect = recorder, write, effect
        rows = recorder.store.changes("write = ? AND targeted", write.id)
        self._copies = [_Copy(write.began, {row.path: row.before for row in rows}, True)]
        self._stopped = threading.Event()

    def start(self) -> None:
        _watched[self._write.id] = self
        threading.Thread(target=self._watch, daemon=True).start()

    def save_again(self, *, is_before_call: bool) -> None:
        recorder, objects = self._recorder, self._recorder.store.objects()
        with recorder.store.saving():
            versions = recorder.reached(recorder.latest_turn(), self._effect).save(objects)
            with recorder.store.transaction(objects):
                self._copies.append(_Copy(time.time(), versions, is_before_call))

    def stop(self) -> None:
        self._stopped.set()
        _watched.pop(self._write.id, None)

    def began(self, started: float | None) -> float:
        """The earliest moment at which the call can have begun."""
        sure = max(copy.at for copy in self._copies if copy.is_before_call)
        return max(sure, (started or 0) - _HOOK_DELAY_SECONDS)

    def replaced(self, started: float | None) -> dict[str, Version]:
        """The versions that the call found, or nothing where they are those first saved."""
        copies = list(self._copies)
        latest = (started or 0) - _HOOK_DELAY_SECONDS
        sure = max(i for i, copy in enumerate(copies) if copy.is_before_call or copy.at < latest)
        versions = dict(copies[sure].versions)
        # A deleted file was whole whenever it was seen, even if the call had begun by then.
        for copy in copies[sure + 1 :]:
            for path, version in copy.versions.items():
                if version.object_id and not os.path.lexists(path):
                    versions[path] = version
        objects, first = self._recorder.store.objects(), copies[0].versions
        for path, version in versions.items():
            if version.object_id and not objects.has(version.object_id):  # swept since
                versions[path] = first.get(path, ABSENT)
        return {} if versions == first else versions

    def _watch(self) -> None:
        # The first look may come after a change, so begin by saving.
        seen, pause = None, POLL_SECONDS
        with suppress(*STORAGE_ERRORS):
            while not self._stopped.wait(pause) and len(self._copies) <= MOST_COPIES:
                began = time.monotonic()
                times = _times(self._copies[-1].versions)
                pause = POLL_SECONDS + 20 * (time.monotonic() - began)
                if not self._recorder.store.writes("id = ? AND ended IS NULL", self._write.id):
                    self.stop()
                elif times != seen:
                    seen = times
                    self.save_again(is_before_call=False)


_watched: dict[str, HeldFiles] = {}


def held_files(write: WriteRow) -> HeldFiles | None:
    return _watched.get(write.id)


def _times(paths: Iterable[str]) -> dict[str, int]:
    times = {}
    for path in paths:
        with suppress(OSError):
            times[path] = os.lstat(path).st_ctime_ns
    return times
