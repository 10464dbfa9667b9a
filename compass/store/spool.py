"""The folder of held writes. Hooks, dashboards and commands meet here and nowhere else."""

import hashlib
import os
import re
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from pydantic import ValidationError

from compass.base.errors import CompassError
from compass.base.files import is_locked, locked, private_folder, write_atomically
from compass.base.stamps import Stamp, stamp_of
from compass.model.hold import Hold

KEEP_FINISHED_SECONDS = 86400
_ID = re.compile(r"[\w-]{1,64}")


class BrokenHold(CompassError):
    """A spool file that can't be read."""


class Spool:
    """Holds that still matter to the gate are in `open/`. Finished ones move to `done/`."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._parsed: dict[str, tuple[Stamp, Hold]] = {}

    @property
    def open_folder(self) -> Path:
        return self._subfolder("open")

    def id_for(self, session_id: str, check_key: str) -> str:
        """The same for a call that is delivered again, so that its history row stays linked."""
        return _prefix(session_id) + check_key[:7]

    def scan(self, session_id: str | None = None) -> tuple[list[Hold], list[str]]:
        """The open holds, oldest first, and a message for each file that can't be read."""
        try:
            names = os.listdir(f"{self._folder}/open")
        except (FileNotFoundError, NotADirectoryError):
            return [], []
        prefix = "" if session_id is None else _prefix(session_id)
        holds, problems = [], []
        for name in names:
            if name.startswith(prefix) and name.endswith(".json"):
                try:
                    hold = self._read(f"{self._folder}/open/{name}")
                except BrokenHold as problem:
                    problems.append(str(problem))
                    continue
                if hold and session_id in (None, hold.session_id):
                    holds.append(hold)
        return sorted(holds, key=lambda hold: hold.created_at), sorted(problems)

    def get(self, hold_id: str) -> Hold | None:
        if not _ID.fullmatch(hold_id):
            return None
        name = f"{hold_id}.json"
        return self._read(f"{self._folder}/open/{name}") or self._read(
            f"{self._folder}/done/{name}"
        )

    def add(self, hold: Hold) -> bool:
        """False where it replaces itself, because its call was delivered twice."""
        with self.exclusive():
            is_new = not (self.open_folder / f"{hold.id}.json").exists()
            self.save(hold)
        return is_new

    def exclusive(self) -> AbstractContextManager[None]:
        """The lock under which every change is decided and saved. It is not re-entrant."""
        return locked(self._subfolder("locks") / "spool")

    def change(self, hold_id: str, transition: Callable[[Hold], Hold]) -> Hold:
        """Apply it to the hold as it stands now, atomically."""
        with self.exclusive():
            stored = self.get(hold_id)
            if stored is None:
                raise CompassError(f"There is no held write {hold_id!r}. See `compass pending`.")
            hold = transition(stored)
            if hold != stored:
                self.save(hold)
        return hold

    def save(self, hold: Hold) -> None:
        """Call this under `exclusive`."""
        path = self.open_folder / f"{hold.id}.json"
        write_atomically(path, hold.model_dump_json(indent=1), staging=self._subfolder("tmp"))
        if hold.is_finished:
            path.replace(self._subfolder("done") / path.name)

    def wake(self) -> None:
        """Wake the dashboards, which watch the open folder, for a change that is not a hold's."""
        with suppress(OSError):  # without the folder, no dashboard is open
            (self._folder / "open/.wake").touch(mode=0o600)

    def holding(self, hold_id: str, role: str) -> AbstractContextManager[None]:
        """Show that a live process plays `role` for the hold, such as waiting for its answer."""
        return locked(self._subfolder("locks") / f"{hold_id}.{role}")

    def is_held(self, hold_id: str, role: str) -> bool:
        return is_locked(self._folder / "locks" / f"{hold_id}.{role}")

    def dashboard_presence(self) -> AbstractContextManager[None]:
        return locked(self._subfolder("locks") / "dashboards", shared=True)

    def dashboard_is_open(self) -> bool:
        if not (self._folder / "locks/dashboards").exists():
            return False
        # One probe at a time, or one would take another for a dashboard.
        with locked(self._folder / "locks/probe"):
            return is_locked(self._folder / "locks/dashboards")

    def prune(self) -> None:
        """Remove what finished long ago. The history keeps the record."""
        cutoff = time.time() - KEEP_FINISHED_SECONDS
        for pattern in ("done/*.json", "tmp/.compass-*", "locks/*.*"):
            for path in self._folder.glob(pattern):
                with suppress(FileNotFoundError):
                    if path.stat().st_mtime < cutoff and not is_locked(path):
                        path.unlink()

    def _subfolder(self, name: str) -> Path:
        folder = self._folder / name
        if not folder.is_dir():
            for level in (self._folder.parent, self._folder, folder):
                private_folder(level)
        return folder

    def _read(self, path: str) -> Hold | None:
        try:
            with open(path, "rb") as file:
                status = os.fstat(file.fileno())
                stamp = stamp_of(status)
                known = self._parsed.get(path)
                if known and known[0] == stamp and _is_settled(status):
                    return known[1]
                hold = Hold.model_validate_json(file.read())
        except FileNotFoundError:
            self._parsed.pop(path, None)
            return None
        except OSError as error:
            raise BrokenHold(f"{path} can't be read: {error.strerror}.") from error
        except ValidationError as error:
            raise BrokenHold(f"{path} is not a held write ({_cause(error)}). Remove it.") from error
        if os.path.basename(path) != f"{hold.id}.json":
            raise BrokenHold(f"{path} is a copy of the held write {hold.id!r}. Remove it.")
        if _is_settled(status):
            if len(self._parsed) > 256:
                self._parsed.clear()
            self._parsed[path] = (stamp, hold)
        return hold


def _is_settled(status: os.stat_result) -> bool:
    # Inodes are reused and file times are coarse, so a fresh file's stamp proves nothing.
    return time.time() - status.st_mtime > 0.05


def _prefix(session_id: str) -> str:
    """Ids start with this, so that a hook opens only its own session's files."""
    return hashlib.sha256(session_id.encode()).hexdigest()[:3]


def _cause(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["loc"] == ("version",):
        return "a newer Compass wrote it"
    return ": ".join(filter(None, (".".join(map(str, first["loc"])), first["msg"])))
